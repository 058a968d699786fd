//! A ResourceSlice as the controller keeps it: how many devices it has, and of which pool.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use smol_str::format_smolstr;

use crate::{
    Str,
    de::or_default,
    object::{
        device::{ResourcePool, ResourceSlice},
        owner::Owner,
    },
};

/// A ResourceSlice, and the node that it is on.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct NodeSlice {
    /// `spec.nodeName`; empty for a slice that is not on one node.
    pub node: Str,
    /// All that is kept of it.
    pub count: SliceCount,
}

/// One slice's devices, counted. Names are only ever compared, so they are kept as digests, which
/// need no allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct SliceCount {
    /// Tells it from other slices.
    pub key: Str,
    /// The same for the slices of one pool.
    pub pool: u64,
    /// Of the UID of the Node that owns it.
    owner: Option<u64>,
    /// `spec.pool.generation`.
    pub generation: i64,
    /// `spec.pool.resourceSliceCount`.
    pub slices_in_pool: usize,
    /// How many devices it has.
    pub devices: usize,
    /// Of their names, if its pool has other slices, which must not repeat one.
    pub names: Box<[u64]>,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl SliceCount {
    fn new<'a>(
        id: impl Hash,
        owners: &[Owner],
        pool: &ResourcePool,
        devices: impl ExactSizeIterator<Item = &'a Str>,
    ) -> Self {
        let node = owners.iter().find(|owner| owner.kind == "Node");
        Self {
            key: format_smolstr!("{:x}", digest(id)),
            pool: digest(&pool.name),
            owner: node.map(|node| digest(&node.uid)),
            generation: pool.generation,
            slices_in_pool: pool.resource_slice_count,
            devices: devices.len(),
            names: (devices.filter(|name| pool.resource_slice_count > 1 && !name.is_empty()))
                .map(digest)
                .collect(),
        }
    }

    /// Whether another Node owns it. A slice can outlive its node, and meet that node's namesake.
    pub fn is_of_another_node(&self, uid: &Str) -> bool {
        self.owner.is_some_and(|owner| owner != digest(uid))
    }
}

impl From<&ResourceSlice> for NodeSlice {
    fn from(ResourceSlice { metadata, spec }: &ResourceSlice) -> Self {
        Self {
            node: spec.access.node_name.clone().unwrap_or_default(),
            count: SliceCount::new(
                &metadata.name,
                &metadata.owners,
                &spec.pool,
                spec.devices.iter().map(|device| &device.name),
            ),
        }
    }
}

/// These fields are the same from `v1alpha3` to `v1`.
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
    uid: Str,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(deserialize_with = "or_default")]
    node_name: Str,
    #[serde(deserialize_with = "or_default")]
    pool: ResourcePool,
    #[serde(deserialize_with = "or_default")]
    devices: Vec<Device>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Device {
    name: Str,
}

impl From<Wire> for NodeSlice {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        Self {
            count: SliceCount::new(
                &metadata.uid,
                &metadata.owner_references,
                &spec.pool,
                spec.devices.iter().map(|device| &device.name),
            ),
            node: spec.node_name,
        }
    }
}
