//! The wait between attempts.

use std::time::Duration;

use crate::ApiError;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(5);

/// How long to wait before trying again: doubling to 5 s, with jitter, and never giving up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backoff {
    failures: u8,
}

impl Backoff {
    /// Counts a failure and returns the wait, which is longer only if `Retry-After` says so.
    pub fn after(&mut self, error: &ApiError) -> Duration {
        let ceiling = LONGEST.min(FIRST * (1 << self.failures.min(8)));
        self.failures = self.failures.saturating_add(1);
        let wait = ceiling.mul_f32(0.5 + fastrand::f32() / 2.0);
        wait.max(error.retry_after().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_five_seconds_and_stay_there() {
        let mut backoff = Backoff::default();
        let error = ApiError::status(500, "");
        let waits: Vec<_> = (0..1000).map(|_| backoff.after(&error)).collect();
        assert!(waits[0] <= FIRST + Duration::from_micros(1));
        assert!(
            waits[6..]
                .iter()
                .all(|wait| (LONGEST / 2..=LONGEST).contains(wait))
        );
    }

    #[test]
    fn retry_after_wins_when_it_is_longer() {
        let error = ApiError::Status {
            code: 429,
            message: String::new(),
            retry_after: Some(Duration::from_secs(30)),
        };
        assert_eq!(Backoff::default().after(&error), Duration::from_secs(30));
    }
}
