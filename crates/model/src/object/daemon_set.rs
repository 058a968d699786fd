//! A DaemonSet: which pods are its own, and which nodes it wants.

use serde::Deserialize;
use smol_str::{ToSmolStr, format_smolstr};

use crate::{
    Str, de::or_default, labels::Labels, object::placement::Placement, selector::Selector,
};

/// What is kept of a DaemonSet. Its status is left out, so that a rollout is no change.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct DaemonSet {
    /// `namespace/name`.
    pub id: Str,
    /// `metadata.namespace`.
    pub namespace: Str,
    /// What its pods' owner references hold.
    pub uid: Str,
    /// The DaemonSet's own labels, not its pods'.
    pub labels: Labels,
    /// Whether it is being deleted, and so makes no more pods.
    pub terminating: bool,
    /// `spec.selector`, as a query.
    pub pod_selector: Str,
    /// The template's placement, with the tolerations that the DaemonSet controller adds.
    pub placement: Placement,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: Str,
    name: Str,
    uid: Str,
    labels: Labels,
    deletion_timestamp: Option<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(deserialize_with = "or_default")]
    selector: Selector,
    #[serde(deserialize_with = "or_default")]
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    #[serde(deserialize_with = "or_default")]
    spec: Placement,
}

impl From<Wire> for DaemonSet {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let mut placement = spec.template.spec;
        placement.add_daemon_set_tolerations();
        Self {
            id: format_smolstr!("{}/{}", metadata.namespace, metadata.name),
            namespace: metadata.namespace,
            uid: metadata.uid,
            labels: metadata.labels,
            terminating: metadata.deletion_timestamp.is_some(),
            pod_selector: spec.selector.to_smolstr(),
            placement,
        }
    }
}
