//! `simulate`, as text.

use std::collections::{BTreeMap, BTreeSet};

use taintgate_analysis::forecast::Obstacle;
use taintgate_analysis::simulate::{Ending, Evicted, GateOutcome, SimulatedWorkload, Simulation};
use taintgate_model::{
    Str,
    object::Workload,
    text::{counted, some_among, some_of},
    unseen,
};
use taintgate_scheduler::{ClusterState, NodeSet, when, without};

use super::text::Text;

/// More evictions than this are counted; `-o json` has them all.
pub(super) const EVICTIONS: usize = 200;

pub(crate) fn simulation(simulation: &Simulation<'_>) -> String {
    let mut text = Text::default();
    text.line(0, summary(simulation));

    let gates = gate_groups(&simulation.gates);
    if !gates.is_empty() || !simulation.unlifted.is_empty() {
        text.heading("Gates:");
    }
    for (headline, reasons) in gates {
        text.line(1, headline);
        reasons.iter().for_each(|reason| text.line(2, reason));
    }
    for (why, hosts) in &simulation.unlifted {
        text.line(1, format!("{why}, so it stays on {}", some_of(hosts)));
    }

    let rows = simulation.workloads.iter().map(|simulated| {
        let workload = &simulated.workload;
        let [count, place] = describe(&simulation.state, simulated);
        let idle = match count.as_str() {
            _ if workload.idle => " (wants no pods now)",
            "0" if workload.daemon_set.is_some() && simulated.bound > 0 => {
                " (keeps the pods that it has)"
            }
            "0" if simulated.replicas.wanted == 0 && !simulated.unschedulable => {
                " (selects no node)"
            }
            _ => "",
        };
        [
            workload.title() + idle,
            simulated.replicas.to_string(),
            count,
            place,
        ]
    });
    if !simulation.workloads.is_empty() {
        text.table(["WORKLOAD", "REPLICAS", "NODES", "WHERE"], rows);
    }
    if simulation
        .workloads
        .iter()
        .any(|simulated| simulated.replicas.range.is_some())
    {
        text.heading("A count is a range where it depends on how the scheduler breaks ties, which it does at random.");
    }
    let troubled = simulation.workloads.iter().filter(|own| own.is_troubled());
    if let Some(first) = troubled.min_by_key(|own| !own.unschedulable) {
        text.heading(format!(
            "For the reasons and a fix: {}, with the same input.",
            explain_command(&first.workload)
        ));
    }

    if !simulation.evictions.is_empty() {
        text.table(
            ["EVICTED POD", "NODE", "WHEN", "BY"],
            simulation
                .evictions
                .iter()
                .take(EVICTIONS)
                .map(eviction_row),
        );
    }
    text.more(simulation.evictions.len(), EVICTIONS);
    text.unchecked(&unchecked(simulation));
    text.0
}

pub(super) fn explain_command(workload: &Workload) -> String {
    let (namespace, name, kind) = workload.key();
    format!(
        "taintgate explain -n {namespace} {}/{name}",
        kind.name().to_lowercase()
    )
}

