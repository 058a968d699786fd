//! The metadata of the small kinds.

use serde::Deserialize;

use crate::{Str, de::or_default, labels::Labels};

/// What is kept of `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ObjectMeta {
    /// Its name.
    pub name: Str,
    /// Its namespace, if it has one.
    #[serde(deserialize_with = "or_default")]
    pub namespace: Str,
    /// Its labels.
    pub labels: Labels,
    /// Those of its annotations that matter.
    #[serde(deserialize_with = "or_default")]
    pub annotations: NamespaceAnnotations,
}

/// The annotations of a Namespace that `PodTolerationRestriction` reads.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct NamespaceAnnotations {
    /// Added to each pod, as JSON.
    #[serde(rename = "scheduler.alpha.kubernetes.io/defaultTolerations")]
    pub default_tolerations: Option<String>,
    /// All that a pod may have, as JSON.
    #[serde(rename = "scheduler.alpha.kubernetes.io/tolerationsWhitelist")]
    pub allowed_tolerations: Option<String>,
}
