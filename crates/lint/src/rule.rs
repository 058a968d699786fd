//! What a rule is.

use serde::Serialize;

use crate::{context::InputContext, draft::Draft, object::ObjectContext};

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The API server or the provider refuses it, or it can never work.
    Error,
    /// It is accepted, but probably does not do what was meant.
    Warning,
    /// It may be intended.
    Note,
}

impl Severity {
    /// As it is written in output.
    pub fn name(self) -> &'static str {
        ["error", "warning", "note"][self as usize]
    }
}

/// A kind of mistake, with its manual page.
pub struct Rule {
    /// Its name, which is promised.
    pub name: &'static str,
    /// The severity of its findings.
    pub severity: Severity,
    /// What it finds, and why that matters.
    pub about: &'static str,
    /// Objects that both examples need beside them.
    pub given: &'static str,
    /// An example that it finds. One without an `apiVersion` is part of a Deployment's pod spec.
    pub bad: &'static str,
    /// The same, put right.
    pub good: &'static str,
    pub(crate) check: Check,
}

/// How much a rule must see.
pub(crate) enum Check {
    /// One object at a time, as it is written.
    Object(fn(&ObjectContext<'_>) -> Vec<Draft>),
    /// What all the objects add up to.
    Input(fn(&InputContext<'_>) -> Vec<Draft>),
}
