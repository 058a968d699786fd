//! A Lease, as far as it shows whether a controller runs.

use std::time::Duration;

use serde::Deserialize;

use crate::{
    Str,
    de::{or_default, timestamp},
    object::metadata::ObjectMeta,
    time::{Timestamp, after},
};

/// A Lease.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Lease {
    /// Its metadata.
    pub metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: LeaseSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LeaseSpec {
    holder_identity: Option<Str>,
    lease_duration_seconds: Option<i64>,
    #[serde(deserialize_with = "timestamp")]
    renew_time: Option<Timestamp>,
}

impl Lease {
    /// The name of the controller's Lease.
    pub const NAME: &str = "taintgate";

    /// Its namespace.
    pub fn namespace(&self) -> &Str {
        &self.metadata.namespace
    }

    /// Who claims it.
    pub fn holder(&self) -> Option<&Str> {
        self.spec
            .holder_identity
            .as_ref()
            .filter(|holder| !holder.is_empty())
    }

    /// When it was last renewed, by its holder's clock.
    pub fn renewed(&self) -> Option<Timestamp> {
        self.spec.renew_time
    }

    /// Whether its holder has renewed it in time.
    pub fn is_held(&self, now: Timestamp) -> bool {
        let lasts =
            Duration::from_secs(self.spec.lease_duration_seconds.unwrap_or(0).unsigned_abs());
        self.holder().is_some()
            && self
                .renewed()
                .is_some_and(|renewed| now < after(renewed, lasts))
    }
}
