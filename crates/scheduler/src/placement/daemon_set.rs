//! The DaemonSet controller, which wants one pod on each node that it selects.

use std::collections::{BTreeMap, BTreeSet};

use taintgate_model::{
    object::{Pod, Workload},
    taint::Effect,
};

use crate::{
    failure::FailureReason,
    placement::{
        play::{Landing, Play},
        preemption::Resident,
        subject::NextPod,
    },
    state::ClusterState,
};

/// A node's pod of the present template.
#[derive(Clone, Copy, Default)]
enum Stage<'a> {
    /// The rollout has not come to this node.
    NotDue,
    #[default]
    Missing,
    Pending(&'a Pod),
    /// It is new, and has no node.
    Created,
    Bound,
}

#[derive(Clone, Copy, Default)]
struct Slot<'a> {
    /// The node's Ready pod of an earlier template.
    old: Option<&'a Pod>,
    new: Stage<'a>,
}

#[derive(Clone)]
pub(super) struct DaemonSet<'a> {
    workload: &'a Workload,
    pub(super) bound: usize,
    /// By host.
    slots: BTreeMap<usize, Slot<'a>>,
    /// The pods that go at once.
    leaving: Vec<&'a Pod>,
    /// Old pods where a NoSchedule taint lets no new one come. They go when the rollout comes to them.
    lingering: Vec<&'a Pod>,
    /// How many nodes the rollout takes on at once, and whether each keeps its old pod meanwhile.
    at_once: usize,
    surges: bool,
}

impl<'a> DaemonSet<'a> {
    pub(super) fn new(
        state: &ClusterState<'a>,
        workload: &'a Workload,
        is_leaving: &dyn Fn(&Pod) -> bool,
    ) -> Self {
        let (snapshot, fit) = (state.snapshot, state.fit(workload));
        let nodes = match &workload.daemon_set {
            Some(set) if !set.terminating => fit.without(|reason| !reason.is_at_creation()),
            _ => state.no_nodes(),
        };
        let (surge, unavailable) =
            (workload.strategy).daemon_set_surge_and_unavailable(nodes.count_ones(..));
        let mut own = Self {
            workload,
            bound: 0,
            slots: nodes.ones().map(|node| (node, Slot::default())).collect(),
            leaving: Vec::new(),
            lingering: Vec::new(),
            at_once: if surge > 0 { surge } else { unavailable },
            surges: surge > 0,
        };
        let may_stay = |node: usize| {
            fit.on(node).reasons().all(|reason| match reason {
                FailureReason::Taint(taint) => taint.effect == Effect::NoSchedule,
                other => other.is_at_creation(),
            })
        };
        for (indices, is_old) in [(&workload.old_pods, true), (&workload.pods, false)] {
            for pod in indices.iter().map(|index| &*snapshot.pods[*index]) {
                let Some(node) = snapshot.host_index(&pod.state.node) else {
                    continue;
                };
                match (is_old, own.slots.get_mut(&node)) {
                    _ if is_leaving(pod) || is_old && !pod.state.ready => own.leaving.push(pod),
                    (true, Some(slot)) => (slot.old, slot.new) = (Some(pod), Stage::NotDue),
                    (true, None) if may_stay(node) => own.lingering.push(pod),
                    (true, None) => own.leaving.push(pod),
                    (
                        false,
                        Some(Slot {
                            new: Stage::Bound, ..
                        }),
                    ) => {}
                    // NoSchedule leaves a pod that is there, but lets no other come.
                    (false, _) if pod.state.bound => {
                        own.slots.entry(node).or_default().new = Stage::Bound;
                        own.bound += 1;
                    }
                    (false, Some(slot)) => slot.new = Stage::Pending(pod),
                    (false, None) => {}
                }
            }
        }
        own
    }

    pub(super) fn wanted(&self) -> usize {
        self.slots.len()
    }

