//! Where nodes' taints are declared: a table of formats, and one reader for all of them.

mod formats;
mod providers;
mod read;
mod taints;

pub use read::Declared;
pub(crate) use read::{declared, may_declare};
pub use taints::{Entry, Role, Spelling};
