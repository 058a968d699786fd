//! Changing taints by hand: `taint` and `release`.

mod impact;
mod kubectl;
mod release;

pub use impact::{BrokenBudget, Displaced, Impact, impact, must_drain, warnings};
pub use kubectl::{Edit, Edited, Invocation, Refusal};
pub use release::{Opening, Release};
