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
    pub drivers: Box<[CsiNodeDriver]>,
}

/// One driver on one node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsiNodeDriver {
    /// Its name.
    pub name: Str,
    /// The node labels that say from where its volumes can be reached.
    #[serde(deserialize_with = "or_default")]
    pub topology_keys: Box<[Str]>,
    #[serde(deserialize_with = "or_default")]
    allocatable: Allocatable,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
struct Allocatable {
    count: Option<i32>,
}

impl CsiNode {
    /// The driver of this name, if it has registered.
    pub fn driver(&self, name: &str) -> Option<&CsiNodeDriver> {
        self.drivers.iter().find(|driver| driver.name == name)
    }
}

impl From<&str> for CsiNodeDriver {
    fn from(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }
}

impl CsiNodeDriver {
    /// How many of its volumes the node can have attached, if there is a limit.
    pub fn limit(&self) -> Option<i32> {
        self.allocatable.count
    }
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
    drivers: Box<[CsiNodeDriver]>,
}

impl From<Wire> for CsiNode {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let mut owners = metadata.owner_references.into_iter();
        Self {
            name: metadata.name,
            node_uid: owners.find(|o| o.kind == "Node").map(|o| o.uid),
            drivers: spec.drivers,
        }
    }
}
