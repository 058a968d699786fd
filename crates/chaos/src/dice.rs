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
        self.left.pop()
    }
}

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

pub(crate) fn millis(rng: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(rng.u64(range))
}

pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
