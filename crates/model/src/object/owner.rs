//! An object's owner.

use serde::Deserialize;

use crate::{Str, de::or_default};

/// An entry of `ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Owner {
    /// The owner's kind.
    pub kind: Str,
    /// The owner's name.
    pub name: Str,
    /// Tells the owner from an earlier object of the same name.
    pub uid: Str,
    /// Whether it manages the object. Any other owner only has it garbage-collected.
    #[serde(deserialize_with = "or_default")]
    pub controller: bool,
}
