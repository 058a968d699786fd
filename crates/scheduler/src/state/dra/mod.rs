//! Dynamic resource allocation, apart from pods: which devices there are, and which a claim would get.
//!
//! ```text
//! ResourceSlices, rules ──► Inventory ──┬─► Allocator: one node ──► Verdicts: every node, kept
//!                 DeviceClaims ─────────┘
//! ```

pub(crate) mod allocator;
pub(crate) mod inventory;
pub(crate) mod verdicts;
