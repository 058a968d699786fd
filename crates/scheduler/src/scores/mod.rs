//! The scheduler's scores. Each is one file, named after its plugin, and one line of [`SCORES`].

mod inter_pod_affinity;
mod node_affinity;
mod node_resources_balanced_allocation;
mod node_resources_fit;
mod pod_topology_spread;
mod taint_toleration;

use crate::{
    filter::Candidate,
    scorer::{Score, Scorer},
    state::ClusterState,
};

const SCORES: &[Score] = &[
    taint_toleration::SCORE,
    node_affinity::SCORE,
    node_resources_fit::SCORE,
    pod_topology_spread::SCORE,
    inter_pod_affinity::SCORE,
    node_resources_balanced_allocation::SCORE,
];

/// All the scores of one workload's pods.
pub(crate) struct Scores(Vec<(i64, Box<dyn Scorer>)>);

impl Scores {
    pub(crate) fn new(pod: &Candidate<'_>) -> Self {
        Self(
            (SCORES
                .iter()
                .filter_map(|score| Some((score.weight, (score.prepare)(pod)?))))
            .collect(),
        )
    }

    /// Those of the nodes that have the highest total.
    pub(crate) fn best(&self, state: &ClusterState<'_>, mut nodes: Vec<usize>) -> Vec<usize> {
        let (mut totals, mut scores) = (vec![0; nodes.len()], vec![0; nodes.len()]);
        for (weight, scorer) in &self.0 {
            scorer.score(state, &nodes, &mut scores);
            (totals.iter_mut().zip(&scores)).for_each(|(total, score)| *total += weight * score);
        }
        let (highest, mut totals) = (totals.iter().max(), totals.iter());
        nodes.retain(|_| totals.next() == highest);
        nodes
    }

    pub(crate) fn add_pod(&mut self, node: usize) {
        self.0
            .iter_mut()
            .for_each(|(_, scorer)| scorer.add_pod(node));
    }
}
