//! What one gate makes of one node.

use taintgate_model::{Str, taint::Taint, time::Timestamp};

use crate::{cause::Cause, inspection::Check, not_replaced::NotReplaced, spec::Trigger};

/// What one gate makes of one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The gate's name.
    pub gate: Str,
    /// The node's taints that are this gate's to lift.
    pub taints: Vec<Taint>,
    /// Since when the node has carried the gate's taint; `None` if it is open.
    pub held_since: Option<Timestamp>,
    /// One for each requirement. Empty on an open node where nothing depends on them.
    pub checks: Vec<Check>,
    /// Why the gate lets a held node go, if it does.
    pub pass: Option<Pass>,
    /// The chief reason why a held node still has the taint.
    pub waiting: Option<Cause>,
    /// What keeps a held node from ever meeting the requirements, if anything does.
    pub deadlock: Option<Cause>,
    /// Whether a held node is past the timeout.
    pub timed_out: bool,
    /// Under `Replace`, for a node past the timeout: whether it is to be deleted, provided that it
    /// runs no workload.
    pub replace: Option<Result<(), NotReplaced>>,
    /// Whether the node has never been open and now meets the requirements, so that opening it
    /// resets its pool's count of replacements.
    pub is_new_and_passes: bool,
    /// Whether the node carries a taint that the gate added.
    pub retainted: bool,
    /// Why an open node should be tainted again, if it should.
    pub retaint: Option<Trigger>,
    /// Whether the cap prevents that.
    pub limited: bool,
    /// Set once, when someone else has opened the node: what the gate was still waiting for.
    pub opened_early: Option<Cause>,
}

/// Why a gate lets a node go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Its requirements have held for long enough.
    Requirements,
    /// It has timed out with `Release`.
    Timeout,
    /// Its `taintgate.dev/release-until` is still to come.
    ReleaseUntil,
}

impl Verdict {
    /// Everything that the requirements lack.
    pub fn unmet(&self) -> impl Iterator<Item = &Cause> {
        self.checks.iter().flat_map(|check| &check.unmet)
    }

    /// The one thing to tell an operator about a held node.
    pub fn cause(&self) -> Option<&Cause> {
        let stuck = self.deadlock.as_ref().filter(|_| self.pass.is_none());
        stuck.or(self.waiting.as_ref())
    }
}
