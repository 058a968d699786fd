//! Where one pod may run, as sets of nodes. Reasons are worked out only for the nodes asked about.

use std::{cmp::Reverse, collections::BTreeMap, slice};

use taintgate_model::{
    Str,
    taint::{Effect, Taint},
    toleration::Toleration,
    well_known::is_reserved_for_the_cluster,
};

use crate::{
    failure::{FailureReason, FilterFailure, Outcome, UncheckedSet},
    filter::{Candidate, Doubt, Placer, Rejection},
    node_set::{NodeSet, complement, without},
};

/// Hosts that share an outcome.
pub type OutcomeGroup = (Outcome, Vec<usize>);

/// One pod's outcome on every host of a [`ClusterState`](crate::ClusterState).
pub struct Fit<'s> {
    candidate: Candidate<'s>,
    /// Each with its filter's rank and name.
    rejections: Vec<(usize, &'static str, Rejection<'s>)>,
    feasible: NodeSet,
    /// Each with its plugin.
    pub(crate) doubts: Vec<(&'static str, Doubt)>,
}

impl<'s> Fit<'s> {
    pub(crate) fn new(candidate: Candidate<'s>) -> Self {
        Self {
            candidate,
            rejections: Vec::new(),
            feasible: candidate.state.all_nodes(),
            doubts: Vec::new(),
        }
    }

    pub(crate) fn reject(&mut self, rank: usize, filter: &'static str, rejection: Rejection<'s>) {
        self.feasible.difference_with(&rejection.nodes);
        self.rejections.push((rank, filter, rejection));
    }

    /// What could keep the pod off a feasible host all the same.
    pub fn unchecked(&self) -> UncheckedSet {
        self.unchecked_among(&self.feasible)
    }

    /// The same, for these hosts.
    pub fn unchecked_among(&self, nodes: &NodeSet) -> UncheckedSet {
        let mut all = UncheckedSet::default();
        for (plugin, Doubt { on, reason }) in &self.doubts {
            if on.as_ref().is_none_or(|on| !on.is_disjoint(nodes)) {
                all.note(plugin, reason.clone());
            }
        }
        all
    }

    /// The hosts that would take the pod.
    pub fn feasible(&self) -> &NodeSet {
        &self.feasible
    }

    /// Those of them that it gets only when nothing else fits, for a PreferNoSchedule taint.
    pub fn last_choice(&self) -> NodeSet {
        let Candidate {
            state,
            placement,
            placer,
            ..
        } = self.candidate;
        match placer {
            Placer::Scheduler => {
                &self.feasible
                    & &(state.taints)
                        .any_untolerated(&placement.tolerations, &[Effect::PreferNoSchedule])
            }
            _ => state.no_nodes(),
        }
    }

    /// The hosts that the pod's own selectors accept.
    pub fn wanted(&self) -> NodeSet {
        self.without(FailureReason::is_by_choice)
    }

    /// The hosts that it could ever get: those that it selects, less those with a lasting taint or a
    /// dedicated pool's policy in its way.
    /// Room, cordons, volumes and other pods come and go, and do not count.
    pub fn within_reach(&self, lasts: impl Fn(&Str) -> bool) -> NodeSet {
        let selected = self.without(|reason| {
            matches!(
                reason,
                FailureReason::NodeName(_)
                    | FailureReason::NotSelected(_)
                    | FailureReason::Reserved(_)
            )
        });
        let Candidate {
            state,
            placement,
            placer,
            ..
        } = self.candidate;
        let blocked = state.taints.untolerated_keys(
            &placement.tolerations,
            placer.effects_that_block(),
            lasts,
        );
        without(selected, &blocked)
    }

    /// The hosts that have no failure that passes the test.
    pub fn without(&self, test: impl Fn(&FailureReason) -> bool) -> NodeSet {
        let mut left = self.candidate.state.all_nodes();
        for (.., Rejection { nodes, reason_on }) in &self.rejections {
            if nodes.minimum().is_some_and(|node| test(&reason_on(node))) {
                left.difference_with(nodes);
            }
        }
        left
    }

    /// The hosts that keep the pod off by a taint whose key passes the test.
    pub fn blocked_by_taints(&self, counts: impl Fn(&Str) -> bool) -> NodeSet {
        let Candidate {
            state, placement, ..
        } = self.candidate;
        let mut refusing = state.no_nodes();
        for (.., rejection) in self
            .rejections
            .iter()
            .filter(|(_, filter, _)| *filter == "TaintToleration")
        {
            refusing.union_with(&rejection.nodes);
        }
        &refusing & &state.blocking(placement, counts)
    }

