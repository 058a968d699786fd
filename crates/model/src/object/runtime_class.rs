//! A RuntimeClass, which adds to the pods that name it.

use serde::Deserialize;

use crate::{
    de::or_default,
    labels::Labels,
    object::{metadata::ObjectMeta, resources::Resources},
    toleration::Toleration,
};

/// A RuntimeClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// `scheduling`.
    pub scheduling: Option<Scheduling>,
    /// `overhead`.
    #[serde(deserialize_with = "or_default")]
    pub overhead: Overhead,
}

/// What a RuntimeClass adds to where its pods may run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    /// Merged into the pod's.
    pub node_selector: Labels,
    /// Merged into the pod's.
    #[serde(deserialize_with = "or_default")]
    pub tolerations: Vec<Toleration>,
}

/// What a runtime needs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overhead {
    /// For each pod.
    pub pod_fixed: Resources,
}
