//! One workload, its fit, and the gates in its way: what an explanation and its fix are made from.

use taintgate_gate::{Cause, Verdict};
use taintgate_model::{Str, object::Workload, quantity::Quantity, taint::Taint};
use taintgate_scheduler::{ClusterState, FailureReason, Fit, NodeSet, Outcome, OutcomeGroup};

use crate::{gated::GatedSnapshot, near_miss::near_miss};

pub(super) struct Examination<'a> {
    pub(super) snapshot: &'a GatedSnapshot,
    pub(super) subject: &'a Workload,
    pub(super) state: &'a ClusterState<'a>,
    pub(super) fit: &'a Fit<'a>,
}

impl Examination<'_> {
    pub(super) fn names(&self, hosts: impl IntoIterator<Item = usize>) -> Vec<Str> {
        (hosts.into_iter().map(|host| self.state.name(host).clone())).collect()
    }

    /// The verdicts of the gates that hold this taint on this host.
    pub(super) fn holders(&self, host: usize, taint: &Taint) -> Vec<Verdict> {
        let mut verdicts = self.snapshot.verdicts(&self.state.host(host).node);
        verdicts.retain(|verdict| verdict.taints.iter().any(|own| own.same_slot(taint)));
        verdicts
    }

    /// Whether a gate on this host is waiting for the subject, and this taint is in its way.
    pub(super) fn is_awaited(&self, host: usize, taint: &Taint) -> bool {
        let Some(set) = &self.subject.daemon_set else {
            return false;
        };
        let holders = self.holders(host, taint);
        let mut causes = holders.iter().flat_map(Verdict::unmet);
        causes.any(|cause| matches!(cause, Cause::Untolerated(id, _) if *id == set.id))
    }

    /// Whether something shows that the subject was meant to get past a taint that refuses it here.
    fn was_meant_for(&self, outcome: &Outcome, host: usize) -> bool {
        let meant = |taint| {
            near_miss(self.subject.placement(), taint).is_some() || self.is_awaited(host, taint)
        };
        outcome.is_wanted()
            && (outcome.reasons())
                .any(|reason| matches!(reason, FailureReason::Taint(taint) if meant(taint)))
    }

    /// The groups that refuse the pod, from the likeliest to be its real obstacle.
    pub(super) fn obstacles<'g>(
        &self,
        groups: &'g [OutcomeGroup],
        home: &NodeSet,
    ) -> Vec<&'g OutcomeGroup> {
        let nearest = self.fit.nearest_misses();
        let mut refusing: Vec<_> = groups
            .iter()
            .filter(|(outcome, _)| !outcome.is_feasible())
            .collect();
        refusing.sort_by_cached_key(|(outcome, members)| {
            (
                !self.was_meant_for(outcome, members[0]),
                !members.iter().any(|host| home.contains(*host)),
                !nearest.contains(members[0]),
            )
        });
        refusing
    }

    /// The most of a resource that any of these hosts has left.
    pub(super) fn most_free(&self, hosts: &[usize], resource: &str) -> Quantity {
        let free = hosts.iter().map(|host| self.state.free(*host, resource));
        free.max().unwrap_or_default()
    }
}