    /// The outcome on one host.
    pub fn on(&self, node: usize) -> Outcome {
        let mut outcome = Outcome::default();
        for (rank, filter, rejection) in self
            .rejections
            .iter()
            .filter(|(.., r)| r.nodes.contains(node))
        {
            let failure = FilterFailure {
                rank: *rank,
                filter,
                reason: (rejection.reason_on)(node),
            };
            if !outcome.failures.contains(&failure) {
                outcome.failures.push(failure);
            }
        }
        let Candidate {
            state,
            placement,
            placer,
            ..
        } = self.candidate;
        if outcome.is_feasible() && placer == Placer::Scheduler {
            let avoided = (state.host(node).node.taints.iter()).filter(|taint| {
                taint.effect == Effect::PreferNoSchedule && placement.toleration_of(taint).is_none()
            });
            outcome.avoids = avoided.map(Taint::timeless).collect();
        }
        outcome
    }

    /// The hosts that fail the same checks as this one, though perhaps for other taints.
    pub fn like(&self, node: usize) -> NodeSet {
        let mut like = self.candidate.state.all_nodes();
        for (.., Rejection { nodes, .. }) in &self.rejections {
            match nodes.contains(node) {
                true => like.intersect_with(nodes),
                false => like.difference_with(nodes),
            }
        }
        like
    }

    /// Those of them that also have the same taints in the pod's way.
    pub fn exactly_like(&self, node: usize) -> NodeSet {
        let mut like = self.like(node);
        for reason in self.on(node).reasons() {
            if let FailureReason::Taint(taint) = reason {
                let equal = Toleration {
                    operator: "Equal".into(),
                    value: taint.value.clone(),
                    ..Toleration::exists(taint.key.clone(), taint.effect.clone())
                };
                like.intersect_with(
                    &self
                        .candidate
                        .state
                        .tolerated_by(&equal, slice::from_ref(&taint.effect)),
                );
            }
        }
        like
    }

    /// Whether a volume of the pod's keeps it off some host.
    pub fn is_tied_by_a_volume(&self) -> bool {
        !self
            .without(|reason| matches!(reason, FailureReason::VolumeElsewhere(_)))
            .is_full()
    }

    /// These hosts by outcome: feasible ones first, then from the nearest miss to the furthest.
    pub fn groups(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<OutcomeGroup> {
        let mut by_outcome: BTreeMap<Outcome, Vec<usize>> = BTreeMap::new();
        for node in nodes {
            by_outcome.entry(self.on(node)).or_default().push(node);
        }
        let mut groups: Vec<_> = by_outcome.into_iter().collect();
        groups.sort_by_key(|(outcome, nodes)| {
            (
                !outcome.is_wanted(),
                outcome.failures.len(),
                outcome.avoids.len(),
                Reverse(nodes.len()),
            )
        });
        groups
    }

    /// The hosts that are nearest to taking the pod, and do not. Those that the cluster keeps for
    /// itself come last, since few pods are meant for them.
    pub fn nearest_misses(&self) -> NodeSet {
        let mut nearest = complement(self.feasible.clone());
        let unreserved = complement(self.blocked_by_taints(|key| is_reserved_for_the_cluster(key)));
        // For each bit of the number of a host's failures, the hosts where it is set.
        let mut bits: Vec<NodeSet> = Vec::new();
        for (.., rejection) in &self.rejections {
            let mut carry = rejection.nodes.clone();
            for bit in &mut bits {
                (*bit, carry) = (&*bit ^ &carry, &*bit & &carry);
            }
            bits.extend(Some(carry).filter(|carry| !carry.is_clear()));
        }
        let fewest = bits.into_iter().rev().map(complement);
        for preferred in [self.wanted(), unreserved].into_iter().chain(fewest) {
            if !preferred.is_disjoint(&nearest) {
                nearest.intersect_with(&preferred);
            }
        }
        nearest
    }

    /// The commonest outcome among the first few of [`Self::nearest_misses`], and which of them have it.
    pub fn obstacle(&self) -> Option<OutcomeGroup> {
        self.groups(self.nearest_misses().ones().take(16))
            .into_iter()
            .next()
    }
}
