//! Which ResourceClaims exist, which devices they hold and who uses them, in a way that can be undone.

use std::{
    collections::{BTreeSet, HashMap},
    ptr,
    sync::Arc,
};

use smol_str::format_smolstr;
use taintgate_model::{
    Snapshot, Str,
    object::{DeviceClaim, Kind, Pod, PodResourceClaim, PodSpec, ResourceClaim},
};

use crate::{
    node_set::{NodeSet, SparseNodeSet},
    state::{
        dra::{allocator::Allocator, inventory::Inventory, verdicts::Verdicts},
        labels::LabelIndex,
        pods::BoundPod,
    },
};

/// Every class backs the extended resource of its name after this.
pub(crate) const IMPLICIT: &str = "deviceclass.resource.kubernetes.io/";

/// Tells one claim from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ClaimId {
    /// One of the snapshot's, by its address.
    Stored(usize),
    /// One that is made for a pod, given as in `Resident::is`: for this entry of its
    /// `resourceClaims`, or with none for its extended resources.
    Made(usize, Option<usize>, Option<usize>),
}

impl ClaimId {
    pub(crate) fn stored(claim: &ResourceClaim) -> Self {
        Self::Stored(ptr::from_ref(claim).addr())
    }

    pub(crate) fn made(pod: BoundPod<'_>, entry: Option<usize>) -> Self {
        Self::Made(ptr::from_ref(pod.name).addr(), pod.ordinal, entry)
    }
}

/// The state of a claim that exists.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClaimStatus {
    pub(crate) is_allocated: bool,
    /// Those that it keeps from other claims.
    pub(crate) devices: Vec<usize>,
    /// The nodes that can use it; `None` for all.
    pub(crate) nodes: Option<SparseNodeSet>,
    /// The length of its `reservedFor`.
    pub(crate) users: usize,
}

/// An extended resource that a DeviceClass backs.
#[derive(Clone, Debug)]
pub(crate) struct Backing<'a> {
    pub(crate) class: &'a Str,
    /// The nodes on which a device plugin provides it instead.
    pub(crate) advertised: SparseNodeSet,
}

#[derive(Clone, Debug)]
pub(crate) struct ResourceClaims<'a> {
    snapshot: &'a Snapshot,
    pub(crate) inventory: Arc<Inventory<'a>>,
    pub(crate) verdicts: Verdicts,
    backed: HashMap<&'a str, Backing<'a>>,
    /// The snapshot's claims that were made for a pod, by its namespace and name.
    owned: HashMap<(&'a str, &'a str), Vec<&'a ResourceClaim>>,
    statuses: HashMap<ClaimId, ClaimStatus>,
    holders: Vec<u32>,
    /// What each change replaced.
    journal: Vec<(ClaimId, Option<ClaimStatus>)>,
    /// Why devices may be in use that seem free.
    pub(crate) doubts: BTreeSet<Str>,
    /// Whether a new pod has been given devices that it may not really get.
    pub(crate) has_guessed: bool,
}

