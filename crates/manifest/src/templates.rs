//! Where each kind keeps the spec that holds `tolerations`.

use taintgate_model::object::group;

use crate::{manifest::Manifest, tree::Tree};

const TEMPLATE: &[&str] = &["spec.template.spec"];

/// API group, kinds, paths.
#[rustfmt::skip]
const TEMPLATES: &[(&str, &[&str], &[&str])] = &[
    ("", &["Pod"], &["spec"]),
    ("", &["ReplicationController"], TEMPLATE),
    ("", &["PodTemplate"], &["template.spec"]),
    ("apps", &["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"], TEMPLATE),
    ("batch", &["Job"], TEMPLATE),
    ("batch", &["CronJob"], &["spec.jobTemplate.spec.template.spec"]),
    ("node.k8s.io", &["RuntimeClass"], &["scheduling"]),
    ("apps.openshift.io", &["DeploymentConfig"], TEMPLATE),
    ("apps.kruise.io", &["CloneSet", "StatefulSet", "DaemonSet"], TEMPLATE),
    ("argoproj.io", &["Rollout"], TEMPLATE),
    ("argoproj.io", &["Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate"], &["spec", "spec.templates[]", "spec.templateDefaults"]),
    ("argoproj.io", &["CronWorkflow"], &["spec.workflowSpec", "spec.workflowSpec.templates[]", "spec.workflowSpec.templateDefaults"]),
    ("serving.knative.dev", &["Service"], TEMPLATE),
    ("serving.kserve.io", &["InferenceService"], &["spec.predictor", "spec.transformer", "spec.explainer"]),
    ("kubevirt.io", &["VirtualMachine"], TEMPLATE),
    ("kubevirt.io", &["VirtualMachineInstance"], &["spec"]),
    ("postgresql.cnpg.io", &["Pooler"], TEMPLATE),
    ("postgresql.cnpg.io", &["Cluster"], &["spec.affinity"]),
    ("keda.sh", &["ScaledJob"], &["spec.jobTargetRef.template.spec"]),
    ("jobset.x-k8s.io", &["JobSet"], &["spec.replicatedJobs[].template.spec.template.spec"]),
    ("leaderworkerset.x-k8s.io", &["LeaderWorkerSet"], &["spec.leaderWorkerTemplate.*.spec"]),
    ("ray.io", &["RayCluster"], &["spec.headGroupSpec.template.spec", "spec.workerGroupSpecs[].template.spec"]),
    ("ray.io", &["RayJob", "RayService"], &["spec.*.headGroupSpec.template.spec", "spec.*.workerGroupSpecs[].template.spec", "spec.submitterPodTemplate.spec"]),
    ("kubeflow.org", &["PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "JAXJob", "PaddleJob"], &["spec.*.*.template.spec"]),
    ("sparkoperator.k8s.io", &["SparkApplication"], &["spec.driver", "spec.executor"]),
    ("flink.apache.org", &["FlinkDeployment"], &["spec.podTemplate.spec", "spec.*.podTemplate.spec"]),
    ("monitoring.coreos.com", &["Prometheus", "Alertmanager", "ThanosRuler"], &["spec"]),
    ("opentelemetry.io", &["OpenTelemetryCollector"], &["spec"]),
    ("kafka.strimzi.io", &["KafkaNodePool"], &["spec.template.pod"]),
    ("actions.github.com", &["AutoscalingRunnerSet"], &["spec.template.spec", "spec.listenerTemplate.spec"]),
    ("kueue.x-k8s.io", &["Workload"], &["spec.podSets[].template.spec"]),
    ("kueue.x-k8s.io", &["ResourceFlavor"], &["spec"]),
    ("tekton.dev", &["TaskRun", "PipelineRun"], &["spec.podTemplate", "spec.taskRunTemplate.podTemplate", "spec.taskRunSpecs[].podTemplate", "spec.taskRunSpecs[].taskPodTemplate"]),
    ("batch.volcano.sh", &["Job"], &["spec.tasks[].template.spec"]),
    ("elasticsearch.k8s.elastic.co", &["Elasticsearch"], &["spec.nodeSets[].podTemplate.spec"]),
];

/// The object's pod specs.
pub fn pod_specs(manifest: &Manifest) -> Vec<&Tree> {
    let (version, kind) = manifest.type_meta();
    let (own, kind) = (version.map(group), kind.unwrap_or_default());
    let rows = TEMPLATES
        .iter()
        .filter(|(group, kinds, _)| own == Some(group) && kinds.contains(&kind));
    rows.flat_map(|(.., paths)| *paths)
        .flat_map(|path| manifest.tree().select(path))
        .collect()
}
