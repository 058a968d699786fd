//! `timeout.maxReplaced`: the count of the nodes that a gate has deleted.
//!
//! The count is the gate's `status.replacements`. An entry is stored before its deletion is sent, by a
//! write that asserts the gate's version, so two controllers can never take the same place.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;
use taintgate_model::{
    Str,
    object::{Node, TaintGate},
    text::{counted, printable, truncated},
    time::Timestamp,
    well_known::KARPENTER_NODE_POOL,
};

use crate::status::Replacement;

/// How many entries stay in the status although they no longer count.
const HISTORY: usize = 10;

/// One gate's deletions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Latch {
    generation: i64,
    entries: Vec<Replacement>,
}

/// A pool in which a gate has reached `maxReplaced`. It displays as a clause about the gate.
#[derive(Clone, Debug, PartialEq)]
pub struct Tripped {
    /// The value of `karpenter.sh/nodepool`; empty for the nodes without one.
    pub pool: Str,
    /// The gate's `maxReplaced`.
    pub max: usize,
}

/// Whether one more node of a pool may be deleted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Room {
    Free,
    /// The places that are left are taken by deletions whose outcome is not known yet.
    Reserved,
    Tripped(Tripped),
}

/// The value of the node's `karpenter.sh/nodepool`, or the empty string.
pub fn pool_of(node: &Node) -> &str {
    node.labels.get(KARPENTER_NODE_POOL).unwrap_or_default()
}

impl Latch {
    /// The latch of a gate, at this generation, that has deleted nothing.
    pub fn new(generation: i64) -> Self {
        Self {
            generation,
            entries: Vec::new(),
        }
    }

    /// The latch in a gate's status, if that has any entry.
    pub fn of(gate: &TaintGate) -> Option<Self> {
        let entries = Vec::deserialize(gate.status.get("replacements")?).ok()?;
        Some(Self {
            generation: gate.generation,
            entries,
        })
        .filter(|latch| !latch.entries.is_empty())
    }

    /// The gate's `status.replacements`.
    pub fn entries(&self) -> &[Replacement] {
        &self.entries
    }

    /// Whether the entry counts towards `maxReplaced`.
    pub fn counts(&self, entry: &Replacement) -> bool {
        entry.generation == self.generation && !entry.cleared
    }

    /// The entries that count towards `maxReplaced` in one pool.
    pub fn counted<'a>(&'a self, pool: &'a str) -> impl Iterator<Item = &'a Replacement> {
        (self.entries.iter()).filter(move |entry| self.counts(entry) && entry.node_pool == pool)
    }

    /// The pools that have reached `max`, by name.
    pub fn tripped(&self, max: usize) -> Vec<Tripped> {
        let mut deleted: BTreeMap<&Str, usize> = BTreeMap::new();
        for entry in self
            .entries
            .iter()
            .filter(|entry| self.counts(entry) && entry.deleted)
        {
            *deleted.entry(&entry.node_pool).or_default() += 1;
        }
        let full = deleted.into_iter().filter(|(_, count)| *count >= max);
        full.map(|(pool, _)| Tripped {
            pool: pool.clone(),
            max,
        })
        .collect()
    }

    /// A node that has a place already may use it.
    pub(crate) fn room(&self, node: &Node, max: usize) -> Room {
        let pool = pool_of(node);
        let others = || self.counted(pool).filter(|entry| entry.uid != node.uid);
        if others().count() < max {
            Room::Free
        } else if others().filter(|entry| entry.deleted).count() < max {
            Room::Reserved
        } else {
            Room::Tripped(Tripped {
                pool: pool.into(),
                max,
            })
        }
    }

    /// Gives the node a place, for a deletion of this version of it. False if there is no room.
    #[must_use]
    pub fn reserve(&mut self, node: &Node, max: usize, cause: &str, now: Timestamp) -> bool {
        if self.room(node, max) != Room::Free {
            return false;
        }
        self.entries.retain(|entry| entry.uid != node.uid);
        self.entries.push(Replacement {
            node: node.name.clone(),
            uid: node.uid.clone(),
            resource_version: node.resource_version.clone(),
            node_pool: pool_of(node).into(),
            // To the microsecond, so that every attempt changes the gate's version.
            time: format!("{now:.6}").into(),
            cause: truncated(&printable(cause), 256).into(),
            generation: self.generation,
            deleted: false,
            cleared: false,
        });
        self.forget_the_oldest();
        true
    }

    /// Settles an unfinished deletion, given the node of its name as it was read *after* this latch was.
    /// True if the deletion has happened.
    pub fn settle(&mut self, uid: &Str, live: Option<&Node>) -> bool {
        let Some(at) = self.entries.iter().position(|entry| entry.uid == *uid) else {
            return false;
        };
        let alive = live.filter(|node| node.uid == *uid && !node.terminating);
        match alive {
            None => self.entries[at].deleted = true,
            // The deletion asserts a version that has passed, so it can never happen.
            Some(node) if node.resource_version != self.entries[at].resource_version => {
                drop(self.entries.remove(at))
            }
            Some(_) => {}
        }
        alive.is_none()
    }

    /// Stops counting these nodes, which were deleted before a new node of their pool passed.
    pub fn clear(&mut self, is_cleared: impl Fn(&Str) -> bool) {
        for entry in &mut self.entries {
            entry.cleared |= is_cleared(&entry.uid);
        }
    }

    fn forget_the_oldest(&mut self) {
        let mut entries = std::mem::take(&mut self.entries);
        let is_history = |entry: &Replacement| entry.deleted && !self.counts(entry);
        let mut excess = 0..entries
            .iter()
            .filter(|entry| is_history(entry))
            .count()
            .saturating_sub(HISTORY);
        entries.retain(|entry| !(is_history(entry) && excess.next().is_some()));
        self.entries = entries;
    }
}

impl fmt::Display for Tripped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pool.as_str() {
            "" => f.write_str("has stopped replacing nodes that have no NodePool")?,
            pool => write!(f, "has stopped replacing nodes of NodePool {pool}")?,
        }
        write!(
            f,
            ": it has deleted {}, which is its timeout.maxReplaced, and no new one has passed since",
            counted(self.max, "node")
        )
    }
}
