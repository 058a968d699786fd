//! `LeastAllocated`: the more CPU and memory a node has left, the better.

use crate::{
    scorer::{MAX_SCORE, Score, Scorer},
    state::{ClusterState, load::Load},
};

pub(super) const SCORE: Score = Score {
    weight: 1,
    prepare: |pod| Some(Box::new(LeastAllocated(Load::of(pod.pod.spec).assumed))),
};

struct LeastAllocated([i64; 2]);

impl Scorer for LeastAllocated {
    fn score(&self, state: &ClusterState<'_>, nodes: &[usize], scores: &mut [i64]) {
        for (node, score) in nodes.iter().zip(scores) {
            let (allocatable, load) = &state.loads[*node];
            let [cpu, memory] = [0, 1].map(|at| {
                let left =
                    allocatable[at].saturating_sub(load.assumed[at].saturating_add(self.0[at]));
                (allocatable[at] > 0).then(|| {
                    left.clamp(0, allocatable[at]).saturating_mul(MAX_SCORE) / allocatable[at]
                })
            });
            *score = cpu
                .zip(memory)
                .map(|(cpu, memory)| (cpu + memory) / 2)
                .or(cpu)
                .or(memory)
                .unwrap_or(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{TestCluster, bound, node};

    #[test]
    fn a_container_that_requests_nothing_still_counts() {
        let cluster = TestCluster::new([
            node("a", json!({}), &[]),
            node("b", json!({}), &[]),
            bound("a", json!({}), json!({"containers": [{}]})),
        ]);
        assert_eq!(cluster.best(json!({})), "b");
    }
}
