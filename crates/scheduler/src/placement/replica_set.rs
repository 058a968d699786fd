//! The controllers whose pods are all alike: of a Deployment, a ReplicaSet or a Job.

use std::{ops::Range, ptr};

use taintgate_model::{
    Snapshot,
    object::{Kind, Pod, Workload},
};

use crate::placement::{
    play::{Landing, Play},
    preemption::Resident,
    subject::{NextPod, Subject, nominated_node},
};

#[derive(Clone)]
pub(super) struct ReplicaSet<'a> {
    /// `None` for a single pod, which nothing makes again.
    template: Option<&'a Workload>,
    pub(super) wanted: usize,
    pub(super) bound: usize,
    pending: Vec<&'a Pod>,
    /// A pod of a file's, which the API server has yet to accept.
    unadmitted: Option<&'a Pod>,
    /// The numbers of the new pods that have been created and have no node.
    created: Range<usize>,
    /// The bound pods of an earlier template.
    old: Vec<&'a Pod>,
    /// Those that go in any case.
    leaving: Vec<&'a Pod>,
    surge: usize,
    unavailable: usize,
}

impl<'a> ReplicaSet<'a> {
    pub(super) fn new(
        snapshot: &'a Snapshot,
        subject: Subject<'a>,
        is_leaving: &dyn Fn(&Pod) -> bool,
    ) -> Self {
        let mut own = Self {
            template: None,
            wanted: 0,
            bound: 0,
            pending: Vec::new(),
            unadmitted: None,
            created: 0..0,
            old: Vec::new(),
            leaving: Vec::new(),
            surge: 0,
            unavailable: usize::MAX,
        };
        match subject {
            Subject::Pod(pod) if pod.finished || pod.state.terminating && !pod.state.bound => {}
            Subject::Pod(pod) => {
                (own.wanted, own.bound) = (1, pod.state.bound.into());
                own.pending
                    .extend(Some(pod).filter(|pod| pod.admitted && !pod.state.bound));
                own.unadmitted = Some(pod).filter(|pod| !pod.admitted && !pod.state.bound);
            }
            Subject::Workload(workload) => own.adopt(snapshot, workload, is_leaving),
        }
        own
    }

    fn adopt(
        &mut self,
        snapshot: &'a Snapshot,
        workload: &'a Workload,
        is_leaving: &dyn Fn(&Pod) -> bool,
    ) {
        (self.template, self.wanted) = (Some(workload), workload.wanted());
        if workload.acts_as() == Kind::Deployment {
            (self.surge, self.unavailable) = workload.strategy.surge_and_unavailable(self.wanted);
        }
        for (indices, is_old) in [(&workload.pods, false), (&workload.old_pods, true)] {
            for pod in indices.iter().map(|index| &*snapshot.pods[*index]) {
                match (is_old, pod.state.bound) {
                    _ if is_leaving(pod) => self.leaving.push(pod),
                    (false, true) => self.bound += 1,
                    (false, false) => self.pending.push(pod),
                    (true, true) => self.old.push(pod),
                    (true, false) => self.leaving.push(pod),
                }
            }
        }
        self.bound = self.bound.min(self.wanted);
        self.pending
            .sort_by_key(|pod| nominated_node(pod).is_none());
        self.pending.truncate(self.wanted - self.bound);
        // The last goes first, and a controller begins with those that are not Ready.
        self.old.sort_by_key(|pod| !pod.state.ready);
    }

    /// Does all that it can. Returns its first pod that is left without a node.
    pub(super) fn advance(&mut self, play: &mut Play<'_, 'a>) -> Option<NextPod<'a>> {
        self.leaving.drain(..).for_each(|pod| play.delete(pod));
        if let Some(pod) = self.unadmitted {
            if play.create(pod.into(), 1) == 0 {
                return Some(NextPod {
                    created: false,
                    ..NextPod::of_pod(pod)
                });
            }
            self.pending.extend(self.unadmitted.take());
        }
        loop {
            self.retire(play);
            let before = self.bound;
            self.create(play);
            let stuck = self.schedule(play);
            if self.bound == before || self.bound == self.wanted && self.old.is_empty() {
                let refused = self.template.filter(|_| self.bound < self.wanted);
                return stuck
                    .or(refused.map(|template| NextPod::new(template, self.created.end, false)));
            }
        }
    }

    /// `reconcileOldReplicaSets`, where every bound pod is taken to become available.
    fn retire(&mut self, play: &mut Play<'_, 'a>) {
        while self.old.len() + self.bound > self.wanted.saturating_sub(self.unavailable)
            && !self.old.is_empty()
        {
            let ready = self.old.partition_point(|pod| pod.state.ready);
            let equals = if ready < self.old.len() {
                self.old.len() - ready
            } else {
                ready
            };
            let at = self.old.len() - 1 - play.ties.choose(equals);
            play.delete(self.old.swap_remove(at));
        }
    }

    fn create(&mut self, play: &mut Play<'_, 'a>) {
        let Some(template) = self.template else {
            return;
        };
        let existing = self.bound + self.pending.len() + self.created.len();
        let most = self.wanted.min(
            self.wanted
                .saturating_add(self.surge)
                .saturating_sub(self.old.len()),
        );
        let count = most.saturating_sub(existing);
        let first = self.created.end;
        self.created.end += if count > 0 {
            play.create(template.into(), count)
        } else {
            0
        };
        play.create_own_claims(template, first..self.created.end);
    }

    /// While old pods are left it binds only one, since that may let another of them go.
    fn schedule(&mut self, play: &mut Play<'_, 'a>) -> Option<NextPod<'a>> {
        let (before, mut stuck) = (self.bound, None::<NextPod<'a>>);
        let goes_on = |bound: usize| bound == before || self.old.is_empty();
        self.pending.retain(|pod| {
            let next = NextPod::of_pod(pod);
            let is_like_stuck = stuck.as_ref().is_some_and(|own| {
                ptr::eq(own.pod.spec, next.pod.spec) && next.is_node_local(play.state)
            });
            let placed =
                goes_on(self.bound) && !is_like_stuck && play.schedule(&next) != Landing::Nowhere;
            self.bound += usize::from(placed);
            stuck = stuck.take().or((!placed).then_some(next));
            !placed
        });
        while let Some(template) = self
            .template
            .filter(|_| !self.created.is_empty() && goes_on(self.bound))
        {
            let next = NextPod::new(template, self.created.start, true);
            let count = match play.schedule(&next) {
                Landing::Nowhere => return stuck.or(Some(next)),
                Landing::Node => 1,
                Landing::Unbounded => self.created.len(),
            };
            self.bound += count;
            self.created.start += count;
        }
        stuck
    }

    pub(super) fn lose(&mut self, victim: Resident<'a>) {
        let is_it = |pod: &&Pod| victim.is((*pod).into());
        let count = self.old.len() + self.leaving.len();
        self.old.retain(|pod| !is_it(pod));
        self.leaving.retain(|pod| !is_it(pod));
        if self.old.len() + self.leaving.len() == count {
            self.bound = self.bound.saturating_sub(1);
        }
    }
}
