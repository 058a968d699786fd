//! The TaintGate, and the one decision that the controller acts on and the commands print.
//!
//! Nothing here does I/O or reads a clock.
//!
//! ```text
//! Node ─────────────────────────────┐
//! TaintGate ──► Gate ───────────────┼──► decide ──► Decision: verdicts, change, wake, history
//! Pod, ResourceSlice, ... ──► Facts ┘       ▲                                          │
//!                                           └──────────────────────────────────────────┘
//! ```

mod cause;
mod crd;
mod decision;
mod epoch;
mod facts;
mod gate;
mod inspection;
mod latch;
mod names;
mod not_replaced;
mod policy;
mod reboot;
mod requirement;
mod schema;
mod selector;
mod snapshot;
mod source;
mod spec;
mod status;
mod validate;
mod watch_plan;

pub use cause::{AgentId, Cause, PodProblem};
pub use crd::{crd, missing_from_crd};
pub use decision::{
    annotation::{STATE_ANNOTATION, state_with_opened},
    change::{Change, Removal},
    decide::{Decision, decide},
    input::{CapState, DecisionInput, NodeHistory},
    repair::ConditionChange,
    verdict::{Pass, Verdict},
};
pub use facts::{Facts, PodsByNode};
pub use gate::{Gate, istio_gate};
pub use inspection::{Check, Inspection};
pub use latch::{Latch, Tripped, pool_of};
pub use names::{
    ADDED_VALUE, API_VERSION, GROUP, ISTIO, KIND, MAX_REQUIREMENTS, PLURAL, RIGHTS_MISSING,
    TIMED_OUT_REASON, WATCH_FAILED,
};
pub use not_replaced::NotReplaced;
pub use policy::{MaxNodes, Policy, Retaint, Timeout};
pub use requirement::{Requirement, kind::RequirementCheck, requirements_table};
pub use snapshot::{gates_of, lacks_slices};
pub use source::{Health, PodQuery, Source};
pub use spec::{TimeoutAction, Trigger};
pub use status::{CauseGroup, GateCondition, GateStatus, HeldNode, NodeCounts, Replacement};
pub use validate::InvalidGate;
pub use watch_plan::{MAX_POD_WATCHES, WatchPlan};
