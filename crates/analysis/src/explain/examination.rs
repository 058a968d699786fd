//! One workload, its fit, and the gates in its way: what an explanation and its fix are made from.

use taintgate_gate::{Cause, Verdict};
use taintgate_model::{Str, object::Workload, quantity::Quantity, taint::Taint};
use taintgate_scheduler::{ClusterState, Fit};

use crate::gated::GatedSnapshot;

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

    /// The most of a resource that any of these hosts has left.
    pub(super) fn most_free(&self, hosts: &[usize], resource: &str) -> Quantity {
        let free = hosts.iter().map(|host| self.state.free(*host, resource));
        free.max().unwrap_or_default()
    }
}
