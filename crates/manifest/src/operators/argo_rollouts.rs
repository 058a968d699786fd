//! Argo Rollouts.

use taintgate_model::{
    object::{Kind, NEW_REVISION, Owner, Scale},
    selector::Expression,
};

use crate::operators::{
    resource::CustomResource,
    role::{Role, Roles},
};

const HASH: &str = "rollouts-pod-template-hash";

pub(crate) fn rollout(object: &CustomResource<'_>) -> Roles {
    let root = object.root;
    let mut role = match (
        root.decode::<Owner>("spec.workloadRef")?,
        object.specs.first(),
    ) {
        (Some(source), _) => {
            let path = format!("{} {}'s pod spec", source.kind, source.name);
            let mut role = Role::from_template(object, Kind::ReplicaSet, &root.map_of([]), &path)?;
            role.operated.template_of = Some(source);
            role.operated.replaces_it = matches!(
                root.text("spec.workloadRef.scaleDown"),
                Some("onsuccess" | "progressively")
            );
            role
        }
        (None, Some(spec)) => {
            Role::from_template(object, Kind::ReplicaSet, spec.up(1), &spec.path)?
        }
        (None, None) => return Ok(Vec::new()),
    };
    match root.count("spec.replicas")? {
        Some(count) => role.replicas(count),
        None => role.operated.scale = Scale::AtLeast,
    }
    role.label(&[(
        HASH,
        root.text("status.currentPodHash").unwrap_or(NEW_REVISION),
    )]);
    role.operated.selector = root.decode("spec.selector")?.unwrap_or_default();
    // The Deployment that it takes over from has the same selector.
    (role.operated.selector.match_expressions).push(Expression::new(HASH, "Exists", &[]));
    role.operated.revision = root
        .text("status.currentPodHash")
        .map(|own| (HASH, own.into()));

    // With a traffic router too, the old pods all stay until the new ones all run.
    let is_doubled = root.at_path("spec.strategy.blueGreen").is_some()
        || root
            .at_path("spec.strategy.canary.trafficRouting")
            .is_some()
            && !root.is_true("spec.strategy.canary.dynamicStableScale");
    let canary = |name| {
        root.decode(&format!("spec.strategy.canary.{name}"))
            .map(Option::unwrap_or_default)
    };
    match is_doubled {
        true => role.roll("100%".into(), 0.into())?,
        false => role.roll(canary("maxSurge")?, canary("maxUnavailable")?)?,
    }
    if root
        .at_path("spec.strategy.*.antiAffinity.requiredDuringSchedulingIgnoredDuringExecution")
        .is_some()
    {
        (role.operated.unchecked)
            .push("Argo Rollouts keeps a new revision's pods off the nodes of the stable one");
    }
    Ok(vec![role])
}
