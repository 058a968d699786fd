//! The node annotation `taintgate.dev/state`: what must outlive the controller's process.
//!
//! A kubelet can write it, so it is a hint and never an authority. docs/taintgate.md describes the
//! format, and `tests/fixtures` has a sample of each version.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Not,
};

use serde::{Deserialize, Serialize};
use taintgate_model::{
    Str,
    taint::{Effect, Taint},
    time::Timestamp,
};

use crate::{names::ADDED_VALUE, reboot::Reboot};

/// The annotation's name.
pub const STATE_ANNOTATION: &str = "taintgate.dev/state";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    /// The latest reboot or return from silence that a controller noticed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) epoch: Option<Timestamp>,
    /// The keys that the node has been without, under a gate with `Replace`. They outlive that gate.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) opened: BTreeSet<Str>,
    #[serde(default)]
    pub(super) gates: BTreeMap<Str, Record>,
}

/// What one gate has stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Record {
    /// Only `added` carries over to a later gate of the same name.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(super) uid: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) held_since: Option<Timestamp>,
    /// The boot that the gate has dealt with.
    #[serde(rename = "bootID", skip_serializing_if = "Option::is_none")]
    pub(super) boot_id: Option<Str>,
    /// Whether the requirements have held since the node last opened.
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) passed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) added: Vec<Added>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reboot: Option<Box<Reboot>>,
}

/// A taint that a gate added. Its value is always ours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Added {
    key: Str,
    effect: Effect,
}

#[derive(Serialize, Deserialize)]
struct Versioned<S> {
    version: u32,
    #[serde(flatten)]
    state: S,
}

impl Added {
    pub(super) fn of(taint: &Taint) -> Self {
        Self {
            key: taint.key.clone(),
            effect: taint.effect.clone(),
        }
    }

    pub(super) fn is(&self, taint: &Taint) -> bool {
        taint.value == ADDED_VALUE && (&self.key, &self.effect) == (&taint.key, &taint.effect)
    }
}

impl Record {
    pub(super) fn is_empty(&self) -> bool {
        self.held_since.is_none()
            && self.boot_id.is_none()
            && !self.passed
            && self.added.is_empty()
            && self.reboot.is_none()
    }
}

impl State {
    /// A damaged annotation, or one of a later version, reads as an empty one.
    pub(super) fn read(annotation: Option<&str>) -> Self {
        let parsed = annotation.and_then(|text| serde_json::from_str::<Versioned<Self>>(text).ok());
        let known = parsed.filter(|parsed| parsed.version == VERSION);
        known.map(|parsed| parsed.state).unwrap_or_default()
    }

    /// `None` when there is nothing to store.
    pub(super) fn write(&self) -> Option<Str> {
        let versioned = Versioned {
            version: VERSION,
            state: self,
        };
        let text = (*self != Self::default()).then(|| serde_json::to_string(&versioned))?;
        text.ok().map(Str::from)
    }
}

/// The annotation, with a note that the node has been without this key, so that `Replace` spares it.
pub fn state_with_opened(annotation: Option<&str>, key: &Str) -> Option<Str> {
    let mut state = State::read(annotation);
    state.opened.insert(key.clone());
    state.write()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_whole() {
        for fixture in [
            include_str!("../../tests/fixtures/state-v1.json"),
            include_str!("../../tests/fixtures/state-v1-repair.json"),
        ] {
            let state = State::read(Some(fixture));
            assert_eq!(state.gates["gpu"].boot_id.as_deref(), Some("b2"));
            assert_eq!(state.write().as_deref(), Some(fixture.trim()));
        }
    }
}
