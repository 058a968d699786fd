//! The nodes that wait for a condition or a deletion, and when each may next be tried. The tasks of
//! `repair` carry these out, so that neither can stand in front of a taint.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use taintgate_cluster::{ApiError, Backoff};
use taintgate_gate::{Change, ConditionChange, Facts, NotReplaced, Verdict, pool_of};
use taintgate_model::{Str, object::Node};
use tokio::time::Instant;

use crate::rights::Right;

/// The first and the longest wait after a refusal, or a workload. Each look lists the node's pods.
const RECHECK: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];
/// How many of its own deletions the process remembers. The latch shows each within moments.
const REMEMBERED: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Repairs {
    missing_rights: BTreeSet<Right>,
    /// By the node's name.
    wanted: BTreeMap<Str, Wanted>,
    /// The UIDs that are to stop counting towards `maxReplaced`, by gate.
    pub(crate) clears: BTreeMap<Str, BTreeSet<Str>>,
    /// The UIDs whose deletion this process has reported.
    deleted: VecDeque<Str>,
}

/// What the latest decision wants for one node, and how that has gone.
#[derive(Debug, Default)]
struct Wanted {
    uid: Str,
    /// A write of its taints or its state comes first, since it would void any other.
    awaits_a_write: bool,
    conditions: Vec<ConditionChange>,
    condition_retry: Retry,
    /// The version that a write of conditions has replaced, or is replacing.
    superseded: Option<Str>,
    deletion: Option<Deletion>,
    deletion_retry: Retry,
    obstacle: Option<NotReplaced>,
}

/// A gate's wish to delete a node.
#[derive(Clone, Debug)]
pub(crate) struct Deletion {
    pub(crate) gate: Str,
    /// What the node is waiting for.
    pub(crate) cause: String,
}

/// Why an attempt to delete a node has come to nothing.
#[derive(Debug)]
pub(crate) enum Setback {
    /// What it was decided on has changed.
    Outdated,
    Obstacle(NotReplaced),
    Failed(ApiError),
}

#[derive(Debug, Default)]
struct Retry {
    at: Option<Instant>,
    backoff: Backoff,
    refusals: u32,
}

impl Retry {
    fn is_due(&self, now: Instant) -> bool {
        self.at.is_none_or(|at| at <= now)
    }

    fn after_error(&mut self, error: &ApiError, now: Instant) {
        self.at = Some(now + self.backoff.after(error));
    }

    fn after_refusal(&mut self, now: Instant) {
        self.at = Some(now + RECHECK[1].min(RECHECK[0] * (1 << self.refusals.min(8))));
        self.refusals = self.refusals.saturating_add(1);
    }
}

impl Repairs {
    /// Records what the latest decision on the node wants.
    pub(super) fn update(
        &mut self,
        node: &Node,
        verdicts: &[Verdict],
        conditions: Vec<ConditionChange>,
        awaits_a_write: bool,
    ) {
        let due = verdicts
            .iter()
            .find(|verdict| verdict.replace == Some(Ok(())));
        let deletion = due.map(|verdict| Deletion {
            gate: verdict.gate.clone(),
            cause: verdict.cause().map(ToString::to_string).unwrap_or_default(),
        });
        let old = self
            .wanted
            .remove(&node.name)
            .filter(|old| old.uid == node.uid);
        if deletion.is_some() || !conditions.is_empty() {
            let mut old = old.unwrap_or_default();
            old.superseded
                .take_if(|version| *version != node.resource_version);
            let wanted = Wanted {
                uid: node.uid.clone(),
                awaits_a_write,
                conditions,
                deletion,
                ..old
            };
            self.wanted.insert(node.name.clone(), wanted);
        }
    }

    pub(super) fn forget(&mut self, node: &str) {
        self.wanted.remove(node);
    }

    pub(crate) fn lacks(&self, right: Right) -> bool {
        self.missing_rights.contains(&right)
    }

    /// True if that is news. What waited for a right is then tried at once.
    pub(crate) fn set_missing_rights(&mut self, rights: BTreeSet<Right>) -> bool {
        if rights == self.missing_rights {
            return false;
        }
        self.missing_rights = rights;
        for wanted in self.wanted.values_mut() {
            (wanted.condition_retry, wanted.deletion_retry) = Default::default();
        }
        true
    }

    /// Takes the next node whose conditions can be written. [`Self::finish_conditions`] must follow.
    pub(crate) fn start_conditions(
        &mut self,
        nodes: &BTreeMap<Str, Box<Node>>,
        now: Instant,
    ) -> Option<(Node, Vec<ConditionChange>)> {
        if self.lacks(Right::SetConditions) {
            return None;
        }
        let (name, wanted) = self.wanted.iter_mut().find(|(_, wanted)| {
            !(wanted.conditions.is_empty() || wanted.awaits_a_write || wanted.superseded.is_some())
                && wanted.condition_retry.is_due(now)
        })?;
        let node = nodes.get(name)?;
        wanted.superseded = Some(node.resource_version.clone());
        Some((Node::clone(node), wanted.conditions.clone()))
    }

