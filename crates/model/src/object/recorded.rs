//! What Kubernetes itself says of a pod that does not run.

use serde::{Deserialize, Serialize};

use crate::{
    Str,
    de::{or_default, timestamp},
    object::{metadata::ObjectMeta, node::Condition},
    time::Timestamp,
};

/// From a condition or an event, word for word.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Recorded {
    /// In one word, such as `Unschedulable` or `FailedCreate`.
    pub reason: Str,
    /// The rest.
    pub message: Str,
}

impl Recorded {
    /// The condition of this type, if it has this status.
    pub(super) fn among(conditions: &[Condition], kind: &str, status: &str) -> Option<Self> {
        let found = conditions
            .iter()
            .find(|own| own.kind == kind && own.status == status)?;
        Some(Self {
            reason: found.reason.clone(),
            message: found.message.clone(),
        })
    }
}

/// An Event.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    /// Its metadata.
    pub metadata: ObjectMeta,
    pub(crate) involved_object: InvolvedObject,
    #[serde(deserialize_with = "or_default")]
    pub(crate) reason: Str,
    #[serde(deserialize_with = "or_default")]
    pub(crate) message: Str,
    #[serde(deserialize_with = "timestamp")]
    pub(crate) last_timestamp: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct InvolvedObject {
    pub(crate) kind: Str,
    pub(crate) name: Str,
}

impl Event {
    /// The only reason that is of use: a controller could not create a pod.
    pub const FAILED_CREATE: &str = "FailedCreate";
}
