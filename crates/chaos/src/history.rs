//! All that a run records, and all that the checker knows.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use crate::objects::{DaemonSet, Gate, Lease, Node, Pod};

/// etcd numbers all writes, to objects of every kind, in one order.
pub(crate) type Revision = u64;

pub(crate) type SharedHistory = Arc<Mutex<History>>;

#[derive(Debug, Default, Serialize)]
pub(crate) struct History {
    /// Every write up to this one is here.
    pub(crate) revision: Revision,
    pub(crate) nodes: Timelines<Node>,
    pub(crate) pods: Timelines<Pod>,
    pub(crate) daemon_sets: Timelines<DaemonSet>,
    pub(crate) gates: Timelines<Gate>,
    pub(crate) lease: Timeline<Lease>,
    /// One for each controller process that was started.
    pub(crate) processes: Vec<Process>,
    /// When the whole machine was too busy to run a sleeping thread.
    pub(crate) stalls: Vec<Range<Timestamp>>,
    /// What was done to the cluster, for whoever has to explain a failure.
    pub(crate) faults: Vec<(Timestamp, String)>,
}

/// By name.
pub(crate) type Timelines<T> = BTreeMap<String, Timeline<T>>;

/// Everything that one name has stood for, oldest first.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Timeline<T>(pub(crate) Vec<Version<T>>);

#[derive(Debug, Serialize)]
pub(crate) struct Version<T> {
    pub(crate) revision: Revision,
    /// When it was recorded, which is a little after it was stored.
    pub(crate) at: Timestamp,
    /// `None` for a deletion.
    pub(crate) object: Option<T>,
}

impl<T> Timeline<T> {
    /// The versions up to and including `revision`.
    pub(crate) fn until(&self, revision: Revision) -> &[Version<T>] {
        &self.0[..self.0.partition_point(|v| v.revision <= revision)]
    }

    pub(crate) fn at(&self, revision: Revision) -> Option<&T> {
        self.until(revision).last()?.object.as_ref()
    }

    /// The versions that were current at some revision of the range.
    pub(crate) fn during(&self, range: &Range<Revision>) -> &[Version<T>] {
        let first = self.until(range.start).len().saturating_sub(1);
        self.until(range.end - 1).get(first..).unwrap_or_default()
    }
}

/// One revision for each state that these objects were in, together, during the range.
pub(crate) fn states<T>(timelines: &Timelines<T>, range: &Range<Revision>) -> Vec<Revision> {
    let changes = timelines.values().flat_map(|one| one.during(range));
    let later = (changes.map(|version| version.revision)).filter(|at| *at > range.start);
    later.chain([range.start]).collect()
}

/// The objects that exist at the revision, with their names.
pub(crate) fn all_at<T>(
    timelines: &Timelines<T>,
    revision: Revision,
) -> impl Iterator<Item = (&String, &T)> {
    (timelines.iter()).filter_map(move |(name, one)| Some((name, one.at(revision)?)))
}

/// What one controller's proxy saw pass.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Process {
    /// For `nodes`, `taintgates` and each agent's name: up to which revision the controller had been
    /// told of them, and when. A watch that resumes further back takes some of that back.
    pub(crate) delivered: BTreeMap<String, Vec<(Timestamp, Revision)>>,
    /// Its writes to nodes that were sent on to the API server.
    pub(crate) writes: Vec<Write>,
    pub(crate) pauses: Vec<Range<Timestamp>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Write {
    pub(crate) node: String,
    /// When it reached the proxy.
    pub(crate) sent: Timestamp,
    pub(crate) outcome: Outcome,
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) enum Outcome {
    Unknown,
    Refused,
    Stored(Revision),
}
