//! Runs the filters. Unlike the scheduler, it goes on past a node's first failing one.

use taintgate_model::object::Workload;

use crate::{
    failure::Unchecked,
    filter::{Candidate, Doubt, FilterResult, Placer},
    filters::FILTERS,
    fit::Fit,
    state::ClusterState,
    unmodelled::unmodelled,
};

impl ClusterState<'_> {
    /// Where one more pod of the workload may run; for a DaemonSet, which hosts get its pod.
    pub fn fit<'s>(&'s self, workload: &'s Workload) -> Fit<'s> {
        let (placement, placer) = (workload.placement(), Placer::of(workload));
        let candidate = Candidate {
            state: self,
            workload,
            placement,
            placer,
        };
        let (mut fit, mut doubts) = (Fit::new(candidate), Vec::new());
        let applied =
            (FILTERS.iter().enumerate()).filter(|(_, filter)| filter.applied_by.contains(&placer));
        for (rank, filter) in applied {
            let mut result = FilterResult::default();
            (filter.check)(&candidate, &mut result);
            let unread = filter
                .reads
                .iter()
                .filter_map(|kind| self.snapshot.unread.get(kind));
            unread.for_each(|reason| result.unchecked(reason.clone()));
            doubts.extend(result.doubts.into_iter().map(|doubt| (filter.name, doubt)));
            for rejection in result.rejections {
                fit.reject(rank, filter.name, rejection);
            }
        }
        doubts.retain(|(_, doubt)| {
            doubt
                .on
                .as_ref()
                .is_none_or(|nodes| !nodes.is_disjoint(fit.feasible()))
        });
        let doubts = doubts
            .into_iter()
            .map(|(plugin, Doubt { reason, .. })| Unchecked { plugin, reason });
        fit.unchecked = doubts.chain(unmodelled(&candidate)).collect();
        fit
    }
}
