//! A cluster as the scheduler sees it, which can be changed and changed back.

pub(crate) mod attachments;
pub(crate) mod claims;
pub(crate) mod dra;
pub(crate) mod labels;
pub(crate) mod load;
pub(crate) mod pods;
pub(crate) mod quota;
pub(crate) mod resource_claims;
mod resources;
mod taints;

use std::{borrow::Cow, collections::BTreeMap};

use foldhash::HashMap;
use taintgate_model::{
    Host, Snapshot, Str,
    object::{HostPort, Placement, Pod, Volume},
    quantity::Quantity,
    taint::{Effect, Taint},
    toleration::Toleration,
};

use crate::{
    node_set::{NodeSet, complement, without},
    state::{
        attachments::Attachments,
        claims::Claims,
        labels::LabelIndex,
        load::{Load, scored},
        pods::{BoundPod, NodeCounts, PodIndex},
        quota::Quotas,
        resource_claims::ResourceClaims,
        resources::FreeResources,
        taints::TaintIndex,
    },
};

/// The effects that keep a new pod off a node.
pub(crate) const BLOCKING: &[Effect] = &[Effect::NoSchedule, Effect::NoExecute];

/// The hosts of a snapshot, and the pods on them. A host is given by its index in the snapshot.
///
/// Each change costs what it touches, whatever the size of the cluster.
#[derive(Clone, Debug)]
pub struct ClusterState<'a> {
    pub(crate) snapshot: &'a Snapshot,
    hosts: Vec<Cow<'a, Host>>,
    pub(crate) labels: LabelIndex<'a>,
    pub(crate) taints: TaintIndex,
    pub(crate) free: FreeResources,
    pub(crate) pods: PodIndex<'a>,
    pub(crate) ports: BTreeMap<&'a HostPort, NodeCounts>,
    pub(crate) claims: Claims<'a>,
    pub(crate) resource_claims: ResourceClaims<'a>,
    pub(crate) attachments: Attachments<'a>,
    pub(crate) quotas: Quotas<'a>,
    /// For each host, its CPU and memory, and what its pods request of them.
    pub(crate) loads: Vec<([i64; 2], Load)>,
    pub(crate) pools: NodeSet,
    pub(crate) cordoned: NodeSet,
    /// The hosts of which we know what they have room for.
    pub(crate) sized: NodeSet,
    pub(crate) any_resizing: bool,
}

