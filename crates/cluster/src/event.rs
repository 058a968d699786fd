//! Events about nodes.

use serde::de::IgnoredAny;
use serde_json::json;
use taintgate_model::{
    Str,
    object::Kind,
    text::{printable, truncated},
    time::Timestamp,
};

use crate::{Api, ApiError};

/// An event's `reason`. The names are promised to users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// A gate opened the node, or cleaned up after itself.
    TaintRemoved,
    /// A gate closed the node again.
    TaintAdded,
    /// The node has been held past a gate's timeout.
    GateTimedOut,
    /// An agent that a gate waits for can never start on the node.
    GateDeadlocked,
    /// A gate would close the node, but its cap is reached.
    RetaintLimited,
    /// The API server refuses to change the node.
    WriteDenied,
    /// Someone else opened a node that a gate would hold.
    TaintRemovedEarly,
    /// A gate deleted the node, so that Karpenter makes another.
    NodeReplaced,
    /// A gate would delete the node, but its pool has reached `maxReplaced`.
    ReplaceLimited,
    /// A gate with `Replace` leaves the node alone for another reason.
    NodeNotReplaced,
}

impl Reason {
    /// Every reason.
    pub const ALL: [Self; 10] = [
        Self::TaintRemoved,
        Self::TaintAdded,
        Self::GateTimedOut,
        Self::GateDeadlocked,
        Self::RetaintLimited,
        Self::WriteDenied,
        Self::TaintRemovedEarly,
        Self::NodeReplaced,
        Self::ReplaceLimited,
        Self::NodeNotReplaced,
    ];
}

/// Something that happened to a node.
#[derive(Clone, Debug)]
pub struct NodeEvent {
    /// What happened.
    pub reason: Reason,
    /// The node's name.
    pub node: Str,
    /// The node's UID.
    pub node_uid: Str,
    /// The gate concerned.
    pub gate: Str,
    /// What happened, for people.
    pub note: Str,
    /// When.
    pub time: Timestamp,
}

impl Api {
    /// Creates the event. Sending the same one twice creates it once.
    ///
    /// kube's `Recorder` is not used: it folds events with different notes into one, and keeps
    /// minutes of whole events in memory.
    pub async fn record(&self, event: &NodeEvent, reporter: &str) -> Result<(), ApiError> {
        let stem = &event.node[..event.node.floor_char_boundary(200)];
        let stem = stem.trim_end_matches(['.', '-']);
        let body = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": format!("{stem}.{:x}", event.id())},
            "eventTime": format!("{:.6}", event.time),
            "type": if event.reason == Reason::TaintRemoved { "Normal" } else { "Warning" },
            "reason": format!("{:?}", event.reason),
            "action": "Reconcile",
            "note": truncated(&printable(&event.note), 1024),
            "regarding": {"apiVersion": "v1", "kind": "Node", "name": event.node, "uid": event.node_uid},
            "related": {"apiVersion": Kind::TaintGate.api_version(), "kind": Kind::TaintGate.name(), "name": event.gate},
            "reportingController": "taintgate",
            "reportingInstance": truncated(reporter, 128),
        });
        // Events about cluster-scoped objects live in `default`.
        let path = "/apis/events.k8s.io/v1/namespaces/default/events";
        match self.create::<IgnoredAny>(path, &body).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}

impl NodeEvent {
    fn id(&self) -> u64 {
        use std::hash::{DefaultHasher, Hash, Hasher};
        let mut hasher = DefaultHasher::new();
        (&self.node_uid, &self.gate, &self.note, self.time).hash(&mut hasher);
        hasher.finish()
    }
}
