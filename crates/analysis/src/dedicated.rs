//! What several answers say of dedicated pools.

use taintgate_model::{
    Snapshot, Str,
    dedicated::{DedicatedPool, Membership, PolicyAction},
    object::{Kind, Workload},
    well_known::is_transient,
};
use taintgate_scheduler::{ClusterState, NewPod, NodeSet};

use crate::gated::GatedSnapshot;

/// The hosts that have the pool's labels.
pub(crate) fn hosts_of(pool: &DedicatedPool, state: &ClusterState<'_>) -> NodeSet {
    state.set_of(
        (0..state.host_count())
            .filter(|host| pool.node_selector.matches(&state.host(*host).node.labels)),
    )
}

/// The hosts where a pod of the workload could ever run, once there is room and taints that pass have passed.
pub(crate) fn reach(
    snapshot: &GatedSnapshot,
    state: &ClusterState<'_>,
    workload: &Workload,
    pool: &DedicatedPool,
) -> NodeSet {
    if is_yet_to_be_created(workload) && NewPod::of(workload).denial(snapshot).is_some() {
        return state.no_nodes();
    }
    let lasts =
        |key: &Str| *key == pool.taint_key || !is_transient(key) && !snapshot.is_startup_key(key);
    state.fit(workload).within_reach(lasts)
}

/// Whether admission will see another pod of it.
pub(crate) fn is_yet_to_be_created(workload: &Workload) -> bool {
    workload.kind != Kind::Pod || !workload.stored
}

/// What the policies do to the workload's next pod, short of refusing it.
pub(crate) fn notes(snapshot: &Snapshot, workload: &Workload) -> Vec<String> {
    let (pod, mut notes) = (NewPod::of(workload), Vec::new());
    for pool in snapshot
        .dedicated_pools
        .iter()
        .filter(|_| is_yet_to_be_created(workload))
    {
        let breaches = pod.breaches(pool, snapshot);
        if pool.policies.inject
            && !pod.of_daemon_set
            && breaches.is_empty()
            && pool.membership(pod.namespace) == Membership::Member
        {
            notes.push(format!(
                "The pool {} gives this namespace's new pods the selector {} and a toleration of {}.",
                pool.name, pool.node_selector, pool.taint_key
            ));
        }
        let tolerated = breaches.into_iter().filter(|own| {
            own.action()
                .is_some_and(|action| action < PolicyAction::Deny)
        });
        notes.extend(tolerated.map(|breach| {
            format!("Its pods will be refused once the pool's action is Deny: {breach}.")
        }));
    }
    notes
}
