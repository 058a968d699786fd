//! Why a node will not take a pod.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use taintgate_model::{Str, object::HostPort, quantity::Quantity, taint::Taint};

use crate::state::quota::QuotaLimit;

/// One filter's one reason. These sort in the order of the filters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilterFailure {
    pub(crate) rank: usize,
    /// The scheduler's plugin.
    pub filter: &'static str,
    /// What it objects to.
    pub reason: FailureReason,
}

impl fmt::Display for FilterFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason.fmt(f)
    }
}

/// Why a filter fails. Those that the commands give advice on have a variant of their own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FailureReason {
    /// The API server would not create the pod at all.
    Inadmissible(Str),
    /// It would not create one more, for this limit of a quota.
    OverQuota(Box<QuotaLimit>),
    /// It would not bind the pod to a node of a dedicated pool, as a whole clause.
    Reserved(Str),
    /// The node is cordoned.
    Cordoned,
    /// The pod names this other node.
    NodeName(Str),
    /// The pod does not tolerate this taint.
    Taint(Taint),
    /// The pod's node selector or affinity, given as text, leaves the node out.
    NotSelected(Str),
    /// Another pod has this port.
    Port(HostPort),
    /// The node has as many pods as it allows.
    TooManyPods,
    /// The node has less of this resource free than the pod requests.
    Insufficient(Str, Quantity),
    /// The node lacks the label that the pod is spread by.
    SpreadLabel(Str),
    /// The pod would make the node's domain of this label exceed this skew.
    Skew(Str, i64),
    /// No pod that it must be near is in the node's domain of this label.
    Affinity(Str),
    /// A pod that it must avoid is in the node's domain of this label.
    AntiAffinity(Str),
    /// A pod that must avoid it is in the node's domain of this label.
    Repelled(Str),
    /// The node cannot reach a volume that the pod already has, as a whole clause.
    VolumeElsewhere(Str),
    /// Other pods are using what this one needs, as a whole clause. Preemption can free it.
    InUse(Str),
    /// Anything else, as a whole clause.
    Other(Str),
}

impl FailureReason {
    /// Whether it is the pod that does not want the node.
    pub fn is_by_choice(&self) -> bool {
        matches!(
            self,
            Self::NodeName(_) | Self::NotSelected(_) | Self::VolumeElsewhere(_)
        )
    }

    /// Whether the pod is never created, whatever the node.
    pub fn is_at_creation(&self) -> bool {
        matches!(self, Self::Inadmissible(_) | Self::OverQuota(_))
    }

    /// Whether taking pods off the node could help.
    pub fn is_resolvable(&self) -> bool {
        matches!(
            self,
            Self::Port(_)
                | Self::TooManyPods
                | Self::Insufficient(..)
                | Self::Skew(..)
                | Self::AntiAffinity(_)
                | Self::Repelled(_)
                | Self::InUse(_)
        )
    }
}

impl fmt::Display for FailureReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inadmissible(why) => write!(f, "the API server would refuse the pod: {why}"),
            Self::OverQuota(limit) => write!(f, "the API server would refuse the pod: {limit}"),
            Self::Cordoned => f.write_str("the node is cordoned"),
            Self::NodeName(name) => write!(f, "the pod's nodeName is {name}"),
            Self::Taint(taint) => write!(f, "untolerated taint {taint}"),
            Self::NotSelected(selector) => write!(f, "the pod selects nodes by {selector}"),
            Self::Port(port) => write!(f, "host port {port} is taken"),
            Self::TooManyPods => f.write_str("too many pods"),
            Self::Insufficient(name, amount) => {
                write!(f, "insufficient {name}: the pod requests {amount}")
            }
            Self::SpreadLabel(key) => write!(
                f,
                "the node lacks the label {key}, by which the pod is spread"
            ),
            Self::Skew(key, skew) => write!(f, "the spread over {key} would exceed maxSkew {skew}"),
            Self::Affinity(key) => write!(
                f,
                "pod affinity: no matching pod runs on a node with the same {key}"
            ),
            Self::AntiAffinity(key) => write!(
                f,
                "pod anti-affinity: a matching pod already runs on a node with the same {key}"
            ),
            Self::Repelled(key) => write!(
                f,
                "pod anti-affinity: a pod whose anti-affinity excludes this one already runs on a node with the same {key}"
            ),
            Self::Reserved(text)
            | Self::VolumeElsewhere(text)
            | Self::InUse(text)
            | Self::Other(text) => f.write_str(text),
        }
    }
}

/// Something that may keep the pod off a node, and that is not modelled or not known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unchecked {
    /// The scheduler's or the API server's plugin.
    pub plugin: &'static str,
    /// Why, for people.
    pub reason: Str,
}

/// All that an answer rests on without having checked it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UncheckedSet(pub BTreeSet<Unchecked>);

impl UncheckedSet {
    /// Adds one.
    pub fn note(&mut self, plugin: &'static str, reason: impl Into<Str>) {
        self.0.insert(Unchecked {
            plugin,
            reason: reason.into(),
        });
    }

    /// Adds another's.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// The plugins whose verdict is not known.
    pub fn plugins(&self) -> BTreeSet<&'static str> {
        self.0.iter().map(|unchecked| unchecked.plugin).collect()
    }

    /// Each reason, with its plugins.
    pub fn reasons(&self) -> Vec<String> {
        let mut by_reason: BTreeMap<&Str, Vec<&str>> = BTreeMap::new();
        for Unchecked { plugin, reason } in &self.0 {
            by_reason.entry(reason).or_default().push(plugin);
        }
        (by_reason
            .iter()
            .map(|(reason, plugins)| format!("{reason} ({})", plugins.join(", "))))
        .collect()
    }
}

/// What the scheduler makes of one pod on one host.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outcome {
    /// Every filter that fails, and not only the first. Empty if the host is feasible.
    pub failures: Vec<FilterFailure>,
    /// On a feasible host, the PreferNoSchedule taints that the pod does not tolerate.
    pub avoids: Vec<Taint>,
}

impl Outcome {
    /// Whether the pod may run there.
    pub fn is_feasible(&self) -> bool {
        self.failures.is_empty()
    }

    /// Why the filters fail.
    pub fn reasons(&self) -> impl Iterator<Item = &FailureReason> {
        self.failures.iter().map(|failure| &failure.reason)
    }

    /// Whether the pod's own selectors accept the host, so that a failure there is an obstacle.
    pub fn is_wanted(&self) -> bool {
        !self.reasons().any(FailureReason::is_by_choice)
    }

    /// The reasons that matter. On a host that the pod never wanted, only that does.
    pub fn chief_reasons(&self) -> impl Iterator<Item = &FailureReason> {
        let wanted = self.is_wanted();
        // Replicas that avoid each other fail in both directions, for what is one reason.
        let echoes = |reason: &FailureReason| match reason {
            FailureReason::Repelled(key) => self
                .reasons()
                .any(|other| *other == FailureReason::AntiAffinity(key.clone())),
            _ => false,
        };
        self.reasons()
            .filter(move |reason| (wanted || reason.is_by_choice()) && !echoes(reason))
    }
}
