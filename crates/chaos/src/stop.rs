//! The end of a run.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use fastrand::Rng;

/// Tells the threads of a run to finish.
#[derive(Default)]
pub(crate) struct StopSignal {
    due: AtomicBool,
    aborted: AtomicBool,
}

impl StopSignal {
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