impl<'a> ResourceClaims<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, labels: &LabelIndex<'_>) -> Self {
        let inventory = Arc::new(Inventory::new(snapshot, labels));
        let mut own = Self {
            snapshot,
            holders: vec![0; inventory.devices.len()],
            inventory,
            verdicts: Verdicts::default(),
            backed: backings(snapshot),
            owned: HashMap::new(),
            statuses: HashMap::new(),
            journal: Vec::new(),
            doubts: BTreeSet::new(),
            has_guessed: false,
        };
        for claim in snapshot.resource_claims.iter() {
            if let Some(pod) = &claim.pod {
                (own.owned
                    .entry((&claim.metadata.namespace, pod))
                    .or_default())
                .push(claim);
            }
            let devices = claim.allocation.iter().flat_map(|own| own.devices());
            let selector = (claim.allocation.as_ref()).and_then(|own| own.node_selector.as_ref());
            let status = ClaimStatus {
                is_allocated: claim.allocation.is_some(),
                devices: (devices.filter(|device| !device.admin_access))
                    .filter_map(|device| own.inventory.find(device))
                    .collect(),
                nodes: selector.map(|own| (&labels.matching_any(&own.node_selector_terms)).into()),
                users: claim.reserved_for.len(),
            };
            own.replace(ClaimId::stored(claim), Some(status));
        }
        let malformed = snapshot
            .malformed
            .keys()
            .find(|id| id.kind == Kind::ResourceClaim);
        own.doubts
            .extend(malformed.map(|id| format_smolstr!("{id} cannot be read")));
        own.doubts
            .extend(snapshot.unread.get(&Kind::ResourceClaim).cloned());
        if !snapshot.listed.contains(&Kind::ResourceClaim) && !own.holders.is_empty() {
            let unaccounted = snapshot.pods().find(|pod| own.has_unknown_devices(pod));
            own.doubts.extend(unaccounted.map(|pod| {
                format_smolstr!(
                    "the input does not say which devices the pod {} has",
                    pod.id()
                )
            }));
        }
        own
    }

    fn has_unknown_devices(&self, pod: &Pod) -> bool {
        let node = pod
            .node()
            .filter(|_| !pod.finished && self.concern(&pod.spec));
        let Some(node) = node.and_then(|name| self.snapshot.host_index(name)) else {
            return false;
        };
        let is_known =
            |entry| (self.stored(pod.into(), entry)).is_some_and(|own| own.allocation.is_some());
        let is_delegated = (pod.spec.demand().iter()).any(|(name, _)| self.provide(name, node));
        !pod.spec.resource_claims.iter().all(is_known)
            || is_delegated && self.owned_by(pod.into()).len() <= self.made_count(&pod.spec)
    }

    fn made_count(&self, spec: &PodSpec) -> usize {
        let entries = spec.resource_claims.iter();
        entries
            .filter(|entry| entry.resource_claim_name.is_none())
            .count()
    }

    /// Whether such a pod may need devices.
    pub(crate) fn concern(&self, spec: &PodSpec) -> bool {
        let mut requests =
            (spec.containers.list.iter()).flat_map(|own| own.resources.requests.iter());
        !spec.resource_claims.is_empty() || requests.any(|(name, _)| self.class_for(name).is_some())
    }

    /// The class that backs an extended resource. One that is named in it may be absent from files.
    pub(crate) fn class_for<'n>(&'n self, resource: &'n str) -> Option<&'n str> {
        let Some(class) = resource.strip_prefix(IMPLICIT) else {
            return self.backed.get(resource).map(|own| own.class.as_str());
        };
        let may_exist = self.snapshot.device_classes.contains_key(class)
            || self
                .snapshot
                .why_unknown(Kind::DeviceClass, "", class)
                .is_some();
        may_exist.then_some(class)
    }

    /// Whether a node's supply of a resource is its devices, and not its `allocatable`.
    pub(crate) fn provide(&self, resource: &str, node: usize) -> bool {
        self.class_for(resource).is_some()
            && (self.backed.get(resource)).is_none_or(|own| !own.advertised.contains(node))
    }

    /// The same, for every node.
    pub(crate) fn providing(&self, resource: &str) -> NodeSet {
        let mut nodes = NodeSet::with_capacity(self.snapshot.hosts.len());
        nodes.set_range(.., self.class_for(resource).is_some());
        (self.backed.get(resource).iter()).for_each(|own| own.advertised.remove_from(&mut nodes));
        nodes
    }

    /// The snapshot's claims that were made for the pod.
    pub(crate) fn owned_by(&self, pod: BoundPod<'_>) -> Vec<&'a ResourceClaim> {
        let owned: &HashMap<(&str, &str), Vec<&'a ResourceClaim>> = &self.owned;
        let found = owned.get(&(pod.namespace, pod.name));
        (found.filter(|_| pod.ordinal.is_none()).cloned()).unwrap_or_default()
    }

    /// The snapshot's claim for an entry of the pod's `resourceClaims`. That of an earlier pod of its
    /// name may still be there.
    pub(crate) fn stored(
        &self,
        pod: BoundPod<'_>,
        entry: &PodResourceClaim,
    ) -> Option<&'a ResourceClaim> {
        match &entry.resource_claim_name {
            Some(name) => self.snapshot.resource_claims.get(pod.namespace, name),
            None => (self.owned_by(pod).into_iter())
                .filter(|claim| claim.is_made_for(&entry.name))
                .max_by_key(|claim| (claim.allocation.is_some(), claim.metadata.created)),
        }
    }

    pub(crate) fn allocator<'c>(&'c self, claims: &'c [DeviceClaim]) -> Allocator<'c> {
        Allocator {
            snapshot: self.snapshot,
            inventory: &self.inventory,
            holders: &self.holders,
            claims,
        }
    }

    /// `None` if the claim has not been made, or has been deleted.
    pub(crate) fn status(&self, id: ClaimId) -> Option<&ClaimStatus> {
        self.statuses.get(&id)
    }

    /// Makes, changes or deletes a claim.
    pub(crate) fn set(&mut self, id: ClaimId, status: Option<ClaimStatus>) {
        let earlier = self.replace(id, status);
        self.journal.push((id, earlier));
    }

    fn replace(&mut self, id: ClaimId, status: Option<ClaimStatus>) -> Option<ClaimStatus> {
        let earlier = self.statuses.remove(&id);
        for (status, change) in [(&status, 1), (&earlier, -1)] {
            for device in status.iter().flat_map(|own| &own.devices) {
                let holders = &mut self.holders[self.inventory.devices[*device].id];
                *holders = holders.saturating_add_signed(change);
                self.verdicts.forget(self.inventory.slice_of(*device).pool);
            }
        }
        self.statuses.extend(status.map(|status| (id, status)));
        earlier
    }

    /// Takes the pod out of its claims' `reservedFor`. A claim that no pod is left in loses its devices.
    pub(crate) fn release(&mut self, pod: BoundPod<'_>, is_bound: bool) {
        let mut used: Vec<ClaimId> = self
            .owned_by(pod)
            .into_iter()
            .map(ClaimId::stored)
            .collect();
        used.push(ClaimId::made(pod, None));
        for (index, entry) in pod.spec.resource_claims.iter().enumerate() {
            let id = self
                .stored(pod, entry)
                .map(|claim| (ClaimId::stored(claim), claim));
            used.push(match id {
                None => ClaimId::made(pod, Some(index)),
                Some((id, _)) if used.contains(&id) => continue,
                Some((id, claim)) if is_bound || claim.reserved_for.contains(pod.name) => id,
                Some(_) => continue,
            });
        }
        for id in used {
            let left = self.status(id).map(|status| match status.users {
                0 | 1 => ClaimStatus::default(),
                users => ClaimStatus {
                    users: users - 1,
                    ..status.clone()
                },
            });
            if left.is_some() {
                self.set(id, left);
            }
        }
    }

    /// Keeps every change so far from [`Self::reset`].
    pub(super) fn commit(&mut self) {
        self.journal.clear();
    }

    pub(super) fn reset(&mut self) {
        self.has_guessed = false;
        while let Some((id, earlier)) = self.journal.pop() {
            self.replace(id, earlier);
        }
    }
}

/// Of two classes that name one resource the newer has it, and then the first by name.
fn backings(snapshot: &Snapshot) -> HashMap<&str, Backing<'_>> {
    let mut classes: Vec<_> = snapshot.device_classes.values().rev().collect();
    classes.sort_by_key(|class| (class.metadata.created.is_none(), class.metadata.created));
    let mut backed = HashMap::new();
    for class in classes {
        if let Some(resource) = &class.spec.extended_resource_name {
            let (class, advertised) = (&class.metadata.name, SparseNodeSet::default());
            backed.insert(resource.as_str(), Backing { class, advertised });
        }
    }
    for (node, host) in snapshot.hosts.iter().enumerate() {
        for (name, _) in host.node.allocatable.iter() {
            (backed.get_mut(name.as_str()).into_iter())
                .for_each(|own| own.advertised.set(node, true));
        }
    }
    backed
}
