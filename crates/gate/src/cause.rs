//! Why a node is held, in words that an operator can act on.

use std::{fmt, time::Duration};

use taintgate_model::{
    Str,
    taint::Taint,
    text::{all_of, joined},
    time::format_duration,
    well_known::KARPENTER_UNREGISTERED,
};

use crate::{
    source::{PodQuery, Source},
    validate::InvalidGate,
};

/// One reason why a node is held.
///
/// It displays with the pod's name; [`Cause::shared`] leaves that out, so that nodes can be grouped.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The gate cannot be understood.
    Invalid(InvalidGate),
    /// A list has not finished.
    Syncing(Source),
    /// A watch is denied or broken, for the reason given.
    Unwatched(Source, Str),
    /// The agent has no pod on the node.
    NoPod(AgentId),
    /// The agent's best pod on the node does not count.
    Pod {
        /// Whose pod it is.
        agent: AgentId,
        /// Its name.
        name: Str,
        /// Why it does not count.
        problem: PodProblem,
    },
    /// The named DaemonSet does not exist.
    NoDaemonSet(Str),
    /// The named DaemonSet's node selector or affinity leaves this node out.
    NotSelected(Str),
    /// The DaemonSet gets no pod on the node until these taints go.
    Untolerated(Str, Vec<Taint>),
    /// `allDaemonSets` found nothing to wait for.
    NothingDiscovered,
    /// The condition has the right status, but has not been reported since the node rebooted.
    StaleCondition(Str),
    /// The node lacks something that it can be seen to lack, in these words.
    Unmet(Str),
    /// No alternative holds; for each, everything that it lacks.
    AnyOf(Vec<Vec<Cause>>),
    /// The requirements hold, but have not yet held this long.
    Stabilizing(Duration),
    /// Karpenter has not registered the node, and would put the taint back.
    Karpenter,
    /// This gate passes, but the named ones hold the same taint.
    OtherGates(Vec<Str>),
    /// The gate passes, but the gates on its key have only just changed.
    GatesChanging,
    /// The gate passes, but it is being deleted, and no gate that stays names the taint.
    GateTerminating,
    /// The gate passes, but the CRD is being deleted.
    CrdTerminating,
    /// The gate passes, but only reports.
    DryRun,
    /// The gate passes, and the taint has yet to be removed.
    Releasing,
}

/// What a requirement is waiting for on each node.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentId {
    /// Any pod of this query.
    Labelled(PodQuery),
    /// A pod of this DaemonSet, named as `namespace/name`.
    DaemonSet(Str),
}

/// Why a pod does not count, from the nearest to counting to the furthest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodProblem {
    /// It shows Ready, but no kubelet has said so since the node's epoch.
    Stale,
    /// It shows Ready, but its node has stopped reporting.
    NodeSilent,
    /// It is not Ready; the reason may be empty.
    NotReady(Str),
    /// It is being deleted.
    Terminating,
}

impl Cause {
    /// The cause without what is peculiar to one node.
    pub fn shared(&self) -> String {
        format!("{self:#}")
    }

    /// Whether the cause is only that we cannot see.
    pub(crate) fn is_blind(&self) -> bool {
        self.any(&|cause| matches!(cause, Self::Syncing(_) | Self::Unwatched(..)))
    }

    /// Whether a list that is under way may change the answer.
    pub(crate) fn is_syncing(&self) -> bool {
        self.any(&|cause| matches!(cause, Self::Syncing(_)))
    }

    /// Whether the requirement is known to be broken. Doubt holds a node, but never closes one.
    pub fn is_failure(&self) -> bool {
        let stale = |cause: &Self| matches!(cause, Self::Pod { problem, .. } if *problem == PodProblem::Stale);
        match self {
            Self::AnyOf(alternatives) => {
                alternatives.iter().all(|a| a.iter().any(Self::is_failure))
            }
            Self::NothingDiscovered | Self::StaleCondition(_) => false,
            cause => !cause.is_blind() && !stale(cause),
        }
    }

