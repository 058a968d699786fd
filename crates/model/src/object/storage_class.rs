//! What says where a new volume can be made: a StorageClass, its driver, and the room that it has.

use serde::Deserialize;

use crate::{
    Str, de::or_default, object::metadata::ObjectMeta, quantity::Quantity, selector::Selector,
};

/// A StorageClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageClass {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// What makes its volumes.
    pub provisioner: Str,
    volume_binding_mode: Option<Str>,
    /// A node must match one of these, if there are any.
    #[serde(deserialize_with = "or_default")]
    pub allowed_topologies: Vec<TopologyTerm>,
}

/// A `TopologySelectorTerm`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TopologyTerm {
    /// A node must match all of these.
    pub match_label_expressions: Vec<TopologyLabel>,
}

/// A label, and the values that it may have.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct TopologyLabel {
    /// Its key.
    pub key: Str,
    /// The values.
    pub values: Vec<Str>,
}

impl StorageClass {
    /// Whether its claims are bound only once a pod has a node.
    pub fn waits_for_first_consumer(&self) -> bool {
        self.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer")
    }

    /// Whether anything makes volumes for it.
    pub fn provisions(&self) -> bool {
        !["", "kubernetes.io/no-provisioner"].contains(&self.provisioner.as_str())
    }
}

/// A CSIDriver.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CsiDriver {
    /// Its metadata.
    pub metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: DriverSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DriverSpec {
    storage_capacity: Option<bool>,
}

impl CsiDriver {
    /// Whether the scheduler looks for room in its CSIStorageCapacity objects.
    pub fn reports_capacity(&self) -> bool {
        self.spec.storage_capacity == Some(true)
    }
}

/// A CSIStorageCapacity.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageCapacity {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// The class whose room it is.
    pub storage_class_name: Str,
    /// The nodes that can reach it. `None` for none.
    pub node_topology: Option<Selector>,
    /// The room in all.
    pub capacity: Option<Quantity>,
    /// The largest volume that can be made, where that is less.
    pub maximum_volume_size: Option<Quantity>,
}
