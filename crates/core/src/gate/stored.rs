//! Reads a stored TaintGate. Whatever its spec holds, the result is a gate.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{Gate, check, spec::SelectorSpec, status::GateStatus};
use crate::{
    Str,
    object::{or_default, timestamp},
    taint::Effect,
    time::Timestamp,
};

/// A TaintGate object.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct StoredGate {
    /// What it asks for.
    pub gate: Gate,
    /// `metadata.generation`.
    pub generation: i64,
    /// What a controller last reported; empty if that cannot be read.
    pub status: GateStatus,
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

impl From<Wire> for StoredGate {
    fn from(wire: Wire) -> Self {
        let metadata = wire.metadata;
        let release_until = metadata.annotations.release_until;
        Self {
            gate: Gate {
                uid: metadata.uid,
                created: metadata.creation_timestamp,
                terminating: metadata.deletion_timestamp.is_some(),
                release_until: release_until.map(|text| text.parse().map_err(|_| text)),
                ..Gate::from_spec(&metadata.name, &wire.spec)
            },
            generation: metadata.generation,
            status: GateStatus::deserialize(&wire.status).unwrap_or_default(),
        }
    }
}

impl Gate {
    /// The gate that a TaintGate's `spec` describes.
    ///
    /// The taint and the nodes are read apart from the rest, so that an invalid gate still holds
    /// them. What cannot be read of those widens the hold: to every effect, or to every node.
    pub fn from_spec(name: &str, spec: &Value) -> Self {
        let text = |pointer| spec.pointer(pointer)?.as_str().map(Str::from);
        let selector = SelectorSpec::deserialize(&spec["nodeSelector"]).ok();
        Self {
            name: name.into(),
            uid: Str::default(),
            created: None,
            terminating: false,
            key: text("/taint/key").filter(|key| check::taint_key("", key).is_ok()),
            effect: (text("/taint/effect").map(Effect::from))
                .filter(|effect| !matches!(effect, Effect::Other(_))),
            node_selector: check::selector("", selector).unwrap_or_default(),
            dry_run: spec["dryRun"] == true,
            release_until: None,
            policy: check::policy(spec),
        }
    }
}