    /// True if this is the first refusal for the node.
    pub(crate) fn finish_conditions(
        &mut self,
        node: &Node,
        result: &Result<(), ApiError>,
        now: Instant,
    ) -> bool {
        let Some(wanted) = self.wanted_for(node) else {
            return false;
        };
        let Err(error) = result else {
            // If something undoes the write, the next one is no sooner than a retry would be.
            wanted.condition_retry.at = Some(now + RECHECK[0]);
            return false;
        };
        wanted
            .superseded
            .take_if(|version| *version == node.resource_version);
        if error.is_denial() {
            wanted.condition_retry.after_refusal(now);
        } else {
            wanted.condition_retry.after_error(error, now);
        }
        error.is_denial() && wanted.condition_retry.refusals == 1
    }

    /// The node that has waited longest for an attempt to delete it. Its condition goes first, if it can.
    pub(crate) fn next_deletion(&self, now: Instant) -> Option<&Str> {
        let ready = self.wanted.iter().filter(|(name, wanted)| {
            let marked = wanted.conditions.is_empty()
                || wanted.condition_retry.refusals > 0
                || self.lacks(Right::SetConditions);
            marked && wanted.deletion_retry.is_due(now) && self.deletion(name).is_some()
        });
        let next = ready.min_by_key(|(_, wanted)| wanted.deletion_retry.at);
        next.map(|(name, _)| name)
    }

    /// The deletion that the latest decision on the node calls for.
    pub(crate) fn deletion(&self, node: &str) -> Option<&Deletion> {
        let wanted = self
            .wanted
            .get(node)
            .filter(|wanted| !wanted.awaits_a_write)?;
        wanted
            .deletion
            .as_ref()
            .filter(|_| !self.deleted.contains(&wanted.uid))
    }

    /// Puts the next attempt off. Returns an obstacle that is news.
    pub(crate) fn note_setback(
        &mut self,
        node: &Node,
        setback: Setback,
        now: Instant,
    ) -> Option<NotReplaced> {
        let wanted = self.wanted_for(node)?;
        let error = match setback {
            Setback::Obstacle(obstacle) => {
                wanted.deletion_retry.after_refusal(now);
                let old = wanted.obstacle.replace(obstacle.clone());
                return Some(obstacle).filter(|new| old.as_ref() != Some(new));
            }
            Setback::Outdated => ApiError::Cancelled,
            Setback::Failed(error) => error,
        };
        wanted.deletion_retry.after_error(&error, now);
        None
    }

    /// What the last attempt to delete the node for this gate has met.
    pub(crate) fn obstacle(&self, node: &str, gate: &str) -> Option<&NotReplaced> {
        let wanted = self.wanted.get(node)?;
        wanted
            .deletion
            .as_ref()
            .filter(|own| own.gate == gate)
            .and(wanted.obstacle.as_ref())
    }

    /// Notes that the node is deleted. True if that is news.
    pub(crate) fn note_deleted(&mut self, uid: &Str) -> bool {
        let is_new = !self.deleted.contains(uid);
        if is_new {
            self.deleted.truncate(REMEMBERED - 1);
            self.deleted.push_front(uid.clone());
        }
        is_new
    }

    /// The deletions that stop counting if the change lands: those in the node's pool that are known
    /// to be over before it is sent. One that is under way may land after it, and so goes on counting.
    pub(super) fn cleared_by(
        &self,
        facts: &Facts,
        node: &Node,
        verdicts: &[Verdict],
        change: &Change,
    ) -> Vec<(Str, Str)> {
        let opens = |gate: &Str| {
            change
                .removed
                .iter()
                .any(|removal| removal.gates.contains(gate))
        };
        let mut cleared = Vec::new();
        for Verdict { gate, .. } in verdicts
            .iter()
            .filter(|own| own.is_new_and_passes && opens(&own.gate))
        {
            let counted = facts
                .latches
                .get(gate)
                .into_iter()
                .flat_map(|latch| latch.counted(pool_of(node)));
            let over = counted.filter(|entry| entry.deleted || self.deleted.contains(&entry.uid));
            cleared.extend(over.map(|entry| (gate.clone(), entry.uid.clone())));
        }
        cleared
    }

    pub(super) fn clear(&mut self, cleared: Vec<(Str, Str)>) {
        for (gate, uid) in cleared {
            self.clears.entry(gate).or_default().insert(uid);
        }
    }

    fn wanted_for(&mut self, node: &Node) -> Option<&mut Wanted> {
        self.wanted
            .get_mut(&node.name)
            .filter(|wanted| wanted.uid == node.uid)
    }
}

impl From<ApiError> for Setback {
    fn from(error: ApiError) -> Self {
        Self::Failed(error)
    }
}
