//! `resource`: something that a device plugin advertises.

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::{
    Str,
    quantity::Quantity,
    syntax::{self, KEY_RULE},
};

use crate::{
    inspection::{Check, Inspection},
    requirement::kind::{RequirementCheck, RequirementKind},
    schema,
    validate::{Checked, decode, ensure},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "resource",
    description: "The node has this much of a resource allocatable.",
    usage: "{name, atLeast}",
    holds_when: "That much is allocatable. `atLeast` is 1 by default",
    schema: |generator| generator.subschema_for::<Spec>(),
    read: |field, value| Ok(Box::new(read(field, decode(field, value)?)?)),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    /// The resource's name, such as nvidia.com/gpu.
    #[schemars(transform = schema::key)]
    name: Str,
    /// The least amount, such as 8 or 64Gi. Default: 1.
    #[schemars(with = "Option<String>", transform = schema::quantity)]
    at_least: Option<Quantity>,
}

#[derive(Debug)]
struct HasResource {
    name: Str,
    at_least: Quantity,
}

fn read(field: &str, Spec { name, at_least }: Spec) -> Checked<HasResource> {
    let at_least = at_least.unwrap_or(Quantity::units(1));
    ensure(syntax::is_key(&name), &format!("{field}.name"), KEY_RULE)?;
    let signless = at_least >= Quantity::default();
    ensure(
        signless,
        &format!("{field}.atLeast"),
        "must not be negative",
    )?;
    Ok(HasResource { name, at_least })
}

impl RequirementCheck for HasResource {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        let Self { name, at_least } = self;
        Check::lacking(match inspection.node.allocatable.get(name) {
            None => Some(format!("the node does not advertise {name}")),
            Some(found) if found >= *at_least => None,
            Some(found) => Some(format!(
                "allocatable {name} is {found}, less than {at_least}"
            )),
        })
    }

    fn reported_later(&self) -> Option<&str> {
        Some(&self.name)
    }
}
