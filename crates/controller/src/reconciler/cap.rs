//! Counts re-tainted nodes, so that no gate exceeds its `maxNodes`.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use taintgate_cluster::ApiError;
use taintgate_gate::{CapState, Gate};
use taintgate_model::Str;
use tokio::time::Instant;

use crate::verdict::NodeVerdict;

/// After a taint could not be added, no other is tried for this long.
const PAUSE: Duration = Duration::from_millis(100);
/// An add that has gone unanswered for this long counts as done, and the next may start.
const TURN: Duration = Duration::from_secs(10);

/// Whether the nodes have been listed since we became leader. Until they have, the cache may lack
/// a taint that the previous leader added.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Relist {
    #[default]
    Taken,
    Due,
    Ordered,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    selected: usize,
    retainted: usize,
    /// Nodes that the gate wants to taint, and that the cap has not been asked about.
    pub(super) pending: BTreeSet<Str>,
    /// Nodes that it has refused.
    pub(super) limited: BTreeSet<Str>,
}

/// An added taint that may be on the node although the cache does not show it.
#[derive(Debug)]
struct Reservation {
    /// The write asserted this version, so any other version of the node tells how it went.
    version: Str,
    gates: BTreeSet<Str>,
    /// The writes of this version that have not been refused.
    attempts: usize,
}

#[derive(Debug, Default)]
pub(super) struct Cap {
    pub(super) relist: Relist,
    pub(super) tallies: HashMap<Str, Tally>,
    paused_until: Option<Instant>,
    reserved: HashMap<Str, Reservation>,
    /// The node whose turn it is, and until when.
    adding: Option<(Str, Instant)>,
}

impl Cap {
    /// Replaces a node's part in the counts.
    pub(super) fn recount(&mut self, node: &Str, old: &[NodeVerdict], new: &[NodeVerdict]) {
        for kept in new {
            let tally = self.tallies.entry(kept.gate.clone()).or_default();
            tally.selected += 1;
            tally.retainted += usize::from(kept.retainted);
        }
        for kept in old {
            let Some(tally) = self.tallies.get_mut(&kept.gate) else {
                continue;
            };
            tally.selected -= 1;
            tally.retainted -= usize::from(kept.retainted);
            tally.pending.remove(node);
            tally.limited.remove(node);
            if tally.selected == 0 {
                self.tallies.remove(&kept.gate);
            }
        }
        for kept in new.iter().filter(|kept| kept.awaits_cap) {
            let tally = self.tallies.entry(kept.gate.clone()).or_default();
            let set = if kept.limited {
                &mut tally.limited
            } else {
                &mut tally.pending
            };
            set.insert(node.clone());
        }
    }

    /// Ends the node's reservation unless it is still at the version that was written to.
    pub(super) fn observe(&mut self, node: &Str, version: Option<&Str>) {
        if self
            .reserved
            .get(node)
            .is_some_and(|held| Some(&held.version) != version)
        {
            self.reserved.remove(node);
        }
    }

    /// Whether the gate may taint `node`, or some node that has no reservation.
    pub(super) fn room(&self, gate: &Gate, node: Option<&Str>) -> CapState {
        let (Some(tally), Some(retaint)) = (self.tallies.get(&gate.name), gate.retaint()) else {
            return CapState::NotYet;
        };
        let reserved = self
            .reserved_for(gate)
            .filter(|other| Some(*other) != node)
            .count();
        if self.adding.is_some() || self.relist != Relist::Taken || self.paused_until.is_some() {
            CapState::NotYet
        } else if tally.retainted + reserved < retaint.max_nodes.of(tally.selected) {
            CapState::Free
        } else {
            CapState::Full
        }
    }

    pub(super) fn reserved_for(&self, gate: &Gate) -> impl Iterator<Item = &Str> {
        let held = self
            .reserved
            .iter()
            .filter(|(_, held)| held.gates.contains(&gate.name));
        held.map(|(node, _)| node)
    }

    pub(super) fn has_requests(&self) -> bool {
        self.tallies
            .values()
            .any(|tally| !tally.pending.is_empty() || !tally.limited.is_empty())
    }

    pub(super) fn next_alarm(&self) -> Option<Instant> {
        let turn_ends = self.adding.as_ref().map(|(_, until)| *until);
        turn_ends.into_iter().chain(self.paused_until).min()
    }

    pub(super) fn wake(&mut self, now: Instant) {
        self.paused_until.take_if(|until| *until <= now);
        self.adding.take_if(|(_, until)| *until <= now);
    }

    /// A write counts as done until it is refused, or the watch shows otherwise.
    pub(super) fn start(
        &mut self,
        node: &Str,
        version: &Str,
        gates: impl Iterator<Item = Str>,
        now: Instant,
    ) {
        self.adding = Some((node.clone(), now + TURN));
        let reservation = self
            .reserved
            .entry(node.clone())
            .or_insert_with(|| Reservation {
                version: version.clone(),
                gates: BTreeSet::new(),
                attempts: 0,
            });
        reservation.gates.extend(gates);
        reservation.attempts += 1;
    }

    pub(super) fn finish(&mut self, node: &Str, result: &Result<(), ApiError>, now: Instant) {
        self.adding.take_if(|(adding, _)| adding == node);
        self.paused_until = result.is_err().then(|| now + PAUSE);
        if result.as_ref().is_err_and(|error| !error.is_inconclusive())
            && let Some(reservation) = self.reserved.get_mut(node)
        {
            reservation.attempts -= 1;
            if reservation.attempts == 0 {
                self.reserved.remove(node);
            }
        }
    }
}
