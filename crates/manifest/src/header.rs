//! What an object says it is.

use serde::Deserialize;
use taintgate_core::{
    Str,
    object::{Kind, Object, group},
};

use crate::{Position, Problem};

/// Where decoded objects go.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(Object);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Header {
    pub(crate) api_version: Option<Str>,
    pub(crate) kind: Option<Str>,
}

impl Header {
    /// The items of a `PodList`, as the API server sends it, name no kind of their own.
    pub(crate) fn or_item_of(self, list: &Self) -> Self {
        let of_items = list
            .kind
            .as_ref()
            .and_then(|kind| kind.strip_suffix("List"));
        match (&self.kind, of_items) {
            (None, Some(kind)) if !kind.is_empty() => Self {
                kind: Some(kind.into()),
                ..list.clone()
            },
            _ => self,
        }
    }

    /// `None` for a kind that we do not read, and for a document that is no manifest at all, such
    /// as a chart's values. `has_metadata` tells that from a manifest with a line missing.
    pub(crate) fn resolve(
        &self,
        has_metadata: impl FnOnce() -> bool,
        at: Position,
    ) -> Result<Option<Kind>, Problem> {
        match (&self.api_version, &self.kind) {
            (Some(version), Some(kind)) => match (Kind::of(version, kind), Kind::from_word(kind)) {
                // A custom resource's group has a dot, so this can only be a built-in kind gone wrong.
                (None, Some(meant))
                    if !group(version).contains('.') && meant.name().eq_ignore_ascii_case(kind) =>
                {
                    let (name, right) = (meant.name(), meant.api_version());
                    Err(Problem::at(
                        at,
                        format_args!(
                            "no cluster serves {kind} in {version}; write apiVersion: {right} and kind: {name}"
                        ),
                    ))
                }
                (found, _) => Ok(found),
            },
            (None, Some(kind)) if Kind::from_word(kind).is_some() => Err(Problem::at(
                at,
                format_args!("the {kind} has no apiVersion"),
            )),
            (_, None) if has_metadata() => Err(Problem::at(at, "the object has no kind")),
            _ => Ok(None),
        }
    }
}

pub(crate) fn deliver(object: Object, at: Position, sink: Sink<'_>) -> Result<(), Problem> {
    match object.flaw() {
        Some(flaw) => Err(Problem::at(at, flaw)),
        None => {
            sink(object);
            Ok(())
        }
    }
}
