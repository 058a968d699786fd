//! `explain node`: each taint, who lifts it, and how the pods behind it got in.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use serde::Serialize;
use taintgate_model::{
    Host, Str,
    object::Pod,
    taint::Taint,
    text::{counted, joined},
    well_known,
};

use crate::{
    explain::{
        failing::{Failing, RetaintCaps},
        pods_behind::{NodePods, PodsBehind},
    },
    gated::GatedSnapshot,
    holds::{Hold, holds},
    repairs::latches_first,
};

/// One node, or several seen as a pool.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport<'a> {
    /// The answer, in one line.
    pub verdict: String,
    /// The nodes.
    pub nodes: Vec<Str>,
    /// Those that are cordoned.
    pub cordoned: Vec<Str>,
    /// Each taint that any of them has.
    pub taints: Vec<TaintReport<'a>>,
    /// The gates that hold them.
    pub held: Vec<Hold>,
    /// The gates that would taint them again, but have not.
    pub failing: Vec<Failing>,
    /// What could not be read.
    pub unchecked: Vec<Str>,
}

/// One taint.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaintReport<'a> {
    /// The taint.
    pub taint: Taint,
    /// The nodes that have it.
    pub nodes: Vec<Str>,
    /// For a well-known key, who adds it and when it goes.
    pub owner: Option<&'static str>,
    /// The pods on those nodes. Empty for PreferNoSchedule, which keeps nobody out.
    pub pods: PodsBehind<'a>,
}

/// Explains these hosts together.
pub fn nodes<'a>(snapshot: &'a GatedSnapshot, hosts: &[&'a Host]) -> NodeReport<'a> {
    let mut by_node: HashMap<&Str, Vec<&Pod>> = hosts
        .iter()
        .map(|host| (&host.node.name, Vec::new()))
        .collect();
    for pod in snapshot.pods().filter(|pod| !pod.finished) {
        if let Some(pods) = pod.node().and_then(|node| by_node.get_mut(node)) {
            pods.push(pod);
        }
    }
    let (caps, mut held, mut failing) = (RetaintCaps::new(snapshot), Vec::new(), Vec::new());
    let mut taints: BTreeMap<Taint, TaintReport<'_>> = BTreeMap::new();
    for host in hosts {
        let node = &host.node;
        let verdicts = snapshot.verdicts(node);
        held.extend(holds(snapshot, host, &verdicts));
        failing.extend(caps.failing(host, &verdicts));
        let pods = by_node
            .remove(&node.name)
            .filter(|_| !node.taints.is_empty());
        let pods = Rc::new(NodePods::new(pods.unwrap_or_default()));
        for taint in &node.taints {
            let report = taints
                .entry(taint.timeless())
                .or_insert_with_key(|taint| TaintReport {
                    taint: taint.clone(),
                    nodes: Vec::new(),
                    owner: well_known::describe(&taint.key),
                    pods: PodsBehind::default(),
                });
            report.nodes.push(node.name.clone());
            if taint.effect.blocks_scheduling() {
                report.pods.add(taint, &pods);
            }
        }
    }
    let names = |test: fn(&Host) -> bool| {
        hosts
            .iter()
            .filter(|h| test(h))
            .map(|h| h.node.name.clone())
            .collect()
    };
    NodeReport {
        verdict: latches_first(
            snapshot,
            held.iter().map(|hold| &hold.node),
            verdict(hosts, &held, &failing),
        ),
        nodes: names(|_| true),
        cordoned: names(|host| host.node.unschedulable),
        taints: taints.into_values().collect(),
        held,
        failing,
        unchecked: snapshot.unchecked(),
    }
}

fn verdict(hosts: &[&Host], held: &[Hold], failing: &[Failing]) -> String {
    let hard = |host: &Host| {
        joined(
            host.node
                .taints
                .iter()
                .filter(|t| t.effect.blocks_scheduling()),
            ", ",
        )
    };
    let [host] = hosts else {
        let tainted = hosts.iter().filter(|host| !hard(host).is_empty()).count();
        let waiting: BTreeSet<_> = held.iter().map(|hold| &hold.node).collect();
        let failing: BTreeSet<_> = failing.iter().map(|failing| &failing.node).collect();
        let failing = match failing.len() {
            0 => String::new(),
            count => format!(", {count} open although failing a gate"),
        };
        let pools = hosts.iter().all(|host| host.pool.is_some());
        return format!(
            "Of {}, {tainted} with a taint that keeps pods off, {} {} a startup taint{failing}.",
            counted(hosts.len(), if pools { "pool" } else { "node" }),
            waiting.len(),
            if pools {
                "whose nodes join with"
            } else {
                "held by"
            },
        );
    };
    let name = &host.node.name;
    let state = match holders(held) {
        Some(holders) => format!("{name} is {holders}."),
        None if host.node.unschedulable => format!("{name} is cordoned."),
        None if !hard(host).is_empty() => {
            format!("{name} takes only pods that tolerate {}.", hard(host))
        }
        None if failing.is_empty() => format!("{name} is open: no taint keeps pods off it."),
        None => format!("{name} is open, but it is not healthy."),
    };
    let failures = failing.iter().map(|failing| {
        let Failing {
            gate,
            cause,
            reason,
            ..
        } = failing;
        format!(" It fails gate {gate}: {cause}. It has no taint for that, since {reason}.")
    });
    state + &failures.collect::<String>()
}

/// Every gate that keeps one node shut, the stuck ones first. One that passes, and only waits for
/// another, is left to the details.
fn holders(held: &[Hold]) -> Option<String> {
    let waits_for_another = |hold: &Hold| hold.gate.is_some() && hold.passes;
    let all_pass = held.iter().all(waits_for_another);
    let mut holds: Vec<&Hold> = held
        .iter()
        .filter(|hold| all_pass || !waits_for_another(hold))
        .collect();
    holds.sort_by_key(|hold| (hold.deadlock.is_empty(), hold.unmet.is_empty()));
    let clauses = holds.iter().map(|hold| match &hold.gate {
        Some(gate) if hold.deadlock.is_empty() => format!("held by gate {gate}: {}", hold.cause),
        Some(gate) => format!("deadlocked by gate {gate}: {}", hold.cause),
        None => format!("held, and {}", hold.cause),
    });
    Some(joined(clauses, ". It is also ")).filter(|text| !text.is_empty())
}
