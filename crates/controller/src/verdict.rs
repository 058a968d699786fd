//! What is kept of a verdict between decisions.

use taintgate_gate::{Cause, NotReplaced, Verdict};
use taintgate_model::{Str, time::Timestamp};

/// What is kept of one gate's verdict on one node.
#[derive(Debug)]
pub(crate) struct NodeVerdict {
    pub(crate) gate: Str,
    pub(crate) held: Option<Box<Held>>,
    pub(crate) retainted: bool,
    pub(crate) limited: bool,
    pub(crate) awaits_cap: bool,
    pub(crate) reported: Reported,
}

#[derive(Debug)]
pub(crate) struct Held {
    pub(crate) since: Timestamp,
    pub(crate) cause: Cause,
    pub(crate) timed_out: bool,
    pub(crate) deadlocked: bool,
    pub(crate) behind_gate: Vec<Str>,
    /// Why `Replace` leaves the node alone, if the decision can tell.
    pub(crate) not_replaced: Option<Box<NotReplaced>>,
}

/// What has been said of a node's present hold or failure, so that it is said once.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reported {
    pub(crate) hold: Option<Timestamp>,
    pub(crate) cause: bool,
    pub(crate) timed_out: bool,
    pub(crate) deadlocked: bool,
    pub(crate) limited: bool,
    pub(crate) dry_run: bool,
    pub(crate) tripped: bool,
    pub(crate) not_replaced: bool,
}

impl NodeVerdict {
    pub(crate) fn new(verdict: &Verdict, awaits_cap: bool, reported: Reported) -> Self {
        let held = verdict
            .held_since
            .zip(verdict.cause())
            .map(|(since, cause)| Held {
                since,
                cause: cause.clone(),
                timed_out: verdict.timed_out,
                deadlocked: verdict.deadlock.is_some(),
                behind_gate: verdict
                    .checks
                    .iter()
                    .flat_map(|c| c.behind_gate.clone())
                    .collect(),
                not_replaced: verdict.replace.clone().and_then(Result::err).map(Box::new),
            });
        Self {
            gate: verdict.gate.clone(),
            held: held.map(Box::new),
            retainted: verdict.retainted,
            limited: verdict.limited,
            awaits_cap,
            reported,
        }
    }
}
