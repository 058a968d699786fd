//! One record of any kind, and how each kind is decoded.

use serde::{Deserialize, Deserializer, de::Error};

use crate::{
    Str,
    object::{
        admission_policy::AdmissionPolicy,
        budget::Budget,
        claim::Claim,
        csi_node::CsiNode,
        device::{DeviceClass, DeviceTaintRule, ResourceSlice},
        dump_info::DumpInfo,
        id::ObjectId,
        kind::Kind,
        lease::Lease,
        metadata::ObjectMeta,
        namespace::Namespace,
        node::Node,
        persistent_volume::PersistentVolume,
        pod::Pod,
        policy::{LimitRange, PriorityClass, ResourceQuota},
        pool::{ClusterConfig, NodePool, Pool},
        recorded::Event,
        resource_claim::{ResourceClaim, ResourceClaimTemplate},
        runtime_class::RuntimeClass,
        service::{EndpointSlice, Service},
        storage_class::{CsiDriver, StorageCapacity, StorageClass},
        taint_gate::TaintGate,
        workload::{Workload, WorkloadWire},
    },
    taint::{Effect, Taint},
};

/// One decoded object.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each holds what it is named for")]
pub enum Object {
    Node(Node),
    Pod(Pod),
    Workload(Box<Workload>),
    Gate(Box<TaintGate>),
    CsiNode(CsiNode),
    RuntimeClass(RuntimeClass),
    Namespace(Namespace),
    LimitRange(LimitRange),
    Budget(Budget),
    Lease(Lease),
    Pools(Vec<Pool>),
    DumpInfo(DumpInfo),
    Claim(Box<Claim>),
    Volume(Box<PersistentVolume>),
    StorageClass(StorageClass),
    CsiDriver(CsiDriver),
    StorageCapacity(Box<StorageCapacity>),
    ResourceClaim(Box<ResourceClaim>),
    ResourceClaimTemplate(Box<ResourceClaimTemplate>),
    ResourceSlice(Box<ResourceSlice>),
    DeviceClass(Box<DeviceClass>),
    DeviceTaintRule(Box<DeviceTaintRule>),
    Service(Box<Service>),
    EndpointSlice(Box<EndpointSlice>),
    Quota(ResourceQuota),
    PriorityClass(PriorityClass),
    Event(Box<Event>),
    Policy(Kind, Box<AdmissionPolicy>),
    /// An object of an auxiliary kind that cannot be read, and why.
    Malformed(ObjectId, Str),
}

impl Kind {
    /// Decodes an object of this kind.
    pub fn decode<'de, D: Deserializer<'de>>(self, source: D) -> Result<Object, D::Error> {
        let object = match self {
            Self::Node => Object::Node(Node::deserialize(source)?),
            Self::Pod => Object::Pod(Pod::deserialize(source)?),
            Self::TaintGate => Object::Gate(Box::deserialize(source)?),
            Self::CsiNode => Object::CsiNode(CsiNode::deserialize(source)?),
            Self::RuntimeClass => Object::RuntimeClass(RuntimeClass::deserialize(source)?),
            Self::Namespace => Object::Namespace(Namespace::deserialize(source)?),
            Self::LimitRange => Object::LimitRange(LimitRange::deserialize(source)?),
            Self::PersistentVolumeClaim => match Box::<Claim>::deserialize(source)? {
                claim if claim.spec.malformed => {
                    return Err(D::Error::custom(
                        "spec.resources.requests.storage is not a quantity such as 16Gi",
                    ));
                }
                claim => Object::Claim(claim),
            },
            Self::PersistentVolume => Object::Volume(Box::deserialize(source)?),
            Self::StorageClass => Object::StorageClass(StorageClass::deserialize(source)?),
            Self::CsiDriver => Object::CsiDriver(CsiDriver::deserialize(source)?),
            Self::CsiStorageCapacity => Object::StorageCapacity(Box::deserialize(source)?),
            Self::ResourceClaim => Object::ResourceClaim(Box::deserialize(source)?),
            Self::ResourceClaimTemplate => Object::ResourceClaimTemplate(Box::deserialize(source)?),
            Self::ResourceSlice => Object::ResourceSlice(Box::deserialize(source)?),
            Self::DeviceClass => Object::DeviceClass(Box::deserialize(source)?),
            Self::DeviceTaintRule => Object::DeviceTaintRule(Box::deserialize(source)?),
            Self::Service => Object::Service(Box::deserialize(source)?),
            Self::EndpointSlice => Object::EndpointSlice(Box::deserialize(source)?),
            Self::ResourceQuota => Object::Quota(ResourceQuota::deserialize(source)?),
            Self::PriorityClass => Object::PriorityClass(PriorityClass::deserialize(source)?),
            Self::Event => Object::Event(Box::deserialize(source)?),
            Self::PodDisruptionBudget => Object::Budget(Budget::deserialize(source)?),
            Self::Lease => Object::Lease(Lease::deserialize(source)?),
            Self::DumpInfo => Object::DumpInfo(DumpInfo::deserialize(source)?),
            Self::NodePool => Object::Pools(vec![NodePool::deserialize(source)?.into()]),
            Self::ClusterConfig => Object::Pools(ClusterConfig::deserialize(source)?.into_pools()),
            _ if Self::POLICIES.contains(&self) => Object::Policy(self, Box::deserialize(source)?),
            _ => {
                let workload = WorkloadWire::deserialize(source)?.into_workload(self);
                let lacking =
                    || D::Error::custom(format_args!("the {} has no pod template", self.name()));
                Object::Workload(Box::new(workload.ok_or_else(lacking)?))
            }
        };
        Ok(object)
    }
}

