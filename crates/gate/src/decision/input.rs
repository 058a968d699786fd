//! What a decision is made from.

use taintgate_model::{Str, object::Node, time::Timestamp};

use crate::{decision::progress::Timers, epoch::Epoch, facts::Facts, gate::Gate};

/// Everything that a decision depends on.
#[derive(Clone, Copy)]
pub struct DecisionInput<'a> {
    /// The node.
    pub node: &'a Node,
    /// Every gate, whether or not it selects the node.
    pub gates: &'a [Gate],
    /// What runs on the node.
    pub facts: &'a Facts,
    /// What the previous decision about this node returned; the default at first sight.
    pub history: &'a NodeHistory,
    /// Whether a gate may taint one more node. Asked only of a gate that wants to.
    pub cap: &'a dyn Fn(&Gate) -> CapState,
    /// The time.
    pub now: Timestamp,
}

/// Whether a gate's cap allows one more node to be tainted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapState {
    /// It does.
    Free,
    /// The nodes have to be counted first.
    NotYet,
    /// It does not.
    Full,
}

/// What has been seen of a node so far. Timers only see a flap if every change is decided on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeHistory {
    pub(super) uid: Str,
    pub(super) epoch: Option<Epoch>,
    pub(super) timers: Box<[Timers]>,
}

impl NodeHistory {
    /// Says that changes to the node may have been missed, so that `stableFor` starts again.
    pub fn note_gap(&mut self) {
        self.timers.iter_mut().for_each(Timers::restart_stability);
    }
}
