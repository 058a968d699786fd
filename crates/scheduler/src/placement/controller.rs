//! One subject's controller, of whichever kind.

use taintgate_model::object::{Pod, Workload};

use crate::{
    placement::{
        daemon_set::DaemonSet,
        play::Play,
        preemption::Resident,
        replica_set::ReplicaSet,
        stateful_set::StatefulSet,
        subject::{NextPod, Subject},
    },
    state::ClusterState,
};

#[derive(Clone)]
#[expect(clippy::enum_variant_names, reason = "Kubernetes names them so")]
pub(super) enum Controller<'a> {
    ReplicaSet(ReplicaSet<'a>),
    StatefulSet(StatefulSet<'a>),
    DaemonSet(DaemonSet<'a>),
}

impl<'a> Controller<'a> {
    pub(super) fn new(
        state: &ClusterState<'a>,
        subject: Subject<'a>,
        is_leaving: &dyn Fn(&Pod) -> bool,
    ) -> Self {
        match subject {
            Subject::Workload(own) if own.daemon_set.is_some() => {
                Self::DaemonSet(DaemonSet::new(state, own, is_leaving))
            }
            Subject::Workload(
                own @ Workload {
                    ordinals: Some(ordinals),
                    ..
                },
            ) => Self::StatefulSet(StatefulSet::new(state.snapshot, own, *ordinals, is_leaving)),
            _ => Self::ReplicaSet(ReplicaSet::new(state.snapshot, subject, is_leaving)),
        }
    }

    /// How many of its pods are bound, and how many it wants.
    pub(super) fn counts(&self) -> (usize, usize) {
        match self {
            Self::ReplicaSet(own) => (own.bound, own.wanted),
            Self::StatefulSet(own) => (own.bound, own.wanted),
            Self::DaemonSet(own) => (own.bound, own.wanted()),
        }
    }

    pub(super) fn is_short(&self) -> bool {
        let (bound, wanted) = self.counts();
        bound < wanted
    }

    /// Returns its first pod that is left without a node. `only` narrows it to one slot, if it has such.
    pub(super) fn advance(
        &mut self,
        play: &mut Play<'_, 'a>,
        only: Option<usize>,
    ) -> Option<NextPod<'a>> {
        match self {
            Self::ReplicaSet(own) => own.advance(play),
            Self::StatefulSet(own) => {
                play.work += own.size() / 16;
                own.advance(play, only)
            }
            Self::DaemonSet(own) => {
                play.work += own.wanted() / 16;
                own.advance(play, only)
            }
        }
    }

    /// One of its pods has been preempted from this host.
    pub(super) fn lose(&mut self, victim: Resident<'a>, node: usize) {
        match self {
            Self::ReplicaSet(own) => own.lose(victim),
            Self::StatefulSet(own) => own.lose(victim),
            Self::DaemonSet(own) => own.lose(victim, node),
        }
    }
}
