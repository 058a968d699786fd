//! The allocator's verdict on every node, worked out again only where a device was taken or freed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use parking_lot::Mutex;
use taintgate_model::object::DeviceClaim;

use crate::{
    node_set::{NodeSet, SparseNodeSet, complement},
    state::dra::{
        allocator::{Allocator, Verdict},
        inventory::{Pool, group_nodes},
    },
};

/// How many different lists of claims have their verdicts kept.
const MOST_KEPT: usize = 32;

/// Nodes that see the same pools, of those that could make a difference.
#[derive(Debug)]
struct Group {
    pools: Vec<usize>,
    nodes: SparseNodeSet,
    verdict: Option<Verdict>,
}

/// The verdicts on one list of claims.
#[derive(Debug)]
struct Kept {
    groups: Vec<Group>,
    /// Each host's group.
    by_node: Vec<usize>,
    /// The groups that see each pool, by `Slice::pool`.
    by_pool: HashMap<usize, Vec<usize>>,
    stale: BTreeSet<usize>,
    nodes: BTreeMap<Verdict, NodeSet>,
}

#[derive(Debug, Default)]
pub(crate) struct Verdicts(Mutex<HashMap<Vec<DeviceClaim>, Kept>>);

impl Clone for Verdicts {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Kept {
    fn new(allocator: &Allocator<'_>) -> Self {
        let inventory = allocator.inventory;
        let minded =
            (inventory.pools.iter().enumerate()).filter(|(_, (pool, _))| allocator.minds(pool));
        let mut groups = group_nodes(minded.map(|(index, (_, nodes))| (index, nodes)));
        let mut others = complement(NodeSet::with_capacity(allocator.snapshot.hosts.len()));
        (groups.iter()).for_each(|(_, nodes)| nodes.remove_from(&mut others));
        groups.push((Vec::new(), (&others).into()));
        let mut by_pool: HashMap<_, Vec<_>> = HashMap::new();
        let mut by_node = vec![0; others.len()];
        for (index, (pools, nodes)) in groups.iter().enumerate() {
            nodes.iter().for_each(|node| by_node[node] = index);
            for pool in pools {
                let slice = &inventory.slices[inventory.pools[*pool].0.slices[0]];
                by_pool.entry(slice.pool).or_default().push(index);
            }
        }
        Self {
            stale: (0..groups.len()).collect(),
            groups: (groups.into_iter())
                .map(|(pools, nodes)| Group {
                    pools,
                    nodes,
                    verdict: None,
                })
                .collect(),
            by_node,
            by_pool,
            nodes: BTreeMap::new(),
        }
    }

    fn refresh(&mut self, allocator: &Allocator<'_>) {
        while let Some(index) = self.stale.pop_first() {
            let group = &mut self.groups[index];
            let pools: Vec<_> = (group
                .pools
                .iter()
                .map(|pool| &allocator.inventory.pools[*pool].0))
            .collect();
            let (verdict, _) = allocator.allocate(&pools);
            let earlier = group.verdict.replace(verdict.clone());
            if let Some(nodes) = earlier.and_then(|earlier| self.nodes.get_mut(&earlier)) {
                group.nodes.remove_from(nodes);
            }
            let none = || NodeSet::with_capacity(allocator.snapshot.hosts.len());
            group
                .nodes
                .add_to(self.nodes.entry(verdict).or_insert_with(none));
        }
        self.nodes.retain(|_, nodes| !nodes.is_clear());
    }
}

impl Verdicts {
    fn with<T>(&self, allocator: &Allocator<'_>, then: impl FnOnce(&mut Kept) -> T) -> T {
        let mut all = self.0.lock();
        if let Some(kept) = all.get_mut(allocator.claims) {
            return then(kept);
        }
        if all.len() >= MOST_KEPT {
            all.clear();
        }
        then((all.entry(allocator.claims.to_vec())).or_insert_with(|| Kept::new(allocator)))
    }

    /// Each verdict, and the hosts that have it.
    pub(crate) fn of(&self, allocator: &Allocator<'_>) -> BTreeMap<Verdict, NodeSet> {
        self.with(allocator, |kept| {
            kept.refresh(allocator);
            kept.nodes.clone()
        })
    }

    /// The pools that a node's verdict rests on.
    pub(crate) fn pools_on(&self, allocator: &Allocator<'_>, node: usize) -> Vec<Pool> {
        self.with(allocator, |kept| {
            let pools = kept.groups[kept.by_node[node]].pools.iter();
            pools
                .map(|pool| allocator.inventory.pools[*pool].0.clone())
                .collect()
        })
    }

    /// A device of this pool has been taken or freed.
    pub(crate) fn forget(&mut self, pool: usize) {
        for kept in self.0.get_mut().values_mut() {
            kept.stale
                .extend(kept.by_pool.get(&pool).into_iter().flatten());
        }
    }
}
