//! The wait between attempts.

use std::time::Duration;

use crate::error::ApiError;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(5);
/// As in client-go, which waits a second each time unless `Retry-After` says otherwise.
const RETRIES: usize = 10;
const LONGEST_BETWEEN_RETRIES: Duration = Duration::from_secs(1);

/// How long to wait before trying again: doubling to 5 s, with jitter, and never giving up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backoff {
    failures: u8,
}

/// Sends a write again after a 429, which proves that it was not applied.
pub async fn retry_throttled<T, F: Future<Output = Result<T, ApiError>>>(
    write: impl Fn() -> F,
) -> Result<T, ApiError> {
    let throttled = |error: &ApiError| error.code() == Some(429) && error.invites_a_retry();
    Backoff::default().retry(throttled, write).await
}

impl Backoff {
    /// Counts a failure and returns the wait, which is longer only if `Retry-After` says so.
    pub fn after(&mut self, error: &ApiError) -> Duration {
        let ceiling = LONGEST.min(FIRST * (1 << self.failures.min(8)));
        self.failures = self.failures.saturating_add(1);
        let wait = ceiling.mul_f32(0.5 + fastrand::f32() / 2.0);
        wait.max(error.retry_after().unwrap_or_default())
    }

    /// Sends a request, and up to ten times more while it fails in a way that `retries` accepts.
    pub(crate) async fn retry<T, F: Future<Output = Result<T, ApiError>>>(
        &mut self,
        mut retries: impl FnMut(&ApiError) -> bool,
        request: impl Fn() -> F,
    ) -> Result<T, ApiError> {
        for _ in 0..RETRIES {
            match request().await {
                Err(error) if retries(&error) => {
                    let own = self.after(&error).min(LONGEST_BETWEEN_RETRIES);
                    tokio::time::sleep(error.retry_after().unwrap_or(own)).await;
                }
                outcome => return outcome,
            }
        }
        request().await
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
            cause: None,
        };
        assert_eq!(Backoff::default().after(&error), Duration::from_secs(30));
    }
}
