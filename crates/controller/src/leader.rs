//! Leader election on a Lease.
//!
//! Every write carries the Lease's `resourceVersion`, and no clock is compared with another
//! machine's: a standby takes over once the record has not changed for [`DURATION`] by its own
//! monotonic clock, and the leader stops [`RENEW_DEADLINE`] after *sending* its last good renewal.
//!
//! A Lease is not a fence. A deposed leader can still land a write that it had already sent; the
//! node's `resourceVersion` keeps that from losing anything.

use std::time::Duration;

use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use taintgate_cluster::{Api, ApiError, Backoff, Collection, WatchEvent};
use taintgate_model::{
    object::{self, Kind},
    time::Timestamp,
};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};
use tracing::{error, info, warn};

use crate::logging::DEFAULT;

const LEASE: &str = object::Lease::NAME;
const DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

/// Whether this replica may write.
#[derive(Clone)]
pub(crate) enum Leadership {
    /// There is no election.
    Always,
    /// Until the instant in the channel. Asking the clock is what stops a process that was paused.
    Elected(watch::Receiver<Instant>),
}

impl Leadership {
    pub(crate) fn holds(&self) -> bool {
        match self {
            Self::Always => true,
            Self::Elected(until) => Instant::now() < *until.borrow(),
        }
    }

    /// Sends the request, and hangs up on it if the Lease is lost. The API server then drops it.
    pub(crate) async fn while_it_holds<T>(
        &self,
        request: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let mut own = self.clone();
        let lost = async {
            while own.holds() {
                own.changed().await;
            }
        };
        tokio::select! {
            biased;
            () = lost => Err(ApiError::Cancelled),
            result = request => result,
        }
    }

    /// Returns when [`Self::holds`] may have a new answer.
    pub(crate) async fn changed(&mut self) {
        let changed = match self {
            Self::Always => false,
            Self::Elected(until) => until.changed().await.is_ok(),
        };
        if !changed {
            std::future::pending().await
        }
    }
}

/// What a standby has seen of the Lease.
#[derive(Default)]
struct Observation {
    /// `None` if there is no Lease.
    lease: Option<Lease>,
    /// When its holder, if it has one, must have stopped.
    free_at: Option<Instant>,
}

impl Observation {
    fn see(&mut self, lease: Option<Lease>, now: Instant) {
        match &lease {
            // Deleting the Lease does not stop its holder.
            None => self.free_at = self.free_at.or(Some(now)),
            Some(new) if self.lease.as_ref().is_some_and(|old| old.spec == new.spec) => {}
            Some(new) if holder(new).is_none() => self.free_at = Some(now),
            Some(new) => {
                let claimed = new
                    .spec
                    .as_ref()
                    .and_then(|spec| spec.lease_duration_seconds);
                let claimed = claimed.and_then(|seconds| u64::try_from(seconds).ok());
                self.free_at = Some(now + claimed.map_or(DURATION, Duration::from_secs));
            }
        }
        self.lease = lease;
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    let holder = lease.spec.as_ref()?.holder_identity.as_deref();
    holder.filter(|holder| !holder.is_empty())
}

pub(crate) struct Elector {
    api: Api,
    leases: Collection,
    identity: String,
    until: watch::Sender<Instant>,
    last_error: Option<String>,
}

impl Elector {
    pub(crate) fn new(api: Api, namespace: &str, identity: String) -> (Self, Leadership) {
        let (until, receiver) = watch::channel(Instant::now());
        let elector = Self {
            api,
            leases: Collection::all(Kind::Lease)
                .within(Some(namespace.into()))
                .with_field("metadata.name", LEASE),
            identity,
            until,
            last_error: None,
        };
        (elector, Leadership::Elected(receiver))
    }

    /// Stands for election, again and again.
    pub(crate) async fn run(&mut self) -> std::convert::Infallible {
        loop {
            let lease = self.acquire().await;
            info!(target: DEFAULT, identity = %self.identity, "leader election lock obtained: {LEASE}");
            self.renew(lease).await;
            self.until.send_replace(Instant::now());
            warn!(target: DEFAULT, "leader election lock lost: {LEASE}; kept by");
        }
    }

    /// Gives the Lease up, if it is ours, so that a standby need not wait. Stop writing first.
    pub(crate) async fn release(&mut self) -> Result<(), ApiError> {
        self.until.send_replace(Instant::now());
        let mut lease: Lease = self.api.get(&self.path()).await?;
        if holder(&lease) == Some(&self.identity) {
            lease.spec.get_or_insert_default().holder_identity = None;
            self.api.replace::<Lease>(&self.path(), &lease).await?;
            info!(target: DEFAULT, "leader election lock released: {LEASE}");
        }
        Ok(())
    }

    async fn acquire(&mut self) -> Lease {
        let (sender, events) = mpsc::channel(8);
        let watch = self
            .api
            .clone()
            .watch(self.leases.clone(), sender, |event| event);
        let watch = async {
            watch.await;
            std::future::pending().await
        };
        tokio::select! {
            lease = self.stand_by(events) => lease,
            never = watch => never,
        }
    }

