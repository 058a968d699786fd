//! Emptying nodes: the plan, and the next step.
//!
//! ```text
//! Snapshot ──► plan: movers ──► rehearse, in many orders ──► DrainPlan
//!    │                                                          │ what was agreed to
//!    └───────► next_step ◄──────────────────────────────────────┘
//!                  └─► Actions, which the driver carries out
//! ```
//!
//! Both take a node's pods from [`Drain::pods_on`], and all that a run has done is in the
//! annotation `taintgate.dev/drain`. So a dry run, a real run and a resumed one go by the same rules.

mod bounds;
mod budgets;
mod filter;
mod forecast;
mod movers;
mod owners;
mod plan;
mod pod_step;
mod preview;
mod record;
mod rehearse;
mod report;
mod request;
mod step;
mod surge;

pub use filter::{DrainFilter, DrainOptions};
pub use plan::plan;
pub(crate) use preview::{Foresight, foresee};
pub use record::{NodeRecord, Phase, PodCounts, RecordError, SurgeRecord};
pub use report::{Blocker, DrainPlan, Move, PodNote, Verdict};
pub use request::{Action, Drain, DrainRequest, Memory, NodeChange, Step};
pub use step::{next_step, undo_step};
