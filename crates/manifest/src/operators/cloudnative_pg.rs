//! CloudNativePG, which makes a Cluster's pods and claims itself.

use std::mem;

use serde_json::json;
use taintgate_model::object::{Claim, Kind, Placement, PodTerm, PodTerms, Volume, WeightedPodTerm};

use crate::{
    operators::{
        resource::CustomResource,
        role::{Role, Roles, from_json},
    },
    problem::Problem,
    tree::Tree,
};

pub(crate) fn cluster(object: &CustomResource<'_>) -> Roles {
    let Some(spec) = object.root.at_path("spec") else {
        return Ok(Vec::new());
    };
    let template = spec.map_of([
        ("metadata", spec.get("inheritedMetadata")),
        ("spec", Some(spec)),
    ]);
    let mut role = Role::from_template(object, Kind::Job, &template, "spec.affinity")?;
    let own = [
        ("cnpg.io/cluster", object.name()),
        ("cnpg.io/podRole", "instance"),
    ];
    role.identify(&own);
    let is_hibernating = object.annotation("cnpg.io/hibernation") == Some("on");
    role.replicas(spec.count("instances")?.unwrap_or(1) * usize::from(!is_hibernating));
    let resources = mem::take(&mut role.spec().containers.pod_level);
    role.add_container("postgres", resources);

    // `spec.affinity` has the node affinity where a pod has it, and all else under names of its own.
    let Placement {
        node_selector,
        tolerations,
        ..
    } = spec.decode("affinity")?.unwrap_or_default();
    let placement = &mut role.spec().placement;
    (placement.node_selector, placement.tolerations) = (node_selector, tolerations);
    placement.affinity.pod_affinity = spec
        .decode("affinity.additionalPodAffinity")?
        .unwrap_or_default();
    let mut apart: PodTerms = spec
        .decode("affinity.additionalPodAntiAffinity")?
        .unwrap_or_default();
    if spec.decode("affinity.enablePodAntiAffinity")? != Some(false) {
        let key = spec
            .text("affinity.topologyKey")
            .filter(|own| !own.is_empty());
        let term: PodTerm = from_json(json!({
            "labelSelector": {"matchLabels": {own[0].0: own[0].1, own[1].0: own[1].1}},
            "topologyKey": key.unwrap_or("kubernetes.io/hostname"),
        }))?;
        match spec.text("affinity.podAntiAffinityType") {
            Some("required") => apart.required.push(term),
            _ => apart.preferred.push(WeightedPodTerm { weight: 100, term }),
        }
    }
    placement.affinity.pod_anti_affinity = apart;

    let fixed = [("pgdata", "storage"), ("pg-wal", "walStorage")]
        .map(|(name, path)| (Some(name), spec.at_path(path)));
    let tablespaces = spec
        .select("tablespaces[]")
        .into_iter()
        .map(|own| (own.text("name"), own.at_path("storage")));
    for (name, storage) in fixed.into_iter().chain(tablespaces) {
        if let Some((name, storage)) = name.zip(storage) {
            role.spec().volumes.push((name.into(), volume(storage)?));
        }
    }
    if spec.at_path("plugins[]").is_some() {
        role.operated.sidecar = Some("of a plugin");
    }
    role.operated.unchecked.extend(
        object
            .is_stored()
            .then_some("an instance that has its claims already goes back to their volumes"),
    );
    Ok(vec![role])
}

/// `size` and `storageClass` override the `pvcTemplate`.
fn volume(storage: &Tree) -> Result<Volume, Problem> {
    let template = storage.map_of([("spec", storage.at_path("pvcTemplate"))]);
    let mut claim = template.decode::<Claim>("")?.unwrap_or_default().spec;
    claim.class = storage.decode("storageClass")?.or(claim.class);
    claim.storage = storage.decode("size")?.unwrap_or(claim.storage);
    if claim.access_modes.is_empty() {
        claim.access_modes.push("ReadWriteOnce".into());
    }
    Ok(Volume::Template(claim.into()))
}

pub(crate) fn pooler(object: &CustomResource<'_>) -> Roles {
    let (root, empty) = (object.root, object.root.map_of([]));
    let template = object.specs.first().map_or(&empty, |spec| spec.up(1));
    let mut role = Role::from_template(object, Kind::Deployment, template, "spec.template.spec")?;
    role.identify(&[("cnpg.io/poolerName", object.name())]);
    role.replicas(root.count("spec.instances")?.unwrap_or(1));
    role.add_container("pgbouncer", Default::default());
    role.workload.strategy = root.decode("spec.deploymentStrategy")?.unwrap_or_default();
    Ok(vec![role])
}
