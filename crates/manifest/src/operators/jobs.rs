//! The operators that make Jobs: KEDA, JobSet and the system-upgrade controller.

use std::collections::HashMap;

use serde_json::json;
use taintgate_model::{
    object::{Kind, Scale},
    selector::{Expression, Selector},
    taint::Effect,
    toleration::Toleration,
};

use crate::operators::{
    resource::{CustomResource, SpecAt},
    role::{Role, Roles, from_json},
};

pub(crate) fn scaled_job(object: &CustomResource<'_>) -> Roles {
    let Some(spec) = object.specs.first() else {
        return Ok(Vec::new());
    };
    let mut role = Role::from_spec(object, Kind::Job, spec.up(2), &spec.path)?;
    role.identify(&[("scaledjob.keda.sh/name", object.name())]);
    let standing = object.root.count("spec.minReplicaCount")?.unwrap_or(0);
    let is_paused = object
        .annotation("autoscaling.keda.sh/paused")
        .is_some_and(|own| own != "false");
    role.replicas(role.workload.wanted().saturating_mul(standing.max(1)) * usize::from(!is_paused));
    role.operated.scale = Scale::AtLeast;
    if standing == 0 {
        // Its next Job comes at some later time.
        role.operated.acts_as = Kind::CronJob;
    }
    Ok(vec![role])
}

pub(crate) fn job_set(object: &CustomResource<'_>) -> Roles {
    let root = object.root;
    let has_ended = root.select("status.conditions[]").into_iter().any(|own| {
        matches!(own.text("type"), Some("Completed" | "Failed"))
            && own.text("status") == Some("True")
    });
    let statuses: HashMap<_, _> = (root.select("status.replicatedJobsStatus[]").into_iter())
        .filter_map(|own| Some((own.text("name")?, own)))
        .collect();
    let role = |spec: &SpecAt<'_>| {
        let (job, mut role) = (
            spec.up(4),
            Role::from_spec(object, Kind::Job, spec.up(2), &spec.path)?,
        );
        let name = job.text("name").unwrap_or_default();
        role.name(name);
        role.identify(&[
            ("jobset.sigs.k8s.io/jobset-name", object.name()),
            ("jobset.sigs.k8s.io/replicatedjob-name", name),
        ]);
        let done = statuses
            .get(name)
            .map_or(Ok(None), |own| own.count("succeeded"))?;
        let jobs = job
            .count("replicas")?
            .unwrap_or(1)
            .saturating_sub(done.unwrap_or(0));
        let is_active = !has_ended && !root.is_true("spec.suspend");
        role.replicas(role.workload.wanted().saturating_mul(jobs) * usize::from(is_active));
        role.operated.scale = if is_active {
            Scale::Children
        } else {
            Scale::Fixed
        };
        if job
            .select("dependsOn[].status")
            .iter()
            .any(|own| own.scalar() == Some("Complete"))
        {
            // It gets the room of the Jobs that it waits for.
            role.operated.acts_as = Kind::CronJob;
        }
        const EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
        let own = job
            .at_path("template.metadata.annotations")
            .and_then(|own| own.get(EXCLUSIVE));
        if own.is_some() || object.annotation(EXCLUSIVE).is_some() {
            (role.operated.unchecked).push("exclusive-topology gives each Job a domain of its own");
        }
        Ok(role)
    };
    object.specs.iter().map(role).collect()
}

/// A Job for each selected node that is not yet upgraded. One that a taint keeps off stays Pending.
pub(crate) fn upgrade_plan(object: &CustomResource<'_>) -> Roles {
    const PLAN: &str = "upgrade.cattle.io/plan";
    let (root, name) = (object.root, object.name());
    let Some(spec) = object.specs.first().map(|own| own.tree) else {
        return Ok(Vec::new());
    };
    let pod = spec.map_of(["tolerations", "priorityClassName"].map(|key| (key, spec.get(key))));
    let mut role = Role::from_template(
        object,
        Kind::Job,
        &spec.map_of([("spec", Some(&pod))]),
        "spec",
    )?;
    role.identify(&[(PLAN, name)]);
    role.add_container("upgrade", Default::default());
    role.operated.scale = Scale::EachNode;

    // Without a selector it selects no node.
    let selector: Option<Selector> = spec.decode("nodeSelector")?;
    role.workload.idle = selector.is_none();
    let Selector {
        match_labels,
        match_expressions,
    } = selector.unwrap_or_default();
    let done: Vec<_> = root
        .text("status.latestHash")
        .into_iter()
        .chain(["disabled"])
        .collect();
    let is_due = Expression::new(&format!("plan.upgrade.cattle.io/{name}"), "NotIn", &done);
    let expressions: Vec<_> = (match_expressions.iter().chain([&is_due]))
        .map(|own| json!({"key": own.key, "operator": own.operator, "values": own.values}))
        .collect();
    let placement = &mut role.spec().placement;
    (placement.node_selector, placement.host_network) = (match_labels, true);
    placement.add_toleration(Toleration::exists(
        "node.kubernetes.io/unschedulable",
        Effect::NoSchedule,
    ));
    placement.affinity = from_json(json!({
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}},
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": {PLAN: name}}, "topologyKey": "kubernetes.io/hostname"},
        ]},
    }))?;
    Ok(vec![role])
}
