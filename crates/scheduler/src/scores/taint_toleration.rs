//! The fewer PreferNoSchedule taints a pod does not tolerate, the better.

use taintgate_model::taint::Effect;

use crate::{
    node_set::NodeSet,
    scorer::{MAX_SCORE, Score, Scorer, normalize},
    state::ClusterState,
};

pub(super) const SCORE: Score = Score {
    weight: 3,
    prepare: |pod| {
        let layers =
            (pod.state.taints).untolerated(&pod.placement.tolerations, &[Effect::PreferNoSchedule]);
        let layers: Vec<_> = layers.map(|(_, nodes)| nodes).collect();
        (!layers.is_empty()).then(|| Box::new(Untolerated(layers)) as _)
    },
};

/// A node is in one of these for each such taint.
struct Untolerated(Vec<NodeSet>);

impl Scorer for Untolerated {
    fn score(&self, _: &ClusterState<'_>, nodes: &[usize], scores: &mut [i64]) {
        for (node, score) in nodes.iter().zip(&mut *scores) {
            *score = self
                .0
                .iter()
                .map(|layer| i64::from(layer.contains(*node)))
                .sum();
        }
        normalize(scores);
        scores
            .iter_mut()
            .for_each(|score| *score = MAX_SCORE - *score);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{TestCluster, node};

    #[test]
    fn the_node_with_the_fewest_untolerated_taints_wins() {
        let cluster = TestCluster::new([
            node("one", json!({}), &["c:PreferNoSchedule"]),
            node(
                "two",
                json!({}),
                &["a:PreferNoSchedule", "b:PreferNoSchedule"],
            ),
        ]);
        for (keys, expected) in [(&[][..], "one"), (&["a"], "one two"), (&["a", "b"], "two")] {
            let tolerations: Vec<_> = keys
                .iter()
                .map(|key| json!({"key": key, "operator": "Exists"}))
                .collect();
            assert_eq!(cluster.best(json!({"tolerations": tolerations})), expected);
        }
    }
}
