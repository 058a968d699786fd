//! What each node has left of each resource.

use std::collections::BTreeMap;

use foldhash::HashMap;
use taintgate_model::{Host, Str};

use crate::node_set::{NodeSet, WORD, complement};

/// One resource on the nodes that share a word of a [`NodeSet`].
#[derive(Clone, Debug)]
struct Word {
    /// Wide enough that no run of changes overflows, so that each can be undone exactly.
    free: [i128; WORD],
    /// Most pods fit all of a word's nodes, which this tells in one step.
    least: i128,
}

/// In the scheduler's units. A node that is not listed has none.
#[derive(Clone, Debug)]
pub(crate) struct FreeResources {
    count: usize,
    by_name: HashMap<Str, BTreeMap<usize, Word>>,
}

impl FreeResources {
    /// So many nodes, that have nothing.
    pub(super) fn none(count: usize) -> Self {
        Self {
            count,
            by_name: HashMap::default(),
        }
    }

    pub(super) fn new(hosts: &[Host]) -> Self {
        let mut free = Self::none(hosts.len());
        for (node, host) in hosts.iter().enumerate() {
            for (name, amount) in host.node.allocatable.iter() {
                free.add(node, name, amount.scheduled(name).into());
            }
        }
        free
    }

    pub(super) fn add(&mut self, node: usize, name: &Str, amount: i128) {
        let words = match self.by_name.get_mut(name) {
            Some(words) => words,
            None => self.by_name.entry(name.clone()).or_default(),
        };
        let word = (words.entry(node / WORD)).or_insert_with(|| Word {
            free: [0; WORD],
            least: 0,
        });
        let free = &mut word.free[node % WORD];
        let before = std::mem::replace(free, *free + amount);
        if amount <= 0 {
            word.least = word.least.min(*free);
        } else if before == word.least && !word.free.contains(&before) {
            word.least = word.free.into_iter().min().unwrap_or_default();
        }
    }

    /// Negative where more is requested than there is.
    pub(crate) fn on(&self, node: usize, name: &str) -> i128 {
        let word = self
            .by_name
            .get(name)
            .and_then(|words| words.get(&(node / WORD)));
        word.map_or(0, |word| word.free[node % WORD])
    }

    /// The nodes that have less than `amount`, which is positive.
    pub(crate) fn short_of(&self, name: &str, amount: i64) -> NodeSet {
        let (mut short, amount) = (
            complement(NodeSet::with_capacity(self.count)),
            i128::from(amount),
        );
        for (at, word) in self.by_name.get(name).into_iter().flatten() {
            short.as_mut_slice()[*at] &= match word.least >= amount {
                true => 0,
                false => (word.free.iter().rev())
                    .fold(0, |bits, free| bits << 1 | usize::from(*free < amount)),
            };
        }
        short
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_any_changes_the_nodes_that_are_short_are_those_with_too_little() {
        let (mut random, name) = (fastrand::Rng::with_seed(1), Str::from("cpu"));
        let (mut free, mut expected) = (FreeResources::none(WORD + 3), [5; WORD + 3]);
        (0..expected.len()).for_each(|node| free.add(node, &name, 5));
        for _ in 0..5000 {
            let (node, amount) = (random.usize(..expected.len()), random.i64(1..8));
            let now = random.i128(3..7);
            free.add(
                node,
                &name,
                now - std::mem::replace(&mut expected[node], now),
            );
            let short = (0..expected.len()).filter(|node| expected[*node] < amount.into());
            assert!(free.short_of(&name, amount).ones().eq(short));
        }
    }
}
