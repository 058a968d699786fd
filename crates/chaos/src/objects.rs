//! The checker's own reading of the objects that a run stores.

use std::{collections::BTreeMap, fmt};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Every write by the simulated world sets this node annotation to the time. A version that leaves
/// it as it was is therefore a controller's.
pub(crate) const STAMP: &str = "chaos.test/stamp";
pub(crate) const RELEASE_UNTIL: &str = "taintgate.dev/release-until";
pub(crate) const KARPENTER: &str = "karpenter.sh/unregistered";
pub(crate) const FINALIZER: &str = "karpenter.sh/termination";
pub(crate) const INITIALIZED: &str = "karpenter.sh/initialized";
pub(crate) const NODE_POOL: &str = "karpenter.sh/nodepool";
/// The key of the gate that replaces nodes, and the label that it waits for.
pub(crate) const REPLACE_KEY: &str = "gate.test/replace";
pub(crate) const REPLACE_LABEL: &str = "booted";
/// What the keys of all gates start with. Any other taint is foreign.
pub(crate) const GATE_PREFIX: &str = "gate.test/";

pub(crate) type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) uid: String,
    pub(crate) generation: i64,
    pub(crate) finalizers: Vec<String>,
    pub(crate) creation_timestamp: Timestamp,
    pub(crate) deletion_timestamp: Option<Timestamp>,
    pub(crate) labels: Labels,
    pub(crate) annotations: Labels,
    pub(crate) owner_references: Vec<Owner>,
}

impl Metadata {
    pub(crate) fn time(&self, annotation: &str) -> Option<Timestamp> {
        self.annotations.get(annotation)?.parse().ok()
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Owner {
    pub(crate) kind: String,
    pub(crate) uid: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Object<Spec, Status = Ignored> {
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
    pub(crate) status: Status,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Ignored {}

pub(crate) type Node = Object<NodeSpec, Status>;
pub(crate) type Pod = Object<PodSpec, Status>;
pub(crate) type DaemonSet = Object<Ignored>;
pub(crate) type Gate = Object<GateSpec>;
pub(crate) type Lease = Object<LeaseSpec>;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct NodeSpec {
    pub(crate) taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    pub(crate) node_name: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LeaseSpec {
    pub(crate) holder_identity: String,
    pub(crate) lease_transitions: usize,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) conditions: Vec<Condition>,
    pub(crate) node_info: Labels,
}

impl Status {
    pub(crate) fn is(&self, kind: &str, status: &str) -> bool {
        (self.conditions.iter()).any(|own| own.r#type == kind && own.status == status)
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    pub(crate) r#type: String,
    pub(crate) status: String,
    pub(crate) last_transition_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Taint {
    pub(crate) key: String,
    pub(crate) value: String,
    pub(crate) effect: String,
    pub(crate) time_added: Option<String>,
}

impl Taint {
    /// Whether a gate added it.
    pub(crate) fn is_retaint(&self) -> bool {
        self.value == "taintgate"
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct GateSpec {
    pub(crate) taint: Taint,
    pub(crate) node_selector: Selector,
    pub(crate) requires: Vec<Requirement>,
    pub(crate) timeout: Option<Timeout>,
    pub(crate) retaint: Option<Retaint>,
    pub(crate) dry_run: bool,
}

impl GateSpec {
    pub(crate) fn selects(&self, node: &Node) -> bool {
        self.node_selector.matches(&node.metadata.labels)
    }

    /// Whether the taint is one that this gate adds.
    pub(crate) fn adds(&self, taint: &Taint) -> bool {
        let key = (self.retaint.as_ref()).map(|own| own.key.as_ref().unwrap_or(&self.taint.key));
        taint.is_retaint() && key == Some(&taint.key)
    }

    /// Whether the gate has a say in lifting the taint from the node.
    pub(crate) fn guards(&self, node: &Node, taint: &Taint) -> bool {
        let effect = self.taint.effect.is_empty() || self.taint.effect == taint.effect;
        let named = self.taint.key == taint.key && effect || self.adds(taint);
        named && self.selects(node) && !self.dry_run
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Selector {
    pub(crate) match_labels: Labels,
}

impl Selector {
    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        (self.match_labels.iter()).all(|(key, value)| labels.get(key) == Some(value))
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Requirement {
    Pod { selector: Selector },
    DaemonSet { name: String },
    Condition { r#type: String },
    Label { key: String },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Timeout {
    pub(crate) after: SignedDuration,
    pub(crate) action: String,
    pub(crate) max_replaced: Option<usize>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Retaint {
    pub(crate) key: Option<String>,
    pub(crate) max_nodes: Value,
}

impl Retaint {
    pub(crate) fn cap(&self, selected: usize) -> usize {
        let percent =
            || -> Option<usize> { self.max_nodes.as_str()?.strip_suffix('%')?.parse().ok() };
        let count = self.max_nodes.as_u64().map(|count| count as usize);
        let cap = count.or_else(|| Some(selected * percent()? / 100));
        cap.expect("a count or a percentage").max(1)
    }
}
