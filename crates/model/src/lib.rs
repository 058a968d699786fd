//! Small records of Kubernetes objects, and a [`Snapshot`] of a cluster that is made of them.
//!
//! Nothing here does I/O, reads a clock or decides anything.
//!
//! ```text
//! JSON or YAML ──► Kind::decode ──► Object ──► Builder ──► Snapshot
//! ```

mod builder;
mod de;
pub mod dedicated;
mod host;
mod interner;
pub mod labels;
mod namespaced;
pub mod object;
mod operators;
mod ownership;
pub mod quantity;
pub mod selector;
mod snapshot;
mod store;
pub mod syntax;
pub mod taint;
pub mod taint_spec;
pub mod text;
pub mod time;
pub mod toleration;
pub mod unseen;
pub mod well_known;

pub use builder::Builder;
pub use host::Host;
pub use interner::Interner;
pub use namespaced::Namespaced;
pub use snapshot::Snapshot;
pub use store::{StoreChange, Touched, Watched};

/// A string that is cheap to clone and, when short, needs no allocation.
pub type Str = smol_str::SmolStr;
