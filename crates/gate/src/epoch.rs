//! Which pod statuses can be believed.
//!
//! A pod's status outlives the kubelet that wrote it: across a reboot, a spell of silence, even the
//! replacement of the node by another of the same name. The *epoch* is the latest such break.

use std::time::Duration;

use taintgate_model::{
    Str,
    object::{Agent, Node},
    time::{Timestamp, after, whole_second},
};

use crate::cause::PodProblem;

/// A kubelet that has been Ready for this long has corrected every pod's status.
const SETTLE: Duration = Duration::from_secs(60);

/// What we have seen of one node's life.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Epoch {
    /// Only a node in a file lacks it.
    created: Option<Timestamp>,
    /// Our first sight of the node. Unlike `created`, it is by our own clock.
    first_seen: Timestamp,
    /// The latest reboot or return from silence that a controller noticed.
    pub(crate) interrupted: Option<Timestamp>,
    boot_id: Str,
    silent: bool,
    ready_since: Option<Timestamp>,
    settled: bool,
}

impl Epoch {
    /// The first sight of a node, which is no change.
    pub(crate) fn new(node: &Node, now: Timestamp) -> Self {
        let ready_since = node.ready_since.map_or(now, |since| since.min(now));
        Self {
            created: node.created,
            first_seen: now,
            interrupted: None,
            boot_id: node.boot_id.clone(),
            silent: node.ready_is("Unknown"),
            ready_since: node.ready_is("True").then_some(ready_since),
            settled: false,
        }
    }

    /// Takes in the node as it is now.
    pub(crate) fn observe(&mut self, node: &Node, now: Timestamp) {
        self.settled = self.is_settled(now);
        let silent = node.ready_is("Unknown");
        // Only Unknown counts, not False: a CNI agent is up before its node can be Ready.
        if self.silent && !silent {
            self.interrupt(now);
        }
        self.silent = silent;
        if !node.boot_id.is_empty() && node.boot_id != self.boot_id {
            if !self.boot_id.is_empty() {
                self.interrupt(now);
            }
            self.boot_id = node.boot_id.clone();
        }
        self.ready_since = (node.ready_is("True")).then(|| self.ready_since.unwrap_or(now));
    }

    /// Starts a new epoch, unless the present one is later.
    pub(crate) fn interrupt(&mut self, at: Timestamp) {
        if self.interrupted < Some(at) {
            self.interrupted = Some(at);
            self.settled = false;
        }
    }

    /// Takes over the epoch that an earlier controller stored. One that lies further ahead than
    /// two clocks may differ is damage, and would hold the node until then.
    pub(crate) fn resume(&mut self, stored: Timestamp, now: Timestamp) {
        if stored <= after(now, SETTLE) {
            self.interrupt(stored);
        }
    }

    /// When every pod on the node becomes believable, if the node stays Ready.
    pub(crate) fn settles_at(&self) -> Option<Timestamp> {
        Some(after(self.start()?.max(self.ready_since?), SETTLE))
    }

    /// Why the pod does not count as live, if it does not.
    pub(crate) fn problem(&self, pod: &Agent, now: Timestamp) -> Option<PodProblem> {
        if pod.terminating {
            Some(PodProblem::Terminating)
        } else if !pod.ready {
            Some(PodProblem::NotReady(pod.reason.clone()))
        } else if self.silent {
            Some(PodProblem::NodeSilent)
        } else {
            (!self.is_fresh(pod, now)).then_some(PodProblem::Stale)
        }
    }

    fn start(&self) -> Option<Timestamp> {
        self.interrupted.max(self.created)
    }

    fn is_settled(&self, now: Timestamp) -> bool {
        self.settled || self.settles_at().is_some_and(|at| at <= now)
    }

    fn is_fresh(&self, pod: &Agent, now: Timestamp) -> bool {
        let latest_sign = pod.created.max(pod.ready_since).max(pod.started);
        latest_sign >= self.start().map(whole_second)
            || pod.seen_to_change > self.interrupted.max(Some(self.first_seen))
            || self.is_settled(now)
    }
}
