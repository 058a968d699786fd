//! A Node, without what no decision or prediction looks at.

use std::sync::Arc;

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Str,
    de::{or_default, timestamp},
    labels::Labels,
    object::resources::Resources,
    taint::Taint,
    time::Timestamp,
    well_known::{KARPENTER_TERMINATION, KUBELET_CONDITIONS},
};

/// What is kept of a Node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Node {
    /// `metadata.name`.
    pub name: Str,
    /// Tells this node from an earlier one of the same name.
    pub uid: Str,
    /// The version that a guarded write asserts.
    pub resource_version: Str,
    /// `metadata.creationTimestamp`.
    pub created: Option<Timestamp>,
    /// Whether it has been deleted, and waits for a finalizer.
    pub terminating: bool,
    /// Whether it has the finalizer `karpenter.sh/termination`.
    pub has_karpenter_finalizer: bool,
    /// `metadata.labels`.
    pub labels: Labels,
    /// The annotation `taintgate.dev/state`, unparsed.
    pub state: Option<Str>,
    /// The annotation `taintgate.dev/drain`, unparsed.
    pub drain: Option<Str>,
    /// `spec.taints`, in order.
    pub taints: Vec<Taint>,
    /// Whether the node is cordoned.
    pub unschedulable: bool,
    /// Empty until a kubelet has reported one.
    pub boot_id: Str,
    /// `status.conditions`. Most nodes have the same, and can share them.
    pub conditions: Arc<[NodeCondition]>,
    /// The type and `lastHeartbeatTime` of each condition that is not the kubelet's own.
    pub heartbeats: Box<[(Str, Str)]>,
    /// When the Ready condition last changed, by its reporter's clock.
    pub ready_since: Option<Timestamp>,
    /// `status.allocatable`, which defaults to `status.capacity`. Like machines can share it.
    pub allocatable: Arc<Resources>,
}

/// A condition of a node, without its times.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeCondition {
    /// The condition's `type`.
    pub kind: Str,
    /// `True`, `False` or `Unknown`.
    pub status: Str,
    /// Why, in one word.
    pub reason: Str,
}

impl Node {
    /// The condition of this type.
    pub fn condition(&self, kind: &str) -> Option<&NodeCondition> {
        self.conditions.iter().find(|c| c.kind == kind)
    }

    /// The `lastHeartbeatTime` of a condition that is not the kubelet's own; empty if it has none.
    pub fn heartbeat(&self, kind: &str) -> Option<&Str> {
        let found = self.heartbeats.iter().find(|(own, _)| own == kind);
        found.map(|(_, heartbeat)| heartbeat)
    }

    /// Whether the Ready condition has this status.
    pub fn ready_is(&self, status: &str) -> bool {
        self.condition("Ready").is_some_and(|c| c.status == status)
    }
}

/// A condition as any kind of object reports it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Condition {
    #[serde(rename = "type")]
    pub(super) kind: Str,
    pub(super) status: Str,
    #[serde(deserialize_with = "or_default")]
    pub(super) reason: Str,
    #[serde(deserialize_with = "or_default")]
    pub(super) message: Str,
    #[serde(rename = "lastTransitionTime", deserialize_with = "or_default")]
    since: Str,
    #[serde(rename = "lastHeartbeatTime", deserialize_with = "or_default")]
    heartbeat: Str,
}

impl Condition {
    /// Parsed on demand, since it matters for one condition in five.
    pub(super) fn since(&self) -> Option<Timestamp> {
        self.since.parse().ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Str,
    #[serde(deserialize_with = "or_default")]
    uid: Str,
    #[serde(deserialize_with = "or_default")]
    resource_version: Str,
    #[serde(deserialize_with = "timestamp")]
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(deserialize_with = "or_default")]
    finalizers: Vec<Str>,
    labels: Labels,
    #[serde(deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "taintgate.dev/state")]
    state: Option<Str>,
    #[serde(rename = "taintgate.dev/drain")]
    drain: Option<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(deserialize_with = "or_default")]
    taints: Vec<Taint>,
    #[serde(deserialize_with = "or_default")]
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    allocatable: Option<Resources>,
    capacity: Resources,
    #[serde(deserialize_with = "or_default")]
    node_info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeInfo {
    #[serde(rename = "bootID", deserialize_with = "or_default")]
    boot_id: Str,
}

impl From<Wire> for Node {
    fn from(wire: Wire) -> Self {
        let Wire {
            metadata,
            mut spec,
            status,
        } = wire;
        spec.taints.shrink_to_fit();
        let ready = status.conditions.iter().find(|c| c.kind == "Ready");
        let ready_since = ready.and_then(Condition::since);
        let heartbeats = (status.conditions.iter())
            .filter(|c| !KUBELET_CONDITIONS.contains(&c.kind.as_str()))
            .map(|c| (c.kind.clone(), c.heartbeat.clone()))
            .collect();
        let conditions = status.conditions.into_iter().map(|c| NodeCondition {
            kind: c.kind,
            status: c.status,
            reason: c.reason,
        });
        Self {
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            created: metadata.creation_timestamp,
            terminating: metadata.deletion_timestamp.is_some(),
            has_karpenter_finalizer: (metadata.finalizers.iter())
                .any(|own| own == KARPENTER_TERMINATION),
            labels: metadata.labels,
            state: metadata.annotations.state,
            drain: metadata.annotations.drain,
            taints: spec.taints,
            unschedulable: spec.unschedulable,
            boot_id: status.node_info.boot_id,
            conditions: conditions.collect(),
            heartbeats,
            ready_since,
            allocatable: status.allocatable.unwrap_or(status.capacity).into(),
        }
    }
}
