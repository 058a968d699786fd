//! The last item of a dump, which says what the others add up to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Str;

/// Lets a dump be judged as its cluster would be. Kinds are given by their resource, such as `pods`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DumpInfo {
    /// The kinds of which the dump has every object.
    pub listed: Vec<Str>,
    /// Those that could not be listed, and why.
    pub unread: BTreeMap<Str, Str>,
}
