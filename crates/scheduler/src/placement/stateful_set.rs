//! The StatefulSet controller, whose pods each have a number, and claims that go with it.

use std::collections::BTreeMap;

use taintgate_model::{
    Snapshot,
    object::{Ordinals, Pod, Workload},
};

use crate::{
    placement::{
        play::{Landing, Play},
        preemption::Resident,
        subject::NextPod,
    },
    schedule::ordinal_of,
};

/// After so many new pods in a row have found no node, the rest are not tried.
const FAILURES_IN_A_ROW: usize = 32;

#[derive(Clone, Copy)]
enum Slot<'a> {
    Missing,
    /// Its pod must go before the next can come.
    Leaving(&'a Pod),
    /// Its pod is of an earlier template.
    Old(&'a Pod),
    Pending(&'a Pod),
    /// It has a new pod, which has no node.
    Created,
    Bound,
}

#[derive(Clone)]
pub(super) struct StatefulSet<'a> {
    workload: &'a Workload,
    ordinals: Ordinals,
    pub(super) wanted: usize,
    pub(super) bound: usize,
    /// By number. Those that are missing may be left out.
    slots: BTreeMap<usize, Slot<'a>>,
}

impl<'a> StatefulSet<'a> {
    pub(super) fn new(
        snapshot: &'a Snapshot,
        workload: &'a Workload,
        ordinals: Ordinals,
        is_leaving: &dyn Fn(&Pod) -> bool,
    ) -> Self {
        let (wanted, mut slots) = (workload.wanted(), BTreeMap::new());
        for (indices, is_old) in [(&workload.old_pods, true), (&workload.pods, false)] {
            for pod in indices.iter().map(|index| &*snapshot.pods[*index]) {
                let slot = match (is_old, pod.state.bound) {
                    _ if is_leaving(pod) => Slot::Leaving(pod),
                    (true, _) => Slot::Old(pod),
                    (false, false) => Slot::Pending(pod),
                    (false, true) => Slot::Bound,
                };
                let key = ordinal_of(pod)
                    .filter(|n| (ordinals.start..ordinals.start + wanted).contains(n));
                if let Some(key) = key.filter(|key| !matches!(slots.get(key), Some(Slot::Bound))) {
                    slots.insert(key, slot);
                }
            }
        }
        let bound = slots
            .values()
            .filter(|slot| matches!(slot, Slot::Bound))
            .count();
        Self {
            workload,
            ordinals,
            wanted,
            bound,
            slots,
        }
    }

    pub(super) fn size(&self) -> usize {
        self.slots.len()
    }

    /// Does all that it can, or with `only` sees to that number alone. Returns its first pod that is left without a node.
    pub(super) fn advance(
        &mut self,
        play: &mut Play<'_, 'a>,
        only: Option<usize>,
    ) -> Option<NextPod<'a>> {
        let (Ordinals { start, ordered }, mut stuck, mut failures) = (self.ordinals, None, 0);
        if let Some(key) = only {
            return self
                .waits_for_old(play, key)
                .or_else(|| self.fill(play, key).err().map(|next| *next));
        }
        let last_known = self.slots.keys().next_back().copied();
        for key in start..start + self.wanted {
            let next = match self.slots.get(&key) {
                Some(Slot::Old(_)) => self.waits_for_old(play, key),
                _ => self.fill(play, key).err().map(|next| *next),
            };
            failures = if next.is_some() { failures + 1 } else { 0 };
            stuck = stuck.or(next);
            if ordered && stuck.is_some() || play.is_giving_way {
                return stuck;
            }
            if failures >= FAILURES_IN_A_ROW && Some(key) > last_known {
                break;
            }
        }
        // Old pods are replaced from the highest down, as far as the first pod that does not run.
        let unfinished = self
            .slots
            .iter()
            .rev()
            .filter(|(_, slot)| !matches!(slot, Slot::Bound));
        let old = unfinished.take_while(|(_, slot)| matches!(slot, Slot::Old(_)));
        let old: Vec<usize> = old.map(|(key, _)| *key).collect();
        let failed = old
            .into_iter()
            .find_map(|key| self.fill(play, key).err().map(|next| *next));
        failed.or(stuck)
    }

    /// In order, the controller waits for an old pod that has no node before it replaces any, even that one.
    fn waits_for_old(&self, play: &mut Play<'_, 'a>, key: usize) -> Option<NextPod<'a>> {
        let next = match self.slots.get(&key) {
            Some(Slot::Old(pod)) if self.ordinals.ordered && !pod.state.bound => {
                NextPod::of_pod(pod)
            }
            _ => return None,
        };
        if !next.fit(play.state).feasible().is_clear() {
            return None;
        }
        let name = next.pod.name;
        (play.report.unchecked).note("StatefulSet", format!("the rollout waits for pod {name}, which has the earlier template and no node, until someone deletes it"));
        Some(NextPod {
            slot: Some(key),
            ..next
        })
    }

    fn fill(&mut self, play: &mut Play<'_, 'a>, key: usize) -> Result<(), Box<NextPod<'a>>> {
        let slot = self.slots.entry(key).or_insert(Slot::Missing);
        let mut next = match *slot {
            Slot::Bound => return Ok(()),
            Slot::Pending(pod) => NextPod::of_pod(pod),
            Slot::Created => NextPod::new(self.workload, key, true),
            Slot::Missing | Slot::Leaving(_) | Slot::Old(_) => {
                if let Slot::Leaving(pod) | Slot::Old(pod) = *slot {
                    play.delete(pod);
                }
                let mut next = NextPod::new(self.workload, key, false);
                next.created = play.create_claims(next.pod) && play.create(next.pod, 1) == 1;
                *slot = if next.created {
                    Slot::Created
                } else {
                    Slot::Missing
                };
                next
            }
        };
        next.slot = Some(key);
        if !next.created || play.schedule(&next) == Landing::Nowhere {
            return Err(next.into());
        }
        *slot = Slot::Bound;
        self.bound += 1;
        Ok(())
    }

    pub(super) fn lose(&mut self, victim: Resident<'a>) {
        let key = (victim.pod.ordinal).or_else(|| victim.pod.name.rsplit_once('-')?.1.parse().ok());
        if let Some(slot) = key.and_then(|key| self.slots.get_mut(&key)) {
            self.bound -= usize::from(matches!(slot, Slot::Bound));
            *slot = Slot::Missing;
        }
    }
}
