//! The node must reach the devices that the pod's claims have, and have free ones for the rest.

#[cfg(test)]
mod tests;

use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    object::{DeviceClaim, Kind},
};

use crate::{
    admission::is_extended,
    devices::{Lack, PLUGIN, PodClaim},
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
    node_set::{NodeSet, without},
    state::{
        ClusterState,
        dra::allocator::Verdict,
        resource_claims::{ClaimStatus, IMPLICIT},
    },
};

pub(super) const FILTER: Filter = Filter {
    name: PLUGIN,
    refuses_when: "It cannot reach the devices that a ResourceClaim has, or has too few free ones for a claim or an extended resource",
    applied_by: &[Placer::Scheduler, Placer::Kubelet],
    reads: &[],
    check,
};

/// `ResourceClaimReservedForMaxSize`.
const MOST_USERS: usize = 256;

/// Preemption frees no device, so each reason is one that it cannot resolve.
fn refuse(result: &mut FilterResult<'_>, nodes: NodeSet, why: Str) {
    result.reject(nodes, move |_| FailureReason::Other(why.clone()));
}

fn report(result: &mut FilterResult<'_>, nodes: &NodeSet, lack: Lack) {
    match lack {
        Lack::Certain(why) => refuse(result, nodes.clone(), why),
        Lack::Unknown(why) => result.unchecked_on(nodes.clone(), why),
    }
}

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let (state, namespace) = (pod.state, pod.pod.namespace);
    check_unread_classes(pod, result);
    if !state.resource_claims.concern(pod.pod.spec) {
        return;
    }
    if pod.placer == Placer::Kubelet {
        if !pod.workload.stored || pod.workload.kind != Kind::Pod {
            result.unchecked("no scheduler allocates devices for a pod that names its node");
        }
        return;
    }
    for (name, _) in pod.pod.spec.demand() {
        if name.starts_with(IMPLICIT) {
            result.unchecked(format!("Kubernetes 1.34 binds a pod that requests {name} without giving it a device, and later versions may find none"));
        }
    }
    let (all, mut unallocated, mut unmade) = (state.all_nodes(), Vec::new(), Vec::new());
    for claim in state.resource_claims_of(pod.pod) {
        let claim = match claim {
            Ok(claim) => claim,
            Err(lack) => {
                report(result, &all, lack);
                continue;
            }
        };
        let status = state.resource_claims.status(claim.id);
        if claim.kind == Kind::ResourceClaim && claim.metadata.deleted.is_some() {
            refuse(
                result,
                all.clone(),
                format_smolstr!("{} is being deleted", claim.object()),
            );
        }
        if let Some(status) = status.filter(|own| own.is_allocated) {
            check_allocated(pod, &claim, status, result);
            continue;
        }
        unmade.extend(status.is_none().then_some(claim.devices));
        for text in claim.devices.alternatives().flat_map(|own| &own.selectors) {
            if let Some(flaw) = state.resource_claims.inventory.flaw(text) {
                result.unchecked(format!("a selector of {} {flaw}", claim.object()));
            }
        }
        unallocated.push(claim.devices.clone());
    }
    for (nodes, extended) in state.extended_claims(pod.pod.spec) {
        let extended = Some(&extended).filter(|own| !own.requests.is_empty());
        let new: Vec<_> = unmade.iter().copied().chain(extended).collect();
        if let Some(lack) = state.refusal_of_resource_claims(namespace, &new) {
            report(result, &nodes, lack);
        }
        let claims: Vec<_> = unallocated.iter().chain(extended).cloned().collect();
        if claims.iter().any(|claim| !claim.requests.is_empty()) {
            check_unallocated(state, &claims, nodes, result);
        }
    }
}

/// A class that could not be read may back an extended resource that no node has.
fn check_unread_classes(pod: &Candidate<'_>, result: &mut FilterResult<'_>) {
    let snapshot = pod.state.snapshot;
    let Some(why) = snapshot.gaps(Kind::DeviceClass, &Str::default()).next() else {
        return;
    };
    let is_nowhere = |name: &str| {
        snapshot
            .hosts
            .iter()
            .all(|host| host.node.allocatable.get(name).is_none())
    };
    if (pod.pod.spec.demand().iter()).any(|(name, _)| is_extended(name) && is_nowhere(name)) {
        result.unchecked(why);
    }
}

fn check_allocated(
    pod: &Candidate<'_>,
    claim: &PodClaim<'_>,
    status: &ClaimStatus,
    result: &mut FilterResult<'_>,
) {
    let (state, object) = (pod.state, claim.object());
    let stored = state
        .snapshot
        .resource_claims
        .get(&object.namespace, &object.name);
    let is_reserved = pod.pod.ordinal.is_none()
        && stored.is_some_and(|own| own.reserved_for.contains(pod.pod.name));
    let others = status.users.saturating_sub(is_reserved.into());
    if others >= MOST_USERS {
        refuse(
            result,
            state.all_nodes(),
            format_smolstr!("{object} is in use by {MOST_USERS} pods, which is the limit"),
        );
    }
    let Some(nodes) = &status.nodes else { return };
    let mut elsewhere = state.all_nodes();
    nodes.remove_from(&mut elsewhere);
    if others == 0 {
        result.unchecked(format!(
            "no pod uses {object}, so the scheduler may give it other devices"
        ));
    }
    refuse(
        result,
        elsewhere,
        format_smolstr!("the node cannot reach the devices of {object}"),
    );
}

fn check_unallocated(
    state: &ClusterState<'_>,
    claims: &[DeviceClaim],
    nodes: NodeSet,
    result: &mut FilterResult<'_>,
) {
    let (snapshot, own) = (state.snapshot, &state.resource_claims);
    let mut is_known = true;
    for request in claims.iter().flat_map(DeviceClaim::alternatives) {
        if !snapshot.device_classes.contains_key(&request.class) {
            report(
                result,
                &nodes,
                state.lack_of(Kind::DeviceClass, "", &request.class),
            );
            is_known = false;
        }
    }
    let has_none =
        snapshot.resource_slices.is_empty() && !snapshot.listed.contains(&Kind::ResourceSlice);
    let gap = snapshot.gaps(Kind::ResourceSlice, &Str::default()).next();
    if let Some(why) = gap.or_else(|| has_none.then(|| "no ResourceSlice is in the input".into())) {
        return result.unchecked_on(nodes, why);
    }
    if !is_known {
        return;
    }
    result.unchecked_on(
        &nodes & &state.pools,
        "the devices of a pool's new node are not known",
    );
    let nodes = state.without_pools(nodes);
    (own.inventory.doubts.iter()).for_each(|why| result.unchecked(why.clone()));
    (own.doubts.iter()).for_each(|why| result.unchecked_on(nodes.clone(), why.clone()));
    if own.has_guessed {
        result.unchecked("which devices other new pods get is not certain");
    }
    for (verdict, having) in own.verdicts.of(&own.allocator(claims)) {
        let having = &having & &nodes;
        match verdict {
            _ if having.is_clear() => {}
            Verdict::Fits => {}
            Verdict::Refused(why) => refuse(result, having, why),
            Verdict::Unchecked(why) => result.unchecked_on(having, why),
            Verdict::Aborts(why) => {
                let doubt =
                    format!("the scheduler gives up on the pod if it tries a node where {why}");
                result.unchecked_on(without(state.all_nodes(), &having), doubt);
                refuse(result, having, why);
            }
        }
    }
}
