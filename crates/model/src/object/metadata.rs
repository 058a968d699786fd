//! The metadata of the small kinds.

use serde::Deserialize;

use crate::{
    Str,
    de::{or_default, timestamp},
    labels::Labels,
    object::owner::Owner,
    time::Timestamp,
};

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
    /// When an API server stored it; `None` if none has.
    #[serde(rename = "creationTimestamp", deserialize_with = "timestamp")]
    pub created: Option<Timestamp>,
    /// When it is to go, if it is being deleted.
    #[serde(rename = "deletionTimestamp", deserialize_with = "timestamp")]
    pub deleted: Option<Timestamp>,
    /// What owns it.
    #[serde(rename = "ownerReferences", deserialize_with = "or_default")]
    pub owners: Vec<Owner>,
    /// Those of its annotations that matter.
    #[serde(deserialize_with = "or_default")]
    pub annotations: Box<Annotations>,
}

/// The annotations that Kubernetes itself acts on.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Annotations {
    /// A Namespace's: added to each pod, as JSON.
    #[serde(rename = "scheduler.alpha.kubernetes.io/defaultTolerations")]
    pub default_tolerations: Option<String>,
    /// A Namespace's: all that a pod may have, as JSON.
    #[serde(rename = "scheduler.alpha.kubernetes.io/tolerationsWhitelist")]
    pub allowed_tolerations: Option<String>,
    /// A StorageClass's: `true` if claims that name no class get it.
    #[serde(rename = "storageclass.kubernetes.io/is-default-class")]
    pub is_default_class: Option<Str>,
    /// A claim's or a volume's, which overrides `storageClassName`.
    #[serde(rename = "volume.beta.kubernetes.io/storage-class")]
    pub storage_class: Option<Str>,
    /// A claim's: the node that its volume is being made for.
    #[serde(rename = "volume.kubernetes.io/selected-node")]
    pub selected_node: Option<Str>,
    /// A ResourceClaim's: the entry of its pod's `resourceClaims` that it was made for.
    #[serde(rename = "resource.kubernetes.io/pod-claim-name")]
    pub pod_claim_name: Option<Str>,
}
