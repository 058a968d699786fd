//! How far behind a controller may have been when it decided on a write.
//!
//! No controller sees the cluster as it is. It is held to what its proxy had passed on to it
//! [`REACTION`] before the write, so a frozen watch excuses it for just as long as it was frozen.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};

use crate::{
    history::{History, Outcome, Process, Revision, Timeline, Version},
    objects::{Node, STAMP},
};

/// How long a controller may take to read what it has been sent. Time in which it was paused, or the
/// machine stalled, does not count.
const REACTION: SignedDuration = SignedDuration::from_secs(3);

/// One process, as it sent the write that became `revision`.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) history: &'a History,
    process: &'a Process,
    sent: Timestamp,
    pub(super) revision: Revision,
    /// A time by which the write had been stored.
    pub(super) stored: Timestamp,
}

impl<'a> View<'a> {
    /// The write that made this version of the node or, if its answer was lost, each that may have.
    pub(super) fn behind<T>(history: &'a History, node: &str, version: &Version<T>) -> Vec<Self> {
        let with = |outcome: Outcome| -> Vec<Self> {
            let writes = (history.processes.iter())
                .flat_map(|process| process.writes.iter().map(move |write| (process, write)));
            writes
                .filter(|(_, write)| write.outcome == outcome && write.node == node)
                .map(|(process, write)| Self {
                    history,
                    process,
                    sent: write.sent,
                    revision: version.revision,
                    stored: version.at,
                })
                .collect()
        };
        let known = with(Outcome::Stored(version.revision));
        if known.is_empty() {
            with(Outcome::Unknown)
        } else {
            known
        }
    }

    /// The earliest that the write can have been decided on.
    pub(super) fn decided(&self) -> Timestamp {
        self.reaction_before(self.sent)
    }

    /// The revisions at which the process may have seen the watch.
    pub(super) fn window(&self, watch: &str) -> Range<Revision> {
        self.knew(watch, self.sent).min(self.revision - 1)..self.revision
    }

    /// The revision up to which the process must have read the watch by `time`; 0 for none.
    pub(super) fn knew(&self, watch: &str, time: Timestamp) -> Revision {
        let delivered = self
            .process
            .delivered
            .get(watch)
            .map_or(&[][..], Vec::as_slice);
        let until = |time| delivered.partition_point(|(at, _)| *at <= time);
        let Some(first) = until(self.reaction_before(time)).checked_sub(1) else {
            return 0;
        };
        let revisions = delivered[first..until(time)]
            .iter()
            .map(|(_, revision)| *revision);
        revisions.min().unwrap_or_default()
    }

    /// Whether the watch had reached the revision this long before the write, or began there.
    pub(super) fn had_known(&self, watch: &str, revision: Revision, long: SignedDuration) -> bool {
        let delivered = self.process.delivered.get(watch).into_iter().flatten();
        let first = delivered
            .enumerate()
            .find(|(_, (_, reached))| *reached >= revision);
        first.is_some_and(|(index, (at, _))| index == 0 || *at + long <= self.sent)
    }

    fn reaction_before(&self, time: Timestamp) -> Timestamp {
        let mut idle: Vec<_> = (self.process.pauses.iter().chain(&self.history.stalls)).collect();
        idle.sort_by_key(|spell| spell.end);
        let (mut cursor, mut left) = (time, REACTION);
        for spell in idle.into_iter().rev() {
            let running = cursor.duration_since(spell.end).max(SignedDuration::ZERO);
            if running >= left {
                break;
            }
            (cursor, left) = (cursor.min(spell.start), left - running);
        }
        cursor - left
    }
}

pub(super) fn is_controller_write(timeline: &Timeline<Node>, version: &Version<Node>) -> bool {
    let stamp = |node: &Node| node.metadata.time(STAMP);
    let before = timeline.at(version.revision - 1).map(stamp);
    before.is_some() && before == version.object.as_ref().map(stamp)
}
