//! A Pod as predictions need it: an agent's state, with labels and a spec.

use std::{mem, sync::Arc};

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Str,
    de::{or_default, timestamp},
    labels::Labels,
    object::{
        agent::{Agent, Status},
        owner::Owner,
        pod_spec::PodSpec,
    },
    time::Timestamp,
};

/// What a snapshot keeps of a Pod. Replicas share their labels and their spec.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Pod {
    /// Its name, its node and its readiness.
    pub state: Agent,
    /// `metadata.labels`.
    pub labels: Arc<Labels>,
    /// Its spec, less `nodeName`.
    pub spec: Arc<PodSpec>,
    /// What would make it again.
    pub controller: Option<PodController>,
    /// `metadata.deletionTimestamp`: when its grace period ends.
    pub deleted: Option<Timestamp>,
    /// Whether it comes from an API server, and so has been through admission.
    pub admitted: bool,
    /// Whether it has succeeded or failed, and so takes no room.
    pub finished: bool,
    /// Whether its resources are being changed in place.
    pub resizing: bool,
    /// How it came to its node.
    pub placed: Placed,
}

/// The owner that is a pod's controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodController {
    /// A DaemonSet of this name.
    DaemonSet(Str),
    /// Anything else.
    Other,
}

/// How a bound pod came to its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placed {
    /// It is the mirror of a static pod, which the kubelet runs whatever the taints.
    Static,
    /// It was created with `nodeName`.
    ByName,
    /// A scheduler bound it.
    ByScheduler,
    /// Only `managedFields` tells the last two apart, and kubectl leaves that out of dumps.
    Unknown,
}

impl Pod {
    /// `namespace/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.state.namespace, self.state.name)
    }

    /// The node that it is bound to.
    pub fn node(&self) -> Option<&Str> {
        self.state.bound.then_some(&self.state.node)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: PodSpec,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: Option<Str>,
    name: Option<Str>,
    generate_name: Option<Str>,
    resource_version: Option<Str>,
    labels: Labels,
    #[serde(deserialize_with = "timestamp")]
    creation_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "timestamp")]
    deletion_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    annotations: Annotations,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
    #[serde(deserialize_with = "or_default")]
    managed_fields: Vec<Manager>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Manager {
    #[serde(rename = "fieldsV1")]
    fields: Option<ManagedFields>,
}

#[derive(Deserialize)]
struct ManagedFields {
    #[serde(rename = "f:spec")]
    spec: Option<ManagedSpec>,
}

/// Binding a pod gives `nodeName` no manager, so it has one only if the pod was created with it.
#[derive(Deserialize)]
struct ManagedSpec {
    #[serde(rename = "f:nodeName")]
    node_name: Option<IgnoredAny>,
}

impl From<Wire> for Pod {
    fn from(
        Wire {
            metadata,
            mut spec,
            status,
        }: Wire,
    ) -> Self {
        let has = |prefix: &str| status.conditions.iter().any(|c| c.kind.starts_with(prefix));
        let managed = || {
            metadata
                .managed_fields
                .iter()
                .filter_map(|m| m.fields.as_ref()?.spec.as_ref())
        };
        let placed = if metadata.annotations.mirror.is_some() {
            Placed::Static
        } else if managed().any(|spec| spec.node_name.is_some()) || !has("PodScheduled") {
            Placed::ByName
        } else {
            managed()
                .next()
                .map_or(Placed::Unknown, |_| Placed::ByScheduler)
        };
        let (finished, resizing) = (status.finished(), has("PodResize"));
        let node_name = mem::take(&mut spec.placement.node_name);
        let controller = metadata
            .owner_references
            .iter()
            .find(|owner| owner.controller);
        Self {
            controller: controller.map(|owner| match owner.kind.as_str() {
                "DaemonSet" => PodController::DaemonSet(owner.name.clone()),
                _ => PodController::Other,
            }),
            deleted: metadata.deletion_timestamp,
            state: Agent {
                namespace: metadata.namespace.unwrap_or_default(),
                name: metadata.name.or(metadata.generate_name).unwrap_or_default(),
                created: metadata.creation_timestamp,
                daemon_set: (metadata.owner_references.into_iter())
                    .find(|owner| owner.kind == "DaemonSet")
                    .map(|owner| owner.uid),
                terminating: metadata.deletion_timestamp.is_some(),
                ..status.into_agent(node_name, &spec.placement.affinity)
            },
            labels: Arc::new(metadata.labels),
            spec: Arc::new(spec),
            admitted: metadata
                .resource_version
                .is_some_and(|version| !version.is_empty()),
            finished,
            resizing,
            placed,
        }
    }
}
