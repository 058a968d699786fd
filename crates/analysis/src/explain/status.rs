//! `status`: every gate, and the nodes that it holds.

use std::collections::HashMap;

use serde::Serialize;
use taintgate_gate::{Gate, MAX_POD_WATCHES, WatchPlan};
use taintgate_model::{Host, Snapshot, Str, object::Kind, text::joined, time::Timestamp};

use crate::{
    drain::{NodeRecord, Phase},
    explain::failing::{Failing, RetaintCaps},
    gated::GatedSnapshot,
    holds::{Hold, holds},
    repairs::{ReplaceLimit, controller_fault, replace_limits},
};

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

/// A node that has the annotation of a drain.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Draining {
    /// The node.
    pub node: Str,
    /// How far it has got; `None` if the annotation cannot be understood.
    pub phase: Option<Phase>,
}

/// `taintgate status`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    /// The pools in which a gate has stopped replacing nodes.
    pub replace_limited: Vec<ReplaceLimit>,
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
    /// The nodes that `taintgate drain` has in hand.
    pub drains: Vec<Draining>,
    /// What could not be read.
    pub unchecked: Vec<Str>,
}

/// Judges every gate on these nodes. Pools have no status.
pub fn status<'a>(snapshot: &GatedSnapshot, hosts: impl Iterator<Item = &'a Host>) -> StatusReport {
    let (facts, now) = (&snapshot.facts, snapshot.now);
    let refused = WatchPlan::new(&snapshot.gates, facts).refused;
    let summary = |gate: &Gate| GateSummary {
        name: gate.name.clone(),
        key: gate.key.clone(),
        notes: [
            gate.policy
                .as_ref()
                .err()
                .map(|error| format!("invalid: {error}")),
            controller_fault(snapshot, &gate.name),
            (!gate.tripped(facts).is_empty()).then(|| "at timeout.maxReplaced".into()),
            gate.dry_run.then(|| "dry run".into()),
            gate.terminating.then(|| "being deleted".into()),
            (gate.sources(facts).iter())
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
    let caps = RetaintCaps::new(snapshot);
    let by_name: HashMap<&Str, usize> = snapshot
        .gates
        .iter()
        .map(|gate| &gate.name)
        .zip(0..)
        .collect();
    let (mut held, mut failing, mut drains) = (Vec::new(), Vec::new(), Vec::new());
    for host in hosts.filter(|host| host.pool.is_none()) {
        let verdicts = snapshot.verdicts(&host.node);
        for verdict in &verdicts {
            let gate = &mut gates[by_name[&verdict.gate]];
            *if verdict.taints.is_empty() {
                &mut gate.open
            } else {
                &mut gate.held
            } += 1;
        }
        let record = NodeRecord::of(&host.node).transpose();
        drains.extend(record.map(|record| Draining {
            node: host.node.name.clone(),
            phase: record.ok().map(|own| own.phase),
        }));
        held.extend(holds(snapshot, host, &verdicts));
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
        replace_limited: replace_limits(snapshot),
        leader,
        controller,
        gates,
        gates_unread: snapshot.unread.contains_key(&Kind::TaintGate),
        held,
        failing,
        drains,
        unchecked: snapshot.unchecked(),
    }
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
        (None, Some(_)) => "cannot tell whether a controller is running, since its Lease cannot be read".into(),
        (None, None) => {
            "cannot tell whether a controller is running, since no Lease was found: it may be starting, not installed, or running without --leader-elect"
                .into()
        }
    };
    (held.first().and_then(|lease| lease.holder().cloned()), text)
}
