//! What pods ask of devices: ResourceClaims, their templates, and a pod's references to them.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Str,
    de::{or_default, timestamp},
    object::{
        device::expressions,
        metadata::{Annotations, ObjectMeta},
        owner::Owner,
        placement::NodeTerms,
    },
    time::Timestamp,
    toleration::Toleration,
};

/// An entry of a pod's `resourceClaims`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodResourceClaim {
    /// What its containers call it.
    pub name: Str,
    /// A claim that other pods may share.
    pub resource_claim_name: Option<Str>,
    /// What a claim of its own is made from.
    pub resource_claim_template_name: Option<Str>,
}

/// What is kept of a ResourceClaim.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "ClaimWire")]
pub struct ResourceClaim {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// The pod that it was made for.
    pub pod: Option<Str>,
    /// What it asks for.
    pub devices: DeviceClaim,
    /// What it has been given.
    pub allocation: Option<Allocation>,
    /// The names of those that use it.
    pub reserved_for: Vec<Str>,
}

/// What is kept of a ResourceClaimTemplate.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "TemplateWire")]
pub struct ResourceClaimTemplate {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// What each of its claims asks for.
    pub devices: DeviceClaim,
}

/// A claim's `spec.devices`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct DeviceClaim {
    /// All of these must be met.
    #[serde(deserialize_with = "or_default")]
    pub requests: Vec<DeviceRequest>,
    /// What the devices must have in common.
    #[serde(deserialize_with = "or_default")]
    pub constraints: Vec<DeviceConstraint>,
}

/// An entry of a claim's `requests`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "RequestWire")]
pub struct DeviceRequest {
    /// Its name.
    pub name: Str,
    /// Its `firstAvailable`, or its `exactly` alone.
    pub alternatives: Vec<ExactRequest>,
}

/// One way to meet a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ExactRequest {
    /// `REQUEST`, or for one of `firstAvailable`, `REQUEST/NAME`.
    pub name: Str,
    /// The DeviceClass's name.
    pub class: Str,
    /// CEL expressions, all of which must hold.
    pub selectors: Vec<Str>,
    /// `None` for all that match.
    pub count: Option<usize>,
    /// Whether it may have devices that are in use, and keeps no other claim from them.
    pub admin_access: bool,
    /// The device taints that it can bear.
    pub tolerations: Vec<Toleration>,
    /// Whether it asks for a share of a device's capacity.
    pub has_capacity: bool,
}

/// An entry of a claim's `constraints`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceConstraint {
    /// The requests that it binds; empty for all.
    #[serde(deserialize_with = "or_default")]
    pub requests: Vec<Str>,
    /// `None` for a constraint of another kind.
    pub match_attribute: Option<Str>,
}

/// A claim's `status.allocation`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Allocation {
    #[serde(deserialize_with = "or_default")]
    devices: Results,
    /// The nodes that can use it; `None` for all.
    pub node_selector: Option<NodeTerms>,
}

/// One device of an allocation.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AllocatedDevice {
    /// Its driver.
    pub driver: Str,
    /// Its pool.
    pub pool: Str,
    /// Its name.
    pub device: Str,
    /// Whether other claims can still have it.
    #[serde(default, deserialize_with = "or_default")]
    pub admin_access: bool,
    /// Eviction goes by these, and not by the request's.
    #[serde(default, deserialize_with = "or_default")]
    pub tolerations: Vec<Toleration>,
}

impl Allocation {
    /// Its devices.
    pub fn devices(&self) -> &[AllocatedDevice] {
        &self.devices.results
    }
}

impl DeviceClaim {
    /// `AllocationResultsMaxSize`.
    pub const MOST_DEVICES: usize = 32;

    /// Every way to meet each of its requests.
    pub fn alternatives(&self) -> impl Iterator<Item = &ExactRequest> {
        self.requests.iter().flat_map(|own| &own.alternatives)
    }
}

