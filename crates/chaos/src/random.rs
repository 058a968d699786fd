<<<<<<< Updated upstream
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
=======
//! Seeded choices, and the end of the time for making them.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use fastrand::Rng;

/// Deals its cards in a random order, again and again, so that even a short run meets them all.
pub(crate) struct Deck<T> {
    cards: Vec<T>,
    left: Vec<T>,
    dealt: usize,
}

impl<T: Copy> Deck<T> {
    pub(crate) fn new(cards: &[T]) -> Self {
        Self {
            cards: cards.to_vec(),
            left: Vec::new(),
            dealt: 0,
        }
    }

    /// The same, but the first round is dealt in the order given.
    pub(crate) fn stacked(cards: &[T]) -> Self {
        Self {
            left: cards.iter().rev().copied().collect(),
            ..Self::new(cards)
        }
    }

    /// The next card, until the time is up and every card has been dealt.
    pub(crate) fn deal(&mut self, rng: &mut Rng, end: &End) -> Option<T> {
        if end.is_aborted() || end.is_due() && self.dealt >= self.cards.len() {
            return None;
        }
        if self.left.is_empty() {
            self.left = self.cards.clone();
            rng.shuffle(&mut self.left);
        }
        self.dealt += 1;
>>>>>>> Stashed changes
        self.left.pop()
    }
}

<<<<<<< Updated upstream
=======
/// Tells the threads of a run to finish.
#[derive(Default)]
pub(crate) struct End {
    due: AtomicBool,
    aborted: AtomicBool,
}

impl End {
    /// The time is up.
    pub(crate) fn announce(&self) {
        self.due.store(true, Ordering::Relaxed);
    }

    /// Nothing more is to be played.
    pub(crate) fn abort(&self) {
        self.announce();
        self.aborted.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_due(&self) -> bool {
        self.due.load(Ordering::Relaxed)
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.aborted.load(Ordering::Relaxed)
    }

    /// Sleeps for so many milliseconds, or until the time is up.
    pub(crate) fn wait(&self, rng: &mut Rng, millis: Range<u64>) {
        for _ in 0..rng.u64(millis) / 100 {
            if !self.is_due() {
                thread::sleep(Duration::from_millis(100));
            }
        }
    }
}

>>>>>>> Stashed changes
pub(crate) fn millis(rng: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(rng.u64(range))
}

pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
