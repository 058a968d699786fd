//! Which nodes are held, and by what.

use serde::Serialize;
use taintgate_gate::{ADDED_VALUE, AgentId, Cause, Verdict};
use taintgate_model::{
    Host, Str, object::Kind, taint::Taint, text::joined, time::Timestamp, well_known,
};

use crate::{
    gated::GatedSnapshot,
    repairs::{failed_watch, not_replaced},
};

/// One node held by one gate, or by a startup taint that no gate lifts.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// The node.
    pub node: Str,
    /// The gate; `None` for a startup taint that no gate lifts.
    pub gate: Option<Str>,
    /// The taints that hold it.
    pub taints: Vec<Taint>,
    /// Why, down to the pod.
    pub cause: String,
    /// The same without what is peculiar to the node, to group by.
    pub shared_cause: String,
    /// Everything that the gate's requirements lack.
    pub unmet: Vec<String>,
    /// DaemonSets that discovery does not await.
    pub behind_gate: Vec<Str>,
    /// Since when, if the node records it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// If the node can never open: each gate on the way, and what it waits for.
    pub deadlock: Vec<String>,
    /// Whether it is past the gate's timeout.
    pub timed_out: bool,
    /// Why a gate with `Replace` leaves it alone all the same, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_replaced: Option<String>,
    /// Whether the gate itself passes, so that something else keeps its taint there.
    #[serde(skip)]
    pub passes: bool,
}

pub(crate) fn holds(snapshot: &GatedSnapshot, host: &Host, verdicts: &[Verdict]) -> Vec<Hold> {
    let node = &host.node.name;
    let by_gates = verdicts.iter().filter_map(|verdict| {
        let cause = verdict.cause()?;
        // We can see that the gate passes, but the controller may not be able to.
        let unseen = (*cause == Cause::Releasing).then(|| failed_watch(snapshot, &verdict.gate));
        let unseen = unseen
            .flatten()
            .map(|why| Cause::Unmet(format!("the gate passes, but {why}").into()));
        let cause = unseen.as_ref().unwrap_or(cause);
        Some(Hold {
            node: node.clone(),
            gate: Some(verdict.gate.clone()),
            taints: verdict.taints.clone(),
            cause: with_refusal(snapshot, cause, cause.to_string()),
            shared_cause: with_refusal(snapshot, cause, cause.shared()),
            unmet: (verdict
                .unmet()
                .map(|cause| with_refusal(snapshot, cause, cause.to_string())))
            .collect(),
            behind_gate: verdict
                .checks
                .iter()
                .flat_map(|check| check.behind_gate.clone())
                .collect(),
            // A hold that is first seen now may have begun at any time.
            since: verdict.held_since.filter(|since| *since < snapshot.now),
            deadlock: deadlock_chain(verdict, verdicts),
            timed_out: verdict.timed_out,
            not_replaced: not_replaced(snapshot, &host.node, verdict),
            passes: verdict.pass.is_some(),
        })
    });
    let ungated = unlifted(snapshot, host, verdicts).map(|(taint, cause)| Hold {
        node: node.clone(),
        taints: vec![taint.clone()],
        shared_cause: cause.clone(),
        cause,
        since: taint.added_at(),
        ..Hold::default()
    });
    by_gates.chain(ungated).collect()
}

/// The DaemonSets, as `namespace/name`, whose missing pod is the cause.
pub(crate) fn absent_agents<'a>(snapshot: &'a GatedSnapshot, cause: &'a Cause) -> Vec<&'a Str> {
    match cause {
        Cause::NoPod(AgentId::DaemonSet(id)) => vec![id],
        Cause::NoPod(AgentId::Labelled(query)) => {
            (snapshot.facts.providers.get(query).into_iter().flatten())
                .map(|set| &set.id)
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Adds to a cause's text why its agent's pod is never created, if that is so.
fn with_refusal(snapshot: &GatedSnapshot, cause: &Cause, text: String) -> String {
    let refusal = absent_agents(snapshot, cause).into_iter().find_map(|id| {
        if let Some((0, why)) = snapshot.admission_limit(id) {
            return Some(why.to_string());
        }
        let (namespace, name) = id.split_once('/')?;
        let set = &snapshot.workloads
            [snapshot.workload_index(namespace, name, Kind::DaemonSet.name())?];
        set.recorded
            .first()
            .map(|own| format!("Kubernetes recorded {}: {}", own.reason, own.message))
    });
    refusal.map_or_else(|| text.clone(), |why| format!("{text}; {why}"))
}

/// The host's startup taints that no gate names, each with what to say about it.
pub(crate) fn unlifted<'a>(
    snapshot: &'a GatedSnapshot,
    host: &'a Host,
    verdicts: &'a [Verdict],
) -> impl Iterator<Item = (&'a Taint, String)> {
    let unnamed = host
        .node
        .taints
        .iter()
        .filter(|taint| verdicts.iter().all(|v| !v.taints.contains(taint)));
    unnamed.filter_map(|taint| {
        let key = &taint.key;
        let with_the_key = snapshot
            .gates
            .iter()
            .filter(|gate| gate.key.as_ref() == Some(key));
        let elsewhere: Vec<String> = with_the_key
            .map(|gate| match gate.node_selector.matches(&host.node.labels) {
                true => format!(
                    "gate {} has the key, but lifts it only with a different effect",
                    gate.name
                ),
                false => format!(
                    "gate {} has the key, but does not select the node",
                    gate.name
                ),
            })
            .collect();
        let startup = well_known::is_startup(key)
            || snapshot.startup_keys.contains(key)
            || key.ends_with("not-ready") && !well_known::is_managed_by_kubernetes(key)
            || taint.value == ADDED_VALUE && host.node.state.is_some();
        let cause = match snapshot.unread.get(&Kind::TaintGate) {
            _ if !elsewhere.is_empty() => {
                format!("no gate lifts {taint}: {}", elsewhere.join("; "))
            }
            _ if !startup => return None,
            Some(_) => format!("no gate that can be read lifts {taint}"),
            None => format!("no gate lifts {taint}"),
        };
        Some((taint, cause))
    })
}

/// Follows a deadlock from gate to gate, until it comes round or ends.
pub(crate) fn deadlock_chain(start: &Verdict, verdicts: &[Verdict]) -> Vec<String> {
    let (mut chain, mut visited, mut next) = (Vec::new(), Vec::new(), Some(start));
    while let Some(verdict) = next.filter(|verdict| !visited.contains(&&verdict.gate)) {
        let Some(cause) = &verdict.deadlock else {
            break;
        };
        visited.push(&verdict.gate);
        next = None;
        let link = match cause {
            Cause::Untolerated(id, taints) => {
                let holder = |taint: &Taint| {
                    let holders = verdicts
                        .iter()
                        .filter(|v| v.deadlock.is_some() && v.taints.contains(taint));
                    holders.min_by_key(|other| other.gate != verdict.gate)
                };
                let links = taints.iter().map(|taint| {
                    next = next.or(holder(taint));
                    match holder(taint) {
                        Some(other) if other.gate == verdict.gate => {
                            format!("{taint}, which only this gate lifts")
                        }
                        Some(other) => format!("{taint}, which gate {} lifts", other.gate),
                        None => format!("{taint}, which nothing lifts"),
                    }
                });
                format!(
                    "DaemonSet {id} does not tolerate {}",
                    joined(links, ", or ")
                )
            }
            other => other.to_string(),
        };
        chain.push(format!("gate {} waits, but {link}", verdict.gate));
    }
    chain
}
