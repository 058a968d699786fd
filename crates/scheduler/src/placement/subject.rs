//! What is placed, and what comes of it.

use std::{borrow::Cow, collections::BTreeSet};

use taintgate_model::{
    Str,
    object::{Kind, Pod, PodSpec, Volume, Workload},
};

use crate::{
    failure::UncheckedSet,
    filter::{Candidate, Placer},
    fit::Fit,
    state::{ClusterState, pods::BoundPod},
};

/// Something that wants pods to run.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// A workload, with the pods that it has.
    Workload(&'a Workload),
    /// One pod, which nothing makes again.
    Pod(&'a Pod),
}

impl<'a> Subject<'a> {
    /// A pod is seen as a workload of one.
    pub fn workload(self) -> Cow<'a, Workload> {
        match self {
            Self::Workload(workload) => Cow::Borrowed(workload),
            Self::Pod(pod) => Cow::Owned(Workload::of_pod(pod)),
        }
    }

    /// Its namespace, name and kind.
    pub fn key(self) -> (&'a Str, &'a Str, Kind) {
        match self {
            Self::Workload(workload) => workload.key(),
            Self::Pod(pod) => (&pod.state.namespace, &pod.state.name, Kind::Pod),
        }
    }

    pub(super) fn pod(self) -> BoundPod<'a> {
        match self {
            Self::Workload(workload) => workload.into(),
            Self::Pod(pod) => pod.into(),
        }
    }
}

/// A pod that needs a node: one that is Pending, or a workload's new one.
#[derive(Clone, Debug)]
pub struct NextPod<'a> {
    /// What it is made from.
    pub workload: Cow<'a, Workload>,
    pub(super) pod: BoundPod<'a>,
    /// Whether the API server has accepted it.
    pub created: bool,
    /// The one host that a DaemonSet has made it for.
    pub pinned: Option<usize>,
    /// The node on which it has preempted already.
    pub(super) nominated: Option<&'a Str>,
    /// Its StatefulSet's number for it, or its DaemonSet's host.
    pub(super) slot: Option<usize>,
}

impl<'a> NextPod<'a> {
    pub(super) fn new(workload: &'a Workload, ordinal: usize, created: bool) -> Self {
        let pod = BoundPod {
            ordinal: Some(ordinal),
            ..workload.into()
        };
        Self {
            workload: Cow::Borrowed(workload),
            pod,
            created,
            pinned: None,
            nominated: None,
            slot: None,
        }
    }

    pub(super) fn of_pod(pod: &'a Pod) -> Self {
        Self {
            workload: Subject::Pod(pod).workload(),
            pod: pod.into(),
            created: true,
            pinned: None,
            nominated: nominated_node(pod),
            slot: None,
        }
    }

    pub(super) fn candidate<'s>(&'s self, state: &'s ClusterState<'s>) -> Candidate<'s> {
        let placement = &self.pod.spec.placement;
        Candidate {
            state,
            workload: &self.workload,
            placement,
            placer: if placement.node_name.is_empty() {
                Placer::Scheduler
            } else {
                Placer::Kubelet
            },
            pod: self.pod,
            created: self.created,
            pinned: self.pinned,
        }
    }

    /// Where it may run.
    pub fn fit<'s>(&'s self, state: &'s ClusterState<'s>) -> Fit<'s> {
        self.candidate(state).fit()
    }

    /// Whether its like on one node can never keep it off another.
    pub(super) fn is_node_local(&self, state: &ClusterState<'_>) -> bool {
        let (spec, affinity) = (self.pod.spec, &self.pod.spec.placement.affinity);
        spec.spread.is_empty()
            && spec.volumes.is_empty()
            && !state.resource_claims.concern(spec)
            && affinity.pod_affinity.required.is_empty()
            && affinity.pod_anti_affinity.required.is_empty()
    }
}

/// Whether binding another pod can open a node to this one, as by making a volume that they share.
pub(super) fn needs_others(spec: &PodSpec) -> bool {
    !spec.spread.is_empty()
        || !spec.resource_claims.is_empty()
        || !spec.placement.affinity.pod_affinity.required.is_empty()
        || (spec.volumes.iter()).any(|(_, volume)| matches!(volume, Volume::Claim(_)))
}

pub(super) fn nominated_node(pod: &Pod) -> Option<&Str> {
    Some(&pod.scheduling.as_ref()?.nominated_node).filter(|name| !name.is_empty())
}

/// Pods that must go so that another can run.
#[derive(Clone, Debug, PartialEq)]
pub struct Preemption {
    /// Their host.
    pub node: usize,
    /// Each as `namespace/name`.
    pub victims: Vec<String>,
    /// How many of them go in spite of a disruption budget.
    pub over_budget: usize,
}

/// What becomes of one subject.
#[derive(Clone, Debug, Default)]
pub struct Replicas<'a> {
    /// How many pods it wants.
    pub wanted: usize,
    /// How many of those are bound already.
    pub bound: usize,
    /// How many are bound in the end, if each tie goes to the first.
    pub placed: usize,
    /// The fewest, over all the ways of breaking ties that were tried.
    pub fewest: usize,
    /// The most.
    pub most: usize,
    /// The hosts that its new pods get.
    pub nodes: BTreeSet<usize>,
    /// What those preempt.
    pub preempts: Vec<Preemption>,
    /// How many of its pods others preempt.
    pub preempted: usize,
    /// Its first pod that is left without a node.
    pub stuck: Option<Box<NextPod<'a>>>,
    /// Whether that pod would get none even if there were no other new pods.
    pub hopeless: bool,
    /// What the count rests on.
    pub unchecked: UncheckedSet,
    /// Whether its last new pod had only one node left to take.
    pub(super) is_tight: bool,
}

impl Replicas<'_> {
    /// Of one pod that can run nowhere.
    pub fn refused() -> Self {
        Self {
            wanted: 1,
            hopeless: true,
            ..Self::default()
        }
    }
}
