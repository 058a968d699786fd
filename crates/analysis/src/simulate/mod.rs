//! Plays a snapshot forward: which gates open, what may then run where, and what is evicted.

mod gates;
mod node_groups;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use gates::{Ending, GateOutcome};
pub use node_groups::{NodeGroup, node_groups};
use serde::Serialize;
use taintgate_model::{
    Snapshot, Str,
    object::{Kind, Placed, Pod, Workload},
    taint::{Effect, Taint},
};
use taintgate_scheduler::{ClusterState, Fit, eviction};

use crate::{gated::GatedSnapshot, holds::unlifted, simulate::gates::GateSimulator};

/// A pod that a NoExecute taint deletes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evicted {
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// Its node.
    pub node: Str,
    /// 0 for at once.
    pub after_seconds: i64,
    /// The taint that does it.
    pub taint: Taint,
    /// Whether it mirrors a static pod, whose containers keep running while the mirror comes back.
    #[serde(rename = "static")]
    pub is_static: bool,
}

impl Evicted {
    pub(crate) fn of(pod: &Pod, after_seconds: i64, taint: Taint) -> Self {
        Self {
            namespace: pod.state.namespace.clone(),
            name: pod.state.name.clone(),
            node: pod.state.node.clone(),
            after_seconds,
            taint,
            is_static: pod.placed == Placed::Static,
        }
    }
}

/// Where things end up.
#[derive(Debug)]
pub struct Simulation<'a> {
    /// The hosts, with the taints that are left. Ask it where a workload fits.
    pub state: ClusterState<'a>,
    /// Every workload, and every unbound pod that has no controller.
    pub workloads: Vec<SimulatedWorkload>,
    /// By pod.
    pub evictions: Vec<Evicted>,
    /// By host.
    pub gates: Vec<GateOutcome>,
    /// The hosts that keep a startup taint, under the reason why.
    pub unlifted: BTreeMap<String, Vec<Str>>,
}

/// What is kept of one workload's fit.
#[derive(Debug)]
pub struct SimulatedWorkload {
    /// The workload.
    pub workload: Workload,
    /// Whether it wants pods and has nowhere for them.
    pub unschedulable: bool,
    /// What was not checked, for people.
    pub unchecked: Vec<String>,
}

/// Simulates the snapshot. With `namespace`, only that namespace's workloads are placed.
pub fn simulate<'a>(snapshot: &'a GatedSnapshot, namespace: Option<&str>) -> Simulation<'a> {
    let (mut simulator, mut state) = (GateSimulator::new(snapshot), ClusterState::new(snapshot));
    let (mut gates, mut kept) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, host) in snapshot.hosts.iter().enumerate() {
        let verdicts = snapshot.verdicts(&host.node);
        for (_, why) in unlifted(snapshot, host, &verdicts) {
            kept.entry(why).or_default().push(host.node.name.clone());
        }
        gates.extend(simulator.play(&mut state, index, &verdicts));
    }
    let mut subjects = subjects(snapshot);
    subjects.retain(|subject| namespace.is_none_or(|namespace| subject.namespace == namespace));
    let workloads = subjects.into_iter().map(|workload| {
        let fit = state.fit(&workload);
        let (unschedulable, unchecked) =
            (is_unschedulable(&workload, &fit), fit.unchecked_reasons());
        drop(fit);
        SimulatedWorkload {
            workload,
            unschedulable,
            unchecked,
        }
    });
    Simulation {
        workloads: workloads.collect(),
        state,
        // Eviction does not wait for a gate, so it goes by the taints at the start.
        evictions: evictions(snapshot),
        gates,
        unlifted: kept,
    }
}

/// The cluster as it is, except that pools have been through their gates, as their nodes will be.
pub(crate) fn with_open_pools(snapshot: &GatedSnapshot) -> ClusterState<'_> {
    let (mut simulator, mut state) = (None, ClusterState::new(snapshot));
    for (index, host) in (snapshot.hosts.iter().enumerate()).filter(|(_, host)| host.pool.is_some())
    {
        let simulator = simulator.get_or_insert_with(|| GateSimulator::new(snapshot));
        simulator.play(&mut state, index, &snapshot.verdicts(&host.node));
    }
    state
}

/// A ReplicaSet or a Job is left to the Deployment or CronJob that speaks for it.
fn subjects(snapshot: &Snapshot) -> Vec<Workload> {
    let known: HashSet<_> = snapshot
        .workloads
        .iter()
        .map(|w| (w.kind.name(), &w.namespace, &w.name))
        .collect();
    let spoken_for = |w: &Workload| {
        w.owner
            .as_ref()
            .is_some_and(|o| known.contains(&(o.kind.as_str(), &w.namespace, &o.name)))
    };
    let workloads = snapshot
        .workloads
        .iter()
        .filter(|workload| !spoken_for(workload))
        .cloned();
    let loose = snapshot
        .pods
        .iter()
        .filter(|pod| pod.controller.is_none() && !pod.state.bound)
        .map(Workload::of_pod);
    let mut subjects: Vec<Workload> = workloads.chain(loose).collect();
    subjects.sort_by(|a, b| (&a.namespace, &a.name, a.kind).cmp(&(&b.namespace, &b.name, b.kind)));
    subjects
}

/// The pods that the nodes' NoExecute taints delete.
pub fn evictions(snapshot: &Snapshot) -> Vec<Evicted> {
    let nodes = snapshot.hosts.iter().map(|host| &host.node);
    let evicting: HashMap<&Str, &[Taint]> = (nodes
        .filter(|node| node.taints.iter().any(|t| t.effect == Effect::NoExecute)))
    .map(|node| (&node.name, node.taints.as_slice()))
    .collect();
    let evicted = snapshot
        .pods
        .iter()
        .filter(|pod| !pod.state.terminating)
        .filter_map(|pod| {
            let found = eviction(&pod.spec.placement, evicting.get(pod.node()?)?)?;
            Some(Evicted::of(pod, found.after_seconds, found.taint))
        });
    evicted.collect()
}

/// Whether a workload that wants pods has nowhere for them. A DaemonSet that selects no node has
/// simply nothing to do, and one that has pods keeps them.
pub fn is_unschedulable(workload: &Workload, fit: &Fit<'_>) -> bool {
    !workload.idle
        && !workload.keeps_pods
        && fit.feasible().is_clear()
        && (workload.kind != Kind::DaemonSet || !fit.wanted().is_clear())
}

impl Simulation<'_> {
    /// Whether a workload is unschedulable or a gate is deadlocked.
    pub fn has_findings(&self) -> bool {
        self.gates
            .iter()
            .any(|gate| gate.outcome == Ending::Deadlock)
            || self
                .workloads
                .iter()
                .any(|simulated| simulated.unschedulable)
    }
}
