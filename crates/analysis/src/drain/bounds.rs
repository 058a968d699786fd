//! When a drain's outcome is certain without trying orders and ties.

use std::{
    collections::{BTreeMap, HashSet},
    ptr,
};

use taintgate_model::Str;
use taintgate_scheduler::{ClusterState, Replacement};

/// What they request in all, in the scheduler's units.
fn total(replacements: &[&Replacement<'_>]) -> BTreeMap<Str, f64> {
    let mut total = BTreeMap::from([("pods".into(), replacements.len() as f64)]);
    for (name, amount) in replacements
        .iter()
        .flat_map(|own| own.pod().workload.spec.demand())
    {
        *total.entry(name).or_default() += amount as f64;
    }
    total
}

/// One of each kind of pod among them.
fn distinct<'r, 'a>(
    replacements: &'r [&'r Replacement<'a>],
) -> impl Iterator<Item = &'r Replacement<'a>> {
    let mut seen = HashSet::new();
    replacements.iter().copied().filter(move |own| {
        let workload = &own.pod().workload;
        seen.insert((
            workload.namespace.clone(),
            ptr::from_ref(&*workload.spec),
            ptr::from_ref(&*workload.labels),
        ))
    })
}

/// Whether each has a node however the others land. `state` has the nodes shut.
///
/// To keep a pod off a node, the others must take a certain share of all that they request of some
/// resource. Each resource has a whole of 1 to give, so shares that add up to more than the number
/// of resources cannot all be taken.
pub(super) fn has_room_to_spare(
    state: &ClusterState<'_>,
    replacements: &[&Replacement<'_>],
) -> bool {
    let has_quota = |own: &Replacement<'_>| {
        state
            .snapshot()
            .quotas
            .within(&own.pod().workload.namespace)
            .next()
            .is_some()
    };
    if replacements
        .iter()
        .any(|own| !own.needs_only_room(state) || has_quota(own))
    {
        return false;
    }
    let total = total(replacements);
    distinct(replacements).all(|own| {
        let mut demand = own.pod().workload.spec.demand();
        demand.push(("pods".into(), 1));
        let share = |node: usize| {
            let each = demand.iter().map(|(name, amount)| {
                (state.free(node, name).scheduled(name) - amount + 1) as f64
                    / (total[name] - *amount as f64)
            });
            each.fold(f64::INFINITY, f64::min)
        };
        let (fit, mut sum) = (own.pod().fit(state), 0.0);
        fit.feasible()
            .ones()
            .filter(|node| state.host(*node).is_sized())
            .any(|node| {
                let share = share(node);
                sum += share;
                share > 1.0 || sum > demand.len() as f64
            })
    })
}

/// A resource of which the nodes that could take any of them have less than they request in all.
/// It proves nothing if they can preempt, or if a pool can grow.
pub(super) fn lacking_in_all(
    state: &ClusterState<'_>,
    replacements: &[&Replacement<'_>],
) -> Option<Str> {
    let priority = |own: &&Replacement<'_>| own.pod().workload.spec.priority.unwrap_or(0);
    let lowest = state
        .snapshot()
        .pods()
        .map(|pod| pod.spec.priority.unwrap_or(0))
        .min();
    if replacements
        .iter()
        .any(|own| !own.needs_only_room(state) || Some(priority(own)) > lowest)
    {
        return None;
    }
    // What is not kept off for want of room, or of a quota that an eviction would free.
    let nodes = distinct(replacements).fold(state.no_nodes(), |all, own| {
        &all | &own
            .pod()
            .fit(state)
            .without(|reason| !reason.is_resolvable() && !reason.is_at_creation())
    });
    let free = |name: &Str| {
        nodes
            .ones()
            .map(|node| state.free(node, name).scheduled(name) as f64)
            .sum::<f64>()
    };
    let all_sized = nodes.ones().all(|node| state.host(node).is_sized());
    total(replacements)
        .into_iter()
        .find(|(name, amount)| all_sized && free(name) < *amount)
        .map(|(name, _)| name)
}