pub(super) fn summary(simulation: &Simulation<'_>) -> String {
    let stuck = simulation
        .workloads
        .iter()
        .filter(|simulated| simulated.unschedulable)
        .count();
    let deadlocked: BTreeSet<_> = simulation
        .gates
        .iter()
        .filter(|g| g.outcome == Ending::Deadlock)
        .map(|g| &g.node)
        .collect();
    let mut summary = format!(
        "{} on {}: {stuck} with nowhere to run, {} evicted, {} deadlocked.",
        counted(simulation.workloads.len(), "workload"),
        counted(simulation.state.host_count(), "node"),
        counted(simulation.evictions.len(), "pod"),
        counted(deadlocked.len(), "node"),
    );
    let count =
        |test: fn(&SimulatedWorkload<'_>) -> usize| simulation.workloads.iter().map(test).sum();
    let also: [(usize, &str, &str); 4] = [
        (
            count(|own| (own.replicas.is_short() && !own.unschedulable).into()),
            "workload",
            "would be short of replicas",
        ),
        (
            count(|own| own.preempts.iter().map(|node| node.victims.len()).sum()),
            "pod",
            "would be preempted",
        ),
        (
            count(|own| own.disagrees.into()),
            "workload",
            "should fit, though Kubernetes has recorded otherwise",
        ),
        (
            count(|own| own.count_unchecked.into()),
            "count",
            "could not be fully checked",
        ),
    ];
    for (count, noun, rest) in also.into_iter().filter(|(count, ..)| *count > 0) {
        summary += &format!(" {} {rest}.", counted(count, noun));
    }
    if simulation.state.host_count() == 0 && stuck > 0 {
        summary += " The input has no node or node pool, so this says nothing about a cluster.";
    }
    summary + &unseen::summary(&simulation.state.snapshot().unseen)
}

/// Each way that a gate ends, the worst first: a headline, and the reasons.
pub(super) fn gate_groups(gates: &[GateOutcome]) -> Vec<(String, &[String])> {
    let mut groups: BTreeMap<_, Vec<&Str>> = BTreeMap::new();
    for gate in gates {
        groups
            .entry((gate.outcome, &gate.gate, gate.reasons.as_slice()))
            .or_default()
            .push(&gate.node);
    }
    let described = groups.into_iter().map(|((outcome, gate, reasons), hosts)| {
        let verb = match outcome {
            Ending::Deadlock => "is in a deadlock on",
            Ending::Held => "keeps the taint on",
            Ending::Opens => "opens",
        };
        (format!("{gate} {verb} {}", some_of(&hosts)), reasons)
    });
    described.collect()
}

pub(super) fn eviction_row(pod: &Evicted) -> [String; 4] {
    let mirror = if pod.is_static {
        " (only the mirror: a static pod keeps running)"
    } else {
        ""
    };
    [
        format!("{}/{}", pod.namespace, pod.name),
        pod.node.to_string(),
        when(pod.after_seconds),
        format!("{}{mirror}", pod.taint),
    ]
}

/// What was not checked, and for which workloads.
pub(super) fn unchecked(simulation: &Simulation<'_>) -> Vec<String> {
    let mut by_reason: BTreeMap<String, Vec<&Str>> = BTreeMap::new();
    for SimulatedWorkload {
        workload,
        unchecked,
        ..
    } in &simulation.workloads
    {
        for reason in unchecked.reasons() {
            by_reason.entry(reason).or_default().push(&workload.name);
        }
    }
    by_reason
        .into_iter()
        .map(|(reason, names)| format!("{reason}, for {}", some_of(&names)))
        .collect()
}

/// The first few of the hosts by name, and how many more there are.
pub(super) fn some_names(state: &ClusterState<'_>, nodes: &NodeSet) -> String {
    some_among(
        nodes.ones().map(|node| state.name(node)),
        nodes.count_ones(..),
    )
}

/// How many hosts take one more pod; and which, or what stops the pods that are wanted.
fn describe(state: &ClusterState<'_>, simulated: &SimulatedWorkload<'_>) -> [String; 2] {
    let fit = state.fit(&simulated.workload);
    let reluctantly = fit.last_choice();
    let gladly = without(fit.feasible().clone(), &reluctantly);
    let list = |nodes| some_names(state, nodes);
    let mut parts = Vec::from_iter(match (gladly.is_clear(), reluctantly.is_clear()) {
        (false, true) => Some(list(&gladly)),
        (false, false) => Some(format!(
            "{}; last choice {}",
            list(&gladly),
            list(&reluctantly)
        )),
        (true, false) => Some(format!(
            "{}, only because no other node fits",
            list(&reluctantly)
        )),
        (true, true) => None,
    });
    let victims: Vec<_> = simulated
        .preempts
        .iter()
        .flat_map(|node| &node.victims)
        .collect();
    parts.extend((!victims.is_empty()).then(|| format!("by preempting {}", some_of(&victims))));
    let placed = simulated.replicas.placed;
    match &simulated.obstacle {
        Some(obstacle) if placed == 0 && parts.is_empty() => {
            parts.push(format!("nowhere: {}", obstacle.reasons()))
        }
        Some(obstacle) => parts.push(format!("nowhere for the rest: {}", obstacle.reasons())),
        None if parts.is_empty() => {
            let lead = match placed {
                0 => "nowhere",
                _ if placed == simulated.bound => {
                    "stays where it runs now; no node fits one more pod"
                }
                _ => "once other pods have come or gone; until then nowhere",
            };
            parts.push(Obstacle::of(&fit).map_or(lead.into(), |obstacle| {
                format!("{lead}: {}", obstacle.reasons())
            }));
        }
        None => {}
    }
    parts.extend(
        simulated
            .recorded
            .first()
            .filter(|_| simulated.disagrees)
            .map(|own| format!("but Kubernetes recorded {}", own.reason)),
    );
    [fit.feasible().count_ones(..).to_string(), parts.join("; ")]
}