impl ResourceClaim {
    /// Whether it was made for this entry of its pod's `resourceClaims`.
    pub fn is_made_for(&self, entry: &str) -> bool {
        let from_name = || {
            let rest = self.metadata.name.strip_prefix(self.pod.as_deref()?)?;
            Some(rest.strip_prefix('-')?.rsplit_once('-')?.0)
        };
        let annotated = self.metadata.annotations.pod_claim_name.as_deref();
        annotated.or_else(from_name) == Some(entry)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Results {
    #[serde(deserialize_with = "or_default")]
    results: Vec<AllocatedDevice>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimWire {
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

/// It does not flatten an [`ObjectMeta`], since a dump would then keep every field.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Str,
    namespace: Option<Str>,
    #[serde(deserialize_with = "timestamp")]
    creation_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "timestamp")]
    deletion_timestamp: Option<Timestamp>,
    annotations: Option<Box<Annotations>>,
    owner_references: Option<Vec<Owner>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(deserialize_with = "or_default")]
    devices: DeviceClaim,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    allocation: Option<Allocation>,
    reserved_for: Option<Vec<Owner>>,
}

impl From<ClaimWire> for ResourceClaim {
    fn from(wire: ClaimWire) -> Self {
        let mut owners = wire.metadata.owner_references.into_iter().flatten();
        let consumers = wire.status.reserved_for.into_iter().flatten();
        Self {
            metadata: ObjectMeta {
                name: wire.metadata.name,
                namespace: wire.metadata.namespace.unwrap_or_default(),
                created: wire.metadata.creation_timestamp,
                deleted: wire.metadata.deletion_timestamp,
                annotations: wire.metadata.annotations.unwrap_or_default(),
                ..ObjectMeta::default()
            },
            pod: (owners.find(|own| own.controller && own.kind == "Pod")).map(|own| own.name),
            devices: wire.spec.devices,
            allocation: wire.status.allocation,
            reserved_for: consumers.map(|own| own.name).collect(),
        }
    }
}

#[derive(Deserialize)]
struct TemplateWire {
    metadata: ObjectMeta,
    spec: TemplateSpec,
}

#[derive(Deserialize)]
struct TemplateSpec {
    spec: Spec,
}

impl From<TemplateWire> for ResourceClaimTemplate {
    fn from(TemplateWire { metadata, spec }: TemplateWire) -> Self {
        let devices = spec.spec.devices;
        Self { metadata, devices }
    }
}

/// A request, its `exactly` or one of its `firstAvailable`. In v1beta1 a request is its own `exactly`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RequestWire {
    name: Str,
    exactly: Option<Box<RequestWire>>,
    #[serde(deserialize_with = "or_default")]
    first_available: Vec<RequestWire>,
    device_class_name: Option<Str>,
    #[serde(deserialize_with = "expressions")]
    selectors: Vec<Str>,
    allocation_mode: Option<Str>,
    count: Option<usize>,
    admin_access: Option<bool>,
    tolerations: Option<Vec<Toleration>>,
    capacity: Option<IgnoredAny>,
}

impl RequestWire {
    fn into_exact(self, name: Str) -> Result<ExactRequest, String> {
        let class = self.device_class_name.filter(|class| !class.is_empty());
        Ok(ExactRequest {
            class: class.ok_or_else(|| format!("the request {name} has no deviceClassName"))?,
            count: match self.allocation_mode.as_deref() {
                None | Some("" | "ExactCount") => Some(self.count.unwrap_or(1).max(1)),
                Some("All") => None,
                Some(_) => {
                    return Err(format!(
                        "the allocationMode of the request {name} must be ExactCount or All"
                    ));
                }
            },
            name,
            selectors: self.selectors,
            admin_access: self.admin_access.unwrap_or(false),
            tolerations: self.tolerations.unwrap_or_default(),
            has_capacity: self.capacity.is_some(),
        })
    }
}

impl TryFrom<RequestWire> for DeviceRequest {
    type Error = String;

    fn try_from(mut wire: RequestWire) -> Result<Self, String> {
        let name = wire.name.clone();
        let alternatives = match (wire.exactly.take(), wire.first_available.is_empty()) {
            (Some(exactly), true) => vec![exactly.into_exact(name.clone())?],
            (None, true) => vec![wire.into_exact(name.clone())?],
            (None, false) => (wire.first_available.into_iter())
                .map(|own| {
                    let name = format!("{name}/{}", own.name);
                    own.into_exact(name.into())
                })
                .collect::<Result<_, _>>()?,
            (Some(_), false) => {
                return Err(format!(
                    "the request {name} has both exactly and firstAvailable"
                ));
            }
        };
        Ok(Self { name, alternatives })
    }
}
