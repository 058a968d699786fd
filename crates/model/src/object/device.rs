//! The devices that drivers publish: ResourceSlices, DeviceClasses and DeviceTaintRules.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de::IgnoredAny};

use crate::{
    Str,
    de::or_default,
    object::{metadata::ObjectMeta, placement::NodeTerms},
    quantity::Quantity,
    taint::Taint,
};

/// Some devices of one pool.
#[derive(Clone, Debug, Deserialize)]
pub struct ResourceSlice {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// What it publishes.
    pub spec: SliceSpec,
}

/// A ResourceSlice's `spec`.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "SliceWire")]
pub struct SliceSpec {
    /// The driver's name.
    pub driver: Str,
    /// The pool that it is a part of.
    pub pool: ResourcePool,
    /// Where its devices can be used. It says nothing if each device does.
    pub access: NodeAccess,
    /// In the order in which they are tried.
    pub devices: Vec<Device>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SliceWire {
    driver: Str,
    pool: ResourcePool,
    node_name: Option<Str>,
    node_selector: Option<NodeTerms>,
    all_nodes: Option<bool>,
    devices: Option<Vec<Device>>,
}

impl From<SliceWire> for SliceSpec {
    fn from(wire: SliceWire) -> Self {
        Self {
            driver: wire.driver,
            pool: wire.pool,
            access: NodeAccess {
                node_name: wire.node_name,
                node_selector: wire.node_selector,
                all_nodes: wire.all_nodes.unwrap_or(false),
            },
            devices: wire.devices.unwrap_or_default(),
        }
    }
}

/// A slice's `pool`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourcePool {
    /// Unique for its driver.
    pub name: Str,
    /// Only the slices with the highest count.
    pub generation: i64,
    /// How many slices that generation has.
    pub resource_slice_count: usize,
}

/// The nodes that can use a device.
#[derive(Clone, Debug)]
pub struct NodeAccess {
    /// Only this one.
    pub node_name: Option<Str>,
    /// Those that match.
    pub node_selector: Option<NodeTerms>,
    /// Every one.
    pub all_nodes: bool,
}

/// One entry of a slice's `devices`.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "DeviceWire")]
pub struct Device {
    /// Unique in its pool.
    pub name: Str,
    /// Each name is `DOMAIN/ID`, or only the ID if the domain is the driver's name.
    pub attributes: Vec<(Str, Attribute)>,
    /// Named in the same way.
    pub capacity: Vec<(Str, Quantity)>,
    /// Those that its driver has set.
    pub taints: Vec<Taint>,
    /// Its own nodes, in a slice with `perDeviceNodeSelection`.
    pub access: Option<Box<NodeAccess>>,
    /// Whether it has `consumesCounters`.
    pub consumes_counters: bool,
    /// Whether it has `allowMultipleAllocations`.
    pub is_shared: bool,
    /// Whether it has `bindingConditions`.
    pub has_binding_conditions: bool,
}

/// The value of a device's attribute.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Attribute {
    Int(i64),
    Bool(bool),
    String(Str),
    Version(Str),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeviceWire {
    name: Str,
    /// In v1beta1 all but the name is in here.
    basic: Option<Box<DeviceWire>>,
    attributes: Option<BTreeMap<Str, AttributeWire>>,
    capacity: Option<BTreeMap<Str, Capacity>>,
    taints: Option<Vec<Taint>>,
    node_name: Option<Str>,
    node_selector: Option<NodeTerms>,
    all_nodes: Option<bool>,
    consumes_counters: Option<Vec<IgnoredAny>>,
    allow_multiple_allocations: Option<bool>,
    binding_conditions: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
struct AttributeWire {
    #[serde(flatten)]
    value: Attribute,
}

#[derive(Deserialize)]
struct Capacity {
    value: Quantity,
}

impl From<DeviceWire> for Device {
    fn from(mut wire: DeviceWire) -> Self {
        let name = wire.name.clone();
        let wire = wire.basic.take().map_or(wire, |basic| *basic);
        let any = |list: Option<Vec<IgnoredAny>>| list.is_some_and(|list| !list.is_empty());
        let access = NodeAccess {
            node_name: wire.node_name,
            node_selector: wire.node_selector,
            all_nodes: wire.all_nodes.unwrap_or(false),
        };
        let has_access =
            access.node_name.is_some() || access.node_selector.is_some() || access.all_nodes;
        Self {
            name,
            attributes: (wire.attributes.into_iter().flatten())
                .map(|(name, own)| (name, own.value))
                .collect(),
            capacity: (wire.capacity.into_iter().flatten())
                .map(|(name, own)| (name, own.value))
                .collect(),
            taints: wire.taints.unwrap_or_default(),
            access: has_access.then(|| access.into()),
            consumes_counters: any(wire.consumes_counters),
            is_shared: wire.allow_multiple_allocations.unwrap_or(false),
            has_binding_conditions: any(wire.binding_conditions),
        }
    }
}

/// A kind of device that claims can ask for.
#[derive(Clone, Debug, Deserialize)]
pub struct DeviceClass {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Which devices are of it.
    #[serde(default, deserialize_with = "or_default")]
    pub spec: DeviceClassSpec,
}

/// A DeviceClass's `spec`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClassSpec {
    /// CEL expressions, all of which must hold.
    #[serde(deserialize_with = "expressions")]
    pub selectors: Vec<Str>,
    /// The resource by which a container can request such devices.
    pub extended_resource_name: Option<Str>,
}

/// A taint that an administrator puts on devices.
#[derive(Clone, Debug, Deserialize)]
pub struct DeviceTaintRule {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// The taint, and the devices.
    pub spec: DeviceTaintRuleSpec,
}

/// A DeviceTaintRule's `spec`.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeviceTaintRuleSpec {
    /// Without one, Kubernetes 1.34 taints every device.
    #[serde(default, deserialize_with = "or_default")]
    pub device_selector: DeviceTaintSelector,
    /// What they get.
    pub taint: Taint,
}

/// A device must match each part that is given.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names say it all")]
pub struct DeviceTaintSelector {
    pub device_class_name: Option<Str>,
    pub driver: Option<Str>,
    pub pool: Option<Str>,
    pub device: Option<Str>,
    #[serde(deserialize_with = "expressions")]
    pub selectors: Vec<Str>,
}

/// Reads a list of `DeviceSelector`s as their CEL expressions.
pub(super) fn expressions<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Str>, D::Error> {
    #[derive(Deserialize)]
    struct DeviceSelector {
        cel: Cel,
    }
    #[derive(Deserialize)]
    struct Cel {
        expression: Str,
    }
    let all: Vec<DeviceSelector> = or_default(source)?;
    Ok(all.into_iter().map(|own| own.cel.expression).collect())
}
