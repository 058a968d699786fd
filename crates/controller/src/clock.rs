//! The time.

use taintgate_model::time::Timestamp;
use tokio::time::Instant;

/// The time on both clocks: the wall's to compare with Kubernetes, the monotonic to wait by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub(crate) wall: Timestamp,
    pub(crate) mono: Instant,
}

impl Now {
    pub(crate) fn read() -> Self {
        Self {
            wall: Timestamp::now(),
            mono: Instant::now(),
        }
    }
}
