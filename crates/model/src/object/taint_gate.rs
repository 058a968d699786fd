//! A TaintGate as it is stored. What its spec means is for the `gate` crate to say.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    Str,
    de::{or_default, timestamp},
    time::Timestamp,
};

/// A TaintGate object, whatever its spec holds.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct TaintGate {
    /// `metadata.name`.
    pub name: Str,
    /// Empty for a gate that is not stored in a cluster.
    pub uid: Str,
    /// The version that a guarded write of its status asserts.
    pub resource_version: Str,
    /// `metadata.generation`.
    pub generation: i64,
    /// `metadata.creationTimestamp`.
    pub created: Option<Timestamp>,
    /// Whether it has been deleted, and waits for a finalizer.
    pub terminating: bool,
    /// The annotation `taintgate.dev/release-until`.
    pub release_until: Option<Str>,
    /// `spec`, unread.
    pub spec: Value,
    /// `status`, unread.
    pub status: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Value,
    status: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Str,
    uid: Str,
    #[serde(deserialize_with = "or_default")]
    resource_version: Str,
    generation: i64,
    #[serde(deserialize_with = "timestamp")]
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "taintgate.dev/release-until")]
    release_until: Option<Str>,
}

impl From<Wire> for TaintGate {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        Self {
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            created: metadata.creation_timestamp,
            terminating: metadata.deletion_timestamp.is_some(),
            release_until: metadata.annotations.release_until,
            spec,
            status,
        }
    }
}
