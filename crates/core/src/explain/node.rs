//! `explain node`: each taint, who lifts it, and how the pods behind it got in.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::Serialize;

use super::{
    failing::{Failing, RetaintCaps},
    holds::{Hold, holds},
};
use crate::{
    Str,
    eviction::eviction,
    object::{Placed, Pod},
    snapshot::{Host, Snapshot},
    taint::Taint,
    text::{counted, joined},
    time::Timestamp,
    well_known,
};

/// One node, or several seen as a pool.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    /// The answer, in one line.
    pub verdict: String,
    /// The nodes.
    pub nodes: Vec<Str>,
    /// Those that are cordoned.
    pub cordoned: Vec<Str>,
    /// Each taint that any of them has.
    pub taints: Vec<TaintReport>,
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
pub struct TaintReport {
    /// The taint.
    pub taint: Taint,
    /// The nodes that have it.
    pub nodes: Vec<Str>,
    /// For a well-known key, who adds it and when it goes.
    pub owner: Option<&'static str>,
    /// The pods on those nodes. Empty for PreferNoSchedule, which keeps nobody out.
    pub pods: Vec<Tenant>,
}

/// A pod behind a taint.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// Its node.
    pub node: Str,
    /// What let it in.
    pub entry: Entry,
    /// When the taint evicts it, if it does.
    pub evicted_after_seconds: Option<i64>,
}

/// What let a pod past a taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Entry {
    /// A toleration of the key.
    Toleration,
    /// A toleration of every key.
    Wildcard,
    /// It was created with `nodeName`.
    NodeName,
    /// It is a static pod.
    Static,
    /// It was there before the taint.
    First,
    /// One of `NodeName` and `First`; the input does not say which.
    FirstOrNodeName,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Toleration => "a toleration",
            Self::Wildcard => "a wildcard toleration",
            Self::NodeName => "nodeName",
            Self::Static => "being a static pod",
            Self::First => "being there first",
            Self::FirstOrNodeName => "being there first, or nodeName",
        })
    }
}

fn entry(pod: &Pod, taint: &Taint) -> Entry {
    let matching = || {
        pod.spec
            .placement
            .tolerations
            .iter()
            .filter(|t| t.tolerates(taint))
    };
    let older = taint
        .added_at()
        .zip(pod.state.created)
        .map(|(added, created)| created < added);
    match (pod.placed, older) {
        _ if matching().any(|toleration| !toleration.key.is_empty()) => Entry::Toleration,
        _ if matching().next().is_some() => Entry::Wildcard,
        (Placed::Static, _) => Entry::Static,
        (Placed::ByScheduler, _) | (_, Some(true)) => Entry::First,
        (Placed::ByName, _) | (_, Some(false)) => Entry::NodeName,
        (Placed::Unknown, None) => Entry::FirstOrNodeName,
    }
}

/// Explains these hosts together.
pub fn nodes(snapshot: &Snapshot, hosts: &[&Host], now: Timestamp) -> NodeReport {
    let mut tenants: BTreeMap<&Str, Vec<&Pod>> = hosts
        .iter()
        .map(|host| (&host.node.name, Vec::new()))
        .collect();
    for pod in snapshot.pods.iter().filter(|pod| !pod.finished) {
        pod.node()
            .and_then(|node| tenants.get_mut(node))
            .into_iter()
            .for_each(|pods| pods.push(pod));
    }
    let (facts, mut held) = (snapshot.facts(), Vec::new());
    let (caps, mut failing) = (RetaintCaps::new(snapshot, &facts, now), Vec::new());
    let mut taints: BTreeMap<Taint, TaintReport> = BTreeMap::new();
    for host in hosts {
        let node = &host.node;
        let verdicts = facts.first_decision(node, &snapshot.gates, now).verdicts;
        held.extend(holds(snapshot, host, &verdicts, now));
        failing.extend(caps.failing(host, &verdicts));
        for taint in &node.taints {
            let timeless = Taint {
                time_added: None,
                ..taint.clone()
            };
            let report = taints
                .entry(timeless)
                .or_insert_with_key(|taint| TaintReport {
                    taint: taint.clone(),
                    nodes: Vec::new(),
                    owner: well_known::lore(&taint.key),
                    pods: Vec::new(),
                });
            report.nodes.push(node.name.clone());
            let pods = tenants[&node.name]
                .iter()
                .filter(|_| taint.effect.blocks_scheduling());
            report.pods.extend(pods.map(|pod| {
                Tenant {
                    namespace: pod.state.namespace.clone(),
                    name: pod.state.name.clone(),
                    node: node.name.clone(),
                    entry: entry(pod, taint),
                    evicted_after_seconds: eviction(
                        &pod.spec.placement,
                        std::slice::from_ref(taint),
                    )
                    .map(|e| e.after_seconds),
                }
            }));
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
        verdict: verdict(hosts, &held, &failing),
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
