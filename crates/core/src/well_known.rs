//! Taint keys that mean the same in every cluster.

/// Karpenter copies a node's startup taints onto it again as it removes this one.
pub const KARPENTER_UNREGISTERED: &str = "karpenter.sh/unregistered";
/// The key that Istio's manual tells users to put on new nodes.
pub const ISTIO_NOT_READY: &str = "cni.istio.io/not-ready";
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
        || [
            KARPENTER_UNREGISTERED,
            "node.cluster.x-k8s.io/uninitialized",
        ]
        .contains(&key)
}
