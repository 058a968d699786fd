//! One play of a drain on the model: evictions and placements, in one of the orders that could happen.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem, ptr,
};

use taintgate_model::{object::Pod, taint::Taint};
use taintgate_scheduler::{Rehearsal, Replacement};

use crate::{
    drain::movers::{Mover, Movers, replacement_of, serves},
    forecast::Obstacle,
};

/// Up to this many pods, whatever is held back tries again after every change.
const SMALL: usize = 64;

/// A node, and its taints and cordon.
pub(super) type NodeSetting = (usize, Vec<Taint>, bool);

/// One batch.
#[derive(Default)]
pub(super) struct Stage {
    /// The nodes whose pods leave.
    pub(super) nodes: Vec<usize>,
    /// What is done to nodes before that.
    pub(super) before: Vec<NodeSetting>,
}

/// Which pod goes, or is placed, next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// As they are listed, each placed before the next goes.
    Listed,
    Reversed,
    /// Whichever the rehearsal chooses.
    Any,
}

/// How one play ends.
#[derive(Default)]
pub(super) struct Ending<'a> {
    /// Each pod that has gone and been replaced: the last host of its replacement, and whether it was preempted.
    pub(super) moves: Vec<(&'a Pod, usize, bool)>,
    /// Each whose replacement has no node, or that was preempted and gets none; and why, if that was asked for.
    pub(super) stranded: Vec<(&'a Pod, String)>,
    /// The budgets that stranded pods have used up while other pods had yet to go.
    pub(super) used_up: BTreeSet<usize>,
    /// The workloads that were without a serving pod.
    pub(super) down: BTreeSet<usize>,
}

/// Where a pod, or what has replaced it, is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Original,
    Waiting,
    On(usize),
    Gone,
}

struct Unit<'a> {
    pod: &'a Pod,
    replacement: Option<Replacement<'a>>,
    place: Place,
    preempted: bool,
    /// False for a pod that was Pending already, and once it is known to be stranded.
    counts: bool,
}

struct Play<'p, 's, 'a> {
    rehearsal: &'p mut Rehearsal<'s, 'a>,
    movers: &'p Movers<'a>,
    /// The movers, and then the pods that have been preempted.
    units: Vec<Unit<'a>>,
    indices: HashMap<*const Pod, usize>,
    serving: Vec<usize>,
    budgets: Vec<isize>,
    /// The units that may act, and those that must wait for a change.
    active: Vec<usize>,
    parked: Vec<usize>,
    ending: Ending<'a>,
}

/// Plays the stages, while the Pending `rivals` take any place that opens. With `explain`, each stranded pod gets its reason. The caller undoes it.
pub(super) fn rehearse<'a>(
    rehearsal: &mut Rehearsal<'_, 'a>,
    movers: &Movers<'a>,
    rivals: &[&'a Pod],
    stages: &[Stage],
    order: Order,
    explain: bool,
) -> Ending<'a> {
    let snapshot = rehearsal.state().snapshot();
    let units = movers.list.iter().map(|own| Unit {
        pod: own.pod,
        replacement: own.replacement.clone(),
        place: Place::Original,
        preempted: false,
        counts: true,
    });
    let pending = rivals.iter().map(|pod| Unit {
        pod,
        replacement: Some(Replacement::pending(pod)),
        place: Place::Waiting,
        preempted: false,
        counts: false,
    });
    let mut play = Play {
        rehearsal,
        movers,
        units: units.chain(pending).collect(),
        indices: movers
            .list
            .iter()
            .map(|own| ptr::from_ref(own.pod))
            .zip(0..)
            .collect(),
        serving: movers
            .workloads
            .iter()
            .map(|(_, siblings)| siblings.count(serves))
            .collect(),
        budgets: movers
            .budgets
            .iter()
            .map(|allowed| isize::try_from(*allowed).unwrap_or(isize::MAX))
            .collect(),
        active: Vec::new(),
        parked: (movers.list.len()..).take(rivals.len()).collect(),
        ending: Ending::default(),
    };
    let mut by_node: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    for (index, mover) in movers.list.iter().enumerate() {
        by_node
            .entry(snapshot.host_index(&mover.pod.state.node))
            .or_default()
            .push(index);
    }
    // If only room matters, it makes no difference when a pod leaves a node that is shut.
    let only_room = play
        .units
        .iter()
        .filter_map(|own| own.replacement.as_ref())
        .all(|own| own.needs_only_room(play.rehearsal.state()));
    for stage in stages {
        (stage.before.iter().cloned())
            .for_each(|(node, taints, cordoned)| play.rehearsal.set_node(node, taints, cordoned));
        let mut leaving: Vec<usize> = stage
            .nodes
            .iter()
            .filter_map(|node| by_node.remove(&Some(*node)))
            .flatten()
            .collect();
        leaving.retain(|index| match play.units[*index].place {
            Place::On(node) => stage.nodes.contains(&node),
            place => place == Place::Original,
        });
        leaving.sort_unstable_by(|a, b| {
            if order == Order::Reversed {
                a.cmp(b)
            } else {
                b.cmp(a)
            }
        });
        leaving.dedup();
        play.active.append(&mut play.parked);
        play.active.append(&mut leaving);
        play.run(order, only_room, &mut by_node);
        play.note_stranded(explain);
    }
    play.finish()
}

