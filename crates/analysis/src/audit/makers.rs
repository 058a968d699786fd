//! Whatever may yet put a pod on a node.

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use taintgate_model::{
    Snapshot, Str,
    object::{Kind, Placed, Pod, Workload},
};
use taintgate_scheduler::{Subject, apply_pool_policies};

use crate::{
    audit::report::Breakage,
    forecast::{pods_of_no_workload, subjects},
};

/// A workload, a pod without a node, or an owner that is known only by its pods.
pub(super) struct Maker<'a> {
    pub(super) kind: Str,
    pub(super) workload: Cow<'a, Workload>,
}

impl Maker<'_> {
    pub(super) fn breakage(&self, reason: String) -> Breakage {
        Breakage {
            kind: self.kind.clone(),
            namespace: self.workload.namespace.clone(),
            name: self.workload.name.clone(),
            reason,
        }
    }
}

pub(super) fn makers(snapshot: &Snapshot) -> Vec<Maker<'_>> {
    let has_a_future = |subject: &Subject<'_>| match subject {
        // An idle ReplicaSet of an operator's is an old revision. Anything else that is idle may be scaled up.
        Subject::Workload(own) => {
            !(own.finished
                || own.kind == Kind::PodTemplate
                || own.kind == Kind::ReplicaSet && own.idle && own.owner.is_some())
        }
        Subject::Pod(pod) => pod.controller.is_none() && pod.is_pending(),
    };
    let known = subjects(snapshot)
        .into_iter()
        .filter(has_a_future)
        .map(|subject| Maker {
            kind: subject.key().2.name().into(),
            workload: subject.workload(),
        });
    // While a rollout is paused or stuck, the old ReplicaSet still makes pods of its own template.
    let is_outdated = |set: &&Workload| {
        let owner = snapshot.owner_of(set).map(|own| &snapshot.workloads[own]);
        owner.is_some_and(|own| own.kind == Kind::Deployment && own.spec != set.spec) && !set.idle
    };
    let outdated = (snapshot.workloads.iter().filter(is_outdated)).map(|set| Maker {
        kind: set.kind.name().into(),
        workload: Cow::Borrowed(set),
    });
    let mut seen = HashSet::new();
    let others = pods_of_no_workload(snapshot)
        .filter(|pod| !pod.finished && !pod.state.terminating && pod.placed != Placed::Static)
        .filter_map(|pod| Some((pod, pod.controller.as_ref()?)))
        .filter(|(pod, owner)| seen.insert((&pod.state.namespace, &owner.kind, &owner.name)))
        .map(|(pod, owner)| Maker {
            kind: owner.kind.clone(),
            workload: Cow::Owned(like(snapshot, pod, &owner.name)),
        });
    let mut all: Vec<_> = known.chain(outdated).chain(others).collect();
    all.sort_by(|a, b| a.workload.key().cmp(&b.workload.key()));
    all
}

/// A workload whose next pod is like this one.
fn like(snapshot: &Snapshot, pod: &Pod, name: &Str) -> Workload {
    let (mut spec, of_daemon_set) = (pod.spec.clone(), pod.state.daemon_set.is_some());
    let own = Arc::make_mut(&mut spec);
    if pod.placed == Placed::ByName && pod.state.bound {
        own.placement.node_name = pod.state.node.clone();
    }
    if of_daemon_set {
        own.placement.affinity.clear_required_terms();
    }
    apply_pool_policies(own, &pod.state.namespace, of_daemon_set, snapshot);
    let kind = if of_daemon_set {
        Kind::DaemonSet
    } else {
        Kind::ReplicaSet
    };
    Workload::new(
        kind,
        pod.state.namespace.clone(),
        name.clone(),
        pod.labels.clone(),
        spec,
    )
}
