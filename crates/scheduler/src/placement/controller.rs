//! One subject's controller, of whichever kind.

use taintgate_model::object::Pod;

use crate::{
    placement::{
        play::Play,
        preemption::Resident,
        replica_set::ReplicaSet,
        stateful_set::StatefulSet,
        subject::{NextPod, Subject},
    },
    state::ClusterState,
};

#[derive(Clone)]
pub(super) enum Controller<'a> {
    Alike(ReplicaSet<'a>),
    Slotted(StatefulSet<'a>),
}

impl<'a> Controller<'a> {
    pub(super) fn new(
        state: &ClusterState<'a>,
        subject: Subject<'a>,
        is_leaving: &dyn Fn(&Pod) -> bool,
    ) -> Self {
        match subject {
            Subject::Workload(own) if own.ordinals.is_some() || own.daemon_set.is_some() => {
                Self::Slotted(StatefulSet::new(state, own, is_leaving))
            }
            _ => Self::Alike(ReplicaSet::new(state.snapshot, subject, is_leaving)),
        }
    }

    /// How many of its pods are bound, and how many it wants.
    pub(super) fn counts(&self) -> (usize, usize) {
        match self {
            Self::Alike(own) => (own.bound, own.wanted),
            Self::Slotted(own) => (own.bound, own.wanted),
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
            Self::Alike(own) => own.advance(play),
            Self::Slotted(own) => {
                play.work += own.size() / 16;
                own.advance(play, only)
            }
        }
    }

    /// One of its pods has been preempted from this host.
    pub(super) fn lose(&mut self, victim: Resident<'a>, node: usize) {
        match self {
            Self::Alike(own) => own.lose(victim),
            Self::Slotted(own) => own.lose(victim, node),
        }
    }
}
