//! The small objects that shape admission and eviction, and the controller's Lease.

use std::time::Duration;

use serde::Deserialize;

use super::{Pod, Resources, or_default, timestamp};
use crate::{
    Str,
    labels::Labels,
    selector::Selector,
    time::{Timestamp, after},
    toleration::Toleration,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) name: Str,
    #[serde(deserialize_with = "or_default")]
    pub(crate) namespace: Str,
    pub(crate) labels: Labels,
    #[serde(deserialize_with = "or_default")]
    pub(crate) annotations: Annotations,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Annotations {
    #[serde(rename = "scheduler.alpha.kubernetes.io/defaultTolerations")]
    pub(crate) default_tolerations: Option<String>,
    #[serde(rename = "scheduler.alpha.kubernetes.io/tolerationsWhitelist")]
    pub(crate) allowed_tolerations: Option<String>,
}

/// A Namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Namespace {
    pub(crate) metadata: Metadata,
}

/// A RuntimeClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    pub(crate) metadata: Metadata,
    pub(crate) scheduling: Option<Scheduling>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) overhead: Overhead,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Scheduling {
    pub(crate) node_selector: Labels,
    #[serde(deserialize_with = "or_default")]
    pub(crate) tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Overhead {
    pub(crate) pod_fixed: Resources,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub(crate) metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: BudgetSpec,
    #[serde(deserialize_with = "or_default")]
    status: BudgetStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
struct BudgetSpec {
    selector: Option<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetStatus {
    disruptions_allowed: Option<usize>,
}

impl Budget {
    pub(crate) fn covers(&self, pod: &Pod) -> bool {
        self.metadata.namespace == pod.state.namespace
            && self
                .spec
                .selector
                .as_ref()
                .is_some_and(|s| s.matches(&pod.labels))
    }

    /// How many more of its pods may go now.
    pub(crate) fn allowed(&self) -> usize {
        self.status.disruptions_allowed.unwrap_or(0)
    }
}

/// A Lease.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub(crate) metadata: Metadata,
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
