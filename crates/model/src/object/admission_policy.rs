//! An admission policy or a binding, as far as it shows one of the chart's dedicated pools.

use serde::{Deserialize, de::IgnoredAny};

use crate::{Str, de::or_default, object::metadata::ObjectMeta, selector::Selector};

/// A validating or mutating admission policy, or a binding of one. Each has only some of the fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct AdmissionPolicy {
    pub(crate) metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    pub(crate) spec: PolicySpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PolicySpec {
    #[serde(deserialize_with = "or_default")]
    pub(crate) match_constraints: MatchConstraints,
    #[serde(deserialize_with = "or_default")]
    pub(crate) variables: Vec<Cel>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) validations: Vec<Cel>,
    /// A binding's policy.
    #[serde(deserialize_with = "or_default")]
    pub(crate) policy_name: Str,
    #[serde(deserialize_with = "or_default")]
    pub(crate) validation_actions: Vec<Str>,
    /// A binding that has this applies its policy to only some requests.
    pub(crate) match_resources: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MatchConstraints {
    #[serde(deserialize_with = "or_default")]
    pub(crate) namespace_selector: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Cel {
    pub(crate) expression: String,
}
