//! Reads files, folders and standard input as kubectl would, one object at a time.
//!
//! ```text
//! Inputs ──► Text ──► each document ──┬─► json ─┬─► Lists ──► Manifest ──┬─► records, for a Snapshot
//!                                     └─► yaml ─┘                        └─► a Tree, for lint and import
//! ```
//!
//! Every command reads through [`Inputs::read`]. No List is held whole, so a dump of a large cluster
//! is ordinary input.

mod de;
mod documents;
mod duplicates;
mod header;
mod import;
mod input;
mod json;
mod json_tree;
mod lists;
mod manifest;
mod operators;
pub mod pools;
mod problem;
mod rewrite;
mod scalar;
mod templates;
mod text;
mod tree;
mod yaml;

pub use duplicates::Duplicates;
pub use import::{Imported, import};
pub use input::{Found, Inputs};
pub use manifest::{Manifest, Record};
pub use problem::{FileProblem, MAX_DEPTH, MAX_INPUT_BYTES, Position, Problem};
pub use rewrite::rewrite;
pub use templates::operator_kinds;
pub use tree::{Tree, Value};
