//! The latest nodes that were seen to open. They come from the watch, so a standby has them too.

use std::{collections::VecDeque, time::Duration};

use taintgate_model::{Str, time::Timestamp};

/// How many are remembered.
pub(crate) const KEPT: usize = 1000;

#[derive(Debug)]
pub(crate) struct Release {
    pub(crate) node: Str,
    pub(crate) gate: Str,
    pub(crate) at: Timestamp,
    pub(crate) held: Duration,
    pub(crate) timed_out: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Releases(VecDeque<Release>);

impl Releases {
    pub(crate) fn push(&mut self, release: Release) {
        self.0.truncate(KEPT - 1);
        self.0.push_front(release);
    }

    pub(crate) fn newest_first(&self) -> impl Iterator<Item = &Release> {
        self.0.iter()
    }
}
