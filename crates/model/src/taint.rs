//! A node's taint.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Str, de::or_default, time::Timestamp};

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Str", into = "Str")]
pub enum Effect {
    /// Keeps new pods off.
    #[default]
    NoSchedule,
    /// Makes the node the scheduler's last choice.
    PreferNoSchedule,
    /// Keeps new pods off and evicts running ones.
    NoExecute,
    /// An effect that this version does not know. It is written back as it came.
    Other(Str),
}

impl Effect {
    /// The effect as Kubernetes spells it.
    pub fn as_str(&self) -> &str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
            Self::Other(effect) => effect,
        }
    }

    /// Whether the scheduler refuses a pod that does not tolerate it.
    pub fn blocks_scheduling(&self) -> bool {
        matches!(self, Self::NoSchedule | Self::NoExecute)
    }
}

impl From<Str> for Effect {
    fn from(text: Str) -> Self {
        [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute]
            .into_iter()
            .find(|effect| effect.as_str() == text)
            .unwrap_or(Self::Other(text))
    }
}

impl From<Effect> for Str {
    fn from(effect: Effect) -> Self {
        effect.as_str().into()
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// One entry of a node's `spec.taints`. Displays as kubectl writes it: `key=value:Effect`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    /// With `effect`, identifies the taint on its node.
    pub key: Str,
    /// Empty when the taint has none.
    #[serde(default, deserialize_with = "or_default")]
    #[serde(skip_serializing_if = "str::is_empty")]
    pub value: Str,
    /// What the taint does.
    pub effect: Effect,
    /// Kept as text, so that another writer's taint goes back unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Str>,
}

impl Taint {
    /// A taint without `timeAdded`.
    pub fn new(key: impl Into<Str>, value: impl Into<Str>, effect: Effect) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            effect,
            time_added: None,
        }
    }

    /// `Taint.MatchTaint`: whether the two would take the same place on a node.
    pub fn same_slot(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    /// The same without `timeAdded`, so that it equals its like on other nodes.
    pub fn timeless(&self) -> Self {
        Self::new(self.key.clone(), self.value.clone(), self.effect.clone())
    }

    /// When the taint was added, if it says so.
    pub fn added_at(&self) -> Option<Timestamp> {
        self.time_added.as_ref()?.parse().ok()
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}
