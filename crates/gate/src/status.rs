//! A TaintGate's `status`. The comments on these types are `kubectl explain`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the controller last saw. Its size does not depend on the number of nodes.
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
    /// Ready: the gate is valid and can see all that it needs. Open: no node is held. Deadlocked,
    /// TimedOut, RetaintLimited: some node is. Released: taintgate.dev/release-until is in force.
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

/// One aspect of the gate's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateCondition {
    /// Ready, Open, Deadlocked, TimedOut, RetaintLimited or Released.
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
