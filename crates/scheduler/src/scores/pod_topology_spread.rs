//! The fewer of its like a node's domains have, the better: by the pod's `ScheduleAnyway`
//! constraints or, if it has no constraints at all, by host and by zone.

use std::{collections::BTreeMap, sync::Arc};

use taintgate_model::{
    object::{Kind, Spread},
    selector::Selector,
};

use crate::{
    filter::Candidate,
    filters::pod_topology_spread::counted_nodes,
    node_set::NodeSet,
    pod_terms::add_own_values,
    scorer::{MAX_SCORE, Score, Scorer},
    state::ClusterState,
};

pub(super) const SCORE: Score = Score { weight: 2, prepare };

const HOSTNAME: &str = "kubernetes.io/hostname";

/// What a StatefulSet's controller gives its pods, and so is not in its selector.
const ADDED_LABELS: [&str; 3] = [
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
];

struct Spreading {
    constraints: Vec<Constraint>,
    /// The nodes that get a score at all.
    scored: NodeSet,
}

struct Constraint {
    domains: Arc<[Option<u32>]>,
    /// The nodes whose pods count. `None` for the hostname, where each node is counted by itself.
    counted: Option<NodeSet>,
    counts: BTreeMap<usize, i64>,
    max_skew: i64,
    selects_itself: bool,
}

/// `buildDefaultConstraints`. The template's labels stand for its controller's selector.
fn system_defaults(pod: &Candidate<'_>) -> Vec<Spread> {
    let kinds = [
        Kind::Deployment,
        Kind::ReplicaSet,
        Kind::ReplicationController,
        Kind::StatefulSet,
    ];
    let is_controlled = match (pod.workload.acts_as(), &pod.workload.owner) {
        (Kind::Pod, Some(owner)) => kinds.iter().any(|kind| kind.name() == owner.kind),
        (kind, _) => kinds.contains(&kind),
    };
    let labels = || (pod.pod.labels.iter()).filter(|(key, _)| !ADDED_LABELS.contains(key));
    let constraints = [(HOSTNAME, 3), ("topology.kubernetes.io/zone", 5)].into_iter();
    (constraints.filter(|_| pod.pod.spec.spread.is_empty() && is_controlled))
        .map(|(key, max_skew)| Spread {
            max_skew,
            topology_key: key.into(),
            label_selector: Some(Selector {
                match_labels: labels().collect(),
                ..Selector::default()
            }),
            ..Spread::default()
        })
        .collect()
}

fn prepare(pod: &Candidate<'_>) -> Option<Box<dyn Scorer>> {
    let (state, own) = (pod.state, &pod.pod.spec.preferred_spread);
    let scored = (own.iter()).fold(state.all_nodes(), |all, own| {
        &all & &state.labels.with_key(&own.topology_key)
    });
    let defaults = if own.is_empty() {
        system_defaults(pod)
    } else {
        Vec::new()
    };
    let constraints = own.iter().chain(&defaults).filter_map(|spread| {
        let mut selector = spread.label_selector.clone();
        add_own_values(
            &mut selector,
            &spread.match_label_keys,
            "In",
            pod.pod.labels,
        );
        let selector = selector.filter(|selector| !selector.is_empty());
        let mut constraint = Constraint {
            domains: state.labels.domains(&spread.topology_key)?,
            counted: (spread.topology_key != HOSTNAME)
                .then(|| counted_nodes(pod, spread, scored.clone())),
            counts: BTreeMap::new(),
            max_skew: spread.max_skew,
            selects_itself: selector
                .as_ref()
                .is_some_and(|own| own.matches(pod.pod.labels)),
        };
        let groups = (selector
            .iter()
            .flat_map(|selector| state.pods.matching(selector)))
        .filter(|group| group.pod.namespace == pod.pod.namespace && !group.pod.terminating);
        (groups.flat_map(|group| group.nodes.iter()))
            .for_each(|(node, pods)| constraint.count(node, pods));
        Some(constraint)
    });
    let constraints: Vec<_> = constraints.collect();
    (!constraints.is_empty()).then(|| {
        Box::new(Spreading {
            constraints,
            scored,
        }) as _
    })
}

impl Constraint {
    fn domain(&self, node: usize) -> Option<usize> {
        self.domains[node].map(|domain| {
            if self.counted.is_some() {
                domain as usize
            } else {
                node
            }
        })
    }

    fn count(&mut self, node: usize, pods: i64) {
        if let Some(domain) = self
            .domain(node)
            .filter(|_| self.counted.as_ref().is_none_or(|own| own.contains(node)))
        {
            *self.counts.entry(domain).or_default() += pods;
        }
    }

    /// `topologyNormalizingWeight`.
    fn weight(&self, nodes: impl Iterator<Item = usize>) -> f64 {
        let size = match self.counted {
            None => nodes.count(),
            Some(_) => {
                let mut seen = NodeSet::new();
                nodes.for_each(|node| {
                    seen.grow_and_insert(self.domain(node).map_or(0, |domain| domain + 1))
                });
                seen.count_ones(..)
            }
        };
        ((size + 2) as f64).ln()
    }
}

impl Scorer for Spreading {
    fn score(&self, _: &ClusterState<'_>, nodes: &[usize], scores: &mut [i64]) {
        let scored = || {
            nodes
                .iter()
                .copied()
                .filter(|node| self.scored.contains(*node))
        };
        let weights: Vec<f64> = self
            .constraints
            .iter()
            .map(|own| own.weight(scored()))
            .collect();
        let (mut least, mut most) = (i64::MAX, 0);
        for (node, score) in nodes
            .iter()
            .zip(&mut *scores)
            .filter(|(node, _)| self.scored.contains(**node))
        {
            let each = self
                .constraints
                .iter()
                .zip(&weights)
                .filter_map(|(own, weight)| {
                    let count = own.counts.get(&own.domain(*node)?).copied().unwrap_or(0);
                    Some(
                        count as f64 * weight + (own.max_skew.clamp(1, i32::MAX.into()) - 1) as f64,
                    )
                });
            *score = (each.sum::<f64>() + 0.5) as i64;
            (least, most) = (least.min(*score), most.max(*score));
        }
        for (node, score) in nodes.iter().zip(scores) {
            *score = match most {
                _ if !self.scored.contains(*node) => 0,
                0 => MAX_SCORE,
                _ => MAX_SCORE * (most + least - *score) / most,
            };
        }
    }

    fn add_pod(&mut self, node: usize) {
        (self.constraints.iter_mut().filter(|own| own.selects_itself))
            .for_each(|own| own.count(node, 1));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::HOSTNAME;
    use crate::testing::{TestCluster, bound, node};

    #[test]
    fn replicas_keep_apart_by_default_and_as_they_ask() {
        let host = |name: &str, zone: &str, rack: &str| {
            node(
                name,
                json!({HOSTNAME: name, "topology.kubernetes.io/zone": zone, "rack": rack}),
                &[],
            )
        };
        let cluster = TestCluster::new([
            host("a1", "a", "x"),
            host("a2", "a", "y"),
            host("b1", "b", "x"),
            bound(
                "a1",
                json!({"app": "web", "pod-template-hash": "next"}),
                json!({}),
            ),
        ]);
        let by_rack = json!({"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": {"app": "web"}}});
        assert_eq!(cluster.best(json!({})), "b1");
        assert_eq!(
            cluster.best(json!({"topologySpreadConstraints": [by_rack]})),
            "a2"
        );
    }
}
