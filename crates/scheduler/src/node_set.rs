//! Sets of nodes, by their index in the snapshot.

use std::collections::BTreeMap;

use fixedbitset::{Block, FixedBitSet};

/// A bit for each host, so that a filter handles 64 of them in one step.
pub type NodeSet = FixedBitSet;

/// How many nodes one word of a set covers.
pub(crate) const WORD: usize = Block::BITS as usize;

/// A set that is kept for long. It has only the words that are in use, so that an index of
/// thousands of values, each on one node, grows with the nodes and not with their square.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SparseNodeSet(BTreeMap<usize, Block>);

impl SparseNodeSet {
    pub(crate) fn set(&mut self, node: usize, present: bool) {
        let (word, bit) = (self.0.entry(node / WORD).or_default(), 1 << (node % WORD));
        *word = if present { *word | bit } else { *word & !bit };
        if *word == 0 {
            self.0.remove(&(node / WORD));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, node: usize) -> bool {
        self.0
            .get(&(node / WORD))
            .is_some_and(|word| word >> (node % WORD) & 1 == 1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|(at, word)| members(*at, *word))
    }

    pub(crate) fn add_to(&self, set: &mut NodeSet) {
        let words = set.as_mut_slice();
        self.0.iter().for_each(|(at, word)| words[*at] |= word);
    }

    pub(crate) fn remove_from(&self, set: &mut NodeSet) {
        let words = set.as_mut_slice();
        self.0.iter().for_each(|(at, word)| words[*at] &= !word);
    }
}

impl From<&NodeSet> for SparseNodeSet {
    fn from(set: &NodeSet) -> Self {
        Self(
            set.as_slice()
                .iter()
                .copied()
                .enumerate()
                .filter(|(_, word)| *word != 0)
                .collect(),
        )
    }
}

fn members(at: usize, word: Block) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
    (rests.take_while(|rest| *rest != 0))
        .map(move |rest| at * WORD + rest.trailing_zeros() as usize)
}

/// All of the set, from `start` on and then round from the beginning.
pub(crate) fn round_from(set: &NodeSet, start: usize) -> impl Iterator<Item = usize> {
    let words = set.as_slice();
    let of = move |range: std::ops::Range<usize>| range.flat_map(move |at| members(at, words[at]));
    let split = (start / WORD).min(words.len());
    (of(split..words.len()).skip_while(move |node| *node < start))
        .chain(of(0..words.len()).take_while(move |node| *node < start))
}

/// The nodes that are not in the set.
pub(crate) fn complement(mut set: NodeSet) -> NodeSet {
    set.toggle_range(..);
    set
}

/// The nodes that are in any of the sets, of `count` nodes in all.
pub(crate) fn union_of<'a>(
    count: usize,
    sets: impl IntoIterator<Item = &'a SparseNodeSet>,
) -> NodeSet {
    let mut union = NodeSet::with_capacity(count);
    sets.into_iter().for_each(|set| set.add_to(&mut union));
    union
}

/// The nodes of the set that are not among `others`.
pub fn without(mut set: NodeSet, others: &NodeSet) -> NodeSet {
    set.difference_with(others);
    set
}
