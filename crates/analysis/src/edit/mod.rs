//! Changing taints by hand: `taint` and `release`.

mod agents;
mod impact;
mod kubectl;
mod release;

pub use impact::{BrokenBudget, Displaced, Impact, impact, warnings};
pub use kubectl::{Edited, Invocation, KubectlError, apply_as_kubectl, check_overlap};
pub use release::{Opening, Release};
