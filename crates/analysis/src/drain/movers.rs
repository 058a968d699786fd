//! The pods that a rehearsal moves, and what holds each back.

use std::collections::{HashMap, HashSet};

use taintgate_model::{Snapshot, Str, object::Pod};
use taintgate_scheduler::Replacement;

use crate::drain::owners::{Siblings, WorkloadId, direct_owner, is_failing, siblings};

/// A pod that must leave its node.
#[derive(Clone, Debug)]
pub(super) struct Mover<'a> {
    pub(super) pod: &'a Pod,
    /// `None` if nothing makes it again.
    pub(super) replacement: Option<Replacement<'a>>,
    /// Its index among [`Movers::workloads`].
    pub(super) workload: usize,
    /// The budget that its eviction draws on, if it must keep to one.
    pub(super) budget: Option<usize>,
    /// Whether it is Ready or on its way to that. Its replacement is taken to be the same.
    pub(super) serves: bool,
    /// Whether its replacement is started before it goes.
    pub(super) surges: bool,
}

/// All that a rehearsal starts from.
#[derive(Debug, Default)]
pub(super) struct Movers<'a> {
    pub(super) list: Vec<Mover<'a>>,
    /// Each with its pods, wherever they are.
    pub(super) workloads: Vec<(WorkloadId, Siblings<'a>)>,
    /// For each budget, how many pods it lets go at once.
    pub(super) budgets: Vec<usize>,
}

pub(super) fn serves(pod: &Pod) -> bool {
    pod.state.bound && !is_failing(pod)
}

/// `None` for a pod that has no controller, or whose controller has made another already.
pub(super) fn replacement_of<'a>(
    snapshot: &'a Snapshot,
    pod: &'a Pod,
    serial: usize,
) -> Option<Replacement<'a>> {
    let owner = direct_owner(snapshot, pod);
    // A StatefulSet waits for the old pod to be gone, where the others act as soon as it is deleted.
    let replaced = pod.state.terminating
        && pod
            .controller
            .as_ref()
            .is_some_and(|owner| owner.kind != "StatefulSet");
    let is_made_again =
        pod.controller.is_some() && pod.state.daemon_set.is_none() && !pod.finished && !replaced;
    is_made_again.then(|| Replacement::of(pod, owner, serial))
}

impl<'a> Movers<'a> {
    /// With no budgets, and no surges.
    pub(super) fn new(snapshot: &'a Snapshot, pods: &[&'a Pod]) -> Self {
        let namespaces: HashSet<&Str> = pods.iter().map(|pod| &pod.state.namespace).collect();
        let (mut all, mut indices, mut movers) = (
            siblings(snapshot, &namespaces, |_| false),
            HashMap::new(),
            Self::default(),
        );
        for (serial, pod) in pods.iter().enumerate() {
            let workload = *indices
                .entry(WorkloadId::of(snapshot, pod))
                .or_insert_with_key(|id| {
                    movers
                        .workloads
                        .push((id.clone(), all.remove(id).unwrap_or_default()));
                    movers.workloads.len() - 1
                });
            movers.list.push(Mover {
                pod,
                replacement: replacement_of(snapshot, pod, serial),
                workload,
                budget: None,
                serves: serves(pod) && !pod.finished && !pod.state.terminating,
                surges: false,
            });
        }
        movers
    }
}
