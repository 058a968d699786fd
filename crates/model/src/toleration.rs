//! A pod's toleration, and which taints it matches.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{
    Str,
    de::or_default,
    taint::{Effect, Taint},
};

/// One entry of a pod's `tolerations`. Absent fields are empty, as they are to Kubernetes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Toleration {
    /// Empty matches every key.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "str::is_empty")]
    pub key: Str,
    /// `Exists`, `Gt`, `Lt`, or `Equal`, which may be left out.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "str::is_empty")]
    pub operator: Str,
    /// Compared exactly.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "str::is_empty")]
    pub value: Str,
    /// Empty matches every effect.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "str::is_empty")]
    pub effect: Str,
    /// How long the pod stays under a NoExecute taint. It plays no part in matching.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
    /// Set on `Gt` and `Lt` where the cluster is taken not to have those operators.
    #[serde(skip)]
    pub inert: bool,
}

impl Toleration {
    /// Tolerates `key` with `effect`, whatever the value, for ever.
    pub fn exists(key: impl Into<Str>, effect: Effect) -> Self {
        Self {
            key: key.into(),
            operator: "Exists".into(),
            effect: effect.into(),
            ..Self::default()
        }
    }

    /// `Toleration.ToleratesTaint`. Like the original, it does not validate.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect.as_str())
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.as_str() {
                "Exists" => true,
                "Equal" | "" => self.value == taint.value,
                "Gt" => self.compare(taint).is_some_and(Ordering::is_gt),
                "Lt" => self.compare(taint).is_some_and(Ordering::is_lt),
                _ => false,
            }
    }

    /// Whether the operator is one that needs `TaintTolerationComparisonOperators`.
    pub fn is_comparison(&self) -> bool {
        self.operator == "Gt" || self.operator == "Lt"
    }

    /// The taint's value against ours. Both must be canonical: no `+`, leading zero or `-0`.
    fn compare(&self, taint: &Taint) -> Option<Ordering> {
        let number = |text: &str| text.parse::<i64>().ok().filter(|n| n.to_string() == text);
        Some(number(&taint.value)?.cmp(&number(&self.value)?)).filter(|_| !self.inert)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn comparisons_are_strict_and_need_canonical_numbers() {
        for (operator, value, taint, expected) in [
            ("Gt", "900", "950", true),
            ("Gt", "950", "950", false),
            ("Gt", "-1", "0", true),
            ("Lt", "10", "9", true),
            ("Lt", "10", "007", false),
            ("Lt", "+10", "9", false),
        ] {
            let mut toleration =
                Toleration::deserialize(json!({"key": "a", "operator": operator, "value": value}))
                    .unwrap();
            let taint = Taint::new("a", taint, Effect::NoSchedule);
            assert_eq!(
                toleration.tolerates(&taint),
                expected,
                "{toleration:?} {taint}"
            );
            toleration.inert = true;
            assert!(!toleration.tolerates(&taint));
        }
    }

    #[test]
    fn matching_is_exact() {
        let taint = Taint::new("a", "1", Effect::NoExecute);
        for (toleration, expected) in [
            (json!({"key": "a"}), false),
            (json!({"key": "a", "value": "1"}), true),
            (json!({"key": "A", "value": "1"}), false),
            (
                json!({"key": "a", "operator": "Equals", "value": "1"}),
                false,
            ),
            (
                json!({"key": "a", "operator": "Exists", "tolerationSeconds": 0}),
                true,
            ),
            (json!({"operator": "Exists", "effect": "NoSchedule"}), false),
            (json!({"operator": "Exists"}), true),
        ] {
            let parsed = Toleration::deserialize(&toleration).unwrap();
            assert_eq!(parsed.tolerates(&taint), expected, "{toleration}");
        }
    }
}
