//! A Namespace.

use serde::Deserialize;

use crate::object::metadata::ObjectMeta;

/// A Namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Namespace {
    /// Its metadata.
    pub metadata: ObjectMeta,
}
