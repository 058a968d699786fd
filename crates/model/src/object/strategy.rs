//! How a controller replaces the pods of an old template.

use serde::Deserialize;

use crate::{Str, de::or_default};

/// A Deployment's `strategy`, or another kind's `updateStrategy`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    #[serde(rename = "type", deserialize_with = "or_default")]
    kind: Str,
    #[serde(deserialize_with = "or_default")]
    rolling_update: RollingUpdate,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<IntOrPercent>,
    max_unavailable: Option<IntOrPercent>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub(super) enum IntOrPercent {
    Count(i32),
    Percent(Str),
}

impl IntOrPercent {
    /// A hundred times what it comes to, out of so many.
    pub(super) fn hundredths(&self, of: usize) -> usize {
        match self {
            Self::Count(count) => usize::try_from(*count).unwrap_or(0) * 100,
            Self::Percent(text) => {
                of.saturating_mul(text.trim_end_matches('%').parse().unwrap_or(25))
            }
        }
    }
}

impl Strategy {
    /// Whether the old pods must all have gone before a new one starts.
    pub fn is_recreate(&self) -> bool {
        self.kind == "Recreate"
    }

    /// `maxSurge` and `maxUnavailable` in hundredths of a pod, where they are given.
    fn hundredths(&self, of: usize) -> [Option<usize>; 2] {
        let RollingUpdate {
            max_surge,
            max_unavailable,
        } = &self.rolling_update;
        [max_surge, max_unavailable].map(|own| own.as_ref().map(|own| own.hundredths(of)))
    }

    /// A Deployment's `ResolveFenceposts`: how many pods beyond `replicas` there may be, and how
    /// many fewer may be available.
    pub fn surge_and_unavailable(&self, replicas: usize) -> (usize, usize) {
        let [surge, unavailable] = self
            .hundredths(replicas)
            .map(|own| own.unwrap_or(replicas * 25));
        match (surge.div_ceil(100), unavailable / 100) {
            _ if self.is_recreate() => (0, replicas),
            (0, 0) => (0, 1),
            both => both,
        }
    }

    /// The same of a DaemonSet on so many nodes, which has other defaults and rounds both up.
    pub fn daemon_set_surge_and_unavailable(&self, nodes: usize) -> (usize, usize) {
        let [surge, unavailable] = self
            .hundredths(nodes)
            .map(|own| own.unwrap_or(0).div_ceil(100));
        (surge, unavailable.max(1))
    }
}
