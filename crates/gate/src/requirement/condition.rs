//! `condition`: something that an agent reports on the node.

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::{Str, object::NodeCondition};

use crate::{
    inspection::{Check, Inspection},
    requirement::kind::{RequirementCheck, RequirementKind},
    validate::{Checked, decode, ensure},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "condition",
    description: "The node has this condition.",
    usage: "{type, status}",
    holds_when: "The node has the condition. `status` is `\"True\"` by default",
    schema: |generator| generator.subschema_for::<Spec>(),
    read: |field, value| Ok(Box::new(read(field, decode(field, value)?)?)),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spec {
    /// The condition's type, such as example.com/DriverReady.
    #[serde(rename = "type")]
    #[schemars(length(min = 1, max = 317))]
    kind: Str,
    /// The status to wait for, in quotes. Default: "True". A missing condition has no status.
    #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
    status: Option<Str>,
}

#[derive(Debug)]
struct HasCondition {
    kind: Str,
    status: Str,
}

fn read(field: &str, Spec { kind, status }: Spec) -> Checked<HasCondition> {
    let status = status.unwrap_or("True".into());
    let known = ["True", "False", "Unknown"].contains(&status.as_str());
    ensure(
        known,
        &format!("{field}.status"),
        "must be \"True\", \"False\" or \"Unknown\"",
    )?;
    ensure(
        !kind.is_empty(),
        &format!("{field}.type"),
        "must not be empty",
    )?;
    Ok(HasCondition { kind, status })
}

impl RequirementCheck for HasCondition {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        let Self {
            kind,
            status: wanted,
        } = self;
        Check::lacking(match inspection.node.condition(kind) {
            None => Some(format!("nothing has reported the node condition {kind}")),
            Some(found) if found.status == *wanted => None,
            Some(NodeCondition { status, reason, .. }) if reason.is_empty() => Some(format!(
                "the node condition {kind} is {status}, not {wanted}"
            )),
            Some(NodeCondition { status, reason, .. }) => Some(format!(
                "the node condition {kind} is {status} ({reason}), not {wanted}"
            )),
        })
    }

    fn reported_later(&self) -> Option<&str> {
        Some(&self.kind)
    }
}
