//! The controllers whose pods each have a place of their own: a StatefulSet's number, or a DaemonSet's node.

use std::collections::BTreeMap;

use taintgate_model::object::{Pod, Workload};

use crate::{
    failure::FailureReason,
    placement::{
        play::{Landing, Play},
        preemption::Resident,
        subject::NextPod,
    },
    schedule::ordinal_of,
    state::ClusterState,
};

/// After so many new pods of a StatefulSet in a row have found no node, the rest are not tried.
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
    pub(super) wanted: usize,
    pub(super) bound: usize,
    /// All of a DaemonSet's. A StatefulSet's that are missing may be left out.
    slots: BTreeMap<usize, Slot<'a>>,
}

impl<'a> StatefulSet<'a> {
    pub(super) fn new(
        state: &ClusterState<'a>,
        workload: &'a Workload,
        is_leaving: &dyn Fn(&Pod) -> bool,
    ) -> Self {
        let (snapshot, mut slots) = (state.snapshot, BTreeMap::new());
        let daemon_set = workload.daemon_set.as_ref().filter(|set| !set.terminating);
        if daemon_set.is_some() {
            let nodes = state
                .fit(workload)
                .without(|reason| !FailureReason::is_at_creation(reason));
            slots.extend(nodes.ones().map(|node| (node, Slot::Missing)));
        }
        let mut own = Self {
            workload,
            wanted: 0,
            bound: 0,
            slots,
        };
        for (indices, is_old) in [(&workload.old_pods, true), (&workload.pods, false)] {
            for pod in indices.iter().map(|index| &snapshot.pods[*index]) {
                let slot = match (is_old, pod.state.bound) {
                    _ if is_leaving(pod) => Slot::Leaving(pod),
                    (true, false) => Slot::Leaving(pod),
                    (true, true) => Slot::Old(pod),
                    (false, false) => Slot::Pending(pod),
                    (false, true) => Slot::Bound,
                };
                let key = match workload.ordinals {
                    Some(ordinals) => ordinal_of(pod).filter(|n| {
                        (ordinals.start..ordinals.start + workload.wanted()).contains(n)
                    }),
                    // NoSchedule leaves a pod that is there, but lets no other come.
                    None => (snapshot.host_index(&pod.state.node))
                        .filter(|node| own.slots.contains_key(node) || matches!(slot, Slot::Bound)),
                };
                if let Some(key) =
                    key.filter(|key| !matches!(own.slots.get(key), Some(Slot::Bound)))
                {
                    own.bound += usize::from(matches!(slot, Slot::Bound));
                    own.slots.insert(key, slot);
                }
            }
        }
        own.wanted = workload
            .ordinals
            .map_or(own.slots.len(), |_| workload.wanted());
        own
    }

    pub(super) fn size(&self) -> usize {
        self.slots.len()
    }

    /// Does all that it can, or with `only` sees to that slot alone. Returns its first pod that is left without a node.
    pub(super) fn advance(
        &mut self,
        play: &mut Play<'_, 'a>,
        only: Option<usize>,
    ) -> Option<NextPod<'a>> {
        let (ordinals, mut stuck, mut failures) = (self.workload.ordinals, None, 0);
        let keys: Box<dyn Iterator<Item = usize>> = match (only, ordinals) {
            (Some(key), _) => return self.fill(play, key).err().map(|next| *next),
            (None, Some(own)) => Box::new(own.start..own.start + self.wanted),
            (None, None) => Box::new(self.slots.keys().copied().collect::<Vec<_>>().into_iter()),
        };
        let last_known = self.slots.keys().next_back().copied();
        for key in keys {
            if ordinals.is_some() && matches!(self.slots.get(&key), Some(Slot::Old(_))) {
                continue;
            }
            let Err(next) = self.fill(play, key) else {
                failures = 0;
                continue;
            };
            failures += 1;
            stuck.get_or_insert(*next);
            if ordinals.is_some_and(|own| {
                own.ordered || failures >= FAILURES_IN_A_ROW && Some(key) > last_known
            }) {
                break;
            }
        }
        // A StatefulSet replaces its old pods from the highest down, each only while all others run.
        let old = self
            .slots
            .iter()
            .rev()
            .filter(|(_, slot)| matches!(slot, Slot::Old(_)));
        let old: Vec<usize> = old.map(|(key, _)| *key).collect();
        stuck.or_else(|| {
            old.into_iter()
                .find_map(|key| self.fill(play, key).err().map(|next| *next))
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
        (next.slot, next.pinned) = (Some(key), self.workload.daemon_set.as_ref().map(|_| key));
        if !next.created || play.schedule(&next) == Landing::Nowhere {
            return Err(next.into());
        }
        *slot = Slot::Bound;
        self.bound += 1;
        Ok(())
    }

    pub(super) fn lose(&mut self, victim: Resident<'a>, node: usize) {
        let ordinal = || {
            victim
                .pod
                .ordinal
                .or_else(|| victim.pod.name.rsplit_once('-')?.1.parse().ok())
        };
        let key = if self.workload.ordinals.is_some() {
            ordinal()
        } else {
            Some(node)
        };
        if let Some(slot) = key.and_then(|key| self.slots.get_mut(&key)) {
            self.bound -= usize::from(matches!(slot, Slot::Bound));
            *slot = Slot::Missing;
        }
    }
}
