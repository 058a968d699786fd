//! Required pod affinity and anti-affinity, the pod's own and that of the pods already bound.

use std::{collections::BTreeMap, slice};

use taintgate_model::{
    Str,
    object::{Kind, PodTerm},
    text::joined,
};

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, NEW_REVISION, POOL_HAS_NO_PLACE, Placer},
    node_set::{NodeSet, complement},
    pod_terms::{UnknownNamespace, matches_all},
    state::{ClusterState, pods::PodGroup},
};

pub(super) const FILTER: Filter = Filter {
    name: "InterPodAffinity",
    refuses_when: "Its domain lacks a pod that this one must be near, or has one that either must avoid",
    applied_by: &[Placer::Scheduler],
    reads: &[Kind::Node, Kind::Pod],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let (state, affinity) = (pod.state, &pod.placement.affinity);
    if state.snapshot.unread.contains_key(&Kind::Pod) {
        return;
    }
    if pod.counts_a_new_revision() {
        result.unchecked(NEW_REVISION);
    }
    let has_terms = !(affinity.pod_affinity.required.is_empty()
        && affinity.pod_anti_affinity.required.is_empty());
    if has_terms || state.pods.avoiding(&pod.workload.labels).next().is_some() {
        result.unchecked_on(state.pools.clone(), POOL_HAS_NO_PLACE);
    }
    match rejections(pod) {
        Ok(found) => (found.into_iter())
            .for_each(|(nodes, reason)| result.reject(nodes, move |_| reason.clone())),
        Err(UnknownNamespace(name)) => {
            result.unchecked(format!("the labels of namespace {name} are not known"))
        }
    }
}

fn rejections(pod: &Candidate<'_>) -> Result<Vec<(NodeSet, FailureReason)>, UnknownNamespace> {
    let (state, affinity, itself) = (pod.state, &pod.placement.affinity, pod.pod);
    let mut found = Vec::new();

    // One pod must match every term. With none anywhere, a pod that matches itself may be first.
    let terms = &affinity.pod_affinity.required;
    let partners = matching_all(pod, terms)?;
    let mut near: Vec<_> = terms
        .iter()
        .map(|term| near_to(state, &term.topology_key, &partners))
        .collect();
    if near.iter().all(NodeSet::is_clear)
        && matches_all(state.snapshot, terms, itself.namespace, itself.identity())?
    {
        near = terms
            .iter()
            .map(|term| state.labels.with_key(&term.topology_key))
            .collect();
    }
    if let Some(served) = near.into_iter().reduce(|a, b| &a & &b) {
        let keys = joined(terms.iter().map(|term| &term.topology_key), " and ");
        found.push((
            state.without_pools(complement(served)),
            FailureReason::Affinity(keys.into()),
        ));
    }

    for term in &affinity.pod_anti_affinity.required {
        let (key, avoided) = (
            &term.topology_key,
            matching_all(pod, slice::from_ref(term))?,
        );
        found.push((
            near_to(state, key, &avoided),
            FailureReason::AntiAffinity(key.clone()),
        ));
    }
    let mut avoiding: BTreeMap<&Str, Vec<&PodGroup<'_>>> = BTreeMap::new();
    for (group, term, _) in state.pods.avoiding(itself.labels) {
        if matches_all(
            state.snapshot,
            slice::from_ref(term),
            group.pod.namespace,
            itself.identity(),
        )? {
            avoiding.entry(&term.topology_key).or_default().push(group);
        }
    }
    for (key, groups) in avoiding {
        found.push((
            near_to(state, key, &groups),
            FailureReason::Repelled(key.clone()),
        ));
    }
    Ok(found)
}

/// The nodes that share a domain with one of these pods.
fn near_to(state: &ClusterState<'_>, key: &str, groups: &[&PodGroup<'_>]) -> NodeSet {
    let Some(topology) = state.labels.topology(key) else {
        return state.no_nodes();
    };
    let nodes = groups.iter().flat_map(|group| group.nodes.nodes());
    let mut domains: Vec<u32> = nodes.filter_map(|node| topology.domains[node]).collect();
    domains.sort_unstable();
    domains.dedup();
    state.without_pools(topology.nodes_in(domains))
}

/// The bound pods that match all of these terms of the pod's.
fn matching_all<'s>(
    pod: &Candidate<'s>,
    terms: &[PodTerm],
) -> Result<Vec<&'s PodGroup<'s>>, UnknownNamespace> {
    let selector = terms.first().and_then(|term| term.label_selector.as_ref());
    let mut found = Vec::new();
    for group in selector
        .into_iter()
        .flat_map(|selector| pod.state.pods.matching(selector))
    {
        if matches_all(
            pod.state.snapshot,
            terms,
            &pod.workload.namespace,
            group.pod.identity(),
        )? {
            found.push(group);
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, bound, node};

    use serde_json::json;

    #[test]
    fn terms_bind_by_domain_and_in_both_directions() {
        let with = |kind: &str, app: &str, key: &str| {
            let term = json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key});
            json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
        };
        let mut elsewhere = bound("b", json!({"app": "db"}), json!({}));
        elsewhere["metadata"]["namespace"] = "other".into();
        let cluster = TestCluster::new([
            node("a1", json!({"zone": "a", "host": "a1"}), &[]),
            node("a2", json!({"zone": "a", "host": "a2"}), &[]),
            node("b", json!({"zone": "b", "host": "b"}), &[]),
            node("c", json!({"zone": "c", "host": "c"}), &[]),
            node("none", json!({}), &[]),
            bound("a1", json!({"app": "db"}), json!({})),
            bound("c", json!({}), with("podAntiAffinity", "web", "zone")),
            elsewhere,
        ]);
        for (spec, expected) in [
            (json!({}), "a1 a2 b none"),
            (with("podAffinity", "db", "zone"), "a1 a2"),
            (with("podAffinity", "db", "host"), "a1"),
            (with("podAffinity", "absent", "zone"), ""),
            (with("podAffinity", "web", "zone"), "a1 a2 b"),
            (with("podAntiAffinity", "db", "zone"), "b none"),
            (with("podAntiAffinity", "db", "host"), "a2 b none"),
        ] {
            assert_eq!(
                cluster.passing("InterPodAffinity", spec.clone()),
                expected,
                "{spec}"
            );
        }
    }
}
