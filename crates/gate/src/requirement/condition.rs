//! `condition`: something that an agent reports on the node.

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::{Str, object::NodeCondition};

use crate::{
    cause::Cause,
    inspection::{Check, Inspection, require},
    requirement::kind::{RequirementCheck, RequirementKind},
    validate::{Checked, decode, ensure},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "condition",
    description: "The node has this condition.",
    usage: "{type, status, fresh}",
    holds_when: "The node has the condition. `status` is `\"True\"` by default. With [`fresh`](#conditions-after-a-reboot), it has been reported since the last reboot",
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
    /// After a reboot, count the condition only once its lastHeartbeatTime has changed. Leave it
    /// off for an agent that writes its condition only once. Default: false.
    fresh: Option<bool>,
}

#[derive(Debug)]
struct HasCondition {
    kind: Str,
    status: Str,
    fresh: bool,
}

fn read(
    field: &str,
    Spec {
        kind,
        status,
        fresh,
    }: Spec,
) -> Checked<HasCondition> {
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
    Ok(HasCondition {
        kind,
        status,
        fresh: fresh.unwrap_or_default(),
    })
}

impl RequirementCheck for HasCondition {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        let Self {
            kind,
            status: wanted,
            fresh,
        } = self;
        Check::lacking(match inspection.node.condition(kind) {
            None => Some(format!("nothing has reported the node condition {kind}")),
            Some(found) if found.status == *wanted => {
                let stale = *fresh
                    && inspection
                        .reboot
                        .is_some_and(|reboot| reboot.is_stale(kind));
                return Check::of(|| require(!stale, || Cause::StaleCondition(kind.clone())));
            }
            Some(NodeCondition { status, reason, .. }) if reason.is_empty() => Some(format!(
                "the node condition {kind} is {status}, not {wanted}"
            )),
            Some(NodeCondition { status, reason, .. }) => Some(format!(
                "the node condition {kind} is {status} ({reason}), not {wanted}"
            )),
        })
    }

    fn condition(&self) -> Option<(&Str, bool)> {
        Some((&self.kind, self.fresh))
    }

    fn reported_later(&self) -> Option<&str> {
        Some(&self.kind)
    }
}
