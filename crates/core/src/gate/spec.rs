//! A TaintGate's `spec` as users write it. The comments on these types are `kubectl explain`.
//!
//! Unknown fields are errors: a field that a later version adds may make a gate stricter, so
//! ignoring it could open a node early.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;
use crate::{Str, quantity::Quantity, taint::Effect};

/// Which taint to lift, from which nodes, and what must hold first.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Spec {
    /// The taint that holds a node. Nodes must register with it: the gate does not add it to new
    /// nodes.
    pub(super) taint: TaintSpec,
    /// The nodes that this gate looks after. Absent: every node.
    pub(super) node_selector: Option<SelectorSpec>,
    /// What must hold on a node before its taint goes: all of these, at most 32.
    #[schemars(length(min = 1, max = 32), transform = schema::requirement_total)]
    pub(super) requires: Vec<RequirementSpec>,
    /// How long the requirements must hold without a break, such as 5s. Default: 0s.
    #[schemars(transform = schema::duration)]
    pub(super) stable_for: Option<Str>,
    /// What to do about a node that is held too long. Absent: wait for ever, without alarm.
    pub(super) timeout: Option<TimeoutSpec>,
    /// When to taint an open node again. Absent: the gate only ever removes.
    pub(super) retaint: Option<RetaintSpec>,
    /// Decide and report, but neither hold nor release any node.
    #[expect(
        dead_code,
        reason = "read apart, since it applies to an invalid gate too"
    )]
    dry_run: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TaintSpec {
    /// The taint's key, such as example.com/gpu-not-ready. Any key will do except those that
    /// Kubernetes manages, node.kubernetes.io/*. The taint's value does not matter.
    #[schemars(transform = schema::taint_key)]
    pub(super) key: Str,
    /// The effect to remove. Absent: every effect of the key.
    #[schemars(with = "Option<String>", transform = schema::effect)]
    pub(super) effect: Option<Effect>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct SelectorSpec {
    /// Labels that must be present with these values.
    #[schemars(transform = schema::label_map)]
    pub(super) match_labels: Option<BTreeMap<Str, Str>>,
    /// Expressions that must all hold.
    #[schemars(length(max = 32))]
    pub(super) match_expressions: Option<Vec<ExpressionSpec>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = schema::expression)]
pub(super) struct ExpressionSpec {
    /// The label's key.
    #[schemars(transform = schema::key)]
    pub(super) key: Str,
    /// How the label relates to the values.
    #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    pub(super) operator: Str,
    /// At least one for In and NotIn; none for Exists and DoesNotExist.
    #[schemars(length(max = 256), transform = schema::label_values)]
    pub(super) values: Option<Vec<Str>>,
}

