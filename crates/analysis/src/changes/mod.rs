//! What a change to some files does: two simulations, and their difference.

mod compare;
mod report;
mod successor;

pub use compare::compare;
pub use report::{Change, Changes, Regression};
pub use successor::Succession;
