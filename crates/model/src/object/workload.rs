//! Whatever makes pods from a template.

use std::sync::Arc;

use serde::{Deserialize, de::IgnoredAny};
use smol_str::{ToSmolStr, format_smolstr};

use crate::{
    Str,
    de::or_default,
    labels::Labels,
    object::{
        claim::Claim, daemon_set::DaemonSet, kind::Kind, node::Condition, operated::Operated,
        owner::Owner, placement::Placement, pod::Pod, pod_spec::PodSpec, recorded::Recorded,
        strategy::Strategy, volume::Volume,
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
    /// How many pods it wants at once, if it says. See [`Self::wanted`].
    pub replicas: Option<usize>,
    /// Whether it wants no pods now: scaled to zero, suspended or finished.
    pub idle: bool,
    /// Whether it is a Job that has succeeded or failed, and so never makes another.
    pub finished: bool,
    /// How it replaces old pods, if it is a Deployment or a DaemonSet.
    pub strategy: Strategy,
    /// For a Job, how many more of its pods may be evicted before it fails for good; `None` if any number.
    pub evictions_left: Option<usize>,
    /// For a StatefulSet, how it numbers its pods.
    pub ordinals: Option<Ordinals>,
    /// Whether it comes from an API server, so that its controller has seen it.
    pub stored: bool,
    /// Whether it was given over an earlier version of itself that had another template.
    pub changed: bool,
    /// The value that its pods of this template have for their revision label, if that is known.
    pub revision: Option<Str>,
    /// Its pods of this template, by their index in the snapshot. Finished ones are left out.
    pub pods: Vec<usize>,
    /// Those of an earlier template.
    pub old_pods: Vec<usize>,
    /// Why its controller has failed to create a pod.
    pub recorded: Vec<Recorded>,
    /// For a DaemonSet, what its controller goes by, which is not what admission makes of it.
    pub daemon_set: Option<DaemonSet>,
    /// How its operator runs it, if it is a custom resource or one role of one.
    pub operated: Option<Box<Operated>>,
}

/// How a StatefulSet numbers its pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ordinals {
    /// The first one's.
    pub start: usize,
    /// Whether each is created only once the one before it runs.
    pub ordered: bool,
}

impl Workload {
    /// One replica of this template, that has no pods yet.
    pub fn new(
        kind: Kind,
        namespace: Str,
        name: Str,
        labels: Arc<Labels>,
        spec: Arc<PodSpec>,
    ) -> Self {
        Self {
            kind,
            namespace,
            name,
            labels,
            spec,
            owner: None,
            replicas: None,
            idle: false,
            finished: false,
            strategy: Strategy::default(),
            evictions_left: None,
            ordinals: None,
            stored: false,
            changed: false,
            revision: None,
            pods: Vec::new(),
            old_pods: Vec::new(),
            recorded: Vec::new(),
            daemon_set: None,
            operated: None,
        }
    }

    /// The pod, as a workload of one.
    pub fn of_pod(pod: &Pod) -> Self {
        let mut spec = pod.spec.clone();
        if let Some(node) = pod.node() {
            Arc::make_mut(&mut spec).placement.node_name = node.clone();
        }
        let (namespace, name) = (pod.state.namespace.clone(), pod.state.name.clone());
        Self {
            owner: pod.controller.as_deref().cloned(),
            idle: pod.finished,
            finished: pod.finished,
            stored: pod.admitted,
            ..Self::new(Kind::Pod, namespace, name, pod.labels.clone(), spec)
        }
    }

    /// How many pods it wants at once. A DaemonSet's nodes decide that instead.
    pub fn wanted(&self) -> usize {
        if self.idle {
            0
        } else {
            self.replicas.unwrap_or(1)
        }
    }

    /// Its kind or, for an operator's, the built-in one that it behaves like.
    pub fn acts_as(&self) -> Kind {
        self.operated.as_ref().map_or(self.kind, |own| own.acts_as)
    }

    /// What its pods' names begin with.
    pub fn pod_prefix(&self) -> &Str {
        let made = self
            .operated
            .as_ref()
            .and_then(|own| own.stateful_set.as_ref());
        made.unwrap_or(&self.name)
    }

    /// The name of its object. A role of a custom resource is named `OBJECT/ROLE`.
    pub fn object_name(&self) -> &str {
        let role = self.operated.as_ref().and(self.name.split_once('/'));
        role.map_or(&self.name, |(object, _)| object)
    }

    /// What tells it from the others, in the order in which a snapshot has them.
    pub fn key(&self) -> (&Str, &Str, Kind) {
        (&self.namespace, &self.name, self.kind)
    }

