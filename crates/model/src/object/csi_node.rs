//! A CSINode: the storage drivers that a node has registered.

use serde::Deserialize;

use crate::{Str, de::or_default, object::owner::Owner};

/// What is kept of a CSINode.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct CsiNode {
    /// The name of its node.
    pub name: Str,
    /// The UID of its node, if it names one. It can outlive that node and meet its namesake.
    pub node_uid: Option<Str>,
    /// The drivers that have registered with the kubelet.
    pub drivers: Box<[Str]>,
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
    name: Str,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(deserialize_with = "or_default")]
    drivers: Vec<Driver>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Driver {
    name: Str,
}

impl From<Wire> for CsiNode {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let mut owners = metadata.owner_references.into_iter();
        Self {
            name: metadata.name,
            node_uid: owners.find(|o| o.kind == "Node").map(|o| o.uid),
            drivers: spec.drivers.into_iter().map(|d| d.name).collect(),
        }
    }
}
