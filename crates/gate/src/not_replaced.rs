//! Why `action: Replace` leaves a node alone although it is past the timeout.

use std::fmt;

use taintgate_model::{
    Str,
    object::{Placed, Pod},
    well_known::{KARPENTER_INITIALIZED, KARPENTER_TERMINATION},
};

use crate::latch::Tripped;

/// Why a node that is past the timeout is not deleted. It displays as a clause about the node.
#[derive(Clone, Debug, PartialEq)]
pub enum NotReplaced {
    /// It has been deleted already.
    Terminating,
    /// Deleting its Node would leave the machine running, and nothing would make another.
    NoFinalizer,
    /// Karpenter counts it as a working node.
    Initialized,
    /// The taint that holds it is one that a gate added.
    Retainted,
    /// The gate's taint has been off it before.
    HadOpened,
    /// No requirement is known to fail: the gate only doubts, or waits out `stableFor`.
    NoFailure,
    /// The gate is deadlocked, or waits for a DaemonSet that does not exist.
    Futile,
    /// Karpenter is still registering it, or the gates on its key are changing.
    Unsettled,
    /// Its pool's places under `maxReplaced` are taken by deletions that are under way.
    Reserved,
    /// Its pool has reached `maxReplaced`.
    Tripped(Tripped),
    /// It runs this pod, as `namespace/name`.
    Workload(Str),
    /// It would be deleted, but the gate only reports.
    DryRun,
    /// The API server refuses a step of the deletion, in these words.
    Refused(Str),
}

impl NotReplaced {
    /// The first of a node's pods that keeps it from being replaced. One that is terminating still runs.
    pub fn workload_among<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> Option<Self> {
        let mut pods = pods.into_iter();
        let found = pods.find(|pod| {
            !pod.finished && pod.state.daemon_set.is_none() && pod.placed != Placed::Static
        });
        found.map(|pod| Self::Workload(pod.id().into()))
    }

    /// Whether it ends by itself in moments, and so is worth no event.
    pub fn is_brief(&self) -> bool {
        matches!(self, Self::Terminating | Self::Unsettled | Self::Reserved)
    }
}

impl fmt::Display for NotReplaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Terminating => f.write_str("it is being deleted already"),
            Self::NoFinalizer => write!(
                f,
                "it lacks the finalizer {KARPENTER_TERMINATION}, so nothing would make another"
            ),
            Self::Initialized => write!(f, "it is labelled {KARPENTER_INITIALIZED}=true"),
            Self::Retainted => f.write_str("it is held by a re-taint, and not by a startup taint"),
            Self::HadOpened => f.write_str("it has been open before"),
            Self::NoFailure => f.write_str("no requirement is known to fail on it"),
            Self::Futile => f.write_str(
                "its agent cannot be scheduled there or does not exist, so a new node would be held too; correct the DaemonSet or the gate",
            ),
            Self::Unsettled => f.write_str(
                "Karpenter is still registering it, or the gates on its key are changing",
            ),
            Self::Reserved => {
                f.write_str("deletions that are under way take up timeout.maxReplaced")
            }
            Self::Tripped(tripped) => write!(f, "the gate {tripped}"),
            Self::Workload(pod) => write!(
                f,
                "it runs {pod}, which is neither a DaemonSet's pod nor a static one"
            ),
            Self::DryRun => {
                f.write_str("this is a dry run; otherwise it would be, unless it runs a workload")
            }
            Self::Refused(reason) => f.write_str(reason),
        }
    }
}
