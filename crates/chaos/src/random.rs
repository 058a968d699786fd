//! Seeded choices.

use std::{ops::Range, time::Duration};

use fastrand::Rng;

use crate::stop::StopSignal;

/// Gives its items in a random order, again and again, so that even a short run meets them all.
pub(crate) struct ShuffledCycle<T> {
    items: Vec<T>,
    left: Vec<T>,
    given: usize,
}

impl<T: Copy> ShuffledCycle<T> {
    pub(crate) fn new(items: &[T]) -> Self {
        Self {
            items: items.to_vec(),
            left: Vec::new(),
            given: 0,
        }
    }

    /// The same, but the first round is in the order given.
    pub(crate) fn starting_in_order(items: &[T]) -> Self {
        Self {
            left: items.iter().rev().copied().collect(),
            ..Self::new(items)
        }
    }

    /// The next item, until the time is up and every item has been given.
    pub(crate) fn next(&mut self, rng: &mut Rng, end: &StopSignal) -> Option<T> {
        if end.is_aborted() || end.is_due() && self.given >= self.items.len() {
            return None;
        }
        if self.left.is_empty() {
            self.left = self.items.clone();
            rng.shuffle(&mut self.left);
        }
        self.given += 1;
        self.left.pop()
    }
}

pub(crate) fn millis(rng: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(rng.u64(range))
}

pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
