//! What a score is.

use crate::{filter::Candidate, state::ClusterState};

/// The best score that a plugin gives.
pub(crate) const MAX_SCORE: i64 = 100;

/// One of the scheduler's score plugins, as its default profile has it.
pub(crate) struct Score {
    pub(crate) weight: i64,
    /// `PreScore`. `None` if it would give every node the same.
    pub(crate) prepare: fn(&Candidate<'_>) -> Option<Box<dyn Scorer>>,
}

/// A plugin's state for the pods of one workload.
pub(crate) trait Scorer {
    /// Gives each of the nodes from 0 to [`MAX_SCORE`].
    fn score(&self, state: &ClusterState<'_>, nodes: &[usize], scores: &mut [i64]);

    /// One of those pods has been put on this node.
    fn add_pod(&mut self, _node: usize) {}
}

/// `DefaultNormalizeScore`.
pub(crate) fn normalize(scores: &mut [i64]) {
    let most = scores.iter().copied().max().unwrap_or(0).max(1);
    scores
        .iter_mut()
        .for_each(|score| *score = MAX_SCORE * *score / most);
}
