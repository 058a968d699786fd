//! A cluster at one moment, as a plain value. Files and a live cluster both produce one.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Str,
    host::Host,
    object::{
        budget::Budget, csi_node::CsiNode, kind::Kind, lease::Lease, namespace::Namespace,
        pod::Pod, runtime_class::RuntimeClass, taint_gate::TaintGate, workload::Workload,
    },
};

/// Everything that the commands know. Lists are sorted by name.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Nodes, and pools standing for their future nodes.
    pub hosts: Vec<Host>,
    /// Pods.
    pub pods: Vec<Pod>,
    /// Workloads.
    pub workloads: Vec<Workload>,
    /// The TaintGates, by name.
    pub taint_gates: BTreeMap<Str, TaintGate>,
    /// Every Lease with the controller's name.
    pub leases: Vec<Lease>,
    /// The kinds that could not be listed, and why.
    pub unread: BTreeMap<Kind, Str>,
    /// The disruption budgets.
    pub budgets: Vec<Budget>,
    /// The CSINodes, by node.
    pub csi_nodes: BTreeMap<Str, CsiNode>,
    /// The namespaces, by name.
    pub namespaces: BTreeMap<Str, Namespace>,
    /// The RuntimeClasses, by name.
    pub runtime_classes: BTreeMap<Str, RuntimeClass>,
    /// The namespaces that have a LimitRange.
    pub limited: BTreeSet<Str>,
    /// The keys that some pool declares as startup taints.
    pub startup_keys: BTreeSet<Str>,
}

impl Snapshot {
    /// Why each kind that could not be listed was not.
    pub fn unchecked(&self) -> Vec<Str> {
        self.unread.values().cloned().collect()
    }

    /// The pod of this name.
    pub fn pod(&self, namespace: &str, name: &str) -> Option<&Pod> {
        let order = |pod: &Pod| {
            (pod.state.namespace.as_str(), pod.state.name.as_str()).cmp(&(namespace, name))
        };
        self.pods.get(self.pods.binary_search_by(order).ok()?)
    }

    /// The node of this name, or with `pool/NAME` the pool.
    pub fn host_index(&self, name: &str) -> Option<usize> {
        self.hosts
            .binary_search_by(|host| host.node.name.as_str().cmp(name))
            .ok()
    }
}