    fn nodes_where(&self, test: fn(Stage<'_>) -> bool) -> impl Iterator<Item = usize> {
        (self.slots.iter().filter(move |(_, slot)| test(slot.new))).map(|(node, _)| *node)
    }

    /// Whether the node counts against `maxSurge` or `maxUnavailable`. A pool has no node to count.
    fn is_under_way(&self, state: &ClusterState<'_>, node: usize) -> bool {
        let slot = self.slots[&node];
        !matches!(slot.new, Stage::NotDue | Stage::Bound)
            && !state.pools.contains(node)
            && (!self.surges || slot.old.is_some())
    }

    /// Does all that it can, or with `only` sees to that node alone. Returns its first pod that is left without a node.
    pub(super) fn advance(
        &mut self,
        play: &mut Play<'_, 'a>,
        only: Option<usize>,
    ) -> Option<NextPod<'a>> {
        self.leaving.drain(..).for_each(|pod| play.delete(pod));
        if let Some(node) = only {
            self.begin(play, node);
        }
        let chosen = |node: &usize| only.is_none_or(|only| only == *node);
        let mut missing: Vec<_> = self
            .nodes_where(|own| matches!(own, Stage::Missing))
            .filter(chosen)
            .collect();
        let mut untried: BTreeSet<_> = self
            .nodes_where(|own| matches!(own, Stage::Pending(_) | Stage::Created))
            .filter(chosen)
            .collect();
        let mut not_due: Vec<_> = self
            .nodes_where(|own| matches!(own, Stage::NotDue))
            .collect();
        let mut under_way = self
            .slots
            .keys()
            .filter(|node| self.is_under_way(play.state, **node))
            .count();
        let mut stuck = None;
        while !play.is_giving_way {
            // `rollingUpdate` takes the nodes in the random order of a map.
            while only.is_none()
                && under_way < self.at_once
                && not_due.len() + self.lingering.len() > 0
            {
                let choice = play.ties.choose(not_due.len() + self.lingering.len());
                if let Some(at) = choice.checked_sub(not_due.len()) {
                    play.delete(self.lingering.swap_remove(at));
                    continue;
                }
                missing.push(not_due.swap_remove(choice));
                self.begin(play, missing[missing.len() - 1]);
                under_way += 1;
            }
            untried.extend(self.create(play, &mut missing));
            let Some(node) = untried.pop_first() else {
                break;
            };
            let (next, counts) = (self.next_pod(node), self.is_under_way(play.state, node));
            if play.schedule(&next) == Landing::Nowhere {
                stuck.get_or_insert(next);
                continue;
            }
            let before = self.slots.insert(
                node,
                Slot {
                    old: None,
                    new: Stage::Bound,
                },
            );
            before
                .and_then(|slot| slot.old)
                .into_iter()
                .for_each(|pod| play.delete(pod));
            self.bound += 1;
            under_way -= usize::from(counts);
        }
        stuck.or_else(|| missing.iter().min().map(|node| self.next_pod(*node)))
    }

    /// Brings the rollout to this node.
    fn begin(&mut self, play: &mut Play<'_, 'a>, node: usize) {
        if let Some(
            slot @ Slot {
                new: Stage::NotDue, ..
            },
        ) = self.slots.get_mut(&node)
        {
            slot.new = Stage::Missing;
            (slot.old.take_if(|_| !self.surges).into_iter()).for_each(|pod| play.delete(pod));
            play.ties.note(("begun", &self.workload.name, node));
        }
    }

    /// Makes the missing pods, and returns their nodes. They race for a quota that is too small for all.
    fn create(&mut self, play: &mut Play<'_, 'a>, missing: &mut Vec<usize>) -> Vec<usize> {
        let accepted = match missing.len() {
            0 => 0,
            count => play.create(self.workload.into(), count),
        };
        let is_race = accepted < missing.len();
        let mut nodes = Vec::new();
        for _ in 0..accepted {
            let node = missing.swap_remove(if is_race {
                play.ties.choose(missing.len())
            } else {
                0
            });
            play.ties.note(("created", &self.workload.name, node));
            self.slots.entry(node).or_default().new = Stage::Created;
            nodes.push(node);
        }
        play.create_own_claims(self.workload, nodes.iter().copied());
        nodes
    }

    fn next_pod(&self, node: usize) -> NextPod<'a> {
        let next = match self.slots[&node].new {
            Stage::Pending(pod) => NextPod::of_pod(pod),
            stage => NextPod::new(self.workload, node, matches!(stage, Stage::Created)),
        };
        NextPod {
            slot: Some(node),
            pinned: Some(node),
            ..next
        }
    }

    pub(super) fn lose(&mut self, victim: Resident<'a>, node: usize) {
        let is_it = |pod: &Pod| victim.is(pod.into());
        let count = self.leaving.len() + self.lingering.len();
        self.leaving.retain(|pod| !is_it(pod));
        self.lingering.retain(|pod| !is_it(pod));
        let is_counted = count == self.leaving.len() + self.lingering.len();
        let Some(slot) = self.slots.get_mut(&node).filter(|_| is_counted) else {
            return;
        };
        match (slot.old.take_if(|pod| is_it(pod)), slot.new) {
            (Some(_), Stage::NotDue) => slot.new = Stage::Missing,
            (None, Stage::Bound) => (slot.new, self.bound) = (Stage::Missing, self.bound - 1),
            _ => {}
        }
    }
}
