//! Reads files, folders and standard input as kubectl would, one object at a time.
//!
//! ```text
//! Inputs ──► Text ──► each document ──┬─► json ─┬─► Lists ──► Manifest ──┬─► records, for a Snapshot
//!                                     └─► yaml ─┘                        └─► a Tree, for lint and import
//! ```
//!
//! Every command reads through [`Inputs::read`]. No List is held whole, so a dump of a large cluster
//! is ordinary input. What a folder holds that kubectl could not apply as it stands, such as a chart
//! or a patch, is passed over and counted in [`Gaps`].

mod de;
mod documents;
mod duplicates;
mod embedded;
mod gaps;
mod header;
mod import;
mod input;
mod json;
mod json_tree;
mod kustomize;
mod lists;
mod loose;
mod manifest;
mod operators;
mod pipeline;
mod placeholder;
pub mod pools;
mod problem;
mod repository;
mod rewrite;
mod scalar;
mod templates;
mod text;
mod tree;
mod walk;
mod yaml;

pub use duplicates::Duplicates;
pub use gaps::Gaps;
pub use import::{Imported, import};
pub use input::{Found, Inputs};
pub use loose::Loose;
pub use manifest::{Manifest, Reading, Record, Records, Shape};
pub use placeholder::is_placeholder;
pub use problem::{FileProblem, MAX_DEPTH, MAX_INPUT_BYTES, Position, Problem};
pub use rewrite::rewrite;
pub use templates::operator_kinds;
pub use tree::{Tree, Value};
