//! What a filter is given, and how it answers.

use taintgate_model::{
    Str,
    object::{Kind, NEW_REVISION as NEW_REVISION_VALUE, Placement, REVISION_LABELS, Workload},
    taint::Effect,
};

use crate::{
    failure::FailureReason,
    node_set::NodeSet,
    state::{BLOCKING, ClusterState, claims::PodClaim, pods::BoundPod},
};

/// One of the scheduler's plugins.
pub(crate) struct Filter {
    /// As the scheduler's events and configuration name it.
    pub(crate) name: &'static str,
    /// For the table in docs/model.md: when it refuses a node.
    pub(crate) refuses_when: &'static str,
    /// Who applies it.
    pub(crate) applied_by: &'static [Placer],
    /// If one of these could not be listed, the answer says that the filter is not checked.
    pub(crate) reads: &'static [Kind],
    pub(crate) check: for<'s> fn(&Candidate<'s>, &mut FilterResult<'s>),
}

/// What decides whether a pod gets a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Placer {
    Scheduler,
    /// A pod that names its node meets no scheduler.
    Kubelet,
    /// It decides which nodes get a pod at all, and does not look at room.
    DaemonSetController,
}

impl Placer {
    pub(crate) const ALL: &[Self] = &[Self::Scheduler, Self::Kubelet, Self::DaemonSetController];

    /// The kubelet minds only NoExecute.
    pub(crate) fn effects_that_block(self) -> &'static [Effect] {
        match self {
            Self::Kubelet => &[Effect::NoExecute],
            Self::Scheduler | Self::DaemonSetController => BLOCKING,
        }
    }

    pub(crate) fn of(workload: &Workload) -> Self {
        match workload.daemon_set {
            Some(_) => Self::DaemonSetController,
            None if workload.spec.placement.node_name.is_empty() => Self::Scheduler,
            None => Self::Kubelet,
        }
    }
}

/// One more pod of a workload, and the cluster that it is to run in.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'s> {
    pub(crate) state: &'s ClusterState<'s>,
    pub(crate) workload: &'s Workload,
    pub(crate) placement: &'s Placement,
    pub(crate) placer: Placer,
    /// The pod as the state would hold it.
    pub(crate) pod: BoundPod<'s>,
    /// Whether the API server has accepted it already.
    pub(crate) created: bool,
    /// The one host that a DaemonSet has made it for.
    pub(crate) pinned: Option<usize>,
}

impl<'s> Candidate<'s> {
    pub(crate) fn claims(&self) -> Vec<PodClaim<'s>> {
        self.state.claims.of_pod(self.pod)
    }

    /// Whether `matchLabelKeys` narrow what the pod counts to a revision that is yet to be.
    pub(crate) fn counts_a_new_revision(&self) -> bool {
        let spec = &self.workload.spec;
        let affinity = &spec.placement.affinity;
        let terms = affinity
            .pod_affinity
            .required
            .iter()
            .chain(&affinity.pod_anti_affinity.required);
        let mut keys = (terms.flat_map(|term| {
            term.match_label_keys
                .iter()
                .chain(&term.mismatch_label_keys)
        }))
        .chain(
            spec.spread
                .iter()
                .flat_map(|spread| &spread.match_label_keys),
        );
        keys.any(|key| {
            REVISION_LABELS.contains(&key.as_str())
                && self.pod.labels.get(key) == Some(NEW_REVISION_VALUE)
        })
    }
}

/// Some nodes that fail, each for one reason, which is worked out only if someone asks.
pub(crate) struct Rejection<'s> {
    pub(crate) nodes: NodeSet,
    pub(crate) reason_on: Box<dyn Fn(usize) -> FailureReason + 's>,
}

/// A reason to doubt a filter's answer.
#[derive(Clone)]
pub(crate) struct Doubt {
    /// It matters only if one of these is feasible; `None` if it always does.
    pub(crate) on: Option<NodeSet>,
    pub(crate) reason: Str,
}

/// One filter's answer.
#[derive(Default)]
pub(crate) struct FilterResult<'s> {
    pub(crate) rejections: Vec<Rejection<'s>>,
    pub(crate) doubts: Vec<Doubt>,
}

impl<'s> FilterResult<'s> {
    /// Refuses these nodes. `reason_on` is given one of them.
    pub(crate) fn reject(
        &mut self,
        nodes: NodeSet,
        reason_on: impl Fn(usize) -> FailureReason + 's,
    ) {
        if !nodes.is_clear() {
            self.rejections.push(Rejection {
                nodes,
                reason_on: Box::new(reason_on),
            });
        }
    }

    /// Says that the filter may refuse more than it has.
    pub(crate) fn unchecked(&mut self, reason: impl Into<Str>) {
        self.doubts.push(Doubt {
            on: None,
            reason: reason.into(),
        });
    }

    /// Says that it may refuse these nodes, which matters only if nothing else does.
    pub(crate) fn unchecked_on(&mut self, nodes: NodeSet, reason: impl Into<Str>) {
        if !nodes.is_clear() {
            self.doubts.push(Doubt {
                on: Some(nodes),
                reason: reason.into(),
            });
        }
    }
}

/// A doubt of the filters that look at where other pods are.
pub(crate) const NEW_REVISION: &str = "the prediction is for a new revision of the workload; more pods of the running revision may fit fewer nodes";
/// Another.
pub(crate) const POOL_HAS_NO_PLACE: &str =
    "the topology labels of a pool's new node, such as its zone, are not known";
