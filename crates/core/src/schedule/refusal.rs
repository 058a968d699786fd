//! Why a node will not take a pod.

use std::fmt;

use crate::{Str, object::HostPort, quantity::Quantity, taint::Taint};

/// One reason, in the order of the scheduler's filters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Refusal {
    /// The API server would not create the pod at all.
    Inadmissible(Str),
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
}

impl Refusal {
    /// The scheduler plugin that gives this refusal.
    pub fn filter(&self) -> &'static str {
        match self {
            Self::Inadmissible(_) => "Admission",
            Self::Cordoned => "NodeUnschedulable",
            Self::NodeName(_) => "NodeName",
            Self::Taint(_) => "TaintToleration",
            Self::NotSelected(_) => "NodeAffinity",
            Self::Port(_) => "NodePorts",
            Self::TooManyPods | Self::Insufficient(..) => "NodeResourcesFit",
            Self::SpreadLabel(_) | Self::Skew(..) => "PodTopologySpread",
            Self::Affinity(_) | Self::AntiAffinity(_) | Self::Repelled(_) => "InterPodAffinity",
        }
    }

    /// Whether it is the pod that does not want the node.
    pub fn is_by_choice(&self) -> bool {
        matches!(self, Self::NodeName(_) | Self::NotSelected(_))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inadmissible(why) => write!(f, "the API server would refuse the pod: {why}"),
            Self::Cordoned => f.write_str("the node is cordoned"),
            Self::NodeName(name) => write!(f, "the pod names the node {name}"),
            Self::Taint(taint) => write!(f, "untolerated taint {taint}"),
            Self::NotSelected(wish) => write!(f, "the pod wants {wish}"),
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
            Self::Affinity(key) => write!(f, "no pod that it must be near has the same {key}"),
            Self::AntiAffinity(key) => write!(f, "a pod that it must avoid has the same {key}"),
            Self::Repelled(key) => write!(f, "a pod that must avoid it has the same {key}"),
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
