//! Taints, gates and the decisions about them.
//!
//! Nothing here does I/O or reads a clock. Kubernetes objects deserialize straight into the small
//! records of [`object`], a stored TaintGate becomes a [`gate::Gate`], and [`decision::decide`]
//! turns those and the time into the taints that a node should have:
//!
//! ```text
//! Node ─────────────────────────────┐
//! TaintGate ──► Gate ───────────────┼──► decide ──► Decision: verdicts, change, wake, memory
//! Pod, DaemonSet, CSINode ──► Facts ┘       ▲                                          │
//!                                           └──────────────────────────────────────────┘
//! ```
//!
//! The commands work on a [`snapshot::Snapshot`], read from files or from a cluster. [`schedule`]
//! and [`eviction`] predict what Kubernetes does with it; [`explain`] and [`simulate`] say why.

pub mod decision;
pub mod edit;
pub mod eviction;
pub mod explain;
pub mod gate;
pub mod labels;
pub mod object;
pub mod placement;
pub mod quantity;
pub mod schedule;
pub mod selector;
pub mod simulate;
pub mod snapshot;
pub mod syntax;
pub mod taint;
pub mod taint_spec;
pub mod text;
pub mod time;
pub mod toleration;
pub mod well_known;

/// A string that is cheap to clone and, when short, needs no allocation.
pub type Str = smol_str::SmolStr;
