//! One mistake, as it is reported.

use std::sync::Arc;

use serde::Serialize;

use crate::rule::Severity;

/// One mistake.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The rule's name.
    pub rule: &'static str,
    /// The rule's severity.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
    /// The file's name.
    pub file: Arc<str>,
    /// Its index among the inputs.
    #[serde(skip)]
    pub input: usize,
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    /// A replacement that is certain to be right.
    pub fix: Option<Fix>,
    /// The line or, of a long one, the part around the column.
    #[serde(skip)]
    pub excerpt: String,
    /// The column at which that starts.
    #[serde(skip)]
    pub excerpt_column: u32,
}

/// Text to replace on a finding's line, so that comments, layout and line ends cannot change.
#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    /// Where `old` starts.
    #[serde(skip)]
    pub column: u32,
    /// What is there.
    pub old: String,
    /// What should be.
    pub new: String,
}
