//! A node gets the weights of the preferred terms that it matches.

use crate::{
    node_set::NodeSet,
    scorer::{Score, Scorer, normalize},
    state::ClusterState,
};

pub(super) const SCORE: Score = Score {
    weight: 2,
    prepare: |pod| {
        let terms = pod.placement.affinity.preferred_terms();
        let terms: Vec<_> = terms
            .map(|(term, weight)| (pod.state.labels.matching_any([term]), weight))
            .collect();
        (!terms.is_empty()).then(|| Box::new(Preferred(terms)) as _)
    },
};

struct Preferred(Vec<(NodeSet, i32)>);

impl Scorer for Preferred {
    fn score(&self, _: &ClusterState<'_>, nodes: &[usize], scores: &mut [i64]) {
        for (node, score) in nodes.iter().zip(&mut *scores) {
            let matched = self
                .0
                .iter()
                .filter(|(matching, _)| matching.contains(*node));
            *score = matched.map(|(_, weight)| i64::from(*weight)).sum();
        }
        normalize(scores);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{TestCluster, node};

    #[test]
    fn weights_add_up() {
        let cluster = TestCluster::new([
            node("ab", json!({"a": "", "b": ""}), &[]),
            node("c", json!({"c": ""}), &[]),
        ]);
        for (weight, expected) in [(19, "ab"), (20, "ab c"), (21, "c")] {
            let terms = [("a", 10), ("b", 10), ("c", weight)]
                .map(|(key, weight)| json!({"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "Exists"}]}}));
            let spec = json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}});
            assert_eq!(cluster.best(spec), expected);
        }
    }
}
