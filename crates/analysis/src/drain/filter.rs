//! Which pods a drain evicts, and which need a flag first: the filters of kubectl's `drain` package.

use std::{collections::BTreeSet, time::Duration};

use taintgate_model::{
    Snapshot, Str,
    object::{Kind, Placed, Pod},
    selector::Selector,
    taint::Taint,
    time::{Timestamp, after},
};
use taintgate_scheduler::eviction;

/// The flags of `kubectl drain` that choose pods. `--ignore-daemonsets` is implied.
#[derive(Clone, Debug, Default)]
pub struct DrainOptions {
    /// `--force`.
    pub force: bool,
    /// `--delete-emptydir-data`.
    pub delete_emptydir_data: bool,
    /// `--pod-selector`.
    pub pod_selector: Selector,
    /// `--skip-wait-for-delete-timeout`.
    pub skip_deleted_after: Option<Duration>,
}

/// One drain's choice of pods.
#[derive(Clone, Debug, Default)]
pub struct DrainFilter {
    options: DrainOptions,
    /// The namespace and name of each DaemonSet that has pods, but does not exist.
    missing_daemon_sets: BTreeSet<(Str, Str)>,
}

impl DrainFilter {
    /// Where the DaemonSets could not be listed, each is taken to exist, and so its pods stay.
    pub fn new(options: DrainOptions, snapshot: &Snapshot) -> Self {
        let existing: BTreeSet<_> = (snapshot.workloads.iter())
            .filter(|workload| workload.kind == Kind::DaemonSet)
            .map(|set| (set.namespace.clone(), set.name.clone()))
            .collect();
        let known = !snapshot.unread.contains_key(&Kind::DaemonSet);
        let named = snapshot.pods().filter_map(daemon_set_of);
        Self {
            options,
            missing_daemon_sets: named
                .filter(|set| known && !existing.contains(set))
                .collect(),
        }
    }

    /// Whether nothing would make the pod again, although it has work to do.
    pub(crate) fn is_unmanaged(&self, pod: &Pod) -> bool {
        let orphaned =
            daemon_set_of(pod).is_some_and(|set| self.missing_daemon_sets.contains(&set));
        // A pod that has been surged has its replacement already.
        (pod.controller.is_none() && pod.drain.is_none() || orphaned)
            && !pod.finished
            && pod.placed != Placed::Static
    }

    /// `daemonSetFilter` and `mirrorPodFilter`.
    pub(crate) fn is_tied_to_its_node(&self, pod: &Pod) -> bool {
        pod.placed == Placed::Static
            || daemon_set_of(pod).is_some() && !pod.finished && !self.is_unmanaged(pod)
    }

    /// Why a drain of its whole node leaves the pod there, if it does.
    pub(super) fn why_it_stays(&self, pod: &Pod, now: Timestamp) -> Option<&'static str> {
        let given_up = (pod.deleted.zip(self.options.skip_deleted_after))
            .is_some_and(|(deleted, patience)| after(deleted, patience) < now);
        match pod.placed {
            Placed::Static => Some("it is a static pod"),
            _ if self.is_tied_to_its_node(pod) => Some("it belongs to a DaemonSet"),
            _ if !self.options.pod_selector.matches(&pod.labels) => {
                Some("--pod-selector leaves it out")
            }
            _ => given_up.then_some(
                "it has been terminating for longer than --skip-wait-for-delete-timeout",
            ),
        }
    }

    /// The added taint for which the drain evicts the pod, or waits for it to go.
    pub fn evicts<'a>(&self, pod: &Pod, added: &'a [Taint], now: Timestamp) -> Option<&'a Taint> {
        let placement = &pod.spec.placement;
        let unwelcome = |taint: &&Taint| {
            placement.is_blocked_by(taint)
                || eviction(placement, std::slice::from_ref(taint)).is_some()
        };
        (added.iter().find(unwelcome)).filter(|_| self.why_it_stays(pod, now).is_none())
    }

    /// Why pods like this one may not be evicted without a further flag: `localStorageFilter` and
    /// `unreplicatedFilter`.
    pub fn objection(&self, pod: &Pod) -> Option<&'static str> {
        let loses_data = pod.spec.has_empty_dir && !pod.finished;
        match (
            self.is_unmanaged(pod) && !self.options.force,
            loses_data && !self.options.delete_emptydir_data,
        ) {
            (true, true) => Some(
                "no controller would bring them back, and their emptyDir would be lost; pass --force and --delete-emptydir-data",
            ),
            (true, false) => Some("no controller would bring them back; pass --force"),
            (false, true) => Some("their emptyDir would be lost; pass --delete-emptydir-data"),
            (false, false) => None,
        }
    }
}

fn daemon_set_of(pod: &Pod) -> Option<(Str, Str)> {
    let owner = pod
        .controller
        .as_ref()
        .filter(|owner| owner.kind == Kind::DaemonSet.name())?;
    Some((pod.state.namespace.clone(), owner.name.clone()))
}
