//! What Kubernetes would do with a pod: admission, the scheduler's filters and scores, preemption and eviction.
//!
//! Nothing here does I/O, reads a clock, knows of gates or words advice.
//!
//! ```text
//! Snapshot ──► admit ──► ClusterState ──┬─► each of FILTERS ──► Fit: sets of nodes, and why not
//!                         ▲   Workload ─┘
//!        add_pod, remove_pod, set_taints ◄── place: every replica, by FILTERS and SCORES
//! ```

mod admission;
mod cel;
mod device_eviction;
mod devices;
mod eviction;
mod failure;
mod filter;
mod filters;
mod fit;
#[cfg(feature = "leave-out-filters")]
pub mod left_out;
mod node_set;
mod placement;
mod pod_terms;
mod schedule;
mod scorer;
mod scores;
mod state;
#[cfg(test)]
mod testing;
mod ties;
mod unmodelled;
mod volumes;

pub use admission::{
    Admission, admit,
    pool_policies::{Breach, NewPod, apply_pool_policies},
};
pub use eviction::{Eviction, eviction, when};
pub use failure::{FailureReason, FilterFailure, Outcome, Unchecked, UncheckedSet};
pub use filters::{filters_table, node_affinity::is_set_by_the_cloud};
pub use fit::{Fit, OutcomeGroup};
pub use node_set::{NodeSet, without};
pub use placement::{
    Landed, NextPod, Preemption, Rehearsal, Replacement, Replicas, Search, Subject,
};
pub use schedule::unready_predecessor;
pub use state::{ClusterState, pods::BoundPod, quota::QuotaLimit};
