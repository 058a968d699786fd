//! Which nodes are held, and by what: `status`, and the gate half of `explain`.

use serde::Serialize;

use super::failing::{Failing, RetaintCaps};
use crate::{
    Str,
    decision::{Cause, MAX_POD_WATCHES, Verdict},
    gate::ADDED_VALUE,
    object::Kind,
    snapshot::{Host, Snapshot},
    taint::Taint,
    text::joined,
    time::Timestamp,
    well_known::{self, ISTIO_NOT_READY},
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
    /// Whether the gate itself passes, so that something else keeps its taint there.
    #[serde(skip)]
    pub passes: bool,
}

/// One gate at a glance.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GateSummary {
    /// Its name.
    pub name: Str,
    /// The key that it lifts.
    pub key: Option<Str>,
    /// Its nodes without the taint.
    pub open: usize,
    /// Its nodes with it.
    pub held: usize,
    /// Those of its open nodes that it would taint again.
    pub failing: usize,
    /// What is unusual about it: invalid, a dry run, an emergency release.
    pub notes: Vec<String>,
}

/// `taintgate status`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    /// Who holds the Lease, if anyone does.
    pub leader: Option<Str>,
    /// The state of the Lease, in words.
    pub controller: String,
    /// Every gate.
    pub gates: Vec<GateSummary>,
    /// Whether there may be gates that could not be read.
    #[serde(skip)]
    pub gates_unread: bool,
    /// Every hold, by node.
    pub held: Vec<Hold>,
    /// The nodes that are open although they fail a gate that re-taints.
    pub failing: Vec<Failing>,
    /// What could not be read.
    pub unchecked: Vec<Str>,
}

/// Judges every gate on these nodes. Pools have no status.
pub fn status<'a>(
    snapshot: &Snapshot,
    hosts: impl Iterator<Item = &'a Host>,
    now: Timestamp,
) -> StatusReport {
    let facts = snapshot.facts();
    let refused = facts.plan_watches(&snapshot.gates).refused;
    let summary = |gate: &crate::gate::Gate| GateSummary {
        name: gate.name.clone(),
        key: gate.key.clone(),
        notes: [
            gate.policy
                .as_ref()
                .err()
                .map(|error| format!("invalid: {error}")),
            gate.dry_run.then(|| "dry run".into()),
            gate.terminating.then(|| "being deleted".into()),
            (facts.sources_of(gate).iter())
                .any(|source| refused.contains(source))
                .then(|| format!("past the limit of {MAX_POD_WATCHES} pod watches")),
            gate.released_until(now)
                .map(|until| format!("released until {until}")),
        ]
        .into_iter()
        .flatten()
        .collect(),
        ..GateSummary::default()
    };
    let mut gates: Vec<GateSummary> = snapshot.gates.iter().map(summary).collect();
    let caps = RetaintCaps::new(snapshot, &facts, now);
    let (mut held, mut failing) = (Vec::new(), Vec::new());
    for host in hosts.filter(|host| host.pool.is_none()) {
        let verdicts = facts
            .first_decision(&host.node, &snapshot.gates, now)
            .verdicts;
        for verdict in &verdicts {
            let Some(gate) = gates.iter_mut().find(|gate| gate.name == verdict.gate) else {
                continue;
            };
            *if verdict.taints.is_empty() {
                &mut gate.open
            } else {
                &mut gate.held
            } += 1;
        }
        held.extend(holds(snapshot, host, &verdicts, now));
        failing.extend(caps.failing(host, &verdicts));
    }
    for gate in &mut gates {
        gate.failing = failing.iter().filter(|node| node.gate == gate.name).count();
        if gate.failing > 0 {
            gate.notes
                .push(format!("{} open but failing", gate.failing));
        }
    }
    let (leader, controller) = controller(snapshot, now);
    StatusReport {
        leader,
        controller,
        gates,
        gates_unread: snapshot.unread.contains_key(&Kind::TaintGate),
        held,
        failing,
        unchecked: snapshot.unchecked(),
    }
}

pub(super) fn holds(
    snapshot: &Snapshot,
    host: &Host,
    verdicts: &[Verdict],
    now: Timestamp,
) -> Vec<Hold> {
    let node = &host.node.name;
    let by_gates = verdicts.iter().filter_map(|verdict| {
        let cause = verdict.cause()?;
        Some(Hold {
            node: node.clone(),
            gate: Some(verdict.gate.clone()),
            taints: verdict.taints.clone(),
            cause: cause.to_string(),
            shared_cause: cause.shared(),
            unmet: verdict.unmet().map(Cause::to_string).collect(),
            behind_gate: verdict
                .checks
                .iter()
                .flat_map(|check| check.behind_gate.clone())
                .collect(),
            // A hold that is first seen now may have begun at any time.
            since: verdict.held_since.filter(|since| *since < now),
            deadlock: deadlock_chain(verdict, verdicts),
            timed_out: verdict.timed_out,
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

/// The host's startup taints that no gate names, each with what to say about it.
pub(crate) fn unlifted<'a>(
    snapshot: &'a Snapshot,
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
                true => format!("gate {} lifts only another effect", gate.name),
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

/// Whether a node has Istio's taint and no gate has its key, so that `--istio` may have been meant.
pub fn lacks_istio_gate(snapshot: &Snapshot) -> bool {
    let tainted = |host: &Host| {
        host.node
            .taints
            .iter()
            .any(|taint| taint.key == ISTIO_NOT_READY)
    };
    snapshot.hosts.iter().any(tainted)
        && snapshot
            .gates
            .iter()
            .all(|gate| gate.key.as_deref() != Some(ISTIO_NOT_READY))
}

fn controller(snapshot: &Snapshot, now: Timestamp) -> (Option<Str>, String) {
    let held: Vec<_> = snapshot
        .leases
        .iter()
        .filter(|lease| lease.is_held(now))
        .collect();
    let holders = held.iter().filter_map(|lease| {
        Some(format!(
            "{} holds the Lease in {}",
            lease.holder()?,
            lease.namespace()
        ))
    });
    let text = match (snapshot.leases.first(), snapshot.unread.get(&Kind::Lease)) {
        _ if !held.is_empty() => joined(holders, "; "),
        (Some(lease), _) => {
            let renewed = lease
                .renewed()
                .map(|at| format!("; it was last renewed at {at:.0}"))
                .unwrap_or_default();
            format!(
                "no controller holds the Lease in {}{renewed}",
                lease.namespace()
            )
        }
        (None, Some(_)) => "the Lease cannot be read".into(),
        (None, None) => {
            "there is no Lease to tell by: it is starting, absent, or runs without --leader-elect"
                .into()
        }
    };
    (held.first().and_then(|lease| lease.holder().cloned()), text)
}
