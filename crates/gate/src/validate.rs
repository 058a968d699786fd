//! Checks single fields of a spec.
//!
//! The CRD makes the API server refuse nearly all of this. It is checked again because a gate may
//! come from a file, or have been stored under another version's CRD.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use taintgate_model::{
    Str,
    syntax::{self, KEY_RULE, VALUE_RULE},
    taint::Effect,
    time::parse_duration,
    well_known::is_managed_by_kubernetes,
};

use crate::schema::{DURATION_RULE, MANAGED_RULE};

/// Why a gate cannot be understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidGate {
    /// The path of the field, such as `spec.requires[0].pod.namespace`.
    pub field: Str,
    /// What is wrong with it.
    pub problem: Str,
}

pub(crate) type Checked<T> = Result<T, InvalidGate>;

pub(crate) fn invalid(field: &str, problem: &str) -> InvalidGate {
    InvalidGate {
        field: field.into(),
        problem: problem.into(),
    }
}

pub(crate) fn ensure(holds: bool, field: &str, problem: &str) -> Checked<()> {
    holds.then_some(()).ok_or_else(|| invalid(field, problem))
}

pub(crate) fn taint_key(field: &str, key: &str) -> Checked<()> {
    ensure(syntax::is_key(key), field, KEY_RULE)?;
    ensure(!is_managed_by_kubernetes(key), field, MANAGED_RULE)
}

pub(crate) fn effect(field: &str, effect: Option<Effect>) -> Checked<Effect> {
    let known = !matches!(effect, Some(Effect::Other(_)));
    ensure(
        known,
        field,
        "must be NoSchedule, PreferNoSchedule or NoExecute",
    )?;
    Ok(effect.unwrap_or(Effect::NoSchedule))
}

pub(crate) fn duration(field: &str, text: &str) -> Checked<Duration> {
    parse_duration(text).ok_or_else(|| invalid(field, DURATION_RULE))
}

pub(crate) fn namespace(field: &str, name: &str) -> Checked<()> {
    let rule = "must be the name of a namespace: lower-case letters, digits and '-'";
    ensure(syntax::is_namespace(name), field, rule)
}

pub(crate) fn label(field: &str, key: &str, values: &[Str]) -> Checked<()> {
    ensure(
        syntax::is_key(key),
        field,
        &format!("the key {key:?} {KEY_RULE}"),
    )?;
    match values.iter().find(|value| !syntax::is_value(value)) {
        Some(value) => Err(invalid(field, &format!("the value {value:?} {VALUE_RULE}"))),
        None => Ok(()),
    }
}

/// Decodes the value at `field`, and blames the field within it that is wrong.
pub(crate) fn decode<T: DeserializeOwned>(field: &str, value: &Value) -> Checked<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = format!("{field}.{}", error.path());
        invalid(field.trim_end_matches('.'), &error.inner().to_string())
    })
}
