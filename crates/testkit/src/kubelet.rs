//! Plays the kubelet's part: registers nodes, and reports their status and their pods'.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{api::Api, wait::eventually};

/// The present second, as Kubernetes writes it.
pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

/// Waits for the next second to begin. Kubernetes' times cannot order events within one.
pub fn next_second() {
    let start = Timestamp::now().as_second();
    std::thread::sleep(Duration::from_millis(1));
    eventually("the next second", || Timestamp::now().as_second() > start);
}

/// `key=value:Effect` or `key:Effect`, as JSON.
pub fn taint(spec: &str) -> Value {
    let (rest, effect) = spec.rsplit_once(':').expect("key:Effect");
    match rest.split_once('=') {
        Some((key, value)) => json!({"key": key, "value": value, "effect": effect}),
        None => json!({"key": rest, "effect": effect}),
    }
}

/// A node's taints, in order, as kubectl writes them.
pub fn taints_of(node: &Value) -> Vec<String> {
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    let spec = |taint: &Value| {
        let text = |field: &str| taint[field].as_str().unwrap_or_default().to_owned();
        let equals = if text("value").is_empty() { "" } else { "=" };
        format!(
            "{}{equals}{}:{}",
            text("key"),
            text("value"),
            text("effect")
        )
    };
    taints.map(spec).collect()
}

/// A Ready node, on its first boot, with room for ordinary pods.
pub fn node(name: &str, labels: &Value, taints: &[&str]) -> Value {
    let room = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
    let mut node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints.iter().map(|spec| taint(spec)).collect::<Vec<_>>()},
        "status": {
            "capacity": room,
            "allocatable": room,
            "nodeInfo": {"bootID": "boot-1"},
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now()}],
        },
    });
    node["metadata"]["labels"]["kubernetes.io/hostname"] = name.into();
    node
}

/// A pod with one container, and `spec` laid over that.
pub fn pod(name: &str, labels: &Value, spec: &Value) -> Value {
    let mut whole = json!({"containers": [{"name": "main", "image": "example.com/main"}]});
    for (field, value) in spec.as_object().into_iter().flatten() {
        whole[field] = value.clone();
    }
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": whole})
}

/// A DaemonSet whose pods are labelled `app=NAME`, with `spec` laid over their spec.
pub fn daemon_set(name: &str, spec: &Value) -> Value {
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod(name, &labels, spec)["spec"]},
        },
    })
}

/// A workload of `apps/v1` like [`daemon_set`], of this kind and in this namespace.
pub fn workload(kind: &str, namespace: &str, name: &str, spec: &Value) -> Value {
    let mut workload = daemon_set(name, spec);
    (workload["kind"], workload["metadata"]["namespace"]) = (kind.into(), namespace.into());
    workload
}

impl Api {
    /// Creates a namespace.
    pub fn create_namespace(&self, name: &str) {
        self.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
    }

    /// Registers a Ready node with these taints.
    #[track_caller]
    pub fn join(&self, name: &str, taints: &[&str]) -> Value {
        self.create("/api/v1/nodes", &node(name, &json!({}), taints))
    }

    /// Reads a node.
    #[track_caller]
    pub fn node(&self, name: &str) -> Value {
        self.get(&format!("/api/v1/nodes/{name}"))
    }

    /// A node's taints, in order, as kubectl writes them.
    #[track_caller]
    pub fn taints(&self, node: &str) -> Vec<String> {
        taints_of(&self.node(node))
    }

    /// Replaces a node's taints, as some other writer would.
    #[track_caller]
    pub fn set_taints(&self, node: &str, taints: &[&str]) {
        let taints: Vec<Value> = taints.iter().map(|spec| taint(spec)).collect();
        self.patch(
            &format!("/api/v1/nodes/{node}"),
            &json!({"spec": {"taints": taints}}),
        );
    }

    /// Sets a node's label, or with `None` removes it.
    #[track_caller]
    pub fn set_label(&self, node: &str, key: &str, value: Option<&str>) {
        self.patch(
            &format!("/api/v1/nodes/{node}"),
            &json!({"metadata": {"labels": {key: value}}}),
        );
    }

    /// Merges `status` into a node's.
    #[track_caller]
    pub fn report_node(&self, node: &str, status: &Value) {
        self.patch(
            &format!("/api/v1/nodes/{node}/status"),
            &json!({"status": status}),
        );
    }

    /// Sets one condition of a node, and keeps the others.
    #[track_caller]
    pub fn report_condition(&self, node: &str, kind: &str, status: &str) {
        let conditions = self.node(node)["status"]["conditions"].take();
        let mut conditions: Vec<Value> = serde_json::from_value(conditions).unwrap_or_default();
        conditions.retain(|condition| condition["type"] != kind);
        conditions.push(json!({"type": kind, "status": status, "lastTransitionTime": now()}));
        self.report_node(node, &json!({"conditions": conditions}));
    }

    /// Reports a new boot ID. The node's pods keep their old status, as they do in life.
    #[track_caller]
    pub fn reboot(&self, node: &str, boot_id: &str) {
        self.report_node(node, &json!({"nodeInfo": {"bootID": boot_id}}));
    }

    /// Reports the pod's container started and the pod Ready, as of now.
    #[track_caller]
    pub fn report_ready(&self, namespace: &str, pod: &str) {
        self.report_pod(
            namespace,
            pod,
            true,
            &json!({"running": {"startedAt": now()}}),
        );
    }

    /// Reports the pod's container waiting, for a reason such as `ImagePullBackOff`.
    #[track_caller]
    pub fn report_waiting(&self, namespace: &str, pod: &str, reason: &str) {
        self.report_pod(
            namespace,
            pod,
            false,
            &json!({"waiting": {"reason": reason}}),
        );
    }

    #[track_caller]
    fn report_pod(&self, namespace: &str, pod: &str, ready: bool, state: &Value) {
        let status = json!({
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": now()}],
            "containerStatuses": [{"name": "main", "ready": ready, "state": state}],
        });
        self.patch(
            &format!("/api/v1/namespaces/{namespace}/pods/{pod}/status"),
            &json!({"status": status}),
        );
    }

    /// Waits for a pod labelled `app=APP` to be bound to the node, and returns its name.
    #[track_caller]
    pub fn await_pod(&self, namespace: &str, app: &str, node: &str) -> String {
        let query = format!("labelSelector=app%3D{app}&fieldSelector=spec.nodeName%3D{node}");
        let mut name = None;
        eventually(&format!("a pod of {app} is bound to {node}"), || {
            let pods = self.list(&format!("/api/v1/namespaces/{namespace}/pods?{query}"));
            name = pods
                .first()
                .and_then(|pod| pod["metadata"]["name"].as_str().map(str::to_owned));
            name.is_some()
        });
        name.unwrap_or_default()
    }
}
