//! What a rule says, before it is given its line.

use taintgate_manifest::Position;
use taintgate_model::Str;

/// Where something is written.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) file: usize,
    pub(crate) at: Position,
    /// The value of its object's annotation `taintgate.dev/lint-ignore`.
    pub(crate) ignores: Str,
}

pub(crate) struct Draft {
    pub(crate) place: Place,
    pub(crate) message: String,
    pub(crate) help: String,
    /// The text that starts at the place, and what to write instead.
    pub(crate) fix: Option<(String, String)>,
}

impl Place {
    pub(crate) fn draft(&self, message: impl Into<String>, help: impl Into<String>) -> Draft {
        Draft {
            place: self.clone(),
            message: message.into(),
            help: help.into(),
            fix: None,
        }
    }
}

impl Draft {
    /// Offers to write `new` where the text `old` starts at the finding, if `new` is given.
    pub(crate) fn replacing(self, old: &str, new: Option<impl Into<String>>) -> Self {
        Self {
            fix: new.map(|new| (old.into(), new.into())),
            ..self
        }
    }
}
