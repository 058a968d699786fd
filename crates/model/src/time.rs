//! Durations as Kubernetes writes them, and arithmetic that cannot overflow.

use std::time::Duration;

pub use jiff::Timestamp;

/// What [`parse_duration`] accepts, for the CRD's schema.
pub const DURATION_PATTERN: &str = "^([0-9]{1,6}([.][0-9]{1,6})?(ms|s|m|h))+$";

/// Reads `90s`, `1.5h` or `1h30m`: Go's `time.ParseDuration`, without signs or units below `ms`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let digits = |text: &str| -> Option<u64> {
        let valid = (1..=6).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_digit());
        valid.then(|| text.parse().ok())?
    };
    let (mut total, mut rest) = (Duration::ZERO, text);
    loop {
        let (number, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (unit, millis) = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000)]
            .into_iter()
            .find(|(unit, _)| tail.starts_with(unit))?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        let millionths = digits(fraction)? * 10_u64.pow(6 - fraction.len() as u32);
        total = total
            .checked_add(Duration::from_millis(digits(whole)? * millis))?
            .checked_add(Duration::from_nanos(millionths * millis))?;
        rest = &tail[unit.len()..];
        if rest.is_empty() {
            return Some(total);
        }
    }
}

/// Writes a duration to the millisecond. [`parse_duration`] reads it back, up to 999,999 hours.
pub fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [
        (seconds / 3600, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
        (u64::from(duration.subsec_millis()), "ms"),
    ];
    let text: String = (parts.iter().filter(|(count, _)| *count > 0))
        .map(|(count, unit)| format!("{count}{unit}"))
        .collect();
    if text.is_empty() { "0s".into() } else { text }
}

/// `start + duration`, or the end of time.
pub fn after(start: Timestamp, duration: Duration) -> Timestamp {
    start.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// How long `end` comes after `start`; zero if it does not.
pub fn elapsed(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

/// Drops the fraction of a second, as the API server does with every time that it stores.
pub fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_in_go() {
        for (text, millis) in [
            ("0s", 0),
            ("250ms", 250),
            ("1.5s", 1_500),
            ("10m", 600_000),
            ("1h30m", 5_400_000),
            ("30m1h", 5_400_000),
            ("0.25h", 900_000),
        ] {
            let duration = Duration::from_millis(millis);
            assert_eq!(parse_duration(text), Some(duration), "{text}");
            assert_eq!(parse_duration(&format_duration(duration)), Some(duration));
        }
    }

    #[test]
    fn parts_may_add_up_to_more_hours_than_one_part_can_spell() {
        let sum = parse_duration("999999h1h").unwrap();
        assert_eq!(format_duration(sum), "1000000h");
        assert_eq!(parse_duration("1000000h"), None);
    }

    #[test]
    fn other_spellings_are_refused() {
        for text in [
            "", "5", "s", "-5s", "+5s", "5 s", "1d", "1.s", "5sx", "9999999h", "5é",
        ] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(after(Timestamp::MAX, Duration::MAX), Timestamp::MAX);
        assert_eq!(elapsed(Timestamp::MAX, Timestamp::MIN), Duration::ZERO);
    }
}
