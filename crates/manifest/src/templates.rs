//! Where each kind keeps its pod specs, and whether those pods can be placed.

use std::{collections::HashSet, ptr, slice};

use Placing::{Copy, Installs, Other, Understood, Unplaced};
use memchr::memmem;
use taintgate_model::{
    object::{CustomKind, Kind, Object, group},
    unseen::Cause,
};

use crate::{
    header::Header,
    operators::{
        argo_rollouts, cloudnative_pg, jobs, knative, kruise, leader_worker_set, prometheus, ray,
        resource::{CustomResource, SpecAt},
        role::{Role, Roles},
    },
    problem::Problem,
    tree::Tree,
};

type Reader = fn(&CustomResource<'_>) -> Roles;

enum Placing {
    /// The model decodes it, or it has no bearing on where pods go.
    Understood,
    /// This makes workloads of it.
    By(&'static CustomKind, Reader),
    /// It makes pods, and they are not placed.
    Unplaced,
    /// The same, unless it has an owner, whose template it then repeats.
    Copy,
    /// It installs a chart or a folder from elsewhere.
    Installs(Cause),
    /// It makes no pods itself, like a kind that is not listed.
    Other,
}

struct Row {
    group: &'static str,
    kinds: &'static [&'static str],
    /// To each spec that holds `tolerations`.
    paths: &'static [&'static str],
    placing: Placing,
}

const fn row(
    group: &'static str,
    kinds: &'static [&'static str],
    paths: &'static [&'static str],
    placing: Placing,
) -> Row {
    Row {
        group,
        kinds,
        paths,
        placing,
    }
}

