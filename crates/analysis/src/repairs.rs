//! What gates with `Replace` have stopped doing, and why.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;
use taintgate_gate::{RIGHTS_MISSING, Verdict, WATCH_FAILED, pool_of};
use taintgate_model::{Str, object::Node};

use crate::gated::GatedSnapshot;

/// A pool in which a gate has reached its `maxReplaced`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplaceLimit {
    /// The gate.
    pub gate: Str,
    /// The value of `karpenter.sh/nodepool`; empty for the nodes without one.
    pub node_pool: Str,
    /// The nodes that it has deleted there.
    pub replaced: Vec<Str>,
    /// The same, as a sentence.
    pub message: String,
}

/// Every tripped latch, by gate and pool.
pub(crate) fn replace_limits(snapshot: &GatedSnapshot) -> Vec<ReplaceLimit> {
    let mut limits = Vec::new();
    for gate in &snapshot.gates {
        for tripped in gate.tripped(&snapshot.facts) {
            let latch = snapshot.facts.latches.get(&gate.name);
            let counted = latch
                .into_iter()
                .flat_map(|latch| latch.counted(&tripped.pool));
            limits.push(ReplaceLimit {
                gate: gate.name.clone(),
                node_pool: tripped.pool.clone(),
                replaced: counted.map(|entry| entry.node.clone()).collect(),
                message: format!("Gate {} {tripped}.", gate.name),
            });
        }
    }
    limits
}

/// The answer, after a sentence for each tripped latch whose gate holds one of these nodes or pools.
pub(crate) fn latches_first<'a>(
    snapshot: &GatedSnapshot,
    hosts: impl Iterator<Item = &'a Str>,
    answer: String,
) -> String {
    let limits = replace_limits(snapshot);
    if limits.is_empty() {
        return answer;
    }
    let hosts: HashSet<&Str> = hosts.collect();
    let applies = |limit: &&ReplaceLimit| {
        let nodes = snapshot.hosts.iter().map(|host| &host.node);
        nodes
            .filter(|node| pool_of(node) == limit.node_pool && hosts.contains(&node.name))
            .any(|node| {
                let verdicts = snapshot.verdicts(node);
                verdicts
                    .iter()
                    .any(|verdict| verdict.gate == limit.gate && !verdict.taints.is_empty())
            })
    };
    let sentences = limits
        .iter()
        .filter(applies)
        .flat_map(|limit| [&limit.message, " "]);
    sentences.collect::<String>() + &answer
}

/// Why the gate leaves alone a node that is past its timeout. The gate's status is asked last: only
/// the controller knows what the API server refuses it, and when a dry run's hold began.
pub(crate) fn not_replaced(
    snapshot: &GatedSnapshot,
    node: &Node,
    verdict: &Verdict,
) -> Option<String> {
    let obstacle = match &verdict.replace {
        Some(Err(obstacle)) => Some(obstacle),
        Some(Ok(())) => snapshot.workload_on(&node.name),
        None if verdict.pass.is_some() => return None,
        None => None,
    };
    obstacle.map(ToString::to_string).or_else(|| {
        let mut spared = recorded(snapshot, &verdict.gate, "notReplaced");
        Some(
            spared.find(|own| own["node"] == node.name.as_str())?["cause"]
                .as_str()?
                .into(),
        )
    })
}

/// What the controller says keeps it from working this gate, which only it can know: a right that it
/// lacks, or a watch that fails.
pub(crate) fn controller_fault(snapshot: &GatedSnapshot, gate: &str) -> Option<String> {
    ready_message(snapshot, gate, RIGHTS_MISSING).or_else(|| failed_watch(snapshot, gate))
}

/// A watch of the controller's that fails, and so holds every node of the gate.
pub(crate) fn failed_watch(snapshot: &GatedSnapshot, gate: &str) -> Option<String> {
    ready_message(snapshot, gate, WATCH_FAILED).map(|message| format!("the controller {message}"))
}

fn ready_message(snapshot: &GatedSnapshot, gate: &str, reason: &str) -> Option<String> {
    let found = recorded(snapshot, gate, "conditions").find(|own| own["reason"] == reason)?;
    Some(found["message"].as_str()?.into())
}

/// A list in the gate's status, if that is of the present spec.
fn recorded<'a>(
    snapshot: &'a GatedSnapshot,
    gate: &str,
    list: &str,
) -> impl Iterator<Item = &'a Value> {
    let stored = snapshot.taint_gates.get(gate);
    let current = stored.filter(|stored| stored.status["observedGeneration"] == stored.generation);
    current
        .and_then(|stored| stored.status[list].as_array())
        .into_iter()
        .flatten()
}
