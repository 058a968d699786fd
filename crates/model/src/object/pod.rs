//! A Pod as predictions need it: an agent's state, with labels and a spec.

use std::{mem, sync::Arc};

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Str,
    de::{or_default, timestamp},
    labels::{LabelInterner, Labels},
    object::{
        agent::{Agent, Status},
        owner::Owner,
        pod_spec::PodSpec,
        recorded::Recorded,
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
    pub controller: Option<Arc<Owner>>,
    /// `metadata.deletionTimestamp`: when its grace period ends.
    pub deleted: Option<Timestamp>,
    /// `status.startTime`. Preemption spares the older of two pods.
    pub start_time: Option<Timestamp>,
    /// What the scheduler has noted, while it has no node.
    pub scheduling: Option<Box<SchedulingStatus>>,
    /// Whether it comes from an API server, and so has been through admission.
    pub admitted: bool,
    /// Whether it has succeeded or failed, and so takes no room.
    pub finished: bool,
    /// Whether it has a node, and is still in the phase Pending.
    pub starting: bool,
    /// Whether its resources are being changed in place.
    pub resizing: bool,
    /// The annotation `taintgate.dev/drain`, unparsed.
    pub drain: Option<Box<str>>,
    /// Whether it has the annotation `karpenter.sh/do-not-disrupt`.
    pub do_not_disrupt: bool,
    /// How it came to its node.
    pub placed: Placed,
}

/// What the scheduler has noted on a Pending pod.
#[derive(Clone, Debug, PartialEq)]
pub struct SchedulingStatus {
    /// Its condition `PodScheduled=False`.
    pub recorded: Option<Recorded>,
    /// The node on which it has preempted; empty for none.
    pub nominated_node: Str,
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

    /// Whether it is waiting for a node.
    pub fn is_pending(&self) -> bool {
        !(self.state.bound || self.state.terminating || self.finished)
    }

    /// Why the scheduler has found it none.
    pub fn recorded(&self) -> Option<&Recorded> {
        self.scheduling.as_ref()?.recorded.as_ref()
    }

    /// The node that it is bound to.
    pub fn node(&self) -> Option<&Str> {
        self.state.bound.then_some(&self.state.node)
    }
}

/// The parts of the pod before this one that its replicas have too. Lists keep replicas together.
#[derive(Clone, Debug, Default)]
pub struct PreviousPod {
    labels: Arc<Labels>,
    spec: Arc<PodSpec>,
    controller: Option<Arc<Owner>>,
    /// A StatefulSet's pods differ in their labels, but not in the keys.
    parts_of_labels: LabelInterner,
}

impl PreviousPod {
    /// Has the next pod share each part that is equal, and remembers its others.
    pub fn share(&mut self, pod: &mut Pod) {
        fn share<T: Clone + PartialEq>(previous: &mut T, next: &mut T) {
            match previous == next {
                true => next.clone_from(previous),
                false => previous.clone_from(next),
            }
        }
        if let Some(labels) = Arc::get_mut(&mut pod.labels).filter(|own| **own != *self.labels) {
            self.parts_of_labels.share(labels);
        }
        share(&mut self.labels, &mut pod.labels);
        share(&mut self.spec, &mut pod.spec);
        share(&mut self.controller, &mut pod.controller);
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
    uid: Option<Str>,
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
    #[serde(rename = "taintgate.dev/drain")]
    drain: Option<Box<str>>,
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Option<Str>,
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
            controller: controller.cloned().map(Arc::new),
            starting: !node_name.is_empty() && status.phase == "Pending",
            start_time: status.start_time,
            scheduling: node_name.is_empty().then(|| {
                Box::new(SchedulingStatus {
                    recorded: Recorded::among(&status.conditions, "PodScheduled", "False"),
                    nominated_node: status.nominated_node_name.clone(),
                })
            }),
            drain: metadata.annotations.drain,
            do_not_disrupt: metadata
                .annotations
                .do_not_disrupt
                .is_some_and(|value| value == "true"),
            deleted: metadata.deletion_timestamp,
            state: Agent {
                namespace: metadata.namespace.unwrap_or_default(),
                name: metadata.name.or(metadata.generate_name).unwrap_or_default(),
                uid: metadata.uid.unwrap_or_default(),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_shares_with_the_one_before_only_what_is_equal() {
        let pod = |app: &str, priority: i32| {
            let pod = json!({"metadata": {"labels": {"app": app}}, "spec": {"priority": priority}});
            Pod::deserialize(pod).unwrap()
        };
        let all = || [pod("a", 1), pod("a", 2), pod("b", 2)];
        let (mut previous, mut pods) = (PreviousPod::default(), all());
        pods.iter_mut().for_each(|pod| previous.share(pod));
        assert_eq!(pods, all());
        assert!(Arc::ptr_eq(&pods[0].labels, &pods[1].labels));
        assert!(Arc::ptr_eq(&pods[1].spec, &pods[2].spec));
    }
}
