//! How many writes may be in flight: fewer after a 429, and one more after each success.

use std::time::Duration;

use taintgate_cluster::ApiError;
use tokio::time::Instant;

const MOST: usize = 32;
/// After a 429, every write waits this long. The node that met it waits for its `Retry-After`.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Throttle {
    pub(super) in_flight: usize,
    limit: usize,
    pub(super) paused_until: Option<Instant>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            in_flight: 0,
            limit: MOST,
            paused_until: None,
        }
    }
}

impl Throttle {
    pub(super) fn is_open(&self) -> bool {
        self.paused_until.is_none() && self.in_flight < self.limit
    }

    pub(super) fn finish(&mut self, result: &Result<(), ApiError>, now: Instant) {
        self.in_flight -= 1;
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
