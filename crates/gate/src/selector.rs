//! A label selector as a gate has it. The comments on these types are `kubectl explain`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::{
    Str,
    selector::{Expression, Selector},
};

use crate::{
    schema,
    validate::{Checked, ensure, invalid, label},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SelectorSpec {
    /// Labels that must be present with these values.
    #[schemars(transform = schema::label_map)]
    match_labels: Option<BTreeMap<Str, Str>>,
    /// Expressions that must all hold.
    #[schemars(length(max = 32))]
    match_expressions: Option<Vec<ExpressionSpec>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = schema::expression)]
struct ExpressionSpec {
    /// The label's key.
    #[schemars(transform = schema::key)]
    key: Str,
    /// How the label relates to the values.
    #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    operator: Str,
    /// At least one for In and NotIn; none for Exists and DoesNotExist.
    #[schemars(length(max = 256), transform = schema::label_values)]
    values: Option<Vec<Str>>,
}

/// Selectors become queries to the API server, so no key or value may carry query syntax.
pub(crate) fn selector(field: &str, spec: Option<SelectorSpec>) -> Checked<Selector> {
    let Some(spec) = spec else {
        return Ok(Selector::default());
    };
    let labels = spec.match_labels.unwrap_or_default();
    for (key, value) in &labels {
        label(
            &format!("{field}.matchLabels"),
            key,
            std::slice::from_ref(value),
        )?;
    }
    let mut match_expressions = Vec::new();
    for (index, spec) in spec.match_expressions.into_iter().flatten().enumerate() {
        let field = format!("{field}.matchExpressions[{index}]");
        let values = spec.values.unwrap_or_default();
        label(&field, &spec.key, &values)?;
        let takes_values = match spec.operator.as_str() {
            "In" | "NotIn" => true,
            "Exists" | "DoesNotExist" => false,
            _ => {
                return Err(invalid(
                    &field,
                    "must use In, NotIn, Exists or DoesNotExist",
                ));
            }
        };
        ensure(
            takes_values != values.is_empty(),
            &field,
            schema::VALUES_RULE,
        )?;
        match_expressions.push(Expression {
            key: spec.key,
            operator: spec.operator,
            values,
        });
    }
    Ok(Selector {
        match_labels: labels.into_iter().collect(),
        match_expressions,
    })
}
