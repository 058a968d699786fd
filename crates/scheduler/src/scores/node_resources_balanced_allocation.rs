//! The more evenly a node's CPU and memory would be used, the better.

use crate::{
    scorer::{MAX_SCORE, Score, Scorer},
    state::{ClusterState, load::Load},
};

pub(super) const SCORE: Score = Score {
    weight: 1,
    prepare: |pod| {
        let requested = Load::of(pod.pod.spec).requested;
        (requested != [0, 0]).then(|| Box::new(Balanced(requested)) as _)
    },
};

struct Balanced([i64; 2]);

impl Scorer for Balanced {
    fn score(&self, state: &ClusterState<'_>, nodes: &[usize], scores: &mut [i64]) {
        for (node, score) in nodes.iter().zip(scores) {
            let (allocatable, load) = &state.loads[*node];
            let share = |at: usize| {
                (load.requested[at].saturating_add(self.0[at]) as f64 / allocatable[at] as f64)
                    .clamp(0.0, 1.0)
            };
            let deviation = if allocatable.contains(&0) {
                0.0
            } else {
                (share(0) - share(1)).abs() / 2.0
            };
            *score = ((1.0 - deviation) * MAX_SCORE as f64) as i64;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{TestCluster, bound, node};

    #[test]
    fn a_pod_goes_where_it_evens_things_out() {
        let requesting = |cpu, memory| json!({"containers": [{"resources": {"requests": {"cpu": cpu, "memory": memory}}}]});
        let cluster = TestCluster::new([
            node("cpu", json!({}), &[]),
            node("memory", json!({}), &[]),
            bound("cpu", json!({}), requesting("2", "0")),
            bound("memory", json!({}), requesting("0", "4Gi")),
        ]);
        assert_eq!(cluster.best(requesting("1", "0")), "memory");
        assert_eq!(cluster.best(requesting("0", "2Gi")), "cpu");
    }
}
