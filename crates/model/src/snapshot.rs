//! A cluster at one moment, as a plain value. Files and a live cluster both produce one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use smol_str::format_smolstr;

use crate::{
    Str,
    dedicated::DedicatedPool,
    host::Host,
    namespaced::Namespaced,
    object::{
        budget::Budget,
        claim::Claim,
        csi_node::CsiNode,
        device::{DeviceClass, DeviceTaintRule, ResourceSlice},
        id::ObjectId,
        kind::Kind,
        lease::Lease,
        namespace::Namespace,
        persistent_volume::PersistentVolume,
        pod::Pod,
        policy::{LimitRange, PriorityClass, ResourceQuota},
        resource_claim::{ResourceClaim, ResourceClaimTemplate},
        runtime_class::RuntimeClass,
        service::{EndpointSlice, Service},
        storage_class::{CsiDriver, StorageCapacity, StorageClass},
        taint_gate::TaintGate,
        workload::Workload,
    },
    unseen::Unseen,
};

/// Everything that the commands know. Lists are sorted by name.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Nodes, and pools standing for their future nodes.
    pub hosts: Vec<Host>,
    /// Pods. A copy of the snapshot shares them.
    pub pods: Vec<Arc<Pod>>,
    /// Workloads.
    pub workloads: Vec<Workload>,
    /// The TaintGates, by name.
    pub taint_gates: BTreeMap<Str, TaintGate>,
    /// Every Lease with the controller's name.
    pub leases: Vec<Lease>,
    /// The kinds that could not be listed, and why.
    pub unread: BTreeMap<Kind, Str>,
    /// The kinds that were listed on a cluster, so that what is not here does not exist.
    pub listed: BTreeSet<Kind>,
    /// Those of them that the cluster serves in no version.
    pub unserved: BTreeSet<Kind>,
    /// The objects that cannot be read, and why.
    pub malformed: BTreeMap<ObjectId, Str>,
    /// What the files hold whose pods cannot be seen.
    pub unseen: Vec<Unseen>,
    /// The disruption budgets.
    pub budgets: Namespaced<Budget>,
    /// The CSINodes, by node.
    pub csi_nodes: BTreeMap<Str, CsiNode>,
    /// The namespaces, by name.
    pub namespaces: BTreeMap<Str, Namespace>,
    /// The RuntimeClasses, by name.
    pub runtime_classes: BTreeMap<Str, RuntimeClass>,
    /// The LimitRanges.
    pub limit_ranges: Namespaced<LimitRange>,
    /// The Services.
    pub services: Namespaced<Box<Service>>,
    /// The EndpointSlices.
    pub endpoint_slices: Namespaced<Box<EndpointSlice>>,
    /// The ResourceQuotas.
    pub quotas: Namespaced<ResourceQuota>,
    /// The PriorityClasses, by name.
    pub priority_classes: BTreeMap<Str, PriorityClass>,
    /// The PersistentVolumeClaims.
    pub claims: Namespaced<Box<Claim>>,
    /// The PersistentVolumes, by name.
    pub volumes: BTreeMap<Str, Box<PersistentVolume>>,
    /// The StorageClasses, by name.
    pub storage_classes: BTreeMap<Str, StorageClass>,
    /// The CSIDrivers, by name.
    pub csi_drivers: BTreeMap<Str, CsiDriver>,
    /// The CSIStorageCapacity objects.
    pub storage_capacities: Namespaced<Box<StorageCapacity>>,
    /// The ResourceClaims.
    pub resource_claims: Namespaced<ResourceClaim>,
    /// The ResourceClaimTemplates.
    pub resource_claim_templates: Namespaced<ResourceClaimTemplate>,
    /// The ResourceSlices, by name.
    pub resource_slices: BTreeMap<Str, ResourceSlice>,
    /// The DeviceClasses, by name.
    pub device_classes: BTreeMap<Str, DeviceClass>,
    /// The DeviceTaintRules, by name.
    pub device_taint_rules: BTreeMap<Str, DeviceTaintRule>,
    /// The pools that the chart reserves, by name.
    pub dedicated_pools: Vec<DedicatedPool>,
    /// The keys that some pool declares as startup taints.
    pub startup_keys: BTreeSet<Str>,
}

impl Snapshot {
    /// Why each kind that could not be listed was not.
    pub fn unchecked(&self) -> Vec<Str> {
        self.unread.values().cloned().collect()
    }

    /// Why an object that is not here may exist all the same. `None` if it is known not to.
    pub fn why_unknown(&self, kind: Kind, namespace: &str, name: &str) -> Option<Str> {
        let id = ObjectId {
            kind,
            namespace: namespace.into(),
            name: name.into(),
        };
        match self.unread.get(&kind) {
            _ if self.malformed.contains_key(&id) => Some(format_smolstr!("{id} cannot be read")),
            Some(reason) => Some(reason.clone()),
            None if self.listed.contains(&kind) => None,
            None => Some(format_smolstr!("{id} is not in the input")),
        }
    }

    /// Why a namespace, or with no namespace the cluster, may have more objects of a kind than are here.
    pub fn gaps(&self, kind: Kind, namespace: &Str) -> impl Iterator<Item = Str> {
        let first = ObjectId {
            kind,
            namespace: namespace.clone(),
            name: Str::default(),
        };
        let malformed = (self.malformed.range(first..).map(|(id, _)| id))
            .take_while(move |id| id.kind == kind && id.namespace == *namespace);
        (malformed.map(|id| format_smolstr!("{id} cannot be read")))
            .chain(self.unread.get(&kind).cloned())
    }

    /// Why there may be more dedicated pools than are here, or more to them.
    pub fn gaps_in_policies(&self) -> Vec<Str> {
        let cluster = Str::default();
        (Kind::POLICIES
            .iter()
            .flat_map(|kind| self.gaps(*kind, &cluster)))
        .collect()
    }

    /// The index of the workload of this kind and name.
    pub fn workload_index(&self, namespace: &str, name: &str, kind: &str) -> Option<usize> {
        let from = (self.workloads)
            .partition_point(|own| (own.namespace.as_str(), own.name.as_str()) < (namespace, name));
        let mut namesakes = (self.workloads[from..].iter())
            .take_while(|own| own.namespace == namespace && own.name == name);
        Some(from + namesakes.position(|own| own.kind.name() == kind)?)
    }

    /// The index of the workload that manages this one, as a Deployment does its ReplicaSets.
    pub fn owner_of(&self, workload: &Workload) -> Option<usize> {
        let owner = workload.owner.as_ref()?;
        let found = self.workload_index(&workload.namespace, &owner.name, &owner.kind);
        found.filter(|index| self.workloads[*index].kind != workload.kind)
    }

    /// The pod of this name.
    pub fn pod(&self, namespace: &str, name: &str) -> Option<&Pod> {
        let order = |pod: &Arc<Pod>| {
            (pod.state.namespace.as_str(), pod.state.name.as_str()).cmp(&(namespace, name))
        };
        Some(&self.pods[self.pods.binary_search_by(order).ok()?])
    }

    /// Every pod, by namespace and name.
    pub fn pods(&self) -> impl DoubleEndedIterator<Item = &Pod> + Clone {
        self.pods.iter().map(Arc::as_ref)
    }

    /// The node of this name, or with `pool/NAME` the pool.
    pub fn host_index(&self, name: &str) -> Option<usize> {
        self.hosts
            .binary_search_by(|host| host.node.name.as_str().cmp(name))
            .ok()
    }
}
