//! Which workloads are asked about, and what their counts of replicas mean.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use taintgate_model::{
    Snapshot, Str,
    object::{Kind, Pod, Recorded, Workload},
    text::{joined, some_among},
};
use taintgate_scheduler::{ClusterState, FailureReason, Fit, NodeSet, Outcome, Replicas, Subject};

/// How many pods a workload wants, and gets. Displays as `2 of 5`, or `2 to 3 of 5`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ReplicaCount {
    /// How many it wants.
    pub wanted: usize,
    /// Those that are bound, and the new ones that would be admitted and bound.
    pub placed: usize,
    /// The fewest and the most, if the count depends on how the scheduler breaks ties.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[usize; 2]>,
}

impl ReplicaCount {
    pub(crate) fn of(replicas: &Replicas<'_>) -> Self {
        let Replicas {
            wanted,
            placed,
            fewest,
            most,
            ..
        } = *replicas;
        Self {
            wanted,
            placed,
            range: (fewest < most).then_some([fewest, most]),
        }
    }

    /// The count that can be relied on.
    pub fn fewest(self) -> usize {
        self.range.map_or(self.placed, |[fewest, _]| fewest)
    }

    /// Whether some pod may be left without a node.
    pub fn is_short(self) -> bool {
        self.fewest() < self.wanted
    }
}

impl fmt::Display for ReplicaCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.range {
            Some([fewest, most]) => write!(f, "{fewest} to {most} of {}", self.wanted),
            None => write!(f, "{} of {}", self.placed, self.wanted),
        }
    }
}

/// The pods that one node loses so that a workload can run.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preempts {
    /// The node.
    pub node: Str,
    /// Each as `namespace/name`.
    pub victims: Vec<String>,
    /// How many of them go in spite of a disruption budget.
    pub over_budget: usize,
}

/// By node.
pub(crate) fn preempts(state: &ClusterState<'_>, replicas: &Replicas<'_>) -> Vec<Preempts> {
    let mut all = replicas.preempts.clone();
    all.sort_by_key(|own| own.node);
    let by_node = all.chunk_by(|a, b| a.node == b.node).map(|same| Preempts {
        node: state.name(same[0].node).clone(),
        victims: same.iter().flat_map(|own| own.victims.clone()).collect(),
        over_budget: same.iter().map(|own| own.over_budget).sum(),
    });
    by_node.collect()
}

/// Every workload and every unbound pod that nothing else speaks for, by namespace and name. A
/// ReplicaSet or a Job is left to its Deployment or CronJob.
pub(crate) fn subjects(snapshot: &Snapshot) -> Vec<Subject<'_>> {
    let unowned =
        pods_of_no_workload(snapshot).filter(|pod| pod.controller.is_some() && pod.is_pending());
    let loose = snapshot
        .pods()
        .filter(|pod| !pod.state.bound && pod.controller.is_none())
        .chain(unowned)
        .map(Subject::Pod);
    let workloads = (snapshot.workloads.iter()).filter(|own| snapshot.owner_of(own).is_none());
    let mut all: Vec<_> = workloads.map(Subject::Workload).chain(loose).collect();
    all.sort_by_key(|subject| subject.key());
    all
}

/// The pods that belong to none of the snapshot's workloads.
pub(crate) fn pods_of_no_workload(snapshot: &Snapshot) -> impl Iterator<Item = &Pod> {
    let mut owned = vec![false; snapshot.pods.len()];
    for workload in &snapshot.workloads {
        (workload.pods.iter().chain(&workload.old_pods)).for_each(|pod| owned[*pod] = true);
    }
    (snapshot.pods().zip(owned)).filter_map(|(pod, owned)| (!owned).then_some(pod))
}

/// The subject's pods of its present template.
pub(crate) fn pods_of<'a>(snapshot: &'a Snapshot, subject: Subject<'a>) -> Vec<&'a Pod> {
    match subject {
        Subject::Pod(pod) => vec![pod],
        Subject::Workload(own) => own
            .pods
            .iter()
            .map(|index| &*snapshot.pods[*index])
            .filter(|pod| !pod.state.terminating)
            .collect(),
    }
}