impl<'a> ClusterState<'a> {
    /// The snapshot as it is: each bound pod that has not finished is on its node.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let hosts = &snapshot.hosts;
        let those = |test: fn(&Host) -> bool| {
            let mut nodes = NodeSet::with_capacity(hosts.len());
            nodes.extend((0..hosts.len()).filter(|node| test(&hosts[*node])));
            nodes
        };
        let labels = LabelIndex::new(hosts);
        let claims = Claims::new(snapshot, &labels);
        let mut state = Self {
            snapshot,
            hosts: hosts.iter().map(Cow::Borrowed).collect(),
            resource_claims: ResourceClaims::new(snapshot, &labels),
            labels,
            quotas: Quotas::new(snapshot, claims.default_class.unwrap_or_default()),
            claims,
            attachments: Attachments::new(snapshot),
            loads: (hosts
                .iter()
                .map(|host| (scored(&host.node.allocatable), Load::default())))
            .collect(),
            taints: TaintIndex::new(hosts),
            free: FreeResources::new(hosts),
            pods: PodIndex::default(),
            ports: BTreeMap::new(),
            pools: those(|host| host.pool.is_some()),
            cordoned: those(|host| host.node.unschedulable),
            sized: those(Host::is_sized),
            any_resizing: false,
        };
        let by_name: HashMap<&Str, usize> =
            hosts.iter().map(|host| &host.node.name).zip(0..).collect();
        for pod in snapshot.pods().filter(|pod| !pod.finished) {
            if let Some(&node) = pod.node().and_then(|name| by_name.get(name)) {
                state.add_pod(pod.into(), node);
                state.any_resizing |= pod.resizing;
            }
        }
        state
    }

    /// Puts a pod on a node, whether or not it fits. [`Self::remove_pod`] undoes it.
    pub fn add_pod(&mut self, pod: BoundPod<'a>, node: usize) {
        self.count_pod(pod, node, 1);
    }

    /// Takes a pod off a node. False, and nothing changes, if no such pod is there.
    pub fn remove_pod(&mut self, pod: BoundPod<'a>, node: usize) -> bool {
        let present = self.pods.group_of(pod).nodes.has(node);
        if present {
            self.count_pod(pod, node, -1);
        }
        present
    }

    /// [`Self::remove_pod`], for a pod of the snapshot's and the node that it has there. Its devices are freed for good.
    pub fn unbind(&mut self, pod: &'a Pod) -> bool {
        let node = pod.node().and_then(|name| self.snapshot.host_index(name));
        let removed = node.is_some_and(|node| !pod.finished && self.remove_pod(pod.into(), node));
        if removed && self.resource_claims.concern(&pod.spec) {
            self.resource_claims.release(pod.into(), true);
            self.resource_claims.commit();
        }
        removed
    }

    /// Gives a node these taints. Returns those that it had, which undo it.
    pub fn set_taints(&mut self, node: usize, taints: Vec<Taint>) -> Vec<Taint> {
        let own = &mut self.hosts[node].to_mut().node.taints;
        self.taints.set(node, own, false);
        self.taints.set(node, &taints, true);
        std::mem::replace(own, taints)
    }

    /// Cordons a node, or with `false` uncordons it. Returns how it was, which undoes it.
    pub fn set_unschedulable(&mut self, node: usize, unschedulable: bool) -> bool {
        self.cordoned.set(node, unschedulable);
        std::mem::replace(
            &mut self.hosts[node].to_mut().node.unschedulable,
            unschedulable,
        )
    }

    fn count_pod(&mut self, pod: BoundPod<'a>, node: usize, change: i64) {
        let group = self.pods.group_of(pod);
        group.nodes.add(node, change);
        self.loads[node].1.add(group.load, change);
        for (name, amount) in group.demand.iter().chain(&[("pods".into(), 1)]) {
            self.free
                .add(node, name, -i128::from(change) * i128::from(*amount));
        }
        for port in &pod.spec.host_ports {
            self.ports.entry(port).or_default().add(node, change);
        }
        for claim in self.claims.of_pod(pod) {
            (self.attachments).count_claim(claim.key, claim.binding.driver(), node, change);
        }
        for (_, volume) in &pod.spec.volumes {
            if let Volume::Disk(disk) = volume {
                self.attachments.count_disk(disk, node, change);
            }
        }
    }

    /// Forgets what new pods have been given besides their nodes: quota, volumes and devices.
    pub(crate) fn reset_reservations(&mut self) {
        self.claims.reset();
        self.quotas.reset();
        self.resource_claims.reset();
    }

    /// What it was made from.
    pub fn snapshot(&self) -> &'a Snapshot {
        self.snapshot
    }

    /// How many hosts there are.
    pub fn host_count(&self) -> usize {
        self.hosts.len()
    }

    /// A host, with the taints that it has now.
    pub fn host(&self, node: usize) -> &Host {
        &self.hosts[node]
    }

    /// A host's name.
    pub fn name(&self, node: usize) -> &Str {
        &self.hosts[node].node.name
    }

    /// The set of no hosts.
    pub fn no_nodes(&self) -> NodeSet {
        NodeSet::with_capacity(self.hosts.len())
    }

    /// The set of all hosts.
    pub fn all_nodes(&self) -> NodeSet {
        complement(self.no_nodes())
    }

    /// Whether a host has room for one more pod of this demand.
    pub(crate) fn has_room(&self, node: usize, demand: &[(Str, i64)]) -> bool {
        let enough = |name: &str, amount: i64| {
            self.free.on(node, name) >= amount.into() || self.resource_claims.provide(name, node)
        };
        !self.sized.contains(node)
            || enough("pods", 1) && demand.iter().all(|(name, amount)| enough(name, *amount))
    }

    /// How much of a resource a host has left.
    pub fn free(&self, node: usize, resource: &str) -> Quantity {
        let free = i64::try_from(self.free.on(node, resource).max(0)).unwrap_or(i64::MAX);
        Quantity::from_scheduled(free, resource)
    }

    /// The hosts with a taint of one of these effects that the toleration matches.
    pub fn tolerated_by(&self, toleration: &Toleration, effects: &[Effect]) -> NodeSet {
        self.taints.matched_by(toleration, effects)
    }

    /// The hosts that keep the pod off by a taint whose key passes the test.
    pub fn blocking(&self, placement: &Placement, counts: impl Fn(&Str) -> bool) -> NodeSet {
        self.taints
            .untolerated_keys(&placement.tolerations, BLOCKING, counts)
    }

    /// The hosts that a preferred node affinity draws the pod to.
    pub fn preferred_by(&self, placement: &Placement) -> NodeSet {
        self.labels
            .matching_any(placement.affinity.preferred_terms().map(|(term, _)| term))
    }

    /// The node's value of a topology key. Where a pool's new node will be is not known.
    pub(crate) fn domain(&self, node: usize, key: &str) -> Option<&str> {
        let host = self.host(node);
        host.node.labels.get(key).filter(|_| host.pool.is_none())
    }

    /// The set of these hosts.
    pub fn set_of(&self, nodes: impl IntoIterator<Item = usize>) -> NodeSet {
        let mut set = self.no_nodes();
        set.extend(nodes);
        set
    }

    pub(crate) fn without_pools(&self, nodes: NodeSet) -> NodeSet {
        without(nodes, &self.pools)
    }
}