impl<'a> Play<'_, '_, 'a> {
    fn mover(&self, index: usize) -> Option<&Mover<'a>> {
        self.movers.list.get(index)
    }

    /// Goes on until every pod of the stage has gone, and nothing more can be placed.
    fn run(
        &mut self,
        order: Order,
        only_room: bool,
        by_node: &mut BTreeMap<Option<usize>, Vec<usize>>,
    ) {
        let mut changed = false;
        loop {
            if changed && (self.active.is_empty() || self.units.len() <= SMALL) {
                self.active.splice(0..0, mem::take(&mut self.parked));
                changed = false;
            }
            let Some(index) = self.next(order, only_room) else {
                match self.force() {
                    true => changed = true,
                    false => return,
                }
                continue;
            };
            let acted = match self.units[index].place {
                Place::Waiting => self.place(index, by_node),
                Place::Gone => continue,
                _ => self.may_go(index) && self.evict(index),
            };
            changed |= acted;
            if !acted {
                self.parked.push(index);
            }
        }
    }

    fn next(&mut self, order: Order, only_room: bool) -> Option<usize> {
        if order != Order::Any || self.active.is_empty() {
            return self.active.pop();
        }
        if self.units.len() > SMALL {
            let at = self.rehearsal.choose(self.active.len());
            return Some(self.active.swap_remove(at));
        }
        // Pods that are alike are one choice, and the choices come in the same order in every play.
        self.active.sort_unstable();
        let is_waiting = |index: usize| self.units[index].place == Place::Waiting;
        let likeness = |index: usize| {
            let Unit { pod, place, .. } = &self.units[index];
            (
                ptr::from_ref(&*pod.spec),
                &pod.controller,
                *place,
                (!is_waiting(index)).then_some(&pod.state.node),
            )
        };
        let mut choices: Vec<usize> = (0..self.active.len()).collect();
        choices.dedup_by_key(|at| likeness(self.active[*at]));
        let forced = choices.iter().find(|at| {
            !is_waiting(self.active[**at]) && (only_room || !self.may_go(self.active[**at]))
        });
        let at = forced
            .copied()
            .unwrap_or_else(|| choices[self.rehearsal.choose(choices.len())]);
        Some(self.active.remove(at))
    }

    fn is_last(&self, mover: &Mover<'_>) -> bool {
        mover.serves && !mover.surges && self.serving[mover.workload] <= 1
    }

    fn is_over_budget(&self, mover: &Mover<'_>) -> bool {
        mover.budget.is_some_and(|budget| self.budgets[budget] <= 0)
    }

    /// The last serving pod of a workload waits for a sibling, if it has one that could come to serve.
    fn may_go(&self, index: usize) -> bool {
        self.mover(index).is_none_or(|mover| {
            let (id, siblings) = &self.movers.workloads[mover.workload];
            let waits = self.is_last(mover) && id.serves() && siblings.count(serves) > 1;
            !waits && !self.is_over_budget(mover)
        })
    }

    /// Nothing can go on by the rules, so one pod goes against them. False if none is held back.
    fn force(&mut self) -> bool {
        let held = |over_budget: bool| {
            let is_held = |index: &usize| {
                self.units[*index].place != Place::Waiting
                    && self
                        .mover(*index)
                        .is_some_and(|own| self.is_over_budget(own) == over_budget)
            };
            self.parked.iter().position(is_held)
        };
        let Some(at) = held(false).or_else(|| held(true)) else {
            return false;
        };
        let index = self.parked.swap_remove(at);
        let budget = self
            .mover(index)
            .filter(|own| self.is_over_budget(own))
            .and_then(|own| own.budget);
        self.ending.used_up.extend(budget);
        self.evict(index)
    }

    fn evict(&mut self, index: usize) -> bool {
        let unit = &self.units[index];
        match (unit.place, &unit.replacement) {
            (Place::On(node), Some(replacement)) => self.rehearsal.evict_again(replacement, node),
            _ => self.rehearsal.evict(unit.pod),
        }
        self.lose(index);
        true
    }

    /// The unit's pod has gone, by eviction or by preemption.
    fn lose(&mut self, index: usize) {
        if let Some(mover) = self.movers.list.get(index) {
            if self.is_last(mover) {
                self.ending.down.insert(mover.workload);
            }
            self.serving[mover.workload] =
                self.serving[mover.workload].saturating_sub(mover.serves.into());
            mover
                .budget
                .iter()
                .for_each(|budget| self.budgets[*budget] -= 1);
        }
        let unit = &mut self.units[index];
        unit.place = if unit.replacement.is_some() {
            Place::Waiting
        } else {
            Place::Gone
        };
        self.active.push(index);
    }

    fn place(&mut self, index: usize, by_node: &mut BTreeMap<Option<usize>, Vec<usize>>) -> bool {
        let Some(replacement) = &mut self.units[index].replacement else {
            return false;
        };
        let Some(landed) = self
            .rehearsal
            .create(replacement)
            .then(|| self.rehearsal.schedule(index, replacement))
            .flatten()
        else {
            return false;
        };
        self.units[index].place = Place::On(landed.node);
        by_node.entry(Some(landed.node)).or_default().push(index);
        if let Some(mover) = self.movers.list.get(index) {
            self.serving[mover.workload] += usize::from(mover.serves);
            mover
                .budget
                .iter()
                .for_each(|budget| self.budgets[*budget] += 1);
        }
        let snapshot = self.rehearsal.state().snapshot();
        let victims = landed
            .victims
            .into_iter()
            .filter(|pod| !pod.state.terminating)
            .map(|pod| {
                *self.indices.entry(ptr::from_ref(pod)).or_insert_with(|| {
                    let replacement = replacement_of(snapshot, pod, self.units.len());
                    self.units.push(Unit {
                        pod,
                        replacement,
                        place: Place::Original,
                        preempted: true,
                        counts: true,
                    });
                    self.units.len() - 1
                })
            });
        for victim in victims.chain(landed.displaced).collect::<Vec<_>>() {
            [&mut self.active, &mut self.parked]
                .into_iter()
                .for_each(|list| list.retain(|own| *own != victim));
            self.lose(victim);
        }
        true
    }

    /// A run does not go on to the next batch while a replacement has no node, though that might make room for it.
    fn note_stranded(&mut self, explain: bool) {
        let state = self.rehearsal.state();
        for index in &self.parked {
            let unit = &mut self.units[*index];
            let Some(replacement) = unit
                .replacement
                .as_ref()
                .filter(|_| unit.counts && unit.place == Place::Waiting)
            else {
                continue;
            };
            let obstacle = explain.then(|| {
                let fit = replacement.pod().fit(state);
                // The nodes that it could have, but for other pods, say more than another pool's taint.
                Obstacle::of_left_over(&fit, &fit.without(|reason| !reason.is_resolvable()))
            });
            let why = obstacle
                .flatten()
                .map(|own| own.sentence(state))
                .unwrap_or_default();
            let lead = if unit.preempted {
                "preempted, and then "
            } else {
                ""
            };
            self.ending.stranded.push((
                unit.pod,
                format!("{lead}no node takes the replacement. {why}"),
            ));
            unit.counts = false;
            // A surge that fails is no help.
            let mover = (self.movers.list.get(*index))
                .filter(|own| own.serves && self.serving[own.workload] == 0);
            self.ending.down.extend(mover.map(|own| own.workload));
        }
    }

    fn finish(mut self) -> Ending<'a> {
        for Unit {
            pod,
            place,
            preempted,
            ..
        } in self.units.iter().filter(|unit| unit.counts)
        {
            match place {
                Place::On(node) => self.ending.moves.push((pod, *node, *preempted)),
                Place::Gone if *preempted => self
                    .ending
                    .stranded
                    .push((pod, "preempted, and not made again on another node.".into())),
                _ => {}
            }
        }
        self.ending
    }
}