    async fn stand_by(&mut self, mut events: mpsc::Receiver<WatchEvent<Lease>>) -> Lease {
        let (mut seen, mut backoff) = (Observation::default(), Backoff::default());
        let (mut listed, mut not_before) = (false, Instant::now());
        loop {
            let ours = seen.lease.as_ref().and_then(holder) == Some(&self.identity);
            let chance = if ours {
                Some(not_before)
            } else {
                seen.free_at.map(|at| at.max(not_before))
            };
            tokio::select! {
                biased;
                Some(event) = events.recv() => match event {
                    WatchEvent::Listing => listed = false,
                    WatchEvent::Applied(lease) => {
                        listed = true;
                        seen.see(Some(lease), Instant::now());
                    }
                    WatchEvent::Deleted(_) => seen.see(None, Instant::now()),
                    WatchEvent::Synced if !listed => seen.see(None, Instant::now()),
                    WatchEvent::Failed(error) => self.complain(&error),
                    WatchEvent::Synced | WatchEvent::Resumed | WatchEvent::Absent | WatchEvent::Interrupted => {}
                },
                () = sleep_until(chance.unwrap_or(not_before)), if chance.is_some() => {
                    // An answer that took longer would grant a term that is already over.
                    match timeout(RENEW_DEADLINE, self.claim(seen.lease.clone())).await {
                        Ok(Ok(lease)) => return lease,
                        Err(_) => {}
                        Ok(Err(error)) => {
                            self.complain(&error);
                            not_before = Instant::now() + backoff.after(&error);
                        }
                    }
                }
            }
        }
    }

    /// Returns when the Lease is lost, or has not been renewed in time.
    async fn renew(&mut self, lease: Lease) {
        let mut known = Some(lease);
        loop {
            let deadline = *self.until.borrow();
            let attempt = async {
                sleep(RETRY).await;
                // Bounded, so that one stalled connection does not use up the whole deadline.
                timeout(RETRY * 2, self.renew_once(known.take())).await
            };
            match timeout_at(deadline, attempt).await {
                _ if deadline <= Instant::now() => return,
                Ok(Ok(Ok(Some(lease)))) => known = Some(lease),
                Ok(Ok(Ok(None))) | Err(_) => return,
                Ok(Ok(Err(error))) => self.complain(&error),
                Ok(Err(_)) => {}
            }
        }
    }

    /// `None` if the Lease is no longer ours.
    async fn renew_once(&self, known: Option<Lease>) -> Result<Option<Lease>, ApiError> {
        if known.is_some() {
            match self.claim(known).await {
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                outcome => return outcome.map(Some),
            }
        }
        match self.api.get::<Lease>(&self.path()).await {
            Ok(lease) if holder(&lease) == Some(&self.identity) => {
                self.claim(Some(lease)).await.map(Some)
            }
            Ok(_) => Ok(None),
            Err(error) if error.code() == Some(404) => self.claim(None).await.map(Some),
            Err(error) => Err(error),
        }
    }

    /// Writes our name into this version of the Lease, or creates it.
    async fn claim(&self, current: Option<Lease>) -> Result<Lease, ApiError> {
        let (exists, sent) = (current.is_some(), Instant::now());
        let mut lease = current.unwrap_or_default();
        let taking_over = holder(&lease) != Some(&self.identity);
        let now = Some(MicroTime(Timestamp::now()));
        lease.metadata.name = Some(LEASE.into());
        let spec = lease.spec.get_or_insert_default();
        if taking_over {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        spec.renew_time = now;
        let written = match exists {
            true => self.api.replace(&self.path(), &lease).await?,
            false => self.api.create(&self.leases.path(), &lease).await?,
        };
        self.until.send_replace(sent + RENEW_DEADLINE);
        Ok(written)
    }

    fn path(&self) -> String {
        format!("{}/{LEASE}", self.leases.path())
    }

    fn complain(&mut self, error: &ApiError) {
        let reason = match error.code() {
            Some(409) => return,
            Some(404) => format!("{error}; create the namespace, or pass --leader-namespace"),
            _ => error.with_advice("get, list, watch, create and update on leases, or pass the right --leader-namespace"),
        };
        if self.last_error.as_ref() != Some(&reason) {
            error!(target: DEFAULT, "cannot hold the Lease {LEASE}, and will keep trying: {reason}");
            self.last_error = Some(reason);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::advance;

    use super::*;

    fn lease(holder: Option<&str>, renewed: &str) -> Option<Lease> {
        let spec =
            json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed});
        Some(serde_json::from_value(json!({"spec": spec})).unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn a_standby_waits_by_its_own_clock_from_the_last_change() {
        let (mut seen, start) = (Observation::default(), Instant::now());
        seen.see(lease(Some("a"), "1999-01-01T00:00:00.000000Z"), start);
        assert_eq!(
            seen.free_at,
            Some(start + DURATION),
            "an old timestamp proves nothing"
        );

        advance(RETRY).await;
        seen.see(
            lease(Some("a"), "1999-01-01T00:00:00.000000Z"),
            Instant::now(),
        );
        assert_eq!(
            seen.free_at,
            Some(start + DURATION),
            "a relist is no renewal"
        );

        seen.see(
            lease(Some("a"), "2999-01-01T00:00:00.000000Z"),
            Instant::now(),
        );
        seen.see(None, Instant::now());
        assert_eq!(
            seen.free_at,
            Some(start + RETRY + DURATION),
            "deletion frees nothing"
        );

        seen.see(lease(None, "2999-01-01T00:00:00.000000Z"), Instant::now());
        assert_eq!(seen.free_at, Some(Instant::now()));
    }

    #[tokio::test(start_paused = true)]
    async fn leadership_runs_out_without_anyone_saying_so() {
        let (_sender, until) = watch::channel(Instant::now() + RENEW_DEADLINE);
        let leadership = Leadership::Elected(until);
        assert!(leadership.holds());
        advance(RENEW_DEADLINE).await;
        assert!(!leadership.holds());
    }
}
