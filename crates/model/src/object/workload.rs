//! Whatever makes pods from a template.

use std::sync::Arc;

use serde::{Deserialize, de::IgnoredAny};
use smol_str::{ToSmolStr, format_smolstr};

use crate::{
    Str,
    de::or_default,
    labels::Labels,
    object::{
        daemon_set::DaemonSet, kind::Kind, node::Condition, owner::Owner, placement::Placement,
        pod::Pod, pod_spec::PodSpec,
    },
    selector::Selector,
};

/// Something that makes pods from a template, or one pod seen as such.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// Its kind.
    pub kind: Kind,
    /// `metadata.namespace`.
    pub namespace: Str,
    /// `metadata.name`.
    pub name: Str,
    /// Its pods' labels.
    pub labels: Arc<Labels>,
    /// Its pods' spec. In a snapshot, admission has been applied.
    pub spec: Arc<PodSpec>,
    /// What owns it, as a Deployment does its ReplicaSets.
    pub owner: Option<Owner>,
    /// Whether it wants no pods now: scaled to zero, suspended or finished.
    pub idle: bool,
    /// Whether it is a DaemonSet with a bound pod, which a NoSchedule taint does not take away.
    pub keeps_pods: bool,
    /// For a DaemonSet, what its controller goes by, which is not what admission makes of it.
    pub daemon_set: Option<DaemonSet>,
}

impl Workload {
    /// The pod, as a workload of one.
    pub fn of_pod(pod: &Pod) -> Self {
        let mut spec = pod.spec.clone();
        if let Some(node) = pod.node() {
            Arc::make_mut(&mut spec).placement.node_name = node.clone();
        }
        Self {
            kind: Kind::Pod,
            namespace: pod.state.namespace.clone(),
            name: pod.state.name.clone(),
            labels: pod.labels.clone(),
            spec,
            owner: None,
            idle: pod.finished,
            keeps_pods: false,
            daemon_set: None,
        }
    }

    /// What its pods are placed by.
    pub fn placement(&self) -> &Placement {
        (self.daemon_set.as_ref()).map_or(&self.spec.placement, |set| &set.placement)
    }

    /// `deployment shop/web`.
    pub fn title(&self) -> String {
        format!(
            "{} {}/{}",
            self.kind.name().to_lowercase(),
            self.namespace,
            self.name
        )
    }

    /// Gives it a namespace, if it names none.
    pub(crate) fn default_to(&mut self, namespace: &Str) {
        if self.namespace.is_empty() {
            self.namespace = namespace.clone();
        }
        if let Some(set) = &mut self.daemon_set {
            set.namespace = self.namespace.clone();
            set.id = format_smolstr!("{}/{}", self.namespace, self.name);
            if set.uid.is_empty() {
                set.uid = set.id.clone();
            }
        }
    }
}

/// One shape for every built-in kind, since they differ only in where the template sits.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WorkloadWire {
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
    /// A PodTemplate's.
    template: Option<Template>,
    #[serde(deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: Option<Str>,
    name: Option<Str>,
    generate_name: Option<Str>,
    uid: Option<Str>,
    labels: Labels,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i64>,
    suspend: Option<bool>,
    selector: Option<Selector>,
    template: Option<Template>,
    job_template: Option<Box<JobTemplate>>,
    volume_claim_templates: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JobTemplate {
    #[serde(deserialize_with = "or_default")]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

impl WorkloadWire {
    /// `None` if it has no template, as a patch for Kustomize may not.
    pub(super) fn into_workload(self, kind: Kind) -> Option<Workload> {
        let Self {
            metadata,
            spec,
            template,
            status,
        } = self;
        let of_job = spec.job_template.and_then(|job| job.spec.template);
        let mut template = spec.template.or(of_job).or(template)?;
        template.spec.has_disks |= spec
            .volume_claim_templates
            .is_some_and(|claims| !claims.is_empty());
        let ended =
            |c: &Condition| (c.kind == "Complete" || c.kind == "Failed") && c.status == "True";
        let daemon_set = (kind == Kind::DaemonSet).then(|| {
            template.spec.placement.add_daemon_set_tolerations();
            DaemonSet {
                uid: metadata.uid.unwrap_or_default(),
                labels: metadata.labels,
                terminating: metadata.deletion_timestamp.is_some(),
                pod_selector: spec.selector.unwrap_or_default().to_smolstr(),
                placement: template.spec.placement.clone(),
                ..DaemonSet::default()
            }
        });
        let name = metadata.name.or(metadata.generate_name).unwrap_or_default();
        Some(Workload {
            kind,
            namespace: metadata.namespace.unwrap_or_default(),
            labels: Arc::new(with_controllers_labels(
                &template.metadata.labels,
                kind,
                &name,
            )),
            name,
            keeps_pods: false,
            spec: Arc::new(template.spec),
            owner: metadata.owner_references.into_iter().next(),
            idle: spec.replicas == Some(0)
                || spec.suspend == Some(true)
                || status.conditions.iter().any(ended),
            daemon_set,
        })
    }
}

/// The labels by which controllers tell revisions apart. Their values cannot be predicted.
pub const REVISION_LABELS: [&str; 2] = ["pod-template-hash", "controller-revision-hash"];

/// A template's labels, with those that its controller adds to each pod of a new revision.
fn with_controllers_labels(own: &Labels, kind: Kind, name: &str) -> Labels {
    let added = match kind {
        Kind::Deployment => &[(REVISION_LABELS[0], "next")][..],
        Kind::StatefulSet => &[(REVISION_LABELS[1], "next")],
        Kind::Job | Kind::CronJob => &[("job-name", name), ("batch.kubernetes.io/job-name", name)],
        _ => &[],
    };
    added.iter().copied().chain(own.iter()).collect()
}