/// What Kubernetes says of the pods that are Pending, and of those that are missing.
pub(crate) fn recorded(snapshot: &Snapshot, subject: Subject<'_>, wanted: usize) -> Vec<Recorded> {
    let pods = pods_of(snapshot, subject);
    let pending = pods
        .iter()
        .filter(|pod| pod.is_pending())
        .filter_map(|pod| pod.recorded());
    // An event outlives its cause.
    let missing = match subject {
        Subject::Workload(own) if pods.len() < wanted => own.recorded.as_slice(),
        _ => &[],
    };
    pending
        .chain(missing)
        .cloned()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// Whether a pod that Kubernetes has a recorded reason to hold back would get a node that is there now.
pub(crate) fn disagrees(
    state: &ClusterState<'_>,
    subject: Subject<'_>,
    replicas: &Replicas<'_>,
    recorded: &[Recorded],
) -> bool {
    let is_nominated = |pod: &&Pod| {
        pod.scheduling
            .as_ref()
            .is_some_and(|own| !own.nominated_node.is_empty())
    };
    recorded.iter().any(|own| own.reason != "SchedulingGated")
        && replicas.fewest > replicas.bound
        && replicas
            .nodes
            .iter()
            .any(|node| state.host(*node).pool.is_none())
        && !pods_of(state.snapshot(), subject).iter().any(is_nominated)
}

/// Whether a workload that wants pods has nowhere for one more. A DaemonSet that selects no node has
/// simply nothing to do, and one that has pods keeps them.
pub(crate) fn fits_nowhere(snapshot: &Snapshot, workload: &Workload, fit: &Fit<'_>) -> bool {
    let keeps_pods = || {
        workload
            .pods
            .iter()
            .any(|pod| snapshot.pods[*pod].state.bound)
    };
    !workload.idle
        && fit.feasible().is_clear()
        && (workload.acts_as() != Kind::DaemonSet || !fit.wanted().is_clear() && !keeps_pods())
}

/// Whether a pod that it wants has nowhere to run, for another reason than that new pods take the room.
pub(crate) fn is_unschedulable(
    snapshot: &Snapshot,
    workload: &Workload,
    fit: &Fit<'_>,
    replicas: &Replicas<'_>,
) -> bool {
    replicas.hopeless
        || workload.acts_as() == Kind::DaemonSet
            && replicas.wanted == 0
            && fits_nowhere(snapshot, workload, fit)
}

/// The hosts where the obstacle of a pod that is left over is sought first: those of its siblings,
/// which show where it is meant to run. If a volume decides that, there are none.
pub(crate) fn home(
    state: &ClusterState<'_>,
    workload: &Workload,
    fit: &Fit<'_>,
    replicas: &Replicas<'_>,
) -> NodeSet {
    let snapshot = state.snapshot();
    let bound =
        (workload.pods.iter()).filter_map(|pod| snapshot.host_index(snapshot.pods[*pod].node()?));
    let has_one = workload.daemon_set.is_none() && !fit.is_tied_by_a_volume();
    state.set_of(
        bound
            .chain(replicas.nodes.iter().copied())
            .filter(|_| has_one),
    )
}

/// What keeps a pod from running, and where.
#[derive(Clone, Debug)]
pub struct Obstacle {
    /// What the filters make of those hosts.
    pub outcome: Outcome,
    /// They are the nearest to taking it.
    pub nodes: NodeSet,
    /// Whether they are so because its volume is there.
    by_its_volume: bool,
}

impl Obstacle {
    /// `None` if every host takes the pod.
    pub fn of(fit: &Fit<'_>) -> Option<Self> {
        let (outcome, some) = fit.obstacle()?;
        Some(Self::new(fit, outcome, fit.exactly_like(some[0])))
    }

    /// The same for a pod that is left over, where its siblings are at `home`.
    pub(crate) fn of_left_over(fit: &Fit<'_>, home: &NodeSet) -> Option<Self> {
        match fit
            .groups((home & &fit.wanted()).ones().take(16))
            .into_iter()
            .find(|(outcome, _)| !outcome.is_feasible())
        {
            Some((outcome, some)) => Some(Self::new(fit, outcome, fit.exactly_like(some[0]))),
            None => Self::of(fit),
        }
    }

    pub(crate) fn new(fit: &Fit<'_>, outcome: Outcome, nodes: NodeSet) -> Self {
        Self {
            outcome,
            nodes,
            by_its_volume: fit.is_tied_by_a_volume(),
        }
    }

    /// Why the API server refuses the pod, if that is the obstacle.
    pub(crate) fn at_creation(&self) -> Option<&FailureReason> {
        self.outcome
            .reasons()
            .find(|reason| reason.is_at_creation())
    }

    /// The reasons alone.
    pub fn reasons(&self) -> String {
        (self.at_creation()).map_or_else(
            || joined(self.outcome.chief_reasons(), "; "),
            ToString::to_string,
        )
    }

    /// The same, as a sentence that names the hosts.
    pub fn sentence(&self, state: &ClusterState<'_>) -> String {
        let (reasons, volume) = (
            self.reasons(),
            if self.by_its_volume {
                ", where its volume can be"
            } else {
                ""
            },
        );
        let names = some_among(
            self.nodes.ones().map(|node| state.name(node)),
            self.nodes.count_ones(..),
        );
        match self.outcome.is_wanted() {
            _ if self.at_creation().is_some() => {
                format!("Before any node is considered, {reasons}.")
            }
            true => format!("On {names}{volume}: {reasons}."),
            false => format!("No node matches what the pod asks for: {reasons}."),
        }
    }
}
