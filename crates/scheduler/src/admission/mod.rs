//! What the API server adds to a pod as it is created. Templates never get any of it.

pub(crate) mod limit_ranger;
pub(crate) mod pool_policies;
mod priority;
mod tolerations;

use std::{mem, sync::Arc};

use smol_str::format_smolstr;
use taintgate_model::{
    Interner, Snapshot,
    labels::Labels,
    object::{Kind, Placed, Placement, PodSpec, RuntimeClass},
    taint::Effect,
    toleration::Toleration,
    well_known::{ARCH, GKE_POOL},
};

use crate::{
    admission::{
        pool_policies::{NewPod, apply_pool_policies},
        tolerations::{add_default_seconds, covers, merge},
    },
    pod_terms::add_own_values,
};

/// The features that Kubernetes has off by default, and that a snapshot cannot discover.
#[derive(Clone, Copy, Debug, Default)]
pub struct Admission {
    /// The plugin `ExtendedResourceToleration`.
    pub extended_resources: bool,
    /// The plugin `PodTolerationRestriction`.
    pub namespace_tolerations: bool,
    /// The feature gate `TaintTolerationComparisonOperators`.
    pub comparison_operators: bool,
}

/// Applies admission to the templates, and to the pods that have not been through an API server.
pub fn admit(mut snapshot: Snapshot, mut admission: Admission) -> Snapshot {
    // Without the feature, an API server refuses to store such a toleration.
    let stored = (snapshot
        .pods()
        .filter(|pod| pod.admitted)
        .map(|pod| &pod.spec))
    .chain(
        snapshot
            .workloads
            .iter()
            .filter(|own| own.stored)
            .map(|own| &own.spec),
    );
    admission.comparison_operators |=
        (stored.flat_map(|spec| &spec.placement.tolerations)).any(Toleration::is_comparison);
    // GKE taints its GPU and Arm pools, and gives the toleration to the pods that ask for one.
    let mut pools = snapshot.hosts.iter().filter_map(|host| host.pool.as_ref());
    let is_gke = pools.any(|pool| pool.labels.get(GKE_POOL).is_some());
    admission.extended_resources |= is_gke;
    let (mut pods, mut workloads) = (
        mem::take(&mut snapshot.pods),
        mem::take(&mut snapshot.workloads),
    );
    let mut specs = Interner::default();
    for pod in pods.iter_mut().filter(|pod| !pod.admitted) {
        let pod = Arc::make_mut(pod);
        let spec = Arc::make_mut(&mut pod.spec);
        if pod.state.daemon_set.is_some() {
            spec.placement.add_daemon_set_tolerations();
        }
        if is_gke {
            tolerate_arm_if_selected(&mut spec.placement);
        }
        admission.admit(spec, &pod.state.namespace, &pod.labels, &snapshot);
        let is_agent = pod.state.daemon_set.is_some() || pod.placed == Placed::Static;
        apply_pool_policies(spec, &pod.state.namespace, is_agent, &snapshot);
        admission.disarm(&mut spec.placement);
        specs.share(&mut pod.spec);
    }
    for workload in &mut workloads {
        let of_daemon_set = NewPod::of(workload).of_daemon_set;
        let spec = Arc::make_mut(&mut workload.spec);
        if is_gke {
            tolerate_arm_if_selected(&mut spec.placement);
        }
        admission.admit(spec, &workload.namespace, &workload.labels, &snapshot);
        apply_pool_policies(spec, &workload.namespace, of_daemon_set, &snapshot);
        admission.disarm(&mut spec.placement);
        if let Some(set) = &mut workload.daemon_set {
            admission.disarm(&mut set.placement);
        }
    }
    Snapshot {
        pods,
        workloads,
        ..snapshot
    }
}

