//! Whose turn it is: one place for each node, two lanes, a backoff and a timer.

use std::collections::{BTreeSet, HashMap, VecDeque};

use taintgate_cluster::{ApiError, Backoff};
use taintgate_model::Str;
use tokio::time::Instant;

/// A write that only stores state never stands in front of one that changes a taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Taints,
    Bookkeeping,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Turn {
    #[default]
    Idle,
    Queued(Lane),
    Writing,
    /// This version has been replaced, by us or by someone else. Deciding on it again is futile,
    /// so wait for the watch; but if a conflict was the only evidence, not past `until`.
    Superseded {
        version: Str,
        until: Option<Instant>,
    },
    BackingOff {
        until: Instant,
    },
}

impl Turn {
    fn until(&self) -> Option<Instant> {
        match self {
            Self::Superseded { until, .. } => *until,
            Self::BackingOff { until } => Some(*until),
            Self::Idle | Self::Queued(_) | Self::Writing => None,
        }
    }
}

#[derive(Debug, Default)]
struct Slot {
    turn: Turn,
    backoff: Backoff,
    alarm: Option<Instant>,
}

/// Holds only the nodes that are not at rest.
#[derive(Debug, Default)]
pub(super) struct Queue {
    slots: HashMap<Str, Slot>,
    /// May name nodes that have since left the lane; `slots` has the truth.
    lanes: [VecDeque<Str>; 2],
    alarms: BTreeSet<(Instant, Str)>,
}

impl Queue {
    /// Records what the latest decision, made on `version`, wants. True if that queued the node.
    pub(super) fn update(
        &mut self,
        node: &Str,
        version: &Str,
        wants: Option<Lane>,
        wake: Option<Instant>,
        now: Instant,
    ) -> bool {
        let mut slot = self.take(node);
        let overtaken =
            matches!(&slot.turn, Turn::Superseded { version: old, .. } if old != version);
        if overtaken || slot.turn.until().is_some_and(|until| until <= now) {
            slot.turn = Turn::Idle;
        }
        let mut queued = false;
        if matches!(slot.turn, Turn::Idle | Turn::Queued(_)) {
            let turn = wants.map_or(Turn::Idle, Turn::Queued);
            if let Some(lane) = wants.filter(|_| turn != slot.turn) {
                self.lanes[lane as usize].push_back(node.clone());
                queued = true;
            }
            slot.turn = turn;
        }
        slot.alarm = slot.turn.until().into_iter().chain(wake).min();
        self.put(node, slot);
        queued
    }

    /// The node has nothing left to write, so its next failure starts the backoff afresh.
    pub(super) fn settle(&mut self, node: &Str) {
        let mut slot = self.take(node);
        slot.backoff = Backoff::default();
        self.put(node, slot);
    }

    pub(super) fn pop(&mut self) -> Option<Str> {
        for lane in [Lane::Taints, Lane::Bookkeeping] {
            while let Some(node) = self.lanes[lane as usize].pop_front() {
                if self
                    .slots
                    .get(&node)
                    .is_some_and(|slot| slot.turn == Turn::Queued(lane))
                {
                    self.set(&node, Turn::Idle);
                    return Some(node);
                }
            }
        }
        None
    }

    pub(super) fn has_taint_work(&self) -> bool {
        !self.lanes[Lane::Taints as usize].is_empty()
    }

    pub(super) fn may_write(&self, node: &Str) -> bool {
        self.slots
            .get(node)
            .is_none_or(|slot| matches!(slot.turn, Turn::Idle | Turn::Queued(_)))
    }

    pub(super) fn start(&mut self, node: &Str) {
        self.set(node, Turn::Writing);
    }

    /// Ends the write of `version`. Follow it with [`Self::update`], which sets the alarm.
    pub(super) fn finish(
        &mut self,
        node: &Str,
        version: Str,
        result: &Result<(), ApiError>,
        now: Instant,
    ) {
        let mut slot = self.take(node);
        slot.turn = match result {
            Ok(()) => Turn::Superseded {
                version,
                until: None,
            },
            Err(error) => {
                let until = now + slot.backoff.after(error);
                match error.code() {
                    Some(404 | 409) => Turn::Superseded {
                        version,
                        until: Some(until),
                    },
                    _ => Turn::BackingOff { until },
                }
            }
        };
        self.put(node, slot);
    }

    pub(super) fn forget(&mut self, node: &Str) {
        self.take(node);
    }

    pub(super) fn next_alarm(&self) -> Option<Instant> {
        self.alarms.first().map(|(at, _)| *at)
    }

    /// The nodes whose alarm has gone off. Each needs an [`Self::update`].
    pub(super) fn due(&self, now: Instant) -> Vec<Str> {
        let due = self.alarms.iter().take_while(|(at, _)| *at <= now);
        due.map(|(_, node)| node.clone()).collect()
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.alarms.is_empty() && self.lanes.iter().all(VecDeque::is_empty)
    }

    fn set(&mut self, node: &Str, turn: Turn) {
        let slot = Slot {
            turn,
            ..self.take(node)
        };
        self.put(node, slot);
    }

    fn take(&mut self, node: &Str) -> Slot {
        let slot = self.slots.remove(node).unwrap_or_default();
        slot.alarm.map(|at| self.alarms.remove(&(at, node.clone())));
        slot
    }

    fn put(&mut self, node: &Str, slot: Slot) {
        self.alarms.extend(slot.alarm.map(|at| (at, node.clone())));
        if slot.turn != Turn::Idle || slot.alarm.is_some() || slot.backoff != Backoff::default() {
            self.slots.insert(node.clone(), slot);
        }
    }
}
