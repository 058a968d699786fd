//! Runs the filters. Unlike the scheduler, it goes on past a node's first failing one.

use std::collections::HashSet;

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

/// A StatefulSet's claims follow from its pod's number: the first that has no node.
fn next_ordinal(snapshot: &Snapshot, workload: &Workload) -> Option<usize> {
    let Some(ordinals) = workload.ordinals else {
        return (workload.kind != Kind::Pod).then_some(0);
    };
    let pods = workload.pods.iter().map(|index| &snapshot.pods[*index]);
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
