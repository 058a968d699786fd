//! KubeRay: a head, and groups of workers.

use serde_json::json;
use taintgate_model::object::{Kind, Requirements, Scale};

use crate::{
    operators::{
        resource::{CustomResource, SpecAt},
        role::{Role, Roles, from_json},
    },
    problem::Problem,
};

pub(crate) fn cluster(object: &CustomResource<'_>) -> Roles {
    let root = object.root;
    let (submitter, groups): (Vec<_>, Vec<_>) =
        (object.specs.iter()).partition(|spec| spec.path.contains("submitterPodTemplate"));
    let mut roles = groups
        .into_iter()
        .map(|spec| group(object, spec))
        .collect::<Result<Vec<_>, _>>()?;
    if object.kind.name == "RayJob"
        && root
            .text("spec.submissionMode")
            .is_none_or(|own| own == "K8sJobMode")
    {
        let empty = root.map_of([]);
        let template = submitter.first().map_or(&empty, |spec| spec.up(1));
        let mut role = Role::from_template(
            object,
            Kind::Job,
            template,
            "spec.submitterPodTemplate.spec",
        )?;
        if submitter.is_empty() {
            let default = json!({"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}});
            role.add_container("ray-job-submitter", from_json(default)?);
        }
        role.name("submitter");
        role.identify(&[("job-name", object.name())]);
        role.operated.scale = Scale::Children;
        roles.push(role);
    }
    if root.is_true("spec.suspend")
        || matches!(
            root.text("status.jobDeploymentStatus"),
            Some("Complete" | "Failed")
        )
    {
        roles.iter_mut().for_each(|role| role.replicas(0));
    }
    Ok(roles)
}

fn group(object: &CustomResource<'_>, spec: &SpecAt<'_>) -> Result<Role, Problem> {
    let (root, group, cluster) = (object.root, spec.up(2), spec.up(3));
    let mut role = Role::from_template(object, Kind::Job, spec.up(1), &spec.path)?;
    let is_head = spec.path.contains("headGroupSpec");
    let (name, label, node_type) = match group.text("groupName").unwrap_or("workers") {
        _ if is_head => ("head", "headgroup", "head"),
        // It must not pass for another role.
        name @ ("head" | "submitter") => (&*format!("{name}-group"), name, "worker"),
        name => (name, name, "worker"),
    };
    role.name(name);
    // A RayJob's and a RayService's cluster has the same roles.
    if let Some(owner) = &mut role.workload.owner {
        owner.name = format!("{}/{name}", owner.name).into();
    }
    let made = root
        .text("status.rayClusterName")
        .or(root.text("status.activeServiceStatus.rayClusterName"));
    role.identify(&[
        ("ray.io/cluster", made.unwrap_or(object.name())),
        ("ray.io/group", label),
    ]);
    role.label(&[
        ("ray.io/node-type", node_type),
        ("ray.io/is-ray-node", "yes"),
    ]);

    let is_autoscaled = cluster.is_true("enableInTreeAutoscaling");
    if is_head && is_autoscaled {
        let default: Requirements =
            from_json(json!({"limits": {"cpu": "500m", "memory": "512Mi"}}))?;
        role.add_container(
            "autoscaler",
            cluster
                .decode("autoscalerOptions.resources")?
                .unwrap_or(default),
        );
    }
    // `GetWorkerGroupDesiredReplicas`.
    let count = match is_head {
        true => 1,
        false if group.is_true("suspend") => 0,
        false => {
            let least = group
                .count("replicas")?
                .max(group.count("minReplicas")?)
                .unwrap_or(0);
            let replicas = least.min(group.count("maxReplicas")?.unwrap_or(usize::MAX));
            replicas.saturating_mul(group.count("numOfHosts")?.unwrap_or(1))
        }
    };
    role.replicas(count);
    role.operated.scale = match made {
        Some(_) => Scale::Children,
        None if is_autoscaled && !is_head && !object.is_stored() => Scale::AtLeast,
        None => Scale::Fixed,
    };
    Ok(role)
}
