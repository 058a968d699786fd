//! Reads files, folders and standard input into a snapshot, as kubectl would read them.
//!
//! ```text
//! input ──► bytes, as UTF-8 ──┬─► json: one object at a time, straight into records ─┬─► Builder
//!                             └─► yaml ──► a spanned Tree ──► de ────────────────────┘
//! ```
//!
//! Neither path holds a whole List, so a dump of a large cluster is ordinary input. [`lint`] and
//! [`import`] keep the trees, to point into them.

mod de;
mod file;
mod header;
mod import;
mod input;
mod json;
pub mod lint;
mod pools;
mod scalar;
mod templates;
mod threads;
mod tree;
mod yaml;

use std::fmt;

pub use file::File;
pub use import::{Imported, import};
pub use input::Inputs;
pub use tree::{Position, Tree, Value};
pub use yaml::documents;

/// The most input that one command reads.
pub const MAX_INPUT_BYTES: u64 = 2 << 30;
/// The deepest that maps and lists may nest.
pub const MAX_DEPTH: usize = 128;

/// What is wrong with a text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Problem {
    /// The place, if it has one.
    pub at: Option<Position>,
    /// The cause, and the next step if that is not plain.
    pub cause: String,
}

impl Problem {
    fn at(at: Position, cause: impl ToString) -> Self {
        Self {
            at: Some(at),
            cause: cause.to_string(),
        }
    }

    fn anywhere(cause: impl ToString) -> Self {
        Self {
            at: None,
            cause: cause.to_string(),
        }
    }

    fn too_deep(at: Position) -> Self {
        Self::at(
            at,
            format_args!("nested more than {MAX_DEPTH} deep, which is the limit"),
        )
    }
}

/// An input cannot be read. Displays as `file:line:column: cause`.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    /// The file, as the user named it.
    pub file: String,
    /// What is wrong.
    pub problem: Problem,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.problem.at {
            Some(Position { line, column }) => {
                write!(f, "{}:{line}:{column}: {}", self.file, self.problem)
            }
            None => write!(f, "{}: {}", self.file, self.problem),
        }
    }
}
