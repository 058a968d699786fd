//! Plays Karpenter's part: registers nodes as it does, and lets a deleted one go.

use serde_json::{Value, json};

use crate::{api::Api, kubelet, wait::eventually};

/// A node as Karpenter leaves it after registration. Its NodePool's name is also its label `pool`.
pub fn node(name: &str, pool: &str, taints: &[&str]) -> Value {
    let labels =
        json!({"karpenter.sh/nodepool": pool, "karpenter.sh/registered": "true", "pool": pool});
    let mut node = kubelet::node(name, &labels, taints);
    node["metadata"]["finalizers"] = json!(["karpenter.sh/termination"]);
    node
}

impl Api {
    /// Whether the node has been deleted, and waits for its finalizer.
    #[track_caller]
    pub fn is_terminating(&self, node: &str) -> bool {
        self.node(node)["metadata"]["deletionTimestamp"].is_string()
    }

    /// Waits for the node to be deleted, and removes its finalizer, as Karpenter does once the machine is gone.
    #[track_caller]
    pub fn finish_termination(&self, node: &str) {
        eventually(&format!("{node} is deleted"), || self.is_terminating(node));
        self.patch(
            &format!("/api/v1/nodes/{node}"),
            &json!({"metadata": {"finalizers": null}}),
        );
    }

    /// Grants the controller's account what the chart's `nodeRepair` values do.
    pub fn grant_node_repair(&self) {
        let (rbac, metadata) = (
            "/apis/rbac.authorization.k8s.io/v1",
            json!({"name": "taintgate-node-repair"}),
        );
        let rules = json!([
            {"apiGroups": [""], "resources": ["nodes"], "verbs": ["delete"]},
            {"apiGroups": [""], "resources": ["nodes/status"], "verbs": ["patch"]},
        ]);
        self.create(
            &format!("{rbac}/clusterroles"),
            &json!({"metadata": metadata, "rules": rules}),
        );
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": "taintgate", "namespace": "taintgate-system"}],
        });
        self.create(&format!("{rbac}/clusterrolebindings"), &binding);
    }
}
