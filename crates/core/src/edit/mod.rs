//! Changing taints by hand: `taint` and `release`.

mod drain;
mod impact;
mod kubectl;
mod release;

pub use drain::{DrainFilter, DrainOptions};
pub use impact::{BrokenBudget, Displaced, Impact, impact, warnings};
pub use kubectl::{Edit, Edited, Invocation, Refusal};
pub use release::{Opening, Release};
