//! What an object says it is.

use serde::{Deserialize, Serialize};
use taintgate_model::{
    Str,
    object::{Kind, group},
    text::resembles,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) api_version: Option<Str>,
    pub(crate) kind: Option<Str>,
}

impl Header {
    /// The items of a `PodList`, as the API server sends it, name no kind of their own.
    pub(crate) fn of_items(&self) -> Option<Self> {
        let kind = self
            .kind
            .as_ref()?
            .strip_suffix("List")
            .filter(|kind| !kind.is_empty())?;
        Some(Self {
            kind: Some(kind.into()),
            ..self.clone()
        })
    }

    /// `None` for a kind that we do not read, and for a document that is no manifest at all, such
    /// as a chart's values. `has_metadata` tells that from a manifest with a line missing.
    pub(crate) fn resolve(&self, has_metadata: bool) -> Result<Option<Kind>, String> {
        match (&self.api_version, &self.kind) {
            (Some(version), Some(kind)) => match misspelt(version, kind) {
                Some(meant) => {
                    let (name, right) = (meant.name(), meant.api_version());
                    Err(format!(
                        "no cluster serves {kind} in {version}; write apiVersion: {right} and kind: {name}"
                    ))
                }
                None => Ok(Kind::of(version, kind)),
            },
            (None, Some(kind)) if Kind::from_word(kind).is_some_and(|own| !own.is_auxiliary()) => {
                Err(format!("the {kind} has no apiVersion"))
            }
            (_, None) if has_metadata => Err("the object has no kind".into()),
            _ => Ok(None),
        }
    }
}

/// The kind that this can only be a mistake for.
fn misspelt(version: &str, kind: &str) -> Option<Kind> {
    let (gate, own_group) = (Kind::TaintGate, group(version));
    // A gate that is passed over would make its nodes look free to open.
    if own_group == group(gate.api_version()) || resembles(kind, gate.name()) {
        let exact = version == gate.api_version()
            && [gate.name(), "TaintGateList", Kind::DumpInfo.name()].contains(&kind);
        return (!exact).then_some(gate);
    }
    // A custom resource's group has a dot, so any other is a built-in one gone wrong.
    if own_group.contains('.') || Kind::of(version, kind).is_some() {
        return None;
    }
    let word = kind.trim_matches(|c: char| !c.is_ascii_alphanumeric());
    Kind::from_word(word).filter(|meant| meant.name().eq_ignore_ascii_case(word))
}
