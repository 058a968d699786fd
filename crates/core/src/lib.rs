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

pub mod decision;
pub mod gate;
pub mod labels;
pub mod object;
pub mod placement;
pub mod quantity;
pub mod selector;
pub mod syntax;
pub mod taint;
pub mod text;
pub mod time;
pub mod toleration;
pub mod well_known;

/// A string that is cheap to clone and, when short, needs no allocation.
pub type Str = smol_str::SmolStr;
