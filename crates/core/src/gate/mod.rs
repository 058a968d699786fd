//! The TaintGate: its stored form, its CRD, and the checked value that decisions are made from.

mod check;
mod crd;
mod schema;
mod spec;
pub mod status;
mod stored;

use std::time::Duration;

pub use check::InvalidGate;
pub use crd::{crd, missing_from_crd};
pub use spec::{TimeoutAction, Trigger};
pub use stored::StoredGate;

use crate::{
    Str,
    decision::PodQuery,
    object::DaemonSet,
    quantity::Quantity,
    selector::Selector,
    taint::{Effect, Taint},
    time::Timestamp,
};

/// The API group of TaintGate.
pub const GROUP: &str = "taintgate.dev";
/// The API version of TaintGate.
pub const VERSION: &str = "v1alpha1";
/// The kind.
pub const KIND: &str = "TaintGate";
/// The resource name.
pub const PLURAL: &str = "taintgates";
/// The name of the gate that `--istio` adds. A stored gate of this name replaces it.
pub const ISTIO: &str = "istio";
/// The value of every taint that a gate adds.
pub const ADDED_VALUE: &str = "taintgate";
/// The most requirements that a gate may have, counting those inside `anyOf`.
pub const MAX_REQUIREMENTS: usize = 32;

/// A gate, stored or built in.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// `metadata.name`.
    pub name: Str,
    /// Empty for a gate that is not stored in a cluster.
    pub uid: Str,
    /// `metadata.creationTimestamp`.
    pub created: Option<Timestamp>,
    /// Whether it has been deleted, and waits for a finalizer.
    pub terminating: bool,
    /// The key that it lifts. Only an invalid gate can lack one.
    pub key: Option<Str>,
    /// The effect that it lifts; `None` for all.
    pub effect: Option<Effect>,
    /// Its nodes.
    pub node_selector: Selector,
    /// Whether it only reports.
    pub dry_run: bool,
    /// The annotation `taintgate.dev/release-until`, or its text if that is no time.
    pub release_until: Option<Result<Timestamp, Str>>,
    /// When it opens a node. A gate that cannot be understood opens none.
    pub policy: Result<Policy, InvalidGate>,
}

/// When a gate opens a node, and when it closes it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// All of these must hold.
    pub requires: Vec<Requirement>,
    /// For this long.
    pub stable_for: Duration,
    /// Unless this runs out first.
    pub timeout: Option<Timeout>,
    /// `None` for a gate that only ever removes.
    pub retaint: Option<Retaint>,
}

/// Something that must hold on a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Requirement {
    /// One of these pods is live on the node.
    Pod(PodQuery),
    /// A pod of this DaemonSet is live on the node.
    DaemonSet {
        /// Where to look for it.
        namespace: Str,
        /// `namespace/name`.
        id: Str,
    },
    /// Every DaemonSet that belongs on the node has a live pod there.
    AllDaemonSets(Discovery),
    /// The node has a condition.
    Condition {
        /// The condition's type.
        kind: Str,
        /// The status that it must have.
        status: Str,
    },
    /// The node's CSINode lists this driver.
    CsiDriver(Str),
    /// The node offers a resource.
    Resource {
        /// The resource's name.
        name: Str,
        /// The least that will do.
        at_least: Quantity,
    },
    /// The node has a label.
    Label {
        /// The label's key.
        key: Str,
        /// `None` for any value.
        value: Option<Str>,
    },
    /// One of these holds.
    AnyOf(Vec<Requirement>),
}

/// Which DaemonSets `allDaemonSets` considers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Discovery {
    /// Empty for all.
    pub namespaces: Vec<Str>,
    /// On the DaemonSet's own labels.
    pub selector: Selector,
    /// Each as `namespace/name`.
    pub exclude: Vec<Str>,
}

impl Discovery {
    /// Whether the DaemonSet is within its scope, on whichever nodes.
    pub(crate) fn considers(&self, set: &DaemonSet) -> bool {
        !set.terminating
            && (self.namespaces.is_empty() || self.namespaces.contains(&set.namespace))
            && self.selector.matches(&set.labels)
            && !self.exclude.contains(&set.id)
    }
}

/// How long a node may be held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeout {
    /// Counted from the taint.
    pub after: Duration,
    /// What happens then.
    pub action: TimeoutAction,
}

/// When and how an open node is tainted again.
#[derive(Clone, Debug, PartialEq)]
pub struct Retaint {
    /// What sets it off.
    pub when: Vec<Trigger>,
    /// How long a failure must last.
    pub after: Duration,
    /// How many nodes may carry the taint at once.
    pub max_nodes: MaxNodes,
    /// The taint to add.
    pub taint: Taint,
}

/// The cap on re-tainted nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaxNodes {
    /// This many.
    Count(usize),
    /// This share of the selected nodes.
    Percent(usize),
}

impl MaxNodes {
    /// The cap for a gate that selects this many nodes.
    pub fn of(self, selected: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (selected * percent / 100).max(1),
        }
    }
}

impl Gate {
    /// Istio's gate: `key` goes once a pod labelled `k8s-app=istio-cni-node` is live in `namespace`.
    pub fn istio(namespace: &str, key: &str) -> Self {
        let selector = serde_json::json!({"matchLabels": {"k8s-app": "istio-cni-node"}});
        let spec = serde_json::json!({
            "taint": {"key": key},
            "requires": [{"pod": {"namespace": namespace, "selector": selector}}],
        });
        Self::from_spec(ISTIO, &spec)
    }

    /// Whether this is the taint that nodes register with.
    pub fn is_startup_taint(&self, taint: &Taint) -> bool {
        self.key.as_ref() == Some(&taint.key)
            && self.effect.as_ref().is_none_or(|e| *e == taint.effect)
    }

    /// The keys that it has a say in: the one that it lifts, and the one that it adds.
    pub fn keys(&self) -> impl Iterator<Item = &Str> {
        let added = self.retaint().map(|retaint| &retaint.taint.key);
        self.key.iter().chain(added).filter(|_| !self.dry_run)
    }

    /// How the gate taints nodes again, if it does.
    pub fn retaint(&self) -> Option<&Retaint> {
        self.policy.as_ref().ok()?.retaint.as_ref()
    }

    /// Whether the gate taints nodes again on this trigger.
    pub fn retaints_on(&self, trigger: Trigger) -> bool {
        self.retaint().is_some_and(|r| r.when.contains(&trigger))
    }

    /// The end of an emergency release that is in force.
    pub fn released_until(&self, now: Timestamp) -> Option<Timestamp> {
        let until = *self.release_until.as_ref()?.as_ref().ok()?;
        (now < until && self.policy.is_ok()).then_some(until)
    }

    /// Every requirement, with each `anyOf` replaced by its alternatives.
    pub fn leaves(&self) -> impl Iterator<Item = &Requirement> {
        let requires = self.policy.iter().flat_map(|policy| &policy.requires);
        requires.flat_map(Requirement::alternatives)
    }
}

impl Requirement {
    /// The requirements of which one must hold: those of an `anyOf`, or this one alone.
    pub fn alternatives(&self) -> &[Self] {
        match self {
            Self::AnyOf(alternatives) => alternatives,
            other => std::slice::from_ref(other),
        }
    }
}
