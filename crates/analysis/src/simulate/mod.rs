//! Plays a snapshot forward: which gates open, what may then run where, and what is evicted.

mod gates;
mod node_groups;

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

pub use gates::{Ending, GateOutcome};
pub use node_groups::{NodeGroup, node_groups};
use serde::Serialize;
use taintgate_model::{
    Str,
    object::{Placed, Pod, Recorded, Workload},
    taint::{Effect, Taint},
};
use taintgate_scheduler::{ClusterState, Replicas, Subject, UncheckedSet, eviction};

use crate::{
    forecast::{self, Obstacle, Preempts, ReplicaCount},
    gated::GatedSnapshot,
    holds::unlifted,
    simulate::gates::GateSimulator,
};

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
    /// Every workload, and every unbound pod that none of them speaks for.
    pub workloads: Vec<SimulatedWorkload<'a>>,
    /// By pod.
    pub evictions: Vec<Evicted>,
    /// By host.
    pub gates: Vec<GateOutcome>,
    /// The hosts that keep a startup taint, under the reason why.
    pub unlifted: BTreeMap<String, Vec<Str>>,
}

/// What becomes of one workload.
#[derive(Debug)]
pub struct SimulatedWorkload<'a> {
    /// The workload, or the pod.
    pub subject: Subject<'a>,
    /// The same, as a workload.
    pub workload: Cow<'a, Workload>,
    /// Whether it wants a pod that has nowhere to run, whatever other new pods do.
    pub unschedulable: bool,
    /// How many pods it wants, and gets.
    pub replicas: ReplicaCount,
    /// How many of those are bound already.
    pub bound: usize,
    /// What stops the first that is left over.
    pub obstacle: Option<Obstacle>,
    /// What its pods preempt.
    pub preempts: Vec<Preempts>,
    /// What Kubernetes says of its pods that do not run.
    pub recorded: Vec<Recorded>,
    /// Whether Kubernetes holds back a pod that would get a node here.
    pub disagrees: bool,
    /// What was not checked.
    pub unchecked: UncheckedSet,
    /// Whether the count depends on that.
    pub count_unchecked: bool,
}

/// Simulates the snapshot. With `namespace`, only that namespace's workloads are reported.
pub fn simulate<'a>(snapshot: &'a GatedSnapshot, namespace: Option<&str>) -> Simulation<'a> {
    simulate_without(snapshot, namespace, &[])
}

/// The same, where the `displaced` pods lose their nodes too, and are made again.
pub(crate) fn simulate_without<'a>(
    snapshot: &'a GatedSnapshot,
    namespace: Option<&str>,
    displaced: &[usize],
) -> Simulation<'a> {
    let (mut simulation, subjects) = (open_gates(snapshot), forecast::subjects(snapshot));
    let mut obstacles = HashMap::new();
    let evicted = (simulation.evictions.iter().filter(|pod| !pod.is_static))
        .filter_map(|pod| snapshot.pod(&pod.namespace, &pod.name));
    let mut evicted: Vec<_> = evicted
        .chain(displaced.iter().map(|pod| &*snapshot.pods[*pod]))
        .collect();
    evicted.sort_by_key(|pod| (&pod.state.namespace, &pod.state.name));
    evicted.dedup_by_key(|pod| std::ptr::from_ref(*pod));
    let all = simulation
        .state
        .place(&subjects, &evicted, |state, index, replicas| {
            if let Some(fit) = replicas.stuck.as_ref().map(|next| next.fit(state)) {
                let home = forecast::home(state, &subjects[index].workload(), &fit, replicas);
                obstacles.extend(Obstacle::of_left_over(&fit, &home).map(|own| (index, own)));
            }
        });
    let shown = (subjects.into_iter().zip(all).enumerate())
        .filter(|(_, (subject, _))| namespace.is_none_or(|namespace| subject.key().0 == namespace));
    let workloads = shown.map(|(index, (subject, replicas))| SimulatedWorkload {
        obstacle: obstacles.remove(&index),
        ..SimulatedWorkload::new(&simulation.state, subject, Some(&replicas))
    });
    simulation.workloads = workloads.collect();
    simulation
}

