//! What `simulate --base` has to say.

use serde::Serialize;
use taintgate_model::Str;

use crate::{
    forecast::ReplicaCount,
    simulate::{Evicted, GateOutcome},
};

/// All that a change does.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// Whether anything got worse.
    pub worse: bool,
    /// The workloads that it touches: those that are worse off first, then by namespace and name.
    pub changes: Vec<Change>,
    /// The evictions that are new.
    pub evictions: Vec<Evicted>,
    /// The gates that end otherwise than before, or do not open a new node or pool.
    pub gates: Vec<GateOutcome>,
    /// The dedicated pools that are less well reserved than before.
    pub weakened_pools: Vec<WeakenedPool>,
    /// How many workloads had nowhere to run before, and still have.
    pub old_problems: usize,
    /// What the comparison rests on without having checked it.
    pub unchecked: Vec<String>,
}

/// One way in which a dedicated pool is less well reserved.
#[derive(Debug, Serialize)]
pub struct WeakenedPool {
    /// The pool's name.
    pub name: Str,
    /// Whether pods are worse off for it at once.
    pub worse: bool,
    /// What changes.
    pub reason: String,
}

/// What becomes of one workload.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// Its kind.
    pub kind: &'static str,
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// The nodes and pools that would take its pod only now.
    pub gained: Vec<Str>,
    /// Those that would only before.
    pub lost: Vec<Str>,
    /// Its replicas before; `None` if it is new.
    pub before: Option<ReplicaCount>,
    /// Its replicas now; `None` if it is gone.
    pub after: Option<ReplicaCount>,
    /// How it is worse off, if it is.
    pub worse: Option<Regression>,
    /// What is in its way, or lets it in.
    pub reason: Option<String>,
}

/// A way to be worse off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Regression {
    /// It has lost its last place, or is new and has none.
    NowhereToRun,
    /// Fewer of its pods run than before, and than it wants.
    LosesReplicas,
    /// A DaemonSet no longer runs on a node that is still there.
    LosesNodes,
    /// It can now reach a pool that is reserved for others.
    EntersReservedPool,
}

impl Change {
    /// Whether it now lacks more pods than it did.
    pub fn is_shorter(&self) -> bool {
        let lacking = |count: Option<ReplicaCount>| {
            count.map_or(0, |own| own.wanted.saturating_sub(own.fewest()))
        };
        lacking(self.after) > lacking(self.before)
    }
}
