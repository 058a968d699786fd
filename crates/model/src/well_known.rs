//! Taint keys that mean the same in every cluster.

/// Karpenter copies a node's startup taints onto it again as it removes this one.
pub const KARPENTER_UNREGISTERED: &str = "karpenter.sh/unregistered";
/// Karpenter's finalizer on a Node. Only with it does deleting the Node end the machine.
pub const KARPENTER_TERMINATION: &str = "karpenter.sh/termination";
/// The label that Karpenter sets to `true` once a node is Ready and its startup taints are gone.
pub const KARPENTER_INITIALIZED: &str = "karpenter.sh/initialized";
/// The label that Karpenter sets to the name of a node's NodePool.
pub const KARPENTER_NODE_POOL: &str = "karpenter.sh/nodepool";
/// The conditions that a kubelet reports, in the same write as its boot ID.
pub const KUBELET_CONDITIONS: [&str; 4] =
    ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"];
/// The key that Istio's manual tells users to put on new nodes.
pub const ISTIO_NOT_READY: &str = "cni.istio.io/not-ready";
/// The label of a node's architecture. GKE also taints Arm nodes with it.
pub const ARCH: &str = "kubernetes.io/arch";
/// GKE taints GPU nodes with the name of the resource that they offer.
pub const GKE_GPU: &str = "nvidia.com/gpu";
/// The label that GKE sets to the name of a node's pool.
pub const GKE_POOL: &str = "cloud.google.com/gke-nodepool";
/// The labels in which provisioners write the name of a node's pool.
pub const POOL_LABELS: [&str; 7] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    GKE_POOL,
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
];
/// `taintgate drain` puts it on the nodes that it empties.
pub const DRAINING: &str = "taintgate.dev/draining";
/// Where that keeps what it has done to a node or a pod.
pub const DRAIN_ANNOTATION: &str = "taintgate.dev/drain";
/// The prefix of the keys that Kubernetes adds and removes itself.
pub const KUBERNETES_PREFIX: &str = "node.kubernetes.io/";

/// Whether Kubernetes manages the key, so that a gate may not.
pub fn is_managed_by_kubernetes(key: &str) -> bool {
    key.starts_with(KUBERNETES_PREFIX)
}

