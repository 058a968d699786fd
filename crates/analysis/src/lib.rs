//! Users' questions about a snapshot. Each answer is plain data, and nothing here prints.
//!
//! ```text
//! Snapshot ──► GatedSnapshot ──► simulate: gates played forward ──► ClusterState ──┬─► explain
//!                                                                                  ├─► edit, drain
//!                                                                                  └─► audit, changes
//! ```

pub mod audit;
pub mod changes;
mod dedicated;
pub mod drain;
pub mod edit;
pub mod explain;
pub mod forecast;
mod gated;
mod holds;
mod near_miss;
mod repairs;
pub mod simulate;

pub use gated::{EditError, GatedSnapshot};
pub use holds::Hold;
pub use near_miss::near_miss;
pub use repairs::ReplaceLimit;