    /// Whether a DaemonSet that does not exist is in the way, as it would be on any other node.
    pub(crate) fn needs_a_missing_daemon_set(&self) -> bool {
        match self {
            Self::AnyOf(alternatives) => (alternatives.iter())
                .all(|causes| causes.iter().any(Self::needs_a_missing_daemon_set)),
            cause => matches!(cause, Self::NoDaemonSet(_)),
        }
    }

    fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::AnyOf(alternatives) => alternatives.iter().flatten().any(test),
            cause => test(cause),
        }
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Labelled(query) => {
                let namespace = query.namespace.as_deref().unwrap_or("any namespace");
                write!(f, "pod labelled {} in {namespace}", query.selector)
            }
            Self::DaemonSet(id) => write!(f, "pod of DaemonSet {id}"),
        }
    }
}

impl fmt::Display for PodProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stale => f.write_str("shows Ready from before the node joined or came back"),
            Self::NodeSilent => f.write_str("shows Ready, but the node has stopped reporting"),
            Self::NotReady(reason) => match reason.as_str() {
                "" => f.write_str("is not Ready"),
                "Unscheduled" => f.write_str("has not been scheduled"),
                "Pending" | "Failed" | "Succeeded" | "Evicted" => write!(f, "is {reason}"),
                _ => write!(f, "is in {reason}"),
            },
            Self::Terminating => f.write_str("is terminating"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shared = f.alternate();
        match self {
            Self::Invalid(error) => write!(f, "the gate is invalid: {error}"),
            Self::Syncing(source) => write!(f, "still listing {source}"),
            Self::Unwatched(source, reason) => write!(f, "cannot watch {source}: {reason}"),
            Self::NoPod(agent) => write!(f, "no {agent} is on the node"),
            Self::Pod { agent, problem, .. } if shared => write!(f, "the {agent} {problem}"),
            Self::Pod { name, problem, .. } => write!(f, "{name} {problem}"),
            Self::NoDaemonSet(id) => write!(f, "DaemonSet {id} does not exist"),
            Self::NotSelected(id) => write!(
                f,
                "the node selector or affinity of DaemonSet {id} leaves the node out"
            ),
            Self::Untolerated(id, taints) => {
                let taints = joined(taints, ", ");
                write!(f, "DaemonSet {id} does not tolerate {taints}")
            }
            Self::NothingDiscovered => f.write_str(
                "allDaemonSets finds no DaemonSet that belongs on the node and tolerates the taint",
            ),
            Self::StaleCondition(kind) => write!(
                f,
                "the node condition {kind} has not been reported since the node rebooted"
            ),
            Self::Unmet(problem) => f.write_str(problem),
            Self::AnyOf(alternatives) => {
                let firsts = alternatives.iter().filter_map(|causes| causes.first());
                let texts = firsts.map(|c| if shared { c.shared() } else { c.to_string() });
                write!(f, "no alternative holds: {}", joined(texts, "; "))
            }
            Self::Stabilizing(duration) => {
                let duration = format_duration(*duration);
                write!(f, "the requirements hold, but not yet for {duration}")
            }
            Self::Karpenter => write!(f, "waiting for Karpenter to lift {KARPENTER_UNREGISTERED}"),
            Self::OtherGates(names) => match names.as_slice() {
                [name] => write!(f, "gate {name} holds the same taint"),
                _ => write!(f, "gates {} hold the same taint", all_of(names)),
            },
            Self::GatesChanging => f.write_str(
                "the gate passes, but the gates on its key have just changed, and more may follow",
            ),
            Self::GateTerminating => {
                f.write_str("the gate passes, but it is being deleted; see its metadata.finalizers")
            }
            Self::CrdTerminating => {
                f.write_str("the gate passes, but the TaintGate CRD is being deleted")
            }
            Self::DryRun => f.write_str("the gate would open the node, but this is a dry run"),
            Self::Releasing => {
                f.write_str("the gate passes, but the taint has not been removed yet")
            }
        }
    }
}
