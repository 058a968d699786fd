//! Plays the gates forward on one host: agents start where they can, taints go, and again.

use serde::Serialize;

use crate::{
    Str,
    decision::{Cause, Facts, PodQuery, Verdict},
    explain::deadlock_chain,
    gate::{Gate, Requirement, TimeoutAction},
    object::{Agent, Node},
    snapshot::{Host, Snapshot},
    taint::Taint,
    time::{Timestamp, format_duration},
    well_known,
};

/// How a gate ends on a node that has its taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Ending {
    /// An agent that it waits for can never start there.
    Deadlock,
    /// It waits for something that healthy agents would not supply.
    Held,
    /// It lifts the taint.
    Opens,
}

/// One gate on one host.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GateOutcome {
    /// The gate.
    pub gate: Str,
    /// The host.
    pub node: Str,
    /// How it ends.
    pub outcome: Ending,
    /// Why, or on what assumption. For a deadlock, each gate of the cycle.
    pub reasons: Vec<String>,
}

pub(super) struct Player<'a> {
    snapshot: &'a Snapshot,
    facts: Facts,
    now: Timestamp,
}

impl<'a> Player<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, now: Timestamp) -> Self {
        Self {
            snapshot,
            facts: snapshot.facts(),
            now,
        }
    }

    pub(super) fn verdicts(&self, node: &Node) -> Vec<Verdict> {
        self.facts
            .first_decision(node, &self.snapshot.gates, self.now)
            .verdicts
    }

    /// Removes from the host the taints that go, and says how each of `held`'s gates ends.
    pub(super) fn play(&mut self, host: &mut Host, held: &[Verdict]) -> Vec<GateOutcome> {
        let held: Vec<&Verdict> = held
            .iter()
            .filter(|verdict| !verdict.taints.is_empty())
            .collect();
        if held.is_empty() {
            return Vec::new();
        }
        let (mut gates, mut outcomes) = (Vec::new(), Vec::new());
        for gate in self
            .snapshot
            .gates
            .iter()
            .filter(|gate| held.iter().any(|v| v.gate == gate.name))
        {
            let (gate, reasons) = without_waiting(gate, host);
            let node = host.node.name.clone();
            outcomes.push(GateOutcome {
                gate: gate.name.clone(),
                node,
                outcome: Ending::Opens,
                reasons,
            });
            gates.push(gate);
        }
        // The node is taken to be healthy: what Kubernetes and the cloud put on it stops no agent.
        let named = |taint: &Taint| held.iter().any(|verdict| verdict.taints.contains(taint));
        let mut node = Node {
            created: None,
            boot_id: Str::default(),
            ready_since: None,
            ..host.node.clone()
        };
        node.taints
            .retain(|taint| named(taint) || !well_known::is_passing(&taint.key));
        node.conditions = (node.conditions.iter().filter(|c| c.kind != "Ready"))
            .cloned()
            .chain([crate::object::NodeCondition {
                kind: "Ready".into(),
                status: "True".into(),
                ..Default::default()
            }])
            .collect();
        self.heal_pods(&node.name);

        let stuck = self.run(&mut node, &gates);
        for ((gate, outcome), verdict) in gates.iter_mut().zip(&mut outcomes).zip(&stuck) {
            if verdict.deadlock.is_some() {
                (outcome.outcome, outcome.reasons) =
                    (Ending::Deadlock, deadlock_chain(verdict, &stuck));
            }
            let timeout = self
                .snapshot
                .gates
                .iter()
                .find(|own| own.name == gate.name)
                .and_then(|own| own.policy.as_ref().ok()?.timeout);
            if let Some(timeout) = timeout.filter(|t| t.action == TimeoutAction::Release)
                && let Some(cause) = verdict.cause().filter(|_| verdict.pass.is_none())
            {
                gate.release_until = Some(Ok(Timestamp::MAX));
                outcome.reasons.push(format!(
                    "only its timeout opens it, after {}: {}",
                    format_duration(timeout.after),
                    cause.shared()
                ));
            }
        }
        for (outcome, verdict) in outcomes.iter_mut().zip(self.run(&mut node, &gates)) {
            if let Some(cause) = verdict
                .cause()
                .filter(|_| outcome.outcome != Ending::Deadlock)
            {
                outcome.outcome = if *cause == Cause::DryRun {
                    Ending::Opens
                } else {
                    Ending::Held
                };
                outcome.reasons = vec![cause.shared()];
            }
        }
        host.node
            .taints
            .retain(|taint| !named(taint) || node.taints.contains(taint));
        outcomes
    }

    /// Decides and writes until nothing changes. Returns the last verdicts, one for each gate.
    fn run(&mut self, node: &mut Node, gates: &[Gate]) -> Vec<Verdict> {
        loop {
            self.start_agents(node);
            let decision = self.facts.first_decision(node, gates, self.now);
            match decision
                .change
                .filter(|change| change.taints.len() < node.taints.len())
            {
                Some(change) => node.taints = change.taints,
                None => return decision.verdicts,
            }
        }
    }

    /// The pods that are on the node come good. Those on their way in or out are not there.
    fn heal_pods(&mut self, node: &Str) {
        for pods in self
            .facts
            .pods
            .values_mut()
            .filter_map(|by_node| by_node.get_mut(node))
        {
            pods.retain(|pod| pod.bound && !pod.terminating);
            pods.iter_mut()
                .for_each(|pod| (pod.ready, pod.ready_since) = (true, Some(self.now)));
        }
    }

    fn start_agents(&mut self, node: &Node) {
        for (query, sets) in &self.facts.providers {
            let pods = self
                .facts
                .pods
                .entry(PodQuery::clone(query))
                .or_default()
                .entry(node.name.clone())
                .or_default();
            for set in sets {
                let runs = set.placement.selects(node)
                    && !node.taints.iter().any(|t| set.placement.is_blocked_by(t));
                if runs
                    && pods
                        .iter()
                        .all(|pod| pod.daemon_set.as_ref() != Some(&set.uid))
                {
                    let (daemon_set, created) = (Some(set.uid.clone()), Some(self.now));
                    pods.push(Agent {
                        daemon_set,
                        created,
                        bound: true,
                        ready: true,
                        ..Agent::default()
                    });
                }
            }
        }
    }
}

/// The gate with its timers run down. A pool's node reports nothing yet, so there what its agents
/// would report is assumed; the assumptions are returned.
fn without_waiting(gate: &Gate, host: &Host) -> (Gate, Vec<String>) {
    let (mut gate, mut assumed) = (gate.clone(), Vec::new());
    if let Ok(policy) = &mut gate.policy {
        (policy.stable_for, policy.timeout) = (Default::default(), None);
        policy
            .retaint
            .iter_mut()
            .for_each(|retaint| retaint.when.clear());
        policy.requires.retain(|requirement| {
            let reported = requirement
                .alternatives()
                .iter()
                .find_map(|leaf| match leaf {
                    Requirement::Condition { kind: name, .. }
                    | Requirement::CsiDriver(name)
                    | Requirement::Resource { name, .. } => Some(name),
                    _ => None,
                });
            let reported = reported.filter(|_| host.pool.is_some());
            assumed.extend(
                reported.map(|name| format!("assuming that its nodes report {name} as required")),
            );
            reported.is_none()
        });
    }
    (gate, assumed)
}
