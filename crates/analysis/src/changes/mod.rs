//! What a change to some files does: two simulations, and their difference.

mod compare;
mod report;
mod reservation;
mod successor;

pub use compare::compare;
pub use report::{Change, Changes, Regression, WeakenedPool};
pub use successor::Succession;