/// Whether the key is, by convention, put on a new node for some remover to lift.
pub fn is_startup(key: &str) -> bool {
    const KEYS: [&str; 4] = [
        ISTIO_NOT_READY,
        "node.cilium.io/agent-not-ready",
        "ebs.csi.aws.com/agent-not-ready",
        "efs.csi.aws.com/agent-not-ready",
    ];
    const PREFIXES: [&str; 3] = [
        "readiness.k8s.io/",
        "startup-taint.cluster-autoscaler.kubernetes.io/",
        "ignore-taint.cluster-autoscaler.kubernetes.io/",
    ];
    KEYS.contains(&key) || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Whether the taint goes without any gate's doing, once the node is healthy.
pub fn is_passing(key: &str) -> bool {
    is_managed_by_kubernetes(key)
        || is_startup(key)
        || key.starts_with("node.cloudprovider.kubernetes.io/")
        || is_lifted_by_the_provisioner(key)
}

/// Whether the cloud, or whatever made the node, lifts the taint as it sets the node up.
pub fn is_lifted_by_the_provisioner(key: &str) -> bool {
    [
        KARPENTER_UNREGISTERED,
        "node.cloudprovider.kubernetes.io/uninitialized",
        "node.cluster.x-k8s.io/uninitialized",
    ]
    .contains(&key)
}

/// Whether the taint marks a state that will end, so that tolerating it is seldom the cure.
pub fn is_transient(key: &str) -> bool {
    let autoscalers = [
        "karpenter.sh/",
        "status-taint.cluster-autoscaler.kubernetes.io/",
        "ToBeDeletedByClusterAutoscaler",
    ];
    is_passing(key) || key == DRAINING || autoscalers.iter().any(|prefix| key.starts_with(prefix))
}

/// Whether the startup taint comes with a tool that lifts it, so that it needs no gate.
pub fn has_own_remover(key: &str) -> bool {
    is_passing(key) && key != ISTIO_NOT_READY && !key.contains(".cluster-autoscaler.kubernetes.io/")
}

/// Whether the taint keeps a node for the cluster's own components.
pub fn is_reserved_for_the_cluster(key: &str) -> bool {
    key.starts_with("node-role.kubernetes.io/") || key == "CriticalAddonsOnly"
}

/// Who puts a well-known taint on a node, and when it goes.
pub fn describe(key: &str) -> Option<&'static str> {
    // A name that ends in a slash is a prefix.
    const DESCRIPTIONS: [(&str, &str); 34] = [
        (
            DRAINING,
            "taintgate drain adds it; it goes with `taintgate drain --undo`, or once the command of --exec has succeeded",
        ),
        (
            "node.kubernetes.io/not-ready",
            "Kubernetes adds it while the node's Ready condition is False, and removes it when that turns True",
        ),
        (
            "node.kubernetes.io/unreachable",
            "Kubernetes adds it when the kubelet stops reporting, and removes it when the kubelet is back",
        ),
        (
            "node.kubernetes.io/memory-pressure",
            "Kubernetes adds it while the condition MemoryPressure is True, and puts it back if you remove it",
        ),
        (
            "node.kubernetes.io/disk-pressure",
            "Kubernetes adds it while the condition DiskPressure is True, and puts it back if you remove it",
        ),
        (
            "node.kubernetes.io/pid-pressure",
            "Kubernetes adds it while the condition PIDPressure is True, and puts it back if you remove it",
        ),
        (
            "node.kubernetes.io/network-unavailable",
            "Kubernetes adds it while the condition NetworkUnavailable is True, which the network plugin or cloud provider clears",
        ),
        (
            "node.kubernetes.io/unschedulable",
            "Kubernetes adds it while the node is cordoned; it goes with kubectl uncordon",
        ),
        (
            "node.kubernetes.io/out-of-service",
            "An administrator adds it to a node that is shut down, and must remove it by hand",
        ),
        (
            "node.cloudprovider.kubernetes.io/uninitialized",
            "The kubelet registers with it, and the cloud controller manager removes it once it has set the node up",
        ),
        (
            "node.cloudprovider.kubernetes.io/shutdown",
            "The cloud controller manager adds it while the machine is shut down",
        ),
        (
            "node-role.kubernetes.io/control-plane",
            "The installer reserves control-plane nodes with it; it stays",
        ),
        (
            "node-role.kubernetes.io/master",
            "Older installers reserve control-plane nodes with it; it stays",
        ),
        (
            KARPENTER_UNREGISTERED,
            "Karpenter removes it once it has registered the new node",
        ),
        (
            "karpenter.sh/disrupted",
            "Karpenter adds it to a node that it is about to drain and delete",
        ),
        (
            "karpenter.sh/disruption",
            "Karpenter adds it to a node that it is about to drain and delete",
        ),
        (
            "ToBeDeletedByClusterAutoscaler",
            "cluster-autoscaler adds it to a node that it is draining and will delete",
        ),
        (
            "DeletionCandidateOfClusterAutoscaler",
            "cluster-autoscaler adds it to a node that it finds unneeded, and removes it if that changes",
        ),
        (
            "startup-taint.cluster-autoscaler.kubernetes.io/",
            "A startup taint: cluster-autoscaler waits for it to go, but something else must remove it",
        ),
        (
            "ignore-taint.cluster-autoscaler.kubernetes.io/",
            "A startup taint: cluster-autoscaler waits for it to go, but something else must remove it",
        ),
        (
            "status-taint.cluster-autoscaler.kubernetes.io/",
            "Marks a passing state that cluster-autoscaler ignores; whatever added it must remove it",
        ),
        (
            "node.cluster.x-k8s.io/uninitialized",
            "Cluster API removes it once it has copied the Machine's labels to the node",
        ),
        (
            "node.cluster.x-k8s.io/outdated-revision",
            "Cluster API adds it to nodes that a rollout will replace",
        ),
        (
            "readiness.k8s.io/",
            "A startup taint: the Node Readiness Controller removes it when its rule's conditions hold",
        ),
        (
            ISTIO_NOT_READY,
            "A startup taint: taintgate or Istio's untaint controller removes it once istio-cni is Ready on the node",
        ),
        (
            "node.cilium.io/agent-not-ready",
            "A startup taint: the Cilium operator removes it once Cilium is Ready on the node",
        ),
        (
            "ebs.csi.aws.com/agent-not-ready",
            "A startup taint: the EBS CSI driver's pod on the node removes it once it has registered",
        ),
        (
            "efs.csi.aws.com/agent-not-ready",
            "A startup taint: the EFS CSI driver's pod on the node removes it once it has started",
        ),
        (
            "CriticalAddonsOnly",
            "The platform reserves system nodes with it; it stays",
        ),
        (
            "kubernetes.azure.com/scalesetpriority",
            "AKS puts it on spot nodes; it stays",
        ),
        (
            "nvidia.com/gpu",
            "Reserves GPU nodes; it stays. Some clusters add the toleration to pods that ask for GPUs",
        ),
        (
            "kubernetes.io/arch",
            "Keeps pods off nodes of another architecture; it stays",
        ),
        (
            "sandbox.gke.io/runtime",
            "GKE reserves sandbox nodes with it, for pods with that RuntimeClass; it stays",
        ),
        (
            "eks.amazonaws.com/compute-type",
            "EKS puts it on Fargate nodes, each of which runs one pod; it stays",
        ),
    ];
    let names = |name: &str| key == name || name.ends_with('/') && key.starts_with(name);
    DESCRIPTIONS
        .iter()
        .find(|(name, _)| names(name))
        .map(|(_, description)| *description)
}
