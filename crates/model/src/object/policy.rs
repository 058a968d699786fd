//! What admission holds a new pod to: a ResourceQuota, a LimitRange and a PriorityClass.

use serde::Deserialize;

use crate::{
    Str,
    de::or_default,
    object::{metadata::ObjectMeta, resources::Resources},
    selector::Expression,
};

/// What is kept of a ResourceQuota.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "QuotaWire")]
pub struct ResourceQuota {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// The limits.
    pub hard: Resources,
    /// What its controller last counted.
    pub used: Resources,
    /// It counts only what is in all of these. Each key is the name of a scope.
    pub scopes: Vec<Expression>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QuotaWire {
    metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: QuotaSpec,
    #[serde(deserialize_with = "or_default")]
    status: QuotaStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QuotaSpec {
    hard: Resources,
    scopes: Option<Vec<Str>>,
    #[serde(deserialize_with = "or_default")]
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Option<Vec<Scope>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope {
    scope_name: Str,
    operator: Str,
    values: Option<Vec<Str>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct QuotaStatus {
    used: Resources,
}

impl From<QuotaWire> for ResourceQuota {
    fn from(
        QuotaWire {
            metadata,
            spec,
            status,
        }: QuotaWire,
    ) -> Self {
        let named =
            (spec.scopes.into_iter().flatten()).map(|name| Expression::new(&name, "Exists", &[]));
        let selected =
            (spec.scope_selector.match_expressions.into_iter().flatten()).map(|scope| Expression {
                key: scope.scope_name,
                operator: scope.operator,
                values: scope.values.unwrap_or_default(),
            });
        Self {
            metadata,
            hard: spec.hard,
            used: status.used,
            scopes: named.chain(selected).collect(),
        }
    }
}

/// A LimitRange.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LimitRange {
    /// Its metadata.
    pub metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: LimitRangeSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
struct LimitRangeSpec {
    limits: Option<Vec<Limit>>,
}

/// A `LimitRangeItem`, as it is written.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limit {
    #[serde(rename = "type")]
    kind: Str,
    /// The least request.
    pub min: Resources,
    /// The greatest limit.
    pub max: Resources,
    /// The limit of a container that sets none.
    pub default: Resources,
    /// The request of a container that sets none.
    pub default_request: Resources,
    /// How many times its request a limit may be.
    pub max_limit_request_ratio: Resources,
}

impl LimitRange {
    /// Its items for a `Container`, a `Pod` or a `PersistentVolumeClaim`.
    pub fn limits_for<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Limit> {
        (self.spec.limits.iter().flatten()).filter(move |limit| limit.kind == kind)
    }
}

/// A PriorityClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClass {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Its pods' priority.
    pub value: i32,
    /// Whether pods that name no class get it.
    #[serde(deserialize_with = "or_default")]
    pub global_default: bool,
    /// `Never` if its pods wait rather than preempt.
    pub preemption_policy: Option<Str>,
}
