//! Runs the filters. Unlike the scheduler, it goes on past a node's first failing one.

use foldhash::HashSet;
use taintgate_model::{
    Snapshot,
    object::{Kind, Pod, Workload},
};

use crate::{
    filter::{Candidate, Doubt, FilterResult, Placer},
    filters::FILTERS,
    fit::Fit,
    state::{ClusterState, pods::BoundPod},
    unmodelled::unmodelled,
};

/// A StatefulSet's pod's number.
pub(crate) fn ordinal_of(pod: &Pod) -> Option<usize> {
    pod.state.name.rsplit_once('-')?.1.parse().ok()
}

/// The pod for whose readiness an ordered StatefulSet waits before it creates this pod again, or with `None` its first missing one.
pub fn unready_predecessor<'a>(
    snapshot: &'a Snapshot,
    workload: &Workload,
    of: Option<&Pod>,
) -> Option<&'a Pod> {
    workload.ordinals.filter(|own| own.ordered)?;
    let pods =
        || (workload.pods.iter().chain(&workload.old_pods)).map(|index| &*snapshot.pods[*index]);
    let ordinal = match of {
        Some(pod) => ordinal_of(pod)?,
        None => {
            let (taken, start): (HashSet<_>, _) = (
                pods().filter_map(ordinal_of).collect(),
                workload.ordinals?.start,
            );
            (start..start + workload.wanted()).find(|ordinal| !taken.contains(ordinal))?
        }
    };
    // A pod of a hand-written file has no status to go by.
    let is_unready = |pod: &&Pod| {
        pod.state.terminating
            || !pod.state.ready && (pod.admitted || pod.state.ready_since.is_some())
    };
    (pods()
        .filter(is_unready)
        .filter(|pod| ordinal_of(pod).is_some_and(|own| own < ordinal)))
    .min_by_key(|pod| ordinal_of(pod))
}

/// A StatefulSet's claims follow from its pod's number: the first that has no node.
fn next_ordinal(snapshot: &Snapshot, workload: &Workload) -> Option<usize> {
    let Some(ordinals) = workload.ordinals else {
        return (workload.kind != Kind::Pod).then_some(0);
    };
    let pods = workload.pods.iter().map(|index| &*snapshot.pods[*index]);
    let taken: HashSet<usize> = pods
        .filter(|pod| pod.state.bound)
        .filter_map(ordinal_of)
        .collect();
    (ordinals.start..).find(|ordinal| !taken.contains(ordinal))
}

impl ClusterState<'_> {
    /// Where one more pod of the workload may run; for a DaemonSet, which hosts get its pod.
    pub fn fit<'s>(&'s self, workload: &'s Workload) -> Fit<'s> {
        self.one_more(workload).fit()
    }

    pub(crate) fn one_more<'s>(&'s self, workload: &'s Workload) -> Candidate<'s> {
        Candidate {
            state: self,
            workload,
            placement: workload.placement(),
            placer: Placer::of(workload),
            pod: BoundPod {
                ordinal: next_ordinal(self.snapshot, workload),
                ..workload.into()
            },
            created: workload.kind == Kind::Pod && workload.stored,
            pinned: None,
        }
    }
}

impl<'s> Candidate<'s> {
    pub(crate) fn fit(self) -> Fit<'s> {
        let mut fit = Fit::new(self);
        let applied = (FILTERS.iter().enumerate())
            .filter(|(_, filter)| filter.applied_by.contains(&self.placer));
        #[cfg(feature = "leave-out-filters")]
        let applied = applied.filter(|(_, filter)| !crate::left_out::is_left_out(filter.name));
        for (rank, filter) in applied {
            let mut result = FilterResult::default();
            (filter.check)(&self, &mut result);
            let unread =
                (filter.reads.iter()).filter_map(|kind| self.state.snapshot.unread.get(kind));
            unread.for_each(|reason| result.unchecked(reason.clone()));
            fit.doubts
                .extend(result.doubts.into_iter().map(|doubt| (filter.name, doubt)));
            for rejection in result.rejections {
                fit.reject(rank, filter.name, rejection);
            }
        }
        let unmodelled = unmodelled(&self).0.into_iter();
        fit.doubts.extend(unmodelled.map(|own| {
            (
                own.plugin,
                Doubt {
                    on: None,
                    reason: own.reason,
                },
            )
        }));
        fit
    }
}
