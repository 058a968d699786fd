//! Every way into and out of a dedicated pool.

mod findings;
mod makers;
mod pool;
mod report;
mod stranded;

pub use findings::audit;
pub use pool::{AuditError, Request};
pub use report::{Audit, Breakage, Finding, Occupant, PoolDefinition, Problem};