    /// Whether the two make the same pods, as far as a record shows.
    pub fn has_template_of(&self, other: &Self) -> bool {
        let own = |(key, _): &(&str, &str)| !REVISION_LABELS.contains(key);
        self.spec == other.spec
            && (self.labels.iter().filter(own)).eq(other.labels.iter().filter(own))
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
    resource_version: Option<Str>,
    labels: Labels,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i32>,
    suspend: Option<bool>,
    selector: Option<Selector>,
    template: Option<Template>,
    job_template: Option<Box<JobTemplate>>,
    volume_claim_templates: Option<Vec<Claim>>,
    parallelism: Option<i32>,
    completions: Option<i32>,
    backoff_limit: Option<i32>,
    backoff_limit_per_index: Option<i32>,
    pod_failure_policy: Option<PodFailurePolicy>,
    #[serde(deserialize_with = "or_default")]
    strategy: Strategy,
    update_strategy: Option<Strategy>,
    pod_management_policy: Option<Str>,
    ordinals: Option<OrdinalsWire>,
}

#[derive(Deserialize)]
struct OrdinalsWire {
    start: Option<i32>,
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
#[serde(default, rename_all = "camelCase")]
struct Status {
    active: Option<Active>,
    succeeded: Option<i32>,
    failed: Option<i32>,
    update_revision: Option<Str>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

/// A Job counts its active pods, where a CronJob lists its Jobs.
#[derive(Deserialize)]
#[serde(untagged)]
enum Active {
    Pods(i32),
    Jobs(IgnoredAny),
}

fn count(number: i32) -> usize {
    usize::try_from(number).unwrap_or(0)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodFailurePolicy {
    rules: Vec<PodFailureRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodFailureRule {
    action: Str,
    on_pod_conditions: Option<Vec<Condition>>,
}

impl Spec {
    /// An evicted pod counts as failed, unless the first rule that matches it says otherwise.
    fn evictions_left(&self, status: &Status) -> Option<usize> {
        let matches = |rule: &&PodFailureRule| {
            rule.on_pod_conditions
                .iter()
                .flatten()
                .any(|own| own.kind == "DisruptionTarget")
        };
        let rule = self
            .pod_failure_policy
            .iter()
            .flat_map(|own| &own.rules)
            .find(matches);
        match (
            rule.map(|rule| rule.action.as_str()),
            self.backoff_limit_per_index,
        ) {
            (Some("Ignore"), _) => None,
            (Some("FailJob" | "FailIndex"), _) | (_, Some(0)) => Some(0),
            (_, Some(_)) => None,
            _ => Some(
                self.backoff_limit
                    .map_or(6, count)
                    .saturating_sub(status.failed.map_or(0, count)),
            ),
        }
    }

    /// `manageJob`.
    fn job_pods(&self, status: &Status) -> usize {
        let (parallelism, succeeded) = (
            self.parallelism.map_or(1, count),
            status.succeeded.map_or(0, count),
        );
        match (self.completions, &status.active) {
            (Some(completions), _) => parallelism.min(count(completions).saturating_sub(succeeded)),
            (None, _) if succeeded == 0 => parallelism,
            (None, Some(Active::Pods(active))) => count(*active),
            (None, _) => 0,
        }
    }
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
        let replicas = match (kind, &spec.job_template) {
            (Kind::Job, _) => Some(spec.job_pods(&status)),
            (_, Some(job)) => Some(job.spec.job_pods(&Status::default())),
            _ => spec.replicas.map(count),
        };
        let evictions_left = spec.evictions_left(&status).filter(|_| kind == Kind::Job);
        let of_job = spec.job_template.and_then(|job| job.spec.template);
        let mut template = spec.template.or(of_job).or(template)?;
        for Claim { metadata, spec, .. } in spec.volume_claim_templates.into_iter().flatten() {
            let volumes = &mut template.spec.volumes;
            volumes.retain(|(name, _)| *name != metadata.name);
            volumes.push((metadata.name, Volume::Template(spec.into())));
        }
        let ended =
            |c: &Condition| (c.kind == "Complete" || c.kind == "Failed") && c.status == "True";
        let finished = status.conditions.iter().any(ended);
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
        let labels = with_controllers_labels(&template.metadata.labels, kind, &name);
        Some(Workload {
            owner: metadata.owner_references.into_iter().next(),
            replicas,
            idle: replicas == Some(0) || spec.suspend == Some(true) || finished,
            finished,
            strategy: spec.update_strategy.unwrap_or(spec.strategy),
            evictions_left,
            ordinals: (kind == Kind::StatefulSet).then(|| Ordinals {
                start: spec.ordinals.and_then(|own| own.start).map_or(0, count),
                ordered: spec
                    .pod_management_policy
                    .is_none_or(|policy| policy != "Parallel"),
            }),
            stored: metadata
                .resource_version
                .is_some_and(|version| !version.is_empty()),
            revision: status.update_revision,
            recorded: Recorded::among(&status.conditions, "ReplicaFailure", "True")
                .into_iter()
                .collect(),
            daemon_set,
            ..Workload::new(
                kind,
                metadata.namespace.unwrap_or_default(),
                name,
                labels.into(),
                template.spec.into(),
            )
        })
    }
}

/// The labels by which controllers tell revisions apart. Their values cannot be predicted.
pub const REVISION_LABELS: [&str; 2] = ["pod-template-hash", "controller-revision-hash"];

/// Stands for such a value while no pod shows the real one.
pub const NEW_REVISION: &str = "next";

/// A template's labels, with those that its controller adds to each pod of a new revision.
fn with_controllers_labels(own: &Labels, kind: Kind, name: &str) -> Labels {
    let added = match kind {
        Kind::Deployment => &[(REVISION_LABELS[0], NEW_REVISION)][..],
        Kind::StatefulSet => &[(REVISION_LABELS[1], NEW_REVISION)],
        Kind::Job | Kind::CronJob => &[("job-name", name), ("batch.kubernetes.io/job-name", name)],
        _ => &[],
    };
    added.iter().copied().chain(own.iter()).collect()
}
