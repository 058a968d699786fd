//! `label`: a label that something puts on the node.

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::Str;

use crate::{
    inspection::{Check, Inspection},
    requirement::kind::{RequirementCheck, RequirementKind},
    schema,
    validate::{Checked, decode, label},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "label",
    description: "The node has this label.",
    usage: "{key, value}",
    holds_when: "The node has the label, with any value by default",
    schema: |generator| generator.subschema_for::<Spec>(),
    read: |field, value| Ok(Box::new(read(field, decode(field, value)?)?)),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spec {
    /// The label's key.
    #[schemars(transform = schema::key)]
    key: Str,
    /// The label's value. Absent: any.
    #[schemars(transform = schema::label_value)]
    value: Option<Str>,
}

fn read(field: &str, spec: Spec) -> Checked<Spec> {
    label(field, &spec.key, spec.value.as_slice())?;
    Ok(spec)
}

impl RequirementCheck for Spec {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        let key = &self.key;
        Check::lacking(
            match (self.value.as_deref(), inspection.node.labels.get(key)) {
                (None, None) => Some(format!("the node lacks the label {key}")),
                (Some(wanted), None) => Some(format!("the node lacks the label {key}={wanted}")),
                (Some(wanted), Some(found)) if found != wanted => {
                    Some(format!("the label {key} is {found:?}, not {wanted:?}"))
                }
                (_, Some(_)) => None,
            },
        )
    }
}