/// One requirement. Set exactly one field.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = schema::requirement)]
pub(super) struct RequirementSpec {
    /// A pod with these labels is Ready on the node, not terminating, and not left over from an
    /// earlier node or boot. One such pod is enough.
    pub(super) pod: Option<PodSpec>,
    /// This DaemonSet has a Ready pod on the node. If it is missing or cannot run there, the node
    /// is held.
    pub(super) daemon_set: Option<DaemonSetSpec>,
    /// Every DaemonSet that belongs on the node and tolerates this gate's taint has a Ready pod
    /// there. If there is none, the node is held.
    pub(super) all_daemon_sets: Option<AllDaemonSetsSpec>,
    /// The node has this condition.
    pub(super) condition: Option<ConditionSpec>,
    /// This CSI driver is listed in the node's CSINode.
    pub(super) csi_driver: Option<CsiDriverSpec>,
    /// The node has this much of a resource allocatable.
    pub(super) resource: Option<ResourceSpec>,
    /// The node has this label.
    pub(super) label: Option<LabelSpec>,
    /// At least one of these requirements holds. They cannot be anyOf themselves.
    // The schema would recurse, so `schema::requirement` builds it from the other fields.
    #[schemars(with = "Option<Vec<bool>>", length(min = 1, max = 32))]
    pub(super) any_of: Option<Vec<RequirementSpec>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PodSpec {
    /// The pod's namespace. Whoever may create pods there can open nodes.
    #[schemars(transform = schema::namespace)]
    pub(super) namespace: Str,
    /// The pod's labels. It may not be empty.
    #[schemars(transform = schema::non_empty_selector)]
    pub(super) selector: SelectorSpec,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DaemonSetSpec {
    /// The DaemonSet's namespace.
    #[schemars(transform = schema::namespace)]
    pub(super) namespace: Str,
    /// The DaemonSet's name.
    #[schemars(transform = schema::object_name)]
    pub(super) name: Str,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AllDaemonSetsSpec {
    /// Look only in these namespaces. Absent or empty: in all.
    #[schemars(length(max = 256), transform = schema::namespaces)]
    pub(super) namespaces: Option<Vec<Str>>,
    /// Look only at DaemonSets with these labels (their own, not their pods').
    pub(super) selector: Option<SelectorSpec>,
    /// DaemonSets not to wait for, each as namespace/name.
    #[schemars(length(max = 256), transform = schema::object_ids)]
    pub(super) exclude: Option<Vec<Str>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ConditionSpec {
    /// The condition's type, such as example.com/DriverReady.
    #[serde(rename = "type")]
    #[schemars(length(min = 1, max = 317))]
    pub(super) kind: Str,
    /// The status to wait for, in quotes. Default: "True". A missing condition has no status.
    #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
    pub(super) status: Option<Str>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CsiDriverSpec {
    /// The driver's name, such as ebs.csi.aws.com.
    #[schemars(length(min = 1, max = 63))]
    pub(super) name: Str,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ResourceSpec {
    /// The resource's name, such as nvidia.com/gpu.
    #[schemars(transform = schema::key)]
    pub(super) name: Str,
    /// The least amount, such as 8 or 64Gi. Default: 1.
    #[schemars(with = "Option<String>", transform = schema::quantity)]
    pub(super) at_least: Option<Quantity>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LabelSpec {
    /// The label's key.
    #[schemars(transform = schema::key)]
    pub(super) key: Str,
    /// The label's value. Absent: any.
    #[schemars(transform = schema::label_value)]
    pub(super) value: Option<Str>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TimeoutSpec {
    /// How long a node may be held, such as 10m. It runs from the taint, and survives a restart
    /// of the controller.
    #[schemars(transform = schema::positive_duration)]
    pub(super) after: Str,
    /// Hold (the default): stay shut and raise the alarm. Release: open the node anyway.
    #[schemars(with = "Option<String>", extend("enum" = ["Hold", "Release"]))]
    pub(super) action: Option<TimeoutAction>,
}

/// What a gate does about a node that it has held too long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum TimeoutAction {
    /// Stay shut and raise the alarm.
    #[default]
    Hold,
    /// Open the node anyway.
    Release,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct RetaintSpec {
    /// Reboot: the node's boot ID changed; acts at once. Failure: requirements that had passed
    /// stopped holding. NoSchedule does not stop pods already on the node from restarting.
    #[schemars(with = "Vec<String>", length(min = 1, max = 2), transform = schema::triggers)]
    pub(super) when: Vec<Trigger>,
    /// How long a Failure must last. Default: 30s.
    #[schemars(transform = schema::duration)]
    pub(super) after: Option<Str>,
    /// How many nodes may carry the added taint at once: a count, or a percentage of the selected
    /// nodes, rounded down but at least 1. Default: 10%.
    #[schemars(with = "Option<String>", transform = schema::max_nodes)]
    pub(super) max_nodes: Option<serde_json::Value>,
    /// The key of the added taint. Default: taint.key. Its value is always "taintgate", so agents
    /// must tolerate the key with the operator Exists.
    #[schemars(transform = schema::taint_key)]
    pub(super) key: Option<Str>,
    /// The effect of the added taint. Default: NoSchedule, whatever taint.effect is.
    #[schemars(with = "Option<String>", transform = schema::effect)]
    pub(super) effect: Option<Effect>,
}

/// Why a gate taints an open node again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trigger {
    /// The node's boot ID changed.
    Reboot,
    /// Requirements that had passed stopped holding.
    Failure,
}
