//! Opening a gate by hand: the usual decision, with that one gate made to pass.

use std::time::Duration;

use taintgate_gate::{Facts, Gate, Policy};
use taintgate_model::{Str, object::Node, taint::Taint, time::Timestamp};

use crate::gated::GatedSnapshot;

/// A release of one gate.
pub struct Release<'a> {
    gate: &'a Gate,
    real: &'a [Gate],
    waived: Vec<Gate>,
    facts: &'a Facts,
}

/// What a release does to a node that the gate holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Opening {
    /// What the node was waiting for.
    pub cause: String,
    /// The taints that go.
    pub removed: Vec<Taint>,
    /// All that stay.
    pub taints: Vec<Taint>,
    /// Why a taint of the gate's is among those, if one is.
    pub still_held: Option<String>,
}

impl<'a> Release<'a> {
    /// `gate` is one of the snapshot's.
    pub fn new(snapshot: &'a GatedSnapshot, gate: &'a Gate) -> Self {
        let waive = |own: &Gate| {
            let mut own = own.clone();
            if own.name == gate.name {
                let retaint = own.retaint().cloned();
                own.policy = Ok(Policy {
                    requires: Vec::new(),
                    stable_for: Duration::ZERO,
                    timeout: None,
                    retaint,
                });
                (own.dry_run, own.terminating) = (false, false);
            }
            own
        };
        Self {
            gate,
            real: &snapshot.gates,
            waived: snapshot.gates.iter().map(waive).collect(),
            facts: &snapshot.facts,
        }
    }

    /// `None` if the gate does not hold the node.
    pub fn of(&self, node: &Node, now: Timestamp) -> Option<Opening> {
        let name: &Str = &self.gate.name;
        let decision = self.facts.first_decision(node, &self.waived, now);
        let own = decision
            .verdicts
            .iter()
            .find(|verdict| verdict.gate == *name && !verdict.taints.is_empty())?;
        // What other gates would lift is the controller's business.
        let removals = decision
            .change
            .into_iter()
            .flat_map(|change| change.removed);
        let removed: Vec<Taint> = removals
            .filter(|removal| removal.gates.contains(name))
            .map(|removal| removal.taint)
            .collect();
        let real = self.facts.first_decision(node, self.real, now).verdicts;
        let cause = real
            .iter()
            .find(|verdict| verdict.gate == *name)
            .and_then(|verdict| verdict.cause());
        Some(Opening {
            cause: cause.map(|cause| cause.shared()).unwrap_or_default(),
            taints: node
                .taints
                .iter()
                .filter(|taint| !removed.contains(taint))
                .cloned()
                .collect(),
            still_held: own
                .waiting
                .as_ref()
                .filter(|_| removed.len() < own.taints.len())
                .map(ToString::to_string),
            removed,
        })
    }
}
