//! `simulate`, as text.

use std::collections::{BTreeMap, BTreeSet};

use taintgate_analysis::simulate::{Ending, Evicted, SimulatedWorkload, Simulation};
use taintgate_model::{
    Str,
    object::Workload,
    text::{counted, joined, some_among, some_of},
};
use taintgate_scheduler::{ClusterState, NodeSet, when, without};

use super::text::Text;

/// More evictions than this are counted; `-o json` has them all.
pub(super) const EVICTIONS: usize = 200;

pub(crate) fn simulation(simulation: &Simulation<'_>) -> String {
    let mut text = Text::default();
    text.line(0, summary(simulation));

    let gates = gate_groups(simulation);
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
        let [count, place] = describe(&simulation.state, workload);
        let idle = match count.as_str() {
            _ if workload.idle => " (wants no pods now)",
            "0" if workload.keeps_pods => " (keeps the pods that it has)",
            "0" if !simulated.unschedulable => " (selects no node)",
            _ => "",
        };
        [workload.title() + idle, count, place]
    });
    if !simulation.workloads.is_empty() {
        text.table(["WORKLOAD", "NODES", "WHERE"], rows);
    }
    if let Some(SimulatedWorkload { workload, .. }) = simulation
        .workloads
        .iter()
        .find(|simulated| simulated.unschedulable)
    {
        let kind = workload.kind.name().to_lowercase();
        text.heading(format!(
            "For the reasons and a fix: taintgate explain -n {} {kind}/{}, with the same input.",
            workload.namespace, workload.name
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
    if let Some(rest @ 1..) = simulation.evictions.len().checked_sub(EVICTIONS) {
        text.line(0, format!("and {rest} more; see -o json"));
    }
    let unchecked = unchecked(simulation);
    if !unchecked.is_empty() {
        text.heading("Not checked:");
        unchecked.iter().for_each(|line| text.line(1, line));
    }
    text.0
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
    format!(
        "{} on {}: {stuck} with nowhere to run, {} evicted, {} deadlocked.",
        counted(simulation.workloads.len(), "workload"),
        counted(simulation.state.host_count(), "node"),
        counted(simulation.evictions.len(), "pod"),
        counted(deadlocked.len(), "node"),
    )
}

/// Each way that a gate ends, the worst first: a headline, and the reasons.
pub(super) fn gate_groups<'a>(simulation: &'a Simulation<'_>) -> Vec<(String, &'a [String])> {
    let mut groups: BTreeMap<_, Vec<&Str>> = BTreeMap::new();
    for gate in &simulation.gates {
        groups
            .entry((gate.outcome, &gate.gate, gate.reasons.as_slice()))
            .or_default()
            .push(&gate.node);
    }
    let described = groups.into_iter().map(|((outcome, gate, reasons), hosts)| {
        let verb = match outcome {
            Ending::Deadlock => "is in a deadlock on",
            Ending::Held => "stays shut on",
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
    let mut by_reason: BTreeMap<&String, Vec<&Str>> = BTreeMap::new();
    for SimulatedWorkload {
        workload,
        unchecked,
        ..
    } in &simulation.workloads
    {
        for reason in unchecked {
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

/// How many hosts take the pod; and which, or why none does.
fn describe(state: &ClusterState<'_>, workload: &Workload) -> [String; 2] {
    let fit = state.fit(workload);
    let reluctantly = fit.last_choice();
    let gladly = without(fit.feasible().clone(), &reluctantly);
    let list = |nodes| some_names(state, nodes);
    let place = match (gladly.is_clear(), reluctantly.is_clear()) {
        (false, true) => list(&gladly),
        (false, false) => format!("{}; last choice {}", list(&gladly), list(&reluctantly)),
        (true, false) => format!("{}, for want of anything better", list(&reluctantly)),
        (true, true) => match fit.obstacle() {
            Some(outcome) => format!("nowhere: {}", joined(outcome.chief_reasons(), "; ")),
            None => "nowhere".into(),
        },
    };
    [fit.feasible().count_ones(..).to_string(), place]
}
