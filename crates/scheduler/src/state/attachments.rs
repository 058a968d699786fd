//! Which nodes use which volumes, and how many more each can attach.

use std::collections::{BTreeMap, HashMap};

use taintgate_model::{Snapshot, Str, object::Disk};

use crate::{
    node_set::NodeSet,
    state::{pods::NodeCounts, resources::FreeResources},
};

/// A claim's namespace and name.
pub(crate) type ClaimKey = (Str, Str);

#[derive(Clone, Debug)]
pub(crate) struct Attachments<'a> {
    /// Each claim that is in use, with the driver that it is counted against.
    users: HashMap<ClaimKey, (NodeCounts, Str)>,
    /// By a disk's `id`, and whether its pod can share it.
    pub(crate) disks: BTreeMap<(&'a Str, bool), NodeCounts>,
    /// By driver, the nodes that have a limit.
    pub(crate) limited: HashMap<&'a Str, NodeSet>,
    /// By driver, what those have left of it.
    pub(crate) spare: FreeResources,
}

impl<'a> Attachments<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let count = snapshot.hosts.len();
        let (mut limited, mut spare) = (HashMap::new(), FreeResources::none(count));
        for csi in snapshot.csi_nodes.values() {
            for driver in &csi.drivers {
                if let (Some(node), Some(limit)) = (snapshot.host_index(&csi.name), driver.limit())
                {
                    limited
                        .entry(&driver.name)
                        .or_insert_with(|| NodeSet::with_capacity(count))
                        .insert(node);
                    spare.add(node, &driver.name, limit.into());
                }
            }
        }
        Self {
            users: HashMap::new(),
            disks: BTreeMap::new(),
            limited,
            spare,
        }
    }

    /// The nodes whose pods use the claim, if any do.
    pub(crate) fn users(&self, claim: &ClaimKey) -> Option<&NodeCounts> {
        self.users.get(claim).map(|(nodes, _)| nodes)
    }

    /// A volume is attached once, however many of a node's pods use it.
    pub(super) fn count_claim(&mut self, claim: ClaimKey, driver: &str, node: usize, change: i64) {
        let (nodes, driver) = (self.users.entry(claim.clone()))
            .or_insert_with(|| (NodeCounts::default(), driver.into()));
        let before = nodes.has(node);
        nodes.add(node, change);
        if nodes.has(node) != before && self.limited.contains_key(driver) {
            self.spare.add(node, driver, (-change).into());
        }
        if nodes.is_empty() {
            self.users.remove(&claim);
        }
    }

    pub(super) fn count_disk(&mut self, disk: &'a Disk, node: usize, change: i64) {
        if let Some(id) = &disk.id {
            self.disks
                .entry((id, disk.shareable))
                .or_default()
                .add(node, change);
        }
    }
}