impl Object {
    /// What tells it from the others. Of several pools, the first gives it.
    pub fn id(&self) -> ObjectId {
        let id = |kind, namespace: &str, name: &Str| ObjectId {
            kind,
            namespace: namespace.into(),
            name: name.clone(),
        };
        let of = |kind, metadata: &ObjectMeta| id(kind, &metadata.namespace, &metadata.name);
        match self {
            Self::Node(node) => id(Kind::Node, "", &node.name),
            Self::Pod(pod) => id(Kind::Pod, &pod.state.namespace, &pod.state.name),
            Self::Workload(workload) => id(workload.kind, &workload.namespace, &workload.name),
            Self::Gate(gate) => id(Kind::TaintGate, "", &gate.name),
            Self::CsiNode(csi) => id(Kind::CsiNode, "", &csi.name),
            Self::RuntimeClass(class) => of(Kind::RuntimeClass, &class.metadata),
            Self::Namespace(namespace) => of(Kind::Namespace, &namespace.metadata),
            Self::LimitRange(range) => of(Kind::LimitRange, &range.metadata),
            Self::Claim(claim) => of(Kind::PersistentVolumeClaim, &claim.metadata),
            Self::Volume(volume) => of(Kind::PersistentVolume, &volume.metadata),
            Self::StorageClass(class) => of(Kind::StorageClass, &class.metadata),
            Self::CsiDriver(driver) => of(Kind::CsiDriver, &driver.metadata),
            Self::StorageCapacity(room) => of(Kind::CsiStorageCapacity, &room.metadata),
            Self::ResourceClaim(own) => of(Kind::ResourceClaim, &own.metadata),
            Self::ResourceClaimTemplate(own) => of(Kind::ResourceClaimTemplate, &own.metadata),
            Self::ResourceSlice(own) => of(Kind::ResourceSlice, &own.metadata),
            Self::DeviceClass(own) => of(Kind::DeviceClass, &own.metadata),
            Self::DeviceTaintRule(own) => of(Kind::DeviceTaintRule, &own.metadata),
            Self::Service(service) => of(Kind::Service, &service.metadata),
            Self::EndpointSlice(slice) => of(Kind::EndpointSlice, &slice.metadata),
            Self::Quota(quota) => of(Kind::ResourceQuota, &quota.metadata),
            Self::PriorityClass(class) => of(Kind::PriorityClass, &class.metadata),
            Self::Event(event) => of(Kind::Event, &event.metadata),
            Self::Policy(kind, policy) => of(*kind, &policy.metadata),
            Self::Malformed(id, _) => id.clone(),
            Self::Budget(budget) => of(Kind::PodDisruptionBudget, &budget.metadata),
            Self::DumpInfo(_) => id(Kind::DumpInfo, "", &Str::default()),
            Self::Lease(lease) => of(Kind::Lease, &lease.metadata),
            Self::Pools(pools) => match pools.first() {
                // It often has the name of its part, and the two are then one pool.
                Some(pool) if !pool.parts.is_empty() => id(
                    Kind::NodePool,
                    "",
                    &format!("{}'s machines", pool.name).into(),
                ),
                first => id(
                    Kind::NodePool,
                    "",
                    first.map_or(&Str::default(), |pool| &pool.name),
                ),
            },
        }
    }

    /// What no API server would have stored, and would give a wrong answer if passed over.
    pub fn flaw(&self) -> Option<String> {
        let unknown_effect = |taints: &[Taint]| {
            let taint = taints
                .iter()
                .find(|taint| matches!(taint.effect, Effect::Other(_)))?;
            Some(format!(
                "the taint {taint} must have the effect NoSchedule, PreferNoSchedule or NoExecute"
            ))
        };
        let unnamed = |name: &Str| name.is_empty().then(|| "metadata.name is missing".into());
        match self {
            Self::Node(node) => unnamed(&node.name).or_else(|| unknown_effect(&node.taints)),
            Self::Pod(pod) => unnamed(&pod.state.name),
            Self::Workload(workload) => unnamed(&workload.name),
            Self::Gate(gate) => unnamed(&gate.name),
            Self::Pools(pools) => pools.iter().find_map(|pool| {
                let effects = || {
                    unknown_effect(&pool.taints).or_else(|| unknown_effect(&pool.startup_taints))
                };
                unnamed(&pool.name).or_else(effects)
            }),
            _ => None,
        }
    }
}
