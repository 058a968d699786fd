//! A duration reads back as it is written, to the millisecond, and can be added to any time.

#![no_main]

use taintgate_model::time::{Timestamp, after, format_duration, parse_duration};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(duration) = parse_duration(text) else {
        return;
    };
    let shown = format_duration(duration);
    let again = parse_duration(&shown).map(|again| again.as_millis());
    // A number has at most six digits, so a million hours can be written only as a sum.
    let readable = duration.as_secs() / 3600 < 1_000_000;
    assert_eq!(again, readable.then_some(duration.as_millis()), "{shown}");
    assert!(after(Timestamp::UNIX_EPOCH, duration) >= Timestamp::UNIX_EPOCH);
});
