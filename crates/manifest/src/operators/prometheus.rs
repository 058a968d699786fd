//! The Prometheus Operator. Its kinds have a pod spec's fields in their own, and become StatefulSets.

use std::mem;

use serde_json::json;
use taintgate_model::object::{Claim, Kind, PodSpec, Resources, Volume};

use crate::{
    operators::{
        resource::CustomResource,
        role::{Role, Roles, from_json},
    },
    problem::Problem,
};

/// Each is a workload, so a few bytes must not ask for millions.
const MAX_SHARDS: usize = 256;

pub(crate) fn stateful_sets(object: &CustomResource<'_>) -> Roles {
    // Its application label, the start of its StatefulSet's name, its container, its port and the end of its volume's name.
    let (app, prefix, container, port, suffix) = match object.kind.name {
        "Prometheus" => ("prometheus", "prometheus", "prometheus", 9090, "db"),
        "PrometheusAgent" => ("prometheus-agent", "prom-agent", "prometheus", 9090, "db"),
        "Alertmanager" => ("alertmanager", "alertmanager", "alertmanager", 9093, "db"),
        _ => (
            "thanos-ruler",
            "thanos-ruler",
            "thanos-ruler",
            10902,
            "data",
        ),
    };
    let (name, empty) = (object.name(), object.root.map_of([]));
    let spec = object.specs.first().map_or(&empty, |own| own.tree);
    let is_sharded = container == "prometheus";
    let kind = match spec.text("mode") {
        Some("DaemonSet") => Kind::DaemonSet,
        _ => Kind::StatefulSet,
    };
    let template = spec.map_of([("metadata", spec.get("podMetadata")), ("spec", Some(spec))]);
    let mut role = Role::from_template(object, kind, &template, "spec")?;
    role.identify(&[
        ("app.kubernetes.io/name", app),
        ("app.kubernetes.io/instance", name),
        ("app.kubernetes.io/managed-by", "prometheus-operator"),
    ]);
    role.label(&[(app, name)]);

    let mut resources = mem::take(&mut role.spec().containers.pod_level);
    if !is_sharded {
        let default: Resources = from_json(json!({"memory": "200Mi"}))?;
        resources.requests.merge(&default, |own, _| own);
    }
    role.add_container(container, resources);
    if spec.at_path("thanos").is_some() {
        role.add_container(
            "thanos-sidecar",
            spec.decode("thanos.resources")?.unwrap_or_default(),
        );
    }
    role.operated.sidecar = Some("config-reloader");
    if spec.is_true("hostNetwork") && !spec.is_true("listenLocal") {
        let own: PodSpec = from_json(json!({"containers": [{"ports": [{"hostPort": port}]}]}))?;
        role.spec().host_ports.extend(own.host_ports);
    }
    if spec
        .at_path("topologySpreadConstraints[].additionalLabelSelectors")
        .is_some()
    {
        (role.operated.unchecked)
            .push("additionalLabelSelectors changes which pods its spread constraints count");
    }
    if kind == Kind::DaemonSet {
        return Ok(vec![role]);
    }

    let set = format!("{prefix}-{name}");
    let volume = format!("{set}-{suffix}");
    if spec.at_path("storage").is_none() || spec.at_path("storage.emptyDir").is_some() {
        role.spec().has_empty_dir = true;
    } else if let Some(claim) = spec.decode::<Claim>("storage.ephemeral.volumeClaimTemplate")? {
        (role.spec().volumes).push((volume.into(), Volume::Ephemeral(claim.spec.into())));
    } else if let Some(mut claim) = spec.decode::<Claim>("storage.volumeClaimTemplate")? {
        if claim.spec.access_modes.is_empty() {
            claim.spec.access_modes.push("ReadWriteOnce".into());
        }
        let volume = Some(claim.metadata.name)
            .filter(|own| !own.is_empty())
            .unwrap_or(volume.into());
        (role.spec().volumes).push((volume, Volume::Template(claim.spec.into())));
    }
    role.replicas(spec.count("replicas")?.unwrap_or(1));
    (role.workload.ordinals.iter_mut())
        .for_each(|own| own.ordered = spec.text("podManagementPolicy") == Some("OrderedReady"));
    role.operated.stateful_set = Some(set.as_str().into());
    if !is_sharded {
        return Ok(vec![role]);
    }

    let shards = spec.count("shards")?.unwrap_or(1).max(1);
    if shards > MAX_SHARDS {
        return Err(Problem::at(
            spec.at,
            format!("more than {MAX_SHARDS} shards cannot be placed; lower spec.shards"),
        ));
    }
    role.label(&[("operator.prometheus.io/name", name)]);
    let shard = |number: usize| {
        let mut role = role.clone();
        role.identify(&[("operator.prometheus.io/shard", &number.to_string())]);
        if number > 0 {
            role.name(&format!("shard-{number}"));
            role.operated.stateful_set = Some(format!("{set}-shard-{number}").into());
        }
        role
    };
    Ok((0..shards).map(shard).collect())
}
