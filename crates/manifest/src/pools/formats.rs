//! The formats in which pools are declared.

use Mark::{Has, Kind, Terraform};
use taintgate_model::{object::Pool, well_known::GKE_POOL};

use crate::pools::{
    providers::{self, Written},
    taints::{
        Role::{self, Gke, Permanent, Plain, Startup},
        Spelling,
    },
};

#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// An API group and some kinds.
    Kind(&'static str, &'static [&'static str]),
    /// What a cloud's CLI prints has no kind, but has this path.
    Has(&'static str),
    /// A resource type in a Terraform plan.
    Terraform(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stands {
    /// For a pool.
    Always,
    /// For a pool if it has taints. Otherwise another object describes the same nodes.
    IfTainted,
    /// For a pool unless it is a bastion, which runs no kubelet.
    UnlessBastion,
    /// The model decodes it, since clusters have it too; or it is a node.
    Elsewhere,
}

pub(super) struct Format {
    pub(super) mark: Mark,
    /// The paths to each pool.
    pub(super) pools: &'static [&'static str],
    /// Where the pool is if none of those is written.
    pub(super) or_else: Option<&'static str>,
    /// Within one pool, the paths to its name, its labels and its taints.
    pub(super) name: &'static str,
    pub(super) labels: &'static str,
    pub(super) taints: &'static [(&'static str, Role)],
    pub(super) spelling: Spelling,
    /// The label that the provider sets to the pool's name.
    pub(super) name_label: &'static str,
    pub(super) stands: Stands,
    /// Adds what the provider puts on the nodes unasked.
    pub(super) provider: fn(Written<'_>, &mut Pool),
}

const BASE: Format = Format {
    mark: Has(""),
    pools: &[""],
    or_else: None,
    name: "name",
    labels: "labels",
    taints: &[("taints", Plain)],
    spelling: Spelling::Kubernetes,
    name_label: "",
    stands: Stands::Always,
    provider: |_, _| (),
};
const KUBEADM: Format = Format {
    // Its `name` is one node's, and often a placeholder.
    name: "",
    provider: providers::kubeadm,
    labels: "kubeletExtraArgs.node-labels",
    taints: &[
        ("taints", Plain),
        ("kubeletExtraArgs.register-with-taints", Plain),
    ],
    ..BASE
};
const ON_ONE_NODE: &[(&str, Role)] = &[
    ("nodeRegistration.taints", Plain),
    (
        "nodeRegistration.kubeletExtraArgs.register-with-taints",
        Plain,
    ),
];
const EKS: Format = Format {
    provider: providers::eks,
    spelling: Spelling::Upper,
    name_label: "eks.amazonaws.com/nodegroup",
    ..BASE
};
const GKE: Format = Format {
    provider: providers::gke,
    spelling: Spelling::Upper,
    name_label: GKE_POOL,
    ..BASE
};
const GKE_PLAN: Format = Format {
    labels: "node_config[].labels",
    taints: &[("node_config[].taint", Gke)],
    ..GKE
};
const AKS: Format = Format {
    provider: providers::aks,
    labels: "nodeLabels",
    taints: &[
        ("nodeTaints", Permanent),
        ("nodeInitializationTaints", Startup),
    ],
    name_label: "kubernetes.azure.com/agentpool",
    ..BASE
};

#[rustfmt::skip]
pub(super) const FORMATS: &[Format] = &[
    Format { mark: Kind("", &["Node"]), pools: &["spec"], stands: Stands::Elsewhere, ..BASE },
    Format { mark: Kind("karpenter.sh", &["NodePool"]), pools: &["spec.template.spec"], taints: &[("taints", Permanent), ("startupTaints", Startup)], stands: Stands::Elsewhere, ..BASE },
    Format { mark: Kind("eksctl.io", &["ClusterConfig"]), pools: &["nodeGroups[]", "managedNodeGroups[]"], stands: Stands::Elsewhere, ..BASE },
    Format { mark: Kind("kubeadm.k8s.io", &["InitConfiguration"]), provider: providers::kubeadm, labels: "nodeRegistration.kubeletExtraArgs.node-labels", taints: ON_ONE_NODE, ..BASE },
    Format { mark: Kind("kubeadm.k8s.io", &["JoinConfiguration"]), name: "nodeRegistration.name", labels: "nodeRegistration.kubeletExtraArgs.node-labels", taints: ON_ONE_NODE, ..KUBEADM },
    Format { mark: Kind("kubelet.config.k8s.io", &["KubeletConfiguration"]), taints: &[("registerWithTaints", Plain)], stands: Stands::IfTainted, ..BASE },
    Format { mark: Kind("bootstrap.cluster.x-k8s.io", &["KubeadmConfig", "KubeadmConfigTemplate"]), pools: &["spec.joinConfiguration.nodeRegistration", "spec.template.spec.joinConfiguration.nodeRegistration"], ..KUBEADM },
    Format { mark: Kind("controlplane.cluster.x-k8s.io", &["KubeadmControlPlane"]), pools: &["spec.kubeadmConfigSpec.initConfiguration.nodeRegistration", "spec.kubeadmConfigSpec.joinConfiguration.nodeRegistration"], or_else: Some("spec.kubeadmConfigSpec"), ..KUBEADM },
    Format { mark: Kind("bootstrap.cluster.x-k8s.io", &["KubeadmConfig"]), pools: &["spec.initConfiguration.nodeRegistration"], ..KUBEADM },
    Format { mark: Kind("controlplane.cluster.x-k8s.io", &["KubeadmControlPlane"]), pools: &["spec.machineTemplate.spec"], taints: &[("taints", Permanent)], stands: Stands::IfTainted, ..BASE },
    Format { mark: Kind("cluster.x-k8s.io", &["Machine", "MachineDeployment", "MachineSet", "MachinePool"]), pools: &["spec", "spec.template.spec"], taints: &[("taints", Permanent)], provider: providers::cluster_api, stands: Stands::IfTainted, ..BASE },
    Format { mark: Kind("cluster.x-k8s.io", &["Cluster"]), pools: &["spec.topology.controlPlane", "spec.topology.workers.*[]"], taints: &[("taints", Permanent)], stands: Stands::IfTainted, ..BASE },
    Format { mark: Kind("infrastructure.cluster.x-k8s.io", &["AWSManagedMachinePool"]), pools: &["spec"], spelling: Spelling::Kebab, provider: providers::eks, ..BASE },
    Format { mark: Kind("infrastructure.cluster.x-k8s.io", &["AzureManagedMachinePool"]), pools: &["spec"], taints: &[("taints", Permanent)], ..AKS },
    Format { mark: Kind("infrastructure.cluster.x-k8s.io", &["GCPManagedMachinePool"]), pools: &["spec"], labels: "kubernetesLabels", taints: &[("kubernetesTaints", Gke)], name: "nodePoolName", spelling: Spelling::Kubernetes, ..GKE },
    Format { mark: Kind("kops.k8s.io", &["InstanceGroup"]), pools: &["spec"], labels: "nodeLabels", taints: &[("taints", Plain), ("kubelet.taints", Plain)], name_label: "kops.k8s.io/instancegroup", stands: Stands::UnlessBastion, provider: providers::kops, ..BASE },
    Format { mark: Kind("machine.openshift.io", &["MachineSet"]), pools: &["spec.template.spec"], labels: "metadata.labels", taints: &[("taints", Permanent)], ..BASE },
    Format { mark: Has("nodegroup.nodegroupName"), pools: &["nodegroup"], name: "nodegroupName", ..EKS },
    Format { mark: Has("config.machineType"), labels: "config.labels", taints: &[("config.taints", Gke)], ..GKE },
    Format { mark: Has("nodePools[].config.machineType"), pools: &["nodePools[]"], labels: "config.labels", taints: &[("config.taints", Gke)], ..GKE },
    Format { mark: Has("vmSize"), ..AKS },
    Format { mark: Has("agentPoolProfiles[].vmSize"), pools: &["agentPoolProfiles[]"], ..AKS },
    Format { mark: Terraform("aws_eks_node_group"), name: "node_group_name", taints: &[("taint", Plain)], ..EKS },
    Format { mark: Terraform("google_container_node_pool"), ..GKE_PLAN },
    Format { mark: Terraform("google_container_cluster"), pools: &["", "node_pool[]"], stands: Stands::IfTainted, ..GKE_PLAN },
    Format { mark: Terraform("azurerm_kubernetes_cluster"), pools: &["default_node_pool[]"], labels: "node_labels", ..AKS },
    Format { mark: Terraform("azurerm_kubernetes_cluster_node_pool"), labels: "node_labels", taints: &[("node_taints", Permanent)], ..AKS },
];
