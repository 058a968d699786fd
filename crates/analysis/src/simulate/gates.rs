//! Plays the gates forward on one host: agents start where they can, taints go, and again.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use taintgate_gate::{
    Cause, Facts, Gate, PodQuery, Requirement, Source, TimeoutAction, Verdict, lacks_slices,
};
use taintgate_model::{
    Host, Str,
    object::{Agent, Node, NodeCondition},
    taint::Taint,
    text::counted,
    time::{Timestamp, format_duration},
    well_known,
};
use taintgate_scheduler::ClusterState;

use crate::{
    gated::GatedSnapshot,
    holds::{absent_agents, deadlock_chain},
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

pub(super) struct GateSimulator<'a> {
    snapshot: &'a GatedSnapshot,
    /// The snapshot's, with the agents that have been started since.
    facts: Facts,
    /// How many pods of each DaemonSet those are.
    started: HashMap<Str, usize>,
    now: Timestamp,
}

impl<'a> GateSimulator<'a> {
    pub(super) fn new(snapshot: &'a GatedSnapshot) -> Self {
        Self {
            snapshot,
            facts: snapshot.facts.clone(),
            started: HashMap::new(),
            now: snapshot.now,
        }
    }

    /// Removes from the host the taints that go, and says how each of `held`'s gates ends.
    pub(super) fn play(
        &mut self,
        state: &mut ClusterState<'_>,
        index: usize,
        held: &[Verdict],
    ) -> Vec<GateOutcome> {
        let host = state.host(index);
        let held: Vec<&Verdict> = held
            .iter()
            .filter(|verdict| !verdict.taints.is_empty())
            .collect();
        if held.is_empty() {
            return Vec::new();
        }
        let (mut gates, mut outcomes) = (Vec::new(), Vec::new());
        for gate in held
            .iter()
            .filter_map(|verdict| self.snapshot.gate(&verdict.gate))
        {
            let (gate, reasons) = without_waiting(self.snapshot, gate, host);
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
        let named: HashSet<&Taint> = held.iter().flat_map(|verdict| &verdict.taints).collect();
        let mut node = Node {
            created: None,
            boot_id: Str::default(),
            ready_since: None,
            heartbeats: Box::default(),
            ..host.node.clone()
        };
        node.taints
            .retain(|taint| named.contains(taint) || !well_known::is_passing(&taint.key));
        node.conditions = (node.conditions.iter().filter(|c| c.kind != "Ready"))
            .cloned()
            .chain([NodeCondition {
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
            let timeout = self.snapshot.gate(&gate.name).and_then(Gate::timeout);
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
                let refusals = (absent_agents(self.snapshot, cause).into_iter()).filter_map(|id| {
                    self.snapshot
                        .admission_limit(id)
                        .filter(|(room, _)| self.started.get(id).unwrap_or(&0) >= room)
                });
                outcome.reasons = [cause.shared()]
                    .into_iter()
                    .chain(refusals.map(|(_, why)| why.to_string()))
                    .collect();
            }
            let max = self
                .snapshot
                .gate(&outcome.gate)
                .filter(|gate| !gate.dry_run)
                .and_then(Gate::max_replaced);
            if let Some(max) = max.filter(|_| outcome.outcome != Ending::Opens) {
                outcome.reasons.push(format!(
                    "its timeout may delete up to {} of a NodePool that wait like this, and then stops",
                    counted(max, "node")
                ));
            }
        }
        let mut taints = host.node.taints.clone();
        taints.retain(|taint| !named.contains(taint) || node.taints.contains(taint));
        state.set_taints(index, taints);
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
        // One pod may serve several queries.
        let mut admitted = HashMap::new();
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
                    && *admitted.entry(&set.id).or_insert_with(|| {
                        let Some((room, _)) = self.snapshot.admission_limit(&set.id) else {
                            return true;
                        };
                        let started = self.started.entry(set.id.clone()).or_default();
                        *started += 1;
                        *started <= *room
                    })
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
/// would report is assumed, as are devices where the input has no ResourceSlice. The assumptions are returned.
fn without_waiting(snapshot: &GatedSnapshot, gate: &Gate, host: &Host) -> (Gate, Vec<String>) {
    let unreported = |requirement: &Requirement| {
        let mut checks = requirement.alternatives().filter(|check| {
            let of_devices = |source: &Source| matches!(source, Source::ResourceSlices(_));
            host.pool.is_some()
                || lacks_slices(snapshot) && check.sources(&snapshot.facts).iter().any(of_devices)
        });
        let name = checks.find_map(|check| check.reported_later())?;
        Some(match host.pool {
            Some(_) => format!("assuming that its nodes report {name} as required"),
            None => format!(
                "assuming that {name} publishes its devices, since the input has no ResourceSlice"
            ),
        })
    };
    let (mut gate, mut assumed) = (gate.clone(), Vec::new());
    if let Ok(policy) = &mut gate.policy {
        (policy.stable_for, policy.timeout) = (Default::default(), None);
        policy
            .retaint
            .iter_mut()
            .for_each(|retaint| retaint.when.clear());
        policy.requires.retain(|requirement| {
            unreported(requirement)
                .map(|assumption| assumed.push(assumption))
                .is_none()
        });
    }
    (gate, assumed)
}
