//! Finds taint and toleration mistakes. Findings are data, and each rule is one file in `rules`.
//!
//! ```text
//! Manifest ──► ObjectContext ──┬─► the rules of one object ──────────────────┬─► Draft ──► Finding
//!                              └─► small records ──► InputContext ──► the rest ┘
//! ```
//!
//! An object's tree is dropped once its own rules have run. Each file is gone through a second
//! time, for the lines of its findings and for comments that ignore them.

mod context;
mod draft;
mod finding;
mod fix;
mod ignores;
mod locate;
mod object;
mod records;
mod rule;
mod rules;
mod run;

pub use finding::{Finding, Fix};
pub use fix::apply_fixes;
pub use rule::{Rule, Severity};
pub use rules::RULES;
pub use run::{Report, Surroundings, lint};
