//! A TaintGate's `status`. The comments on these types are `kubectl explain`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use taintgate_model::Str;

/// What the controller last saw. Its size does not depend on the number of nodes in the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GateStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// The selected nodes, counted by state.
    pub nodes: NodeCounts,
    /// What most needs attention, in one line. Empty when nothing does.
    pub summary: String,
    /// The commonest reasons why nodes are held, at most five.
    pub causes: Vec<CauseGroup>,
    /// DaemonSets that allDaemonSets does not wait for on the held nodes, because they do not
    /// tolerate the taint. At most twenty.
    pub behind_gate: Vec<String>,
    /// The nodes that action: Replace has deleted, oldest first: all that count towards
    /// maxReplaced, and the latest ten others. Each is stored before its deletion.
    pub replacements: Vec<Replacement>,
    /// Nodes past the timeout that action: Replace leaves alone, and why. At most twenty.
    pub not_replaced: Vec<HeldNode>,
    /// Ready: the gate is valid, can see all that it needs, and has the rights that it needs. Open: no
    /// node is held. Deadlocked, TimedOut, RetaintLimited: some node is. Released:
    /// taintgate.dev/release-until is in force. ReplaceLimited: some pool is at maxReplaced.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<GateCondition>,
}

/// Numbers of nodes. Every selected node is either open or held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeCounts {
    /// Nodes that nodeSelector matches.
    pub selected: usize,
    /// Selected nodes without the gate's taint.
    pub open: usize,
    /// Selected nodes with the gate's taint.
    pub held: usize,
    /// Held nodes that are past the timeout.
    pub timed_out: usize,
    /// Held nodes that the gate itself tainted again.
    pub retainted: usize,
}

/// Nodes that are held for the same reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CauseGroup {
    /// The reason that they share.
    pub message: String,
    /// How many nodes it holds.
    pub count: usize,
    /// The first three of them, by name.
    pub examples: Vec<HeldNode>,
}

/// One held node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HeldNode {
    /// The node's name.
    pub node: String,
    /// What it is waiting for, down to the pod.
    pub cause: String,
}

/// One node that the gate has deleted, or is deleting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Replacement {
    /// The node's name.
    pub node: Str,
    /// The node's UID.
    pub uid: Str,
    /// The version of the node that the deletion asserts.
    pub resource_version: Str,
    /// The node's label karpenter.sh/nodepool. Empty if it had none.
    pub node_pool: Str,
    /// When the deletion was begun.
    pub time: Str,
    /// What the node was waiting for.
    pub cause: Str,
    /// The generation of the spec that deleted it. Only the present one counts towards maxReplaced.
    pub generation: i64,
    /// Whether the deletion is known to have happened.
    pub deleted: bool,
    /// Whether a new node of the pool has passed the gate since, so that this no longer counts.
    pub cleared: bool,
}

/// One aspect of the gate's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateCondition {
    /// Ready, Open, Deadlocked, TimedOut, RetaintLimited, Released or ReplaceLimited.
    #[serde(rename = "type")]
    pub kind: String,
    /// True or False.
    pub status: String,
    /// Why, in one word.
    pub reason: String,
    /// Why, for people.
    pub message: String,
    /// The generation of the spec that the condition describes.
    pub observed_generation: i64,
    /// When the status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
}
