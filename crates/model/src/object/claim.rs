//! A PersistentVolumeClaim, or the template of one.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Str, de::or_default, object::metadata::ObjectMeta, quantity::Quantity, selector::Selector,
};

/// What is kept of a PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Claim {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// What it asks for.
    pub spec: ClaimSpec,
    /// Whether its volume has gone.
    pub lost: bool,
}

/// What a claim asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClaimSpec {
    /// `None` for the default class, and empty for no class.
    pub class: Option<Str>,
    /// The volume must have all of these.
    pub access_modes: Vec<Str>,
    /// Its size.
    pub storage: Quantity,
    /// Whether its size is written as something that is no quantity.
    pub malformed: bool,
    /// The volume that it is bound to or asks for; empty for none.
    pub volume_name: Str,
    /// Whether it wants a raw block device.
    pub block: bool,
    /// The labels that the volume must have.
    pub selector: Option<Selector>,
}

impl ClaimSpec {
    /// Whether it asks for this access mode.
    pub fn has_mode(&self, mode: &str) -> bool {
        self.access_modes.iter().any(|own| own == mode)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    #[serde(deserialize_with = "or_default")]
    metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    storage_class_name: Option<Str>,
    access_modes: Option<Vec<Str>>,
    #[serde(deserialize_with = "or_default")]
    resources: Requirements,
    volume_name: Option<Str>,
    volume_mode: Option<Str>,
    selector: Option<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    #[serde(deserialize_with = "or_default")]
    requests: Requests,
}

#[derive(Default, Deserialize)]
struct Requests {
    storage: Option<Size>,
}

/// A template's bad size must not cost the answer for its whole workload.
#[derive(Deserialize)]
#[serde(untagged)]
enum Size {
    Valid(Quantity),
    Malformed(IgnoredAny),
}

#[derive(Default, Deserialize)]
struct Status {
    phase: Option<Str>,
}

impl From<Wire> for Claim {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let size = spec.resources.requests.storage;
        Self {
            spec: ClaimSpec {
                class: metadata
                    .annotations
                    .storage_class
                    .clone()
                    .or(spec.storage_class_name),
                access_modes: spec.access_modes.unwrap_or_default(),
                malformed: matches!(size, Some(Size::Malformed(_))),
                storage: match size {
                    Some(Size::Valid(size)) => size,
                    _ => Quantity::default(),
                },
                volume_name: spec.volume_name.unwrap_or_default(),
                block: spec.volume_mode.is_some_and(|mode| mode == "Block"),
                selector: spec.selector,
            },
            metadata,
            lost: status.phase.is_some_and(|phase| phase == "Lost"),
        }
    }
}
