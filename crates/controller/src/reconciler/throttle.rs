//! The writes in flight, and how many there may be: fewer after a 429, and one more after each
//! success. A slow one gives up its place, so that a webhook which hangs on some nodes does not
//! hold up the others.

use std::{collections::HashMap, time::Duration};

use taintgate_cluster::ApiError;
use taintgate_gate::Change;
use taintgate_model::{Str, object::Node, taint::Taint};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const MOST: usize = 32;
/// After this long, a write no longer counts against the limit.
const SLOW: Duration = Duration::from_millis(500);
/// With the slow ones, there may be this many times the limit. Each takes a connection.
const WITH_SLOW: usize = 16;
/// After a 429, every write waits this long. The node that met it waits for its `Retry-After`.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Throttle {
    /// By the node's name and the version that the write asserts.
    in_flight: HashMap<(Str, Str), InFlight>,
    limit: usize,
    paused_until: Option<Instant>,
}

#[derive(Debug)]
struct InFlight {
    /// `None` once it is slow.
    slow_at: Option<Instant>,
    removes: Vec<Taint>,
    cancel: CancellationToken,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            in_flight: HashMap::new(),
            limit: MOST,
            paused_until: None,
        }
    }
}

fn key(node: &Node) -> (Str, Str) {
    (node.name.clone(), node.resource_version.clone())
}

impl Throttle {
    fn slow_at(&self) -> impl Iterator<Item = Instant> {
        self.in_flight.values().filter_map(|write| write.slow_at)
    }

    pub(super) fn is_open(&self) -> bool {
        self.paused_until.is_none()
            && self.slow_at().count() < self.limit
            && self.in_flight.len() < self.limit * WITH_SLOW
    }

    pub(super) fn next_alarm(&self) -> Option<Instant> {
        self.slow_at().chain(self.paused_until).min()
    }

    /// Returns the nodes whose writes have just turned slow.
    pub(super) fn wake(&mut self, now: Instant) -> Vec<Str> {
        self.paused_until.take_if(|until| *until <= now);
        let slow = self.in_flight.iter_mut().filter_map(|((node, _), write)| {
            write.slow_at.take_if(|at| *at <= now).map(|_| node.clone())
        });
        slow.collect()
    }

    /// The token is cancelled if the write is to be withdrawn.
    pub(super) fn start(
        &mut self,
        node: &Node,
        change: &Change,
        now: Instant,
    ) -> CancellationToken {
        let cancel = CancellationToken::new();
        let write = InFlight {
            slow_at: Some(now + SLOW),
            removes: change
                .removed
                .iter()
                .map(|removal| removal.taint.clone())
                .collect(),
            cancel: cancel.clone(),
        };
        self.in_flight.insert(key(node), write);
        cancel
    }

    /// Withdraws a slow write that would remove a taint which the latest decision keeps.
    pub(super) fn withdraw_if_outdated(&self, node: &Node, change: Option<&Change>) {
        let kept = change.map_or(&node.taints, |change| &change.taints);
        if let Some(write) = self.in_flight.get(&key(node))
            && write.slow_at.is_none()
            && write.removes.iter().any(|taint| kept.contains(taint))
        {
            write.cancel.cancel();
        }
    }

    pub(super) fn withdraw_all(&self) {
        self.in_flight
            .values()
            .for_each(|write| write.cancel.cancel());
    }

    pub(super) fn finish(
        &mut self,
        node: &Str,
        version: &Str,
        result: &Result<(), ApiError>,
        now: Instant,
    ) {
        self.in_flight.remove(&(node.clone(), version.clone()));
        match result {
            Ok(()) => self.limit = MOST.min(self.limit + 1),
            Err(error) if error.code() == Some(429) => {
                self.limit = (self.limit / 2).max(2);
                self.paused_until = Some(now + PAUSE);
            }
            Err(_) => {}
        }
    }
}