/// The same, asking of each workload only whether one more pod has a node. No replicas are counted.
pub fn simulate_one_pod(snapshot: &GatedSnapshot) -> Simulation<'_> {
    let mut simulation = open_gates(snapshot);
    let subjects = forecast::subjects(snapshot).into_iter();
    simulation.workloads = subjects
        .map(|subject| SimulatedWorkload::new(&simulation.state, subject, None))
        .collect();
    simulation
}

impl<'a> SimulatedWorkload<'a> {
    /// Whether some pod that it wants may not run.
    pub fn is_troubled(&self) -> bool {
        self.unschedulable || self.replicas.is_short() || self.disagrees
    }

    fn new(
        state: &ClusterState<'a>,
        subject: Subject<'a>,
        replicas: Option<&Replicas<'a>>,
    ) -> Self {
        let (snapshot, workload, none) =
            (state.snapshot(), subject.workload(), Replicas::default());
        let fit = state.fit(&workload);
        let unschedulable = match replicas {
            Some(replicas) => forecast::is_unschedulable(snapshot, &workload, &fit, replicas),
            None => forecast::fits_nowhere(snapshot, &workload, &fit),
        };
        let (replicas, mut unchecked) = (replicas.unwrap_or(&none), fit.unchecked());
        drop(fit);
        unchecked.extend(&replicas.unchecked);
        let recorded = forecast::recorded(snapshot, subject, replicas.wanted);
        Self {
            subject,
            workload,
            unschedulable,
            replicas: ReplicaCount::of(replicas),
            bound: replicas.bound,
            obstacle: None,
            preempts: forecast::preempts(state, replicas),
            disagrees: forecast::disagrees(state, subject, replicas, &recorded),
            recorded,
            unchecked,
            count_unchecked: !replicas.unchecked.0.is_empty(),
        }
    }
}

/// The gates' part alone.
pub(crate) fn open_gates(snapshot: &GatedSnapshot) -> Simulation<'_> {
    let (mut simulator, mut state) = (GateSimulator::new(snapshot), ClusterState::new(snapshot));
    let (mut gates, mut kept) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, host) in snapshot.hosts.iter().enumerate() {
        let verdicts = snapshot.verdicts(&host.node);
        for (_, why) in unlifted(snapshot, host, &verdicts) {
            kept.entry(why).or_default().push(host.node.name.clone());
        }
        gates.extend(simulator.play(&mut state, index, &verdicts));
    }
    Simulation {
        workloads: Vec::new(),
        evictions: evictions(&state),
        state,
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

/// The pods that the NoExecute taints of nodes and of devices delete. Eviction does not wait for a
/// gate, so it goes by the taints at the start.
fn evictions(state: &ClusterState<'_>) -> Vec<Evicted> {
    let snapshot = state.snapshot();
    let nodes = snapshot.hosts.iter().map(|host| &host.node);
    let evicting: HashMap<&Str, &[Taint]> = (nodes
        .filter(|node| node.taints.iter().any(|t| t.effect == Effect::NoExecute)))
    .map(|node| (&node.name, node.taints.as_slice()))
    .collect();
    let evicted = snapshot
        .pods()
        .filter(|pod| !pod.state.terminating)
        .filter_map(|pod| {
            let by_node = (evicting.get(pod.node()?))
                .and_then(|taints| eviction(&pod.spec.placement, taints));
            let both = by_node.into_iter().chain(state.device_eviction(pod));
            let found = both.min_by_key(|own| own.after_seconds)?;
            Some(Evicted::of(pod, found.after_seconds, found.taint))
        });
    evicted.collect()
}

impl Simulation<'_> {
    /// Whether a workload may get fewer pods than it wants.
    pub fn is_short(&self) -> bool {
        self.workloads
            .iter()
            .any(|simulated| simulated.replicas.is_short())
    }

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
