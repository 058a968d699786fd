//! The pod's topology spread constraints that say `DoNotSchedule`.

use taintgate_model::object::{Kind, Spread};

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, NEW_REVISION, POOL_HAS_NO_PLACE, Placer},
    node_set::{NodeSet, complement},
    pod_terms::add_own_values,
    state::BLOCKING,
};

pub(super) const FILTER: Filter = Filter {
    name: "PodTopologySpread",
    refuses_when: "It lacks a topology key of the pod, or its domain would exceed `maxSkew`",
    applied_by: &[Placer::Scheduler],
    reads: &[Kind::Node, Kind::Pod],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let (state, constraints) = (pod.state, &pod.workload.spec.spread);
    if state.snapshot.unread.contains_key(&Kind::Pod) {
        return;
    }
    if pod.counts_a_new_revision() {
        result.unchecked(NEW_REVISION);
    }
    // A node counts only if it has the label of every constraint.
    let with_keys = constraints
        .iter()
        .map(|constraint| state.labels.with_key(&constraint.topology_key));
    let Some(labelled) = with_keys.reduce(|a, b| &a & &b) else {
        return;
    };
    for constraint in constraints {
        let key = &constraint.topology_key;
        let unlabelled = state.without_pools(complement(state.labels.with_key(key)));
        result.reject(unlabelled, |_| FailureReason::SpreadLabel(key.clone()));
        let counted = counted_nodes(pod, constraint, state.without_pools(labelled.clone()));
        result.reject(too_skewed(pod, constraint, counted), |_| {
            FailureReason::Skew(key.clone(), constraint.max_skew)
        });
    }
    result.unchecked_on(state.pools.clone(), POOL_HAS_NO_PLACE);
}

/// `matchNodeInclusionPolicies`.
pub(crate) fn counted_nodes(
    pod: &Candidate<'_>,
    constraint: &Spread,
    mut nodes: NodeSet,
) -> NodeSet {
    if constraint.node_affinity_policy.as_deref() != Some("Ignore") {
        nodes.intersect_with(&pod.state.labels.accepted_by(pod.placement));
        // A DaemonSet's pod has an affinity for its own node, so no other counts.
        if let Some(node) = pod.pinned {
            nodes.intersect_with(&pod.state.set_of([node]));
        }
    }
    if constraint.node_taints_policy.as_deref() == Some("Honor") {
        nodes.difference_with(
            &pod.state
                .taints
                .any_untolerated(&pod.placement.tolerations, BLOCKING),
        );
    }
    nodes
}

fn too_skewed(pod: &Candidate<'_>, constraint: &Spread, counted: NodeSet) -> NodeSet {
    let (state, workload, key) = (pod.state, pod.workload, &constraint.topology_key);
    let mut selector = constraint.label_selector.clone();
    add_own_values(
        &mut selector,
        &constraint.match_label_keys,
        "In",
        &workload.labels,
    );
    // An empty selector matches the pod itself, yet counts no others.
    let groups = (selector
        .iter()
        .filter(|s| !s.is_empty())
        .flat_map(|s| state.pods.matching(s)))
    .filter(|group| *group.pod.namespace == workload.namespace && !group.pod.terminating);
    let Some(topology) = state.labels.topology(key) else {
        return state.no_nodes();
    };
    let on_counted = groups
        .flat_map(|group| group.nodes.iter())
        .filter(|(node, _)| counted.contains(*node));
    let mut counts: Vec<(u32, i64)> = on_counted
        .filter_map(|(node, pods)| Some((topology.domains[node]?, pods)))
        .collect();
    counts.sort_unstable();
    counts.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
        next.0 == kept.0
    });
    let occupied = topology.nodes_in(counts.iter().map(|(domain, _)| *domain));
    let none_empty =
        counted.is_subset(&occupied) && counts.len() >= constraint.min_domains.unwrap_or(1);
    let least = counts
        .iter()
        .map(|(_, count)| count)
        .min()
        .filter(|_| none_empty)
        .unwrap_or(&0);
    let itself = i64::from(selector.is_some_and(|selector| selector.matches(&workload.labels)));
    let exceeds = |count: i64| count + itself - least > constraint.max_skew;
    match exceeds(0) {
        true => state.without_pools(state.labels.with_key(key)),
        false => {
            let full = counts.iter().filter(|(_, count)| exceeds(*count));
            state.without_pools(topology.nodes_in(full.map(|(domain, _)| *domain)))
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, bound, node};

    use serde_json::json;

    #[test]
    fn the_skew_is_counted_from_the_emptiest_domain_that_counts() {
        let replica = |node| bound(node, json!({"app": "web"}), json!({}));
        let cluster = TestCluster::new([
            node("a", json!({"zone": "a", "team": "x"}), &[]),
            node("b", json!({"zone": "b", "team": "x"}), &[]),
            node("c", json!({"zone": "c"}), &["shut:NoSchedule"]),
            node("none", json!({}), &[]),
            replica("a"),
            replica("a"),
            replica("b"),
        ]);
        for (options, selector, expected) in [
            (json!({}), json!({}), "c"),
            (json!({"maxSkew": 2}), json!({}), "b c"),
            (json!({"nodeTaintsPolicy": "Honor"}), json!({}), "b c"),
            (
                json!({"nodeTaintsPolicy": "Honor", "minDomains": 3}),
                json!({}),
                "c",
            ),
            (json!({}), json!({"team": "x"}), "b c"),
            (
                json!({"nodeAffinityPolicy": "Ignore"}),
                json!({"team": "x"}),
                "c",
            ),
            (json!({"labelSelector": {}}), json!({}), "a b c"),
        ] {
            let mut constraint = json!({"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}});
            options
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, value)| constraint[key] = value.clone());
            let spec = json!({"nodeSelector": selector, "topologySpreadConstraints": [constraint]});
            assert_eq!(
                cluster.passing("PodTopologySpread", spec.clone()),
                expected,
                "{spec}"
            );
        }
    }
}
