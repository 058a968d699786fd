//! `csiDriver`: a storage driver that has registered with the kubelet.

use schemars::JsonSchema;
use serde::Deserialize;
use taintgate_model::Str;

use crate::{
    cause::Cause,
    facts::Facts,
    inspection::{Check, Inspection, require},
    requirement::kind::{RequirementCheck, RequirementKind},
    source::Source,
    validate::{Checked, decode, ensure},
};

pub(super) const KIND: RequirementKind = RequirementKind {
    field: "csiDriver",
    description: "This CSI driver is listed in the node's CSINode.",
    usage: "{name}",
    holds_when: "The node's CSINode lists the driver",
    schema: |generator| generator.subschema_for::<Spec>(),
    read: |field, value| Ok(Box::new(read(field, decode(field, value)?)?)),
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Spec {
    /// The driver's name, such as ebs.csi.aws.com.
    #[schemars(length(min = 1, max = 63))]
    name: Str,
}

#[derive(Debug)]
struct CsiDriver(Str);

fn read(field: &str, Spec { name }: Spec) -> Checked<CsiDriver> {
    ensure(
        !name.is_empty(),
        &format!("{field}.name"),
        "must not be empty",
    )?;
    Ok(CsiDriver(name))
}

impl RequirementCheck for CsiDriver {
    fn check(&self, inspection: &Inspection<'_>) -> Check {
        Check::of(|| {
            inspection.synced(Source::CsiNodes)?;
            let (node, name) = (inspection.node, &self.0);
            let registered = inspection
                .facts
                .csi_nodes
                .get(&node.name)
                .is_some_and(|csi| {
                    csi.node_uid.as_ref().is_none_or(|uid| *uid == node.uid)
                        && csi.driver(name).is_some()
                });
            require(registered, || {
                Cause::Unmet(format!("the CSI driver {name} has not registered").into())
            })
        })
    }

    fn sources(&self, _: &Facts) -> Vec<Source> {
        vec![Source::CsiNodes]
    }

    fn reported_later(&self) -> Option<&str> {
        Some(&self.0)
    }
}
