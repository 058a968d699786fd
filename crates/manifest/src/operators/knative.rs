//! Knative Serving.

use taintgate_model::{
    object::{Kind, Scale},
    selector::Expression,
};

use crate::operators::{
    resource::CustomResource,
    role::{Role, Roles},
};

pub(crate) fn service(object: &CustomResource<'_>) -> Roles {
    let Some(spec) = object.specs.first() else {
        return Ok(Vec::new());
    };
    let mut role = Role::from_template(object, Kind::Deployment, spec.up(1), &spec.path)?;
    let annotations = spec.up(1).at_path("metadata.annotations");
    let setting = |names: [&str; 2]| {
        names.iter().find_map(|name| {
            let value = annotations?.get(&format!("autoscaling.knative.dev/{name}"))?;
            value.scalar()?.parse::<u32>().ok().map(|own| own as usize)
        })
    };
    let least = setting(["min-scale", "minScale"]).unwrap_or(0);
    // A new revision must run before it may scale to zero.
    let initial = setting(["initial-scale", "initialScale"]).unwrap_or(1);
    role.replicas(if object.is_stored() {
        least
    } else {
        least.max(initial.max(1))
    });
    role.identify(&[("serving.knative.dev/service", object.name())]);
    // Earlier revisions may still serve, and their Deployments then speak for themselves.
    if let Some(revision) = object.root.text("status.latestCreatedRevisionName") {
        (role.operated.selector.match_expressions).push(Expression::new(
            "serving.knative.dev/revision",
            "In",
            &[revision],
        ));
    }
    (role.operated.scale, role.operated.sidecar) = (Scale::AtLeast, Some("queue-proxy"));
    role.roll("100%".into(), 0.into())?;
    Ok(vec![role])
}
