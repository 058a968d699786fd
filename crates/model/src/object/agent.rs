//! A Pod as the controller keeps it: only what says whether it is up.

use serde::Deserialize;

use crate::{
    Str,
    de::{or_default, timestamp},
    object::{node::Condition, owner::Owner, placement::Affinity},
    time::Timestamp,
};

/// What is kept of a Pod that a gate may be waiting for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Agent {
    /// `metadata.namespace`.
    pub namespace: Str,
    /// `metadata.name`.
    pub name: Str,
    /// `metadata.uid`.
    pub uid: Str,
    /// `metadata.creationTimestamp`.
    pub created: Option<Timestamp>,
    /// The UID of the DaemonSet that owns the pod.
    pub daemon_set: Option<Str>,
    /// The node that the pod is bound to or, until then, was made for. Empty if neither.
    pub node: Str,
    /// Whether the scheduler has placed the pod.
    pub bound: bool,
    /// Whether the pod has been deleted and is in its grace period.
    pub terminating: bool,
    /// Whether the pod is bound, has not finished, and has the condition Ready.
    pub ready: bool,
    /// When the Ready condition last changed.
    pub ready_since: Option<Timestamp>,
    /// The latest start of a container that is running.
    pub started: Option<Timestamp>,
    /// Why the pod is not ready, in the word that `kubectl get pods` would show; may be empty.
    pub reason: Str,
    /// When we last saw `ready`, `ready_since` or `started` change, by our own clock.
    pub seen_to_change: Option<Timestamp>,
}

impl Agent {
    /// Makes this record the successor of `old`, noting whether a kubelet has been at work.
    pub fn succeed(&mut self, old: &Self, now: Timestamp) {
        let signs = |pod: &Self| (pod.ready, pod.ready_since, pod.started);
        if self.uid == old.uid {
            let changed = signs(self) != signs(old);
            self.seen_to_change = if changed {
                Some(now)
            } else {
                old.seen_to_change
            };
        }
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
    namespace: Str,
    name: Str,
    uid: Str,
    #[serde(deserialize_with = "timestamp")]
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Str>,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(deserialize_with = "or_default")]
    node_name: Str,
    #[serde(deserialize_with = "or_default")]
    affinity: Affinity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) phase: Str,
    reason: Str,
    #[serde(deserialize_with = "or_default")]
    pub(super) conditions: Vec<Condition>,
    #[serde(deserialize_with = "timestamp")]
    pub(super) start_time: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub(super) nominated_node_name: Str,
    #[serde(deserialize_with = "or_default")]
    init_container_statuses: Vec<ContainerStatus>,
    #[serde(deserialize_with = "or_default")]
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    #[serde(deserialize_with = "or_default")]
    state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    running: Option<StateDetail>,
    waiting: Option<StateDetail>,
    terminated: Option<StateDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StateDetail {
    reason: Str,
    #[serde(deserialize_with = "timestamp")]
    started_at: Option<Timestamp>,
}

impl Status {
    fn states(&self) -> impl Iterator<Item = &ContainerState> {
        let containers = self.init_container_statuses.iter();
        containers.chain(&self.container_statuses).map(|c| &c.state)
    }

    pub(super) fn finished(&self) -> bool {
        self.phase == "Failed" || self.phase == "Succeeded"
    }

    fn reason(&self) -> Str {
        let containers = (self.states())
            .filter_map(|state| state.waiting.as_ref().or(state.terminated.as_ref()))
            .map(|detail| &detail.reason)
            .filter(|reason| *reason != "Completed");
        let phase = (self.phase != "Running").then_some(&self.phase);
        let mut reasons = [&self.reason].into_iter().chain(containers).chain(phase);
        let first = reasons.find(|reason| !reason.is_empty());
        first.cloned().unwrap_or_default()
    }
}

impl From<Wire> for Agent {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let mut owners = metadata.owner_references.into_iter();
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            created: metadata.creation_timestamp,
            daemon_set: owners.find(|o| o.kind == "DaemonSet").map(|o| o.uid),
            terminating: metadata.deletion_timestamp.is_some(),
            ..status.into_agent(spec.node_name, &spec.affinity)
        }
    }
}

impl Status {
    /// All of an agent that does not come from its metadata.
    pub(super) fn into_agent(self, node_name: Str, affinity: &Affinity) -> Agent {
        let bound = !node_name.is_empty();
        let condition = self.conditions.iter().find(|c| c.kind == "Ready");
        let ready = bound && !self.finished() && condition.is_some_and(|c| c.status == "True");
        Agent {
            node: match affinity.pinned_node() {
                Some(node) if !bound => node.clone(),
                _ => node_name,
            },
            bound,
            ready,
            ready_since: condition.and_then(Condition::since),
            started: self
                .states()
                .filter_map(|state| state.running.as_ref()?.started_at)
                .max(),
            reason: match (bound, ready) {
                (false, _) => "Unscheduled".into(),
                (true, false) => self.reason(),
                (true, true) => Str::default(),
            },
            ..Agent::default()
        }
    }
}
