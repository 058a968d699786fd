//! OpenKruise, whose kinds extend the built-in ones.

use taintgate_model::object::{Kind, Scale};

use crate::operators::{
    resource::CustomResource,
    role::{Role, Roles},
};

pub(crate) fn workload(object: &CustomResource<'_>) -> Roles {
    let (root, Some(spec)) = (object.root, object.specs.first()) else {
        return Ok(Vec::new());
    };
    let kind = match object.kind.name {
        "StatefulSet" => Kind::StatefulSet,
        "DaemonSet" => Kind::DaemonSet,
        _ => Kind::ReplicaSet,
    };
    let mut role = Role::from_spec(object, kind, spec.up(2), &spec.path)?;
    role.operated.revision =
        (root.text("status.updateRevision")).map(|own| ("controller-revision-hash", own.into()));
    if kind != Kind::DaemonSet && role.workload.replicas.is_none() {
        role.operated.scale = Scale::AtLeast;
    }
    if kind == Kind::ReplicaSet {
        let bound = |name| root.decode(&format!("spec.updateStrategy.{name}"));
        role.roll(
            bound("maxSurge")?.unwrap_or(0.into()),
            bound("maxUnavailable")?.unwrap_or("20%".into()),
        )?;
    }
    if root.at_path("spec.reserveOrdinals[]").is_some() {
        role.workload.ordinals = None;
        (role.operated.unchecked).push("reserveOrdinals changes which claims its new pods use");
    }
    Ok(vec![role])
}
