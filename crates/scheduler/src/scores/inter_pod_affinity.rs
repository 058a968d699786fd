//! A domain gets the weights of the pod's preferred terms for each pod there that they match, and of
//! those pods' terms that match it.

use std::{collections::BTreeMap, slice, sync::Arc};

use taintgate_model::{Str, object::PodTerm};

use crate::{
    filter::Candidate,
    pod_terms::matches_all,
    scorer::{MAX_SCORE, Score, Scorer},
    state::{
        ClusterState,
        pods::{BoundPod, attractions, preferences},
    },
};

pub(super) const SCORE: Score = Score { weight: 2, prepare };

/// By topology key.
struct Attraction(BTreeMap<Str, Topology>);

struct Topology {
    domains: Arc<[Option<u32>]>,
    weights: BTreeMap<u32, i64>,
    /// What one more pod of this workload adds to its domain.
    of_itself: i64,
}

impl Topology {
    fn add(&mut self, node: usize, weight: i64) {
        if let Some(domain) = self.domains[node] {
            *self.weights.entry(domain).or_default() += weight;
        }
    }
}

impl Attraction {
    fn topology(&mut self, state: &ClusterState<'_>, term: &PodTerm) -> Option<&mut Topology> {
        let domains = state.labels.domains(&term.topology_key)?;
        Some(
            (self.0.entry(term.topology_key.clone())).or_insert(Topology {
                domains,
                weights: BTreeMap::new(),
                of_itself: 0,
            }),
        )
    }
}

fn prepare(pod: &Candidate<'_>) -> Option<Box<dyn Scorer>> {
    let (state, itself) = (pod.state, pod.pod);
    let selects = |term, owner: BoundPod<'_>, other: BoundPod<'_>| {
        matches_all(
            state.snapshot,
            slice::from_ref(term),
            owner.namespace,
            other.identity(),
        )
        .unwrap_or(false)
    };
    let sought = preferences(itself.spec).flat_map(|(term, weight)| {
        let groups =
            (term.label_selector.iter()).flat_map(|selector| state.pods.matching(selector));
        groups
            .filter(move |group| selects(term, itself, group.pod))
            .map(move |group| (group, term, weight))
    });
    let seeking = (state.pods.attracting(itself.labels))
        .filter(|(group, term, _)| selects(term, group.pod, itself));
    let mut attraction = Attraction(BTreeMap::new());
    for (group, term, weight) in sought.chain(seeking) {
        if let Some(topology) = attraction.topology(state, term) {
            group
                .nodes
                .iter()
                .for_each(|(node, pods)| topology.add(node, weight * pods));
        }
    }
    for (term, weight) in preferences(itself.spec).chain(attractions(itself.spec)) {
        if let Some(topology) = attraction
            .topology(state, term)
            .filter(|_| selects(term, itself, itself))
        {
            topology.of_itself += weight;
        }
    }
    (!attraction.0.is_empty()).then(|| Box::new(attraction) as _)
}

impl Scorer for Attraction {
    fn score(&self, _: &ClusterState<'_>, nodes: &[usize], scores: &mut [i64]) {
        for (node, score) in nodes.iter().zip(&mut *scores) {
            *score = (self
                .0
                .values()
                .filter_map(|own| own.weights.get(&own.domains[*node]?)))
            .sum();
        }
        let least = scores.iter().copied().min().unwrap_or(0);
        let span = scores
            .iter()
            .map(|score| score - least)
            .max()
            .unwrap_or(0)
            .max(1);
        (scores.iter_mut()).for_each(|score| {
            *score = (MAX_SCORE as f64 * ((*score - least) as f64 / span as f64)) as i64
        });
    }

    fn add_pod(&mut self, node: usize) {
        self.0
            .values_mut()
            .for_each(|own| own.add(node, own.of_itself));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{TestCluster, bound, node};

    #[test]
    fn preferences_count_in_both_directions() {
        let prefers = |kind: &str, app: &str, weight: i32| {
            let term =
                json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "zone"});
            json!({"affinity": {kind: {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": weight, "podAffinityTerm": term}]}}})
        };
        let cluster = TestCluster::new([
            node("a", json!({"zone": "a"}), &[]),
            node("b", json!({"zone": "b"}), &[]),
            node("c", json!({"zone": "c"}), &[]),
            bound("a", json!({"app": "db"}), json!({})),
            bound("b", json!({}), prefers("podAntiAffinity", "web", 10)),
        ]);
        assert_eq!(cluster.best(json!({})), "a c");
        assert_eq!(cluster.best(prefers("podAffinity", "db", 1)), "a");
        assert_eq!(cluster.best(prefers("podAntiAffinity", "db", 1)), "c");
    }
}
