//! Evicts pods and places their replacements, step by step, for a caller that decides the order.

use std::{borrow::Cow, mem, ops::ControlFlow};

use taintgate_model::{
    object::{Kind, Pod, Workload},
    taint::Taint,
};

use crate::{
    failure::UncheckedSet,
    placement::{
        play::{Landing, Play},
        preemption::Resident,
        subject::{NextPod, Subject},
    },
    schedule::ordinal_of,
    state::{ClusterState, pods::BoundPod},
    ties::Ties,
};

/// How many scheduling cycles go into random plays, and then into trying every play.
const RANDOM_WORK: usize = 30_000;
const EXHAUSTIVE_WORK: usize = 60_000;
const MOST_RANDOM_PLAYS: usize = 200;

/// The pod that a controller makes in place of one that has gone.
#[derive(Clone, Debug)]
pub struct Replacement<'a> {
    next: NextPod<'a>,
    /// Its controller, if that is known.
    owner: Subject<'a>,
}

impl<'a> Replacement<'a> {
    /// It is like the old pod, which has what webhooks added, unless the template asks for more.
    /// `serial` tells it from its siblings.
    pub fn of(pod: &'a Pod, owner: Option<&'a Workload>, serial: usize) -> Self {
        let asks_for_more = |template: &&Workload| {
            let (old, new, requests) = (
                &pod.spec.placement,
                &template.spec.placement,
                pod.spec.requests(),
            );
            template.spec.inadmissible.is_some()
                || !new.node_name.is_empty()
                || template
                    .spec
                    .requests()
                    .iter()
                    .any(|(name, amount)| amount > requests.get(name).unwrap_or_default())
                || new
                    .node_selector
                    .iter()
                    .any(|(key, value)| old.node_selector.get(key) != Some(value))
                || new.affinity.required_terms().is_some_and(|terms| {
                    old.affinity
                        .required_terms()
                        .is_none_or(|own| !own.starts_with(terms))
                })
        };
        let next = match owner.filter(asks_for_more) {
            Some(template) => NextPod::new(
                template,
                template.ordinals.and(ordinal_of(pod)).unwrap_or(serial),
                false,
            ),
            None => {
                let (namespace, name) = (pod.state.namespace.clone(), pod.state.name.clone());
                let (labels, spec) = (pod.labels.clone(), pod.spec.clone());
                let workload = Workload {
                    owner: pod.controller.as_deref().cloned(),
                    ..Workload::new(Kind::Pod, namespace, name, labels, spec)
                };
                let own = BoundPod {
                    ordinal: Some(serial),
                    terminating: false,
                    ..pod.into()
                };
                NextPod {
                    workload: Cow::Owned(workload),
                    pod: own,
                    created: false,
                    nominated: None,
                    ..NextPod::of_pod(pod)
                }
            }
        };
        Self {
            next,
            owner: owner.map_or(Subject::Pod(pod), Subject::Workload),
        }
    }

    /// A pod that is Pending already, and may take a place that another was going to.
    pub fn pending(pod: &'a Pod) -> Self {
        Self {
            next: NextPod::of_pod(pod),
            owner: Subject::Pod(pod),
        }
    }

    /// The pod, to ask where it fits.
    pub fn pod(&self) -> &NextPod<'a> {
        &self.next
    }

    /// Whether it can keep another pod off a node only by taking room, and be kept off only so.
    pub fn needs_only_room(&self, state: &ClusterState<'_>) -> bool {
        self.next.is_node_local(state) && self.next.pod.spec.host_ports.is_empty()
    }
}

/// Where a replacement has been put.
#[derive(Clone, Debug)]
pub struct Landed<'a> {
    /// The host.
    pub node: usize,
    /// The pods of the snapshot's that it has preempted.
    pub victims: Vec<&'a Pod>,
    /// The replacements that it has preempted, by the index that they were scheduled with.
    pub displaced: Vec<usize>,
}

/// How many other plays there have been.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Search {
    /// Their number.
    pub plays: usize,
    /// Whether they were all that there are.
    pub exhaustive: bool,
}

/// A run of changes to a state, which can be undone and run again.
pub struct Rehearsal<'s, 'a> {
    play: Play<'s, 'a>,
    /// Each node that was changed, with its taints and its cordon before.
    nodes: Vec<(usize, Vec<Taint>, bool)>,
}

