//! Waits out changes to the gates on a key.
//!
//! kubectl applies and deletes gates one by one. In between, one gate of two would speak for both.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use taintgate_cluster::WatchEvent;
use taintgate_gate::Gate;
use taintgate_model::Str;
use tokio::time::Instant;

/// How long the gates on a key must have been still before its taints are removed.
const STILL: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub(super) struct Settling {
    start_up: StartUp,
    /// The gates as they last were, by name, without their emergency release.
    gates: BTreeMap<Str, Gate>,
    /// When each changed key will have been still.
    still_at: BTreeMap<Str, Instant>,
    /// The keys that have lost a gate, and when, until the CRD is known not to be going too.
    lost_a_gate: BTreeMap<Str, Instant>,
}

/// The gates of the first list are no change, so that a new controller need not wait.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum StartUp {
    #[default]
    Waiting,
    Listing,
    Over,
}

impl Settling {
    pub(super) fn new(gates: &[Gate]) -> Self {
        let mut settling = Self::default();
        settling.observe(gates, Instant::now());
        settling
    }

    /// To be called with each event of the gates' watch, before it is applied.
    pub(super) fn expect<T>(&mut self, event: &WatchEvent<T>) {
        self.start_up = match (self.start_up, event) {
            (StartUp::Waiting, WatchEvent::Listing) => StartUp::Listing,
            (StartUp::Waiting, WatchEvent::Failed(_)) => StartUp::Waiting,
            (StartUp::Listing, WatchEvent::Applied(_)) => StartUp::Listing,
            _ => StartUp::Over,
        };
    }

    /// Notes the keys of each gate that has come, gone or been edited.
    pub(super) fn observe(&mut self, gates: &[Gate], now: Instant) {
        let without_release = |gate: &Gate| Gate {
            release_until: None,
            ..gate.clone()
        };
        let gates = gates
            .iter()
            .map(|gate| (gate.name.clone(), without_release(gate)));
        let before = std::mem::replace(&mut self.gates, gates.collect());
        if self.start_up != StartUp::Over {
            return;
        }
        for (these, those) in [(&before, &self.gates), (&self.gates, &before)] {
            let changed = these
                .values()
                .filter(|gate| those.get(&gate.name) != Some(gate));
            let keys = changed.flat_map(Gate::keys);
            self.still_at
                .extend(keys.map(|key| (key.clone(), now + STILL)));
        }
        let stays = |old: &Gate| {
            (self.gates.get(&old.name))
                .is_some_and(|new| (&new.uid, new.terminating) == (&old.uid, old.terminating))
        };
        let lost = before
            .values()
            .filter(|old| !old.uid.is_empty() && !stays(old));
        self.lost_a_gate
            .extend(lost.flat_map(Gate::keys).map(|key| (key.clone(), now)));
    }

    pub(super) fn awaits_the_crd(&self) -> bool {
        !self.lost_a_gate.is_empty()
    }

    /// The CRD has been read, by a request that was sent at `asked`.
    pub(super) fn crd_was_read(&mut self, asked: Instant) {
        self.lost_a_gate.retain(|_, lost| asked < *lost);
    }

    /// The keys whose taints must stay for now.
    pub(super) fn changing_keys(&mut self, now: Instant) -> BTreeSet<Str> {
        self.still_at.retain(|_, at| now < *at);
        self.still_at
            .keys()
            .chain(self.lost_a_gate.keys())
            .cloned()
            .collect()
    }

    pub(super) fn next_alarm(&self) -> Option<Instant> {
        self.still_at.values().min().copied()
    }
}
