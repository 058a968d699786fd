//! What the API server adds to a pod as it is created. Templates never get any of it.

use std::{mem, sync::Arc};

use smol_str::format_smolstr;
use taintgate_model::{
    Interner, Snapshot, Str,
    labels::Labels,
    object::{Placement, PodSpec, RuntimeClass},
    selector::{Expression, Selector},
    taint::Effect,
    toleration::Toleration,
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
pub fn admit(mut snapshot: Snapshot, admission: Admission) -> Snapshot {
    let (mut pods, mut workloads) = (
        mem::take(&mut snapshot.pods),
        mem::take(&mut snapshot.workloads),
    );
    let mut specs = Interner::default();
    for pod in &mut pods {
        if pod.admitted && !admission.must_disarm(&pod.spec.placement) {
            continue;
        }
        let spec = Arc::make_mut(&mut pod.spec);
        if !pod.admitted {
            if pod.state.daemon_set.is_some() {
                spec.placement.add_daemon_set_tolerations();
            }
            admission.admit(spec, &pod.state.namespace, &pod.labels, &snapshot);
        }
        admission.disarm(&mut spec.placement);
        specs.share(&mut pod.spec);
    }
    for workload in &mut workloads {
        let spec = Arc::make_mut(&mut workload.spec);
        admission.admit(spec, &workload.namespace, &workload.labels, &snapshot);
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
            if !spec.best_effort {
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
            let mut names: Vec<&Str> = spec.requests.iter().map(|(name, _)| name).collect();
            names.retain(|name| name.contains('/') && !name.contains("kubernetes.io/"));
            names.sort();
            for name in names {
                spec.placement
                    .add_toleration(Toleration::exists(name.clone(), Effect::NoSchedule));
            }
        }
        if let Some(class) = snapshot.runtime_classes.get(&spec.runtime_class) {
            apply_runtime_class(spec, class);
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

        let affinity = &mut spec.placement.affinity;
        for term in affinity
            .pod_affinity
            .required
            .iter_mut()
            .chain(&mut affinity.pod_anti_affinity.required)
        {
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

    fn must_disarm(self, placement: &Placement) -> bool {
        !self.comparison_operators && placement.tolerations.iter().any(Toleration::is_comparison)
    }

    /// Without the feature gate, `Gt` and `Lt` match nothing.
    fn disarm(self, placement: &mut Placement) {
        for toleration in &mut placement.tolerations {
            toleration.inert = !self.comparison_operators && toleration.is_comparison();
        }
    }
}

/// `DefaultTolerationSeconds`. It looks at neither operator nor value, so a toleration that
/// matches nothing can still suppress the default.
fn add_default_seconds(tolerations: &mut Vec<Toleration>) {
    for key in [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ] {
        let mentions = |t: &Toleration| {
            (t.key.is_empty() || t.key == key) && (t.effect.is_empty() || t.effect == "NoExecute")
        };
        if !tolerations.iter().any(mentions) {
            tolerations.push(Toleration {
                toleration_seconds: Some(300),
                ..Toleration::exists(key, Effect::NoExecute)
            });
        }
    }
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

/// `MergeTolerations`. It drops whatever another covers, among the pod's own too.
fn merge(own: &mut Vec<Toleration>, extra: &[Toleration]) {
    let all: Vec<Toleration> = own.drain(..).chain(extra.iter().cloned()).collect();
    for (index, next) in all.iter().enumerate() {
        let by_later = all[index + 1..]
            .iter()
            .any(|later| later != next && covers(later, next));
        if !by_later && !own.iter().any(|kept| covers(kept, next)) {
            own.push(next.clone());
        }
    }
}

/// `isSuperset`. As there, an `Equal` does not cover a toleration that leaves its operator out.
fn covers(wide: &Toleration, narrow: &Toleration) -> bool {
    let limit = wide
        .toleration_seconds
        .filter(|_| wide.effect == "NoExecute");
    wide == narrow
        || (wide.key == narrow.key || wide.key.is_empty() && wide.operator == "Exists")
            && (wide.effect == narrow.effect || wide.effect.is_empty())
            && limit.is_none_or(|limit| {
                narrow
                    .toleration_seconds
                    .is_some_and(|seconds| seconds <= limit)
            })
            && match wide.operator.as_str() {
                "Equal" | "" => narrow.operator == "Equal" && narrow.value == wide.value,
                operator => operator == "Exists",
            }
}

/// Narrows a selector by the pod's own values of `keys`. A key that the pod lacks is passed over.
pub(crate) fn add_own_values(
    selector: &mut Option<Selector>,
    keys: &[Str],
    operator: &str,
    labels: &Labels,
) {
    if let Some(selector) = selector {
        let own = keys
            .iter()
            .filter_map(|key| Some(Expression::new(key, operator, &[labels.get(key)?])));
        selector.match_expressions.extend(own);
    }
}