const fn placed(kind: &'static CustomKind, paths: &'static [&'static str], reader: Reader) -> Row {
    row(
        kind.group,
        slice::from_ref(&kind.name),
        paths,
        Placing::By(kind, reader),
    )
}

const TEMPLATE: &[&str] = &["spec.template.spec"];
const RAY_INSIDE: &[&str] = &[
    "spec.*.headGroupSpec.template.spec",
    "spec.*.workerGroupSpecs[].template.spec",
    "spec.submitterPodTemplate.spec",
];

#[rustfmt::skip]
static TEMPLATES: &[Row] = &[
    row("", &["Pod"], &["spec"], Understood),
    row("", &["ReplicationController"], TEMPLATE, Understood),
    row("", &["PodTemplate"], &["template.spec"], Understood),
    row("apps", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"], TEMPLATE, Understood),
    row("batch", &["Job"], TEMPLATE, Understood),
    row("batch", &["CronJob"], &["spec.jobTemplate.spec.template.spec"], Understood),
    row("node.k8s.io", &["RuntimeClass"], &["scheduling"], Understood),
    row("apps", &["ControllerRevision"], &[], Understood),
    row("apiextensions.k8s.io", &["CustomResourceDefinition"], &[], Understood),
    row("resource.k8s.io", &["ResourceClaim", "ResourceClaimTemplate"], &[], Understood),

    placed(&CustomKind { group: "argoproj.io", name: "Rollout", resource: "rollouts", short: "ro" }, TEMPLATE, argo_rollouts::rollout),
    placed(&CustomKind { group: "monitoring.coreos.com", name: "Prometheus", resource: "prometheuses", short: "prom" }, &["spec"], prometheus::stateful_sets),
    placed(&CustomKind { group: "monitoring.coreos.com", name: "PrometheusAgent", resource: "prometheusagents", short: "promagent" }, &["spec"], prometheus::stateful_sets),
    placed(&CustomKind { group: "monitoring.coreos.com", name: "Alertmanager", resource: "alertmanagers", short: "am" }, &["spec"], prometheus::stateful_sets),
    placed(&CustomKind { group: "monitoring.coreos.com", name: "ThanosRuler", resource: "thanosrulers", short: "ruler" }, &["spec"], prometheus::stateful_sets),
    placed(&CustomKind { group: "postgresql.cnpg.io", name: "Cluster", resource: "clusters", short: "" }, &["spec.affinity"], cloudnative_pg::cluster),
    placed(&CustomKind { group: "postgresql.cnpg.io", name: "Pooler", resource: "poolers", short: "" }, TEMPLATE, cloudnative_pg::pooler),
    placed(&CustomKind { group: "apps.kruise.io", name: "CloneSet", resource: "clonesets", short: "clone" }, TEMPLATE, kruise::workload),
    placed(&CustomKind { group: "apps.kruise.io", name: "StatefulSet", resource: "statefulsets", short: "asts" }, TEMPLATE, kruise::workload),
    placed(&CustomKind { group: "apps.kruise.io", name: "DaemonSet", resource: "daemonsets", short: "ads" }, TEMPLATE, kruise::workload),
    placed(&CustomKind { group: "keda.sh", name: "ScaledJob", resource: "scaledjobs", short: "sj" }, &["spec.jobTargetRef.template.spec"], jobs::scaled_job),
    placed(&CustomKind { group: "serving.knative.dev", name: "Service", resource: "services", short: "ksvc" }, TEMPLATE, knative::service),
    placed(&CustomKind { group: "ray.io", name: "RayCluster", resource: "rayclusters", short: "" }, &["spec.headGroupSpec.template.spec", "spec.workerGroupSpecs[].template.spec"], ray::cluster),
    placed(&CustomKind { group: "ray.io", name: "RayJob", resource: "rayjobs", short: "" }, RAY_INSIDE, ray::cluster),
    placed(&CustomKind { group: "ray.io", name: "RayService", resource: "rayservices", short: "" }, RAY_INSIDE, ray::cluster),
    placed(&CustomKind { group: "jobset.x-k8s.io", name: "JobSet", resource: "jobsets", short: "js" }, &["spec.replicatedJobs[].template.spec.template.spec"], jobs::job_set),
    placed(&CustomKind { group: "leaderworkerset.x-k8s.io", name: "LeaderWorkerSet", resource: "leaderworkersets", short: "lws" }, &["spec.leaderWorkerTemplate.*.spec"], leader_worker_set::groups),
    placed(&CustomKind { group: "upgrade.cattle.io", name: "Plan", resource: "plans", short: "" }, &["spec"], jobs::upgrade_plan),

    row("helm.toolkit.fluxcd.io", &["HelmRelease"], &[], Installs(Cause::HelmRelease)),
    row("helm.fluxcd.io", &["HelmRelease"], &[], Installs(Cause::HelmRelease)),
    row("helm.cattle.io", &["HelmChart"], &[], Installs(Cause::HelmChart)),
    row("helm.crossplane.io", &["Release"], &[], Installs(Cause::HelmChart)),
    row("addons.cluster.x-k8s.io", &["HelmChartProxy"], &[], Installs(Cause::HelmChart)),
    row("argoproj.io", &["Application", "ApplicationSet"], &[], Installs(Cause::Application)),

    row("serving.knative.dev", &["Configuration"], TEMPLATE, Copy),
    row("serving.knative.dev", &["Revision"], &["spec"], Copy),
    row("apps.openshift.io", &["DeploymentConfig"], TEMPLATE, Unplaced),
    row("argoproj.io", &["Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate"], &["spec", "spec.templates[]", "spec.templateDefaults"], Unplaced),
    row("argoproj.io", &["CronWorkflow"], &["spec.workflowSpec", "spec.workflowSpec.templates[]", "spec.workflowSpec.templateDefaults"], Unplaced),
    row("serving.kserve.io", &["InferenceService"], &["spec.predictor", "spec.transformer", "spec.explainer"], Unplaced),
    row("kubevirt.io", &["VirtualMachine"], TEMPLATE, Unplaced),
    row("kubevirt.io", &["VirtualMachineInstance"], &["spec"], Unplaced),
    row("kubeflow.org", &["PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "JAXJob", "PaddleJob"], &["spec.*.*.template.spec"], Unplaced),
    row("sparkoperator.k8s.io", &["SparkApplication"], &["spec.driver", "spec.executor"], Unplaced),
    row("flink.apache.org", &["FlinkDeployment"], &["spec.podTemplate.spec", "spec.*.podTemplate.spec"], Unplaced),
    row("opentelemetry.io", &["OpenTelemetryCollector"], &["spec"], Unplaced),
    row("kafka.strimzi.io", &["KafkaNodePool"], &["spec.template.pod"], Unplaced),
    row("actions.github.com", &["AutoscalingRunnerSet"], &["spec.template.spec", "spec.listenerTemplate.spec"], Unplaced),
    row("kueue.x-k8s.io", &["Workload"], &["spec.podSets[].template.spec"], Copy),
    row("kueue.x-k8s.io", &["ResourceFlavor"], &["spec"], Other),
    row("tekton.dev", &["TaskRun", "PipelineRun"], &["spec.podTemplate", "spec.taskRunTemplate.podTemplate", "spec.taskRunSpecs[].podTemplate", "spec.taskRunSpecs[].taskPodTemplate"], Unplaced),
    row("batch.volcano.sh", &["Job"], &["spec.tasks[].template.spec"], Unplaced),
    row("elasticsearch.k8s.elastic.co", &["Elasticsearch"], &["spec.nodeSets[].podTemplate.spec"], Unplaced),
];

fn row_of(header: &Header) -> Option<&'static Row> {
    let (own, kind) = (
        group(header.api_version.as_deref()?),
        header.kind.as_deref()?,
    );
    TEMPLATES
        .iter()
        .find(|row| row.group == own && row.kinds.contains(&kind))
}

/// The operators' kinds whose pods are placed.
pub fn operator_kinds() -> impl Iterator<Item = Kind> {
    TEMPLATES.iter().filter_map(|row| match row.placing {
        Placing::By(kind, _) => Some(Kind::Operator(kind)),
        _ => None,
    })
}

pub(crate) fn pod_specs<'t>(header: &Header, root: &'t Tree) -> Vec<&'t Tree> {
    let paths = row_of(header).map_or(&[][..], |row| row.paths);
    paths.iter().flat_map(|path| root.select(path)).collect()
}

/// Whether the kind is built in, so that all its fields are known.
pub(crate) fn is_understood(header: &Header) -> bool {
    row_of(header).is_some_and(|row| matches!(row.placing, Understood))
}

/// The `tolerations` of an operator's resource that stand on the way to a pod spec instead of in it,
/// each with the path of that spec.
pub(crate) fn misplaced<'t>(header: &Header, root: &'t Tree) -> Vec<(&'t Tree, &'static str)> {
    let row = row_of(header).filter(|row| !matches!(row.placing, Understood));
    let mut seen: HashSet<_> = pod_specs(header, root)
        .into_iter()
        .map(ptr::from_ref)
        .collect();
    let mut found = Vec::new();
    for path in row.map_or(&[][..], |row| row.paths) {
        for end in path.match_indices('.').map(|(end, _)| end).chain([0]) {
            let holders = root.select(&path[..end]).into_iter();
            let holders = holders.filter(|holder| seen.insert(ptr::from_ref(holder)));
            found.extend(holders.filter_map(|holder| Some((holder.get("tolerations")?, *path))));
        }
    }
    found
}

