//! What is wrong with an input, and where.

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

/// A place in a text. Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

impl Position {
    /// The start of a text.
    pub const START: Self = Self { line: 1, column: 1 };

    /// Where this is after the text, which starts here.
    pub(crate) fn after(self, text: &str) -> Self {
        // The limit on input keeps both counts within a u32.
        match text.rfind('\n') {
            Some(last) => Self {
                line: self.line + memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32,
                column: text[last..].chars().count() as u32,
            },
            None => Self {
                column: self.column + text.chars().count() as u32,
                ..self
            },
        }
    }
}

/// The most input that one command reads.
pub const MAX_INPUT_BYTES: u64 = 2 << 30;
pub(crate) const OVER_THE_LIMIT: &str =
    "the input is over the limit of 2 GiB; dump fewer kinds or namespaces";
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
    pub(crate) fn at(at: Position, cause: impl ToString) -> Self {
        Self {
            at: Some(at),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn anywhere(cause: impl ToString) -> Self {
        Self {
            at: None,
            cause: cause.to_string(),
        }
    }

    /// Places a problem that no value further in has claimed.
    pub(crate) fn within(self, at: Position) -> Self {
        Self {
            at: self.at.or(Some(at)),
            ..self
        }
    }

    /// Whether the text may be sound, but is more than we read.
    pub(crate) fn is_over_a_limit(&self) -> bool {
        self.cause.contains("the limit")
    }

    pub(crate) fn too_deep(at: Position) -> Self {
        Self::at(
            at,
            format_args!("nested more than {MAX_DEPTH} deep, which is the limit"),
        )
    }
}

/// A problem in a named input. Displays as `file:line:column: cause`.
#[derive(Debug, thiserror::Error)]
pub struct FileProblem {
    /// The file, as the user named it.
    pub file: String,
    /// What is wrong.
    pub problem: Problem,
}

impl FileProblem {
    pub(crate) fn new(file: &Path, problem: Problem) -> Self {
        let file = if file == "-" {
            "<stdin>".into()
        } else {
            file.display().to_string()
        };
        Self { file, problem }
    }
}

impl fmt::Display for FileProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.problem.at {
            Some(Position { line, column }) => {
                write!(f, "{}:{line}:{column}: {}", self.file, self.problem)
            }
            None => write!(f, "{}: {}", self.file, self.problem),
        }
    }
}