impl Admission {
    /// Runs the plugins in the API server's order.
    fn admit(self, spec: &mut PodSpec, namespace: &str, labels: &Labels, snapshot: &Snapshot) {
        limit_ranger::add_defaults(spec, snapshot.limit_ranges.within(namespace));
        priority::resolve(spec, snapshot);
        add_default_seconds(&mut spec.placement.tolerations);
        let annotations = snapshot
            .namespaces
            .get(namespace)
            .map(|space| &space.metadata.annotations);
        let listed = |text: Option<&String>| -> Vec<Toleration> {
            text.and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or_default()
        };
        if self.namespace_tolerations {
            let mut extra = listed(annotations.and_then(|a| a.default_tolerations.as_ref()));
            if !spec.containers.is_best_effort() {
                extra.push(Toleration::exists(
                    "node.kubernetes.io/memory-pressure",
                    Effect::NoSchedule,
                ));
            }
            if !extra.is_empty() {
                merge(&mut spec.placement.tolerations, &extra);
            }
        }
        if self.extended_resources {
            for (name, _) in spec.requests().iter().filter(|(name, _)| is_extended(name)) {
                spec.placement
                    .add_toleration(Toleration::exists(name.clone(), Effect::NoSchedule));
            }
        }
        if let Some(class) = snapshot.runtime_classes.get(&spec.runtime_class) {
            apply_runtime_class(spec, class);
        } else if !spec.runtime_class.is_empty()
            && snapshot
                .why_unknown(Kind::RuntimeClass, "", &spec.runtime_class)
                .is_none()
        {
            spec.inadmissible = Some(format_smolstr!(
                "RuntimeClass {} does not exist",
                spec.runtime_class
            ));
        }
        if let Some(why) =
            limit_ranger::refusal_of_pod(spec, snapshot.limit_ranges.within(namespace))
        {
            spec.inadmissible = Some(why);
        }
        let allowed = listed(annotations.and_then(|a| a.allowed_tolerations.as_ref()));
        if self.namespace_tolerations && !allowed.is_empty() {
            let mut tolerations = spec.placement.tolerations.iter();
            if let Some(refused) =
                tolerations.find(|own| !allowed.iter().any(|entry| covers(entry, own)))
            {
                let key = &refused.key;
                spec.inadmissible = Some(format_smolstr!(
                    "namespace {namespace} does not allow its toleration of {key:?}"
                ));
            }
        }

        for term in spec.placement.affinity.pod_terms_mut() {
            add_own_values(
                &mut term.label_selector,
                &term.match_label_keys,
                "In",
                labels,
            );
            add_own_values(
                &mut term.label_selector,
                &term.mismatch_label_keys,
                "NotIn",
                labels,
            );
        }
    }

    /// Without the feature gate, `Gt` and `Lt` match nothing.
    fn disarm(self, placement: &mut Placement) {
        for toleration in &mut placement.tolerations {
            toleration.inert = !self.comparison_operators && toleration.is_comparison();
        }
    }
}

fn tolerate_arm_if_selected(placement: &mut Placement) {
    let terms = placement.affinity.required_terms().unwrap_or_default();
    let is_required = (terms.iter().flat_map(|term| &term.match_expressions))
        .any(|own| own.key == ARCH && own.operator == "In" && own.matches(Some("arm64")));
    if is_required || placement.node_selector.get(ARCH) == Some("arm64") {
        placement.add_toleration(Toleration::exists(ARCH, Effect::NoSchedule));
    }
}

/// `IsExtendedResourceName`.
pub(crate) fn is_extended(resource: &str) -> bool {
    resource.contains('/') && !resource.contains("kubernetes.io/")
}

fn apply_runtime_class(spec: &mut PodSpec, class: &RuntimeClass) {
    if !class.overhead.pod_fixed.is_empty() {
        spec.overhead = class.overhead.pod_fixed.clone();
    }
    let Some(scheduling) = &class.scheduling else {
        return;
    };
    let own = &spec.placement.node_selector;
    let differs = |(key, value): &(&str, &str)| own.get(key).is_some_and(|own| own != *value);
    if let Some((key, _)) = scheduling.node_selector.iter().find(differs) {
        let class = &class.metadata.name;
        spec.inadmissible = Some(format_smolstr!(
            "its nodeSelector and RuntimeClass {class} disagree on {key}"
        ));
    }
    spec.placement.node_selector = own.iter().chain(scheduling.node_selector.iter()).collect();
    merge(&mut spec.placement.tolerations, &scheduling.tolerations);
}