/// Whether this JSON object, of no kind that the model decodes, is worth a tree to look for pods in.
pub(crate) fn may_make_pods(header: &Header, json: &str) -> bool {
    match row_of(header).map(|row| &row.placing) {
        Some(Understood) => false,
        Some(Placing::By(..) | Unplaced | Copy | Installs(_)) => true,
        Some(Other) | None => ["\"tolerations\"", "\"containers\""]
            .iter()
            .any(|key| memmem::find(json.as_bytes(), key.as_bytes()).is_some()),
    }
}

/// The workloads that an operator makes of the object, or why its pods cannot be placed.
pub(crate) fn workloads(
    header: &Header,
    root: &Tree,
) -> Result<Result<Vec<Object>, Cause>, Problem> {
    let row = row_of(header);
    let is_unplaced = match row.map(|row| (&row.placing, row.paths)) {
        Some((Placing::By(kind, reader), paths)) => {
            let specs = paths
                .iter()
                .flat_map(|path| SpecAt::all(root, path))
                .collect();
            let roles = reader(&CustomResource { kind, root, specs })?;
            if !roles.is_empty() {
                return Ok(Ok(roles.into_iter().map(Role::finish).collect()));
            }
            true
        }
        Some((Installs(cause), _)) => return Ok(Err(*cause)),
        // A helmfile.
        None if header.kind.is_none() && !root.select("releases[].chart").is_empty() => {
            return Ok(Err(Cause::HelmChart));
        }
        Some((Understood, _)) => false,
        Some((Copy, _)) => root.select("metadata.ownerReferences[]").is_empty(),
        Some((Unplaced, _)) => !pod_specs(header, root).is_empty() || holds_pods(root),
        // A chart's values are no object.
        Some((Other, _)) | None => {
            header.api_version.is_some() && header.kind.is_some() && holds_pods(root)
        }
    };
    Ok((!is_unplaced).then(Vec::new).ok_or(Cause::CustomResource))
}

/// Whether it has, at any depth, a list of tolerations or of containers to run.
pub(crate) fn holds_pods(root: &Tree) -> bool {
    let wanted = root
        .entries()
        .filter(|(name, _)| !["metadata", "status"].contains(name));
    let mut pending: Vec<_> = wanted.collect();
    while let Some((name, tree)) = pending.pop() {
        let mut items = tree.items().iter();
        let is_it = match name {
            "tolerations" => items.any(|own| own.entries().next().is_some()),
            "containers" => items.any(|own| own.get("image").is_some()),
            _ => false,
        };
        if is_it {
            return true;
        }
        pending.extend(tree.children());
    }
    false
}
