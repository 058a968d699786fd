//! A TaintGate's `spec` as users write it. The comments on these types are `kubectl explain`.
//!
//! Unknown fields are errors: a field that a later version adds may make a gate stricter, so
//! ignoring it could open a node early.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use taintgate_model::{Str, taint::Effect};

use crate::{requirement::RequirementSpec, schema, selector::SelectorSpec};

/// Which taint to lift, from which nodes, and what must hold first.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = schema::no_loop)]
pub(crate) struct Spec {
    /// The taint that holds a node. Nodes must register with it: the gate does not add it to new
    /// nodes.
    pub(crate) taint: TaintSpec,
    /// The nodes that this gate looks after. Absent: every node.
    pub(crate) node_selector: Option<SelectorSpec>,
    /// What must hold on a node before its taint goes: all of these, at most 32.
    #[schemars(length(min = 1, max = 32), transform = schema::requirement_total)]
    pub(crate) requires: Vec<RequirementSpec>,
    /// How long the requirements must hold without a break, such as 5s. Default: 0s.
    #[schemars(transform = schema::duration)]
    pub(crate) stable_for: Option<Str>,
    /// What to do about a node that is held too long. Absent: wait for ever, without alarm.
    pub(crate) timeout: Option<TimeoutSpec>,
    /// When to taint an open node again. Absent: the gate only ever removes.
    pub(crate) retaint: Option<RetaintSpec>,
    /// Decide and report, but neither hold nor release any node.
    #[expect(
        dead_code,
        reason = "read apart, since it applies to an invalid gate too"
    )]
    dry_run: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TaintSpec {
    /// The taint's key, such as example.com/gpu-not-ready. Any key will do except those that
    /// Kubernetes manages, node.kubernetes.io/*. The taint's value does not matter.
    #[schemars(transform = schema::taint_key)]
    pub(crate) key: Str,
    /// The effect to remove. Absent: every effect of the key.
    #[schemars(with = "Option<String>", transform = schema::effect)]
    pub(crate) effect: Option<Effect>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = schema::timeout)]
pub(crate) struct TimeoutSpec {
    /// How long a node may be held, such as 10m. It runs from the taint, and survives a restart
    /// of the controller.
    #[schemars(transform = schema::positive_duration)]
    pub(crate) after: Str,
    /// Hold (the default): stay shut and raise the alarm. Release: open the node anyway.
    /// Replace: stay shut, and delete the Node so that Karpenter makes another, provided that it
    /// has never opened and runs only DaemonSets' and static pods.
    #[schemars(with = "Option<String>", extend("enum" = ["Hold", "Release", "Replace"]))]
    pub(crate) action: Option<TimeoutAction>,
    /// The type of a Node condition for repair tools, such as GateFailed. It is True while the
    /// node is held past the timeout, and turns False when it opens.
    #[schemars(transform = schema::own_condition)]
    pub(crate) condition: Option<Str>,
    /// With Replace: how many nodes of one NodePool may be deleted before a new node of that pool
    /// passes the gate, or this spec changes. Default: 3.
    #[schemars(transform = schema::max_replaced)]
    pub(crate) max_replaced: Option<i64>,
}

/// What a gate does about a node that it has held too long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum TimeoutAction {
    /// Stay shut and raise the alarm.
    #[default]
    Hold,
    /// Open the node anyway.
    Release,
    /// Stay shut, and delete the Node so that Karpenter makes another.
    Replace,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct RetaintSpec {
    /// Reboot: the node's boot ID changed; acts at once. Failure: requirements that had passed
    /// stopped holding. NoSchedule does not stop pods already on the node from restarting.
    #[schemars(with = "Vec<String>", length(min = 1, max = 2), transform = schema::triggers)]
    pub(crate) when: Vec<Trigger>,
    /// How long a Failure must last. Default: 30s.
    #[schemars(transform = schema::duration)]
    pub(crate) after: Option<Str>,
    /// How many nodes may carry the added taint at once: a count, or a percentage of the selected
    /// nodes, rounded down but at least 1. Default: 10%.
    #[schemars(with = "Option<String>", transform = schema::max_nodes)]
    pub(crate) max_nodes: Option<serde_json::Value>,
    /// The key of the added taint. Default: taint.key. Its value is always "taintgate", so agents
    /// must tolerate the key with the operator Exists.
    #[schemars(transform = schema::taint_key)]
    pub(crate) key: Option<Str>,
    /// The effect of the added taint. Default: NoSchedule, whatever taint.effect is.
    #[schemars(with = "Option<String>", transform = schema::effect)]
    pub(crate) effect: Option<Effect>,
}

/// Why a gate taints an open node again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trigger {
    /// The node's boot ID changed.
    Reboot,
    /// Requirements that had passed stopped holding.
    Failure,
}