impl<'s, 'a> Rehearsal<'s, 'a> {
    /// `pods` are those that are to be evicted.
    pub fn new(state: &'s mut ClusterState<'a>, pods: impl Iterator<Item = &'a Pod>) -> Self {
        let subjects: Vec<_> = pods.map(Subject::Pod).collect();
        Self {
            play: Play::new(state, &subjects),
            nodes: Vec::new(),
        }
    }

    /// The cluster as it is now.
    pub fn state(&self) -> &ClusterState<'a> {
        self.play.state
    }

    /// What has not been checked, in any play.
    pub fn unchecked(&self) -> &UncheckedSet {
        &self.play.report.unchecked
    }

    /// Gives a node these taints, and cordons or uncordons it.
    pub fn set_node(&mut self, node: usize, taints: Vec<Taint>, unschedulable: bool) {
        let state = &mut self.play.state;
        self.nodes.push((
            node,
            state.set_taints(node, taints),
            state.set_unschedulable(node, unschedulable),
        ));
    }

    /// Evicts a pod of the snapshot's.
    pub fn evict(&mut self, pod: &'a Pod) {
        self.play.delete(pod);
    }

    /// Evicts a replacement from the node that it was given.
    pub fn evict_again(&mut self, replacement: &Replacement<'a>, node: usize) {
        self.play.evict(
            Resident {
                pod: replacement.next.pod,
                existing: None,
                owner: None,
            },
            Some(node),
        );
    }

    /// Asks the API server for it, unless that has been done. False if it is refused.
    pub fn create(&mut self, replacement: &mut Replacement<'a>) -> bool {
        let next = &mut replacement.next;
        next.created = next.created || self.play.create(next.pod, 1) == 1;
        next.created
    }

    /// One scheduling cycle for a replacement that has been created.
    pub fn schedule(
        &mut self,
        index: usize,
        replacement: &mut Replacement<'a>,
    ) -> Option<Landed<'a>> {
        self.play.turn_to(index, replacement.owner);
        self.play.report.nodes.clear();
        self.play.report.preempts.clear();
        let landing = self.play.schedule(&replacement.next);
        let node = self
            .play
            .report
            .nodes
            .first()
            .copied()
            .filter(|_| landing != Landing::Nowhere)?;
        // Once it is evicted or preempted in its turn, another must be created.
        replacement.next.created = false;
        let victims = mem::take(&mut self.play.victims);
        Some(Landed {
            node,
            victims: victims.iter().filter_map(|(own, _)| own.existing).collect(),
            displaced: victims
                .iter()
                .filter(|(own, _)| own.existing.is_none())
                .filter_map(|(own, _)| own.owner)
                .collect(),
        })
    }

    /// From now on, a pod may land on any node that takes it, as under scores that are not modelled.
    pub fn ignore_scores(&mut self) {
        self.play.ignores_scores = true;
    }

    /// One of so many things that could happen next.
    pub fn choose(&mut self, options: usize) -> usize {
        self.play.ties.choose(options)
    }

    /// Leaves the state as it was found.
    pub fn undo(&mut self) {
        self.play.undo();
        for (node, taints, unschedulable) in mem::take(&mut self.nodes).into_iter().rev() {
            self.play.state.set_taints(node, taints);
            self.play.state.set_unschedulable(node, unschedulable);
        }
    }

    /// Runs `play` with its choices made at random from a fixed seed, and then in every way, until it
    /// breaks or the time for that is used up.
    pub fn search(&mut self, mut play: impl FnMut(&mut Self) -> ControlFlow<()>) -> Search {
        let mut search = Search::default();
        let mut again = |own: &mut Self| {
            search.plays += 1;
            own.play.work += 1;
            let outcome = play(own);
            own.undo();
            outcome.is_continue()
        };
        let (start, mut is_open, mut exhaustive) = (self.play.work, true, false);
        self.play.ties = Ties::random();
        for _ in 0..MOST_RANDOM_PLAYS {
            self.play.cursor = self.play.ties.choose(self.play.state.host_count());
            is_open = again(self);
            if !is_open || self.play.work - start >= RANDOM_WORK {
                break;
            }
        }
        let is_small = self.play.work - start < RANDOM_WORK / 4 && !self.play.sampled;
        self.play.ties = Ties::default();
        while is_open && is_small && !exhaustive && self.play.work - start < EXHAUSTIVE_WORK {
            is_open = again(self) && !self.play.ties.is_too_long();
            exhaustive = is_open && !self.play.ties.next_script();
        }
        Search {
            exhaustive,
            ..search
        }
    }
}
