//! Waiting for a condition, rather than for a time.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(25);

/// Waits until `holds`, for long enough that only a fault runs out the time, even on a busy machine.
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    eventually_within(Duration::from_secs(60), what, holds);
}

/// Waits until `holds`, and panics after `deadline`.
#[track_caller]
pub fn eventually_within(deadline: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < deadline,
            "not within {deadline:?}: {what}"
        );
        sleep(POLL);
    }
}

/// Panics unless `holds` throughout `period`. For showing that something does not happen.
#[track_caller]
pub fn consistently(period: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        assert!(holds(), "not after {:?}: {what}", start.elapsed());
        if start.elapsed() >= period {
            return;
        }
        sleep(POLL);
    }
}
