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
enum IntOrPercent {
    Count(i32),
    Percent(Str),
}

impl Strategy {
    /// A Deployment's `ResolveFenceposts`: how many pods beyond `replicas` there may be, and how
    /// many fewer may be available.
    pub fn surge_and_unavailable(&self, replicas: usize) -> (usize, usize) {
        let hundredths = |own: &Option<IntOrPercent>| match own {
            Some(IntOrPercent::Count(count)) => usize::try_from(*count).unwrap_or(0) * 100,
            Some(IntOrPercent::Percent(text)) => {
                replicas.saturating_mul(text.trim_end_matches('%').parse().unwrap_or(25))
            }
            None => replicas * 25,
        };
        let RollingUpdate {
            max_surge,
            max_unavailable,
        } = &self.rolling_update;
        match (
            hundredths(max_surge).div_ceil(100),
            hundredths(max_unavailable) / 100,
        ) {
            _ if self.kind == "Recreate" => (0, replicas),
            (0, 0) => (0, 1),
            both => both,
        }
    }
}
