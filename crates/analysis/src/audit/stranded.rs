//! The workloads that have nowhere to run once the team is kept on the pool, and others off it.

use taintgate_model::{
    dedicated::{DedicatedPool, Membership},
    object::{Pod, Workload},
};
use taintgate_scheduler::{ClusterState, FailureReason, NodeSet, without};

use crate::dedicated::is_yet_to_be_created;

/// Why the workload's next pod would stay Pending, whatever room there is. `inside` is the pool's hosts.
pub(super) fn why_stranded(
    state: &ClusterState<'_>,
    pool: &DedicatedPool,
    inside: &NodeSet,
    workload: &Workload,
) -> Option<String> {
    let (spec, membership) = (&workload.spec, pool.membership(&workload.namespace));
    let placement = &spec.placement;
    let is_free = spec.volumes.is_empty()
        && placement.node_name.is_empty()
        && placement.node_selector.is_empty()
        && placement.affinity.required_terms().is_none();
    if is_free || membership == Membership::Exempt || !is_yet_to_be_created(workload) {
        return None;
    }
    let (allowed, place) = match membership {
        Membership::Member => (inside.clone(), "on the pool"),
        _ => (without(state.all_nodes(), inside), "outside the pool"),
    };
    let example = allowed.minimum()?;
    let fit = state.fit(workload);
    let wanted = fit.wanted();
    let usable = &wanted & &allowed;
    if usable.is_clear() {
        // An outsider that fits nowhere at all is no concern of this pool's.
        let concerns_us = membership == Membership::Member || !wanted.is_clear();
        let outcome = fit.on(example);
        let reason = outcome.reasons().find(|own| own.is_by_choice());
        return concerns_us.then(|| {
            format!(
                "it cannot run {place}: {}",
                reason.map(ToString::to_string).unwrap_or_default()
            )
        });
    }
    let blocked = fit.blocked_by_taints(|key| *key == pool.taint_key);
    if membership == Membership::Member && wanted.is_subset(&blocked) {
        return Some(format!(
            "it selects only the pool, and does not tolerate {}",
            pool.taint_key
        ));
    }
    // Each pod of a StatefulSet goes back to a volume of its own.
    let snapshot = state.snapshot();
    let is_misplaced = |pod: &&Pod| {
        let host = pod.node().and_then(|node| snapshot.host_index(node));
        host.is_none_or(|host| !allowed.contains(host))
    };
    let pods = (workload.pods.iter().chain(&workload.old_pods))
        .filter(|_| workload.ordinals.is_some() && !spec.volumes.is_empty())
        .map(|pod| &*snapshot.pods[*pod]);
    pods.filter(is_misplaced).find_map(|pod| {
        let next = Workload {
            spec: pod.spec.clone(),
            stored: false,
            ..Workload::of_pod(pod)
        };
        let is_elsewhere = |own: &FailureReason| matches!(own, FailureReason::VolumeElsewhere(_));
        let fit = state.fit(&next);
        let tied = fit.without(is_elsewhere).is_disjoint(&usable);
        let outcome = fit.on(usable.minimum().filter(|_| tied)?);
        let reason = outcome.reasons().find(|own| is_elsewhere(own))?;
        Some(format!(
            "its pod {} cannot run {place}: {reason}",
            pod.state.name
        ))
    })
}
