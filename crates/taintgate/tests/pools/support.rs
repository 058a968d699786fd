//! What these tests share.

use serde_json::{Value, json};
use taintgate_testkit::{Sandbox, helm, kubelet};

pub(crate) const TAINTGATE: &str = env!("CARGO_BIN_EXE_taintgate");
pub(crate) const TAINT: &str = "example.com/pay:NoSchedule";

/// Runs taintgate beside these files. Returns its exit code, stdout and stderr.
pub(crate) fn run(args: &str, files: &[(&str, &dyn ToString)]) -> (i32, String, String) {
    let sandbox = Sandbox::default();
    files
        .iter()
        .for_each(|(name, content)| drop(sandbox.write(name, content.to_string())));
    taintgate_testkit::run(sandbox.command(TAINTGATE).args(args.split(' ')))
}

/// The same with `-o json`: its exit code and its report.
pub(crate) fn report(args: &str, files: &[(&str, &dyn ToString)]) -> (i32, Value) {
    let (code, stdout, stderr) = run(&format!("{args} -o json"), files);
    (code, serde_json::from_str(&stdout).expect(&stderr))
}

/// Each item of the list, as these fields with spaces between them.
pub(crate) fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let cell = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string().replace('"', ""), String::from)
    };
    let row = |item: &Value| {
        fields
            .iter()
            .map(|field| cell(&item[field]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    list.as_array().unwrap().iter().map(row).collect()
}

/// The chart's policies for the pool `pay`, whose nodes are labelled `pool=pay` and whose team is `team`.
pub(crate) fn policies(action: &str, inject: bool) -> String {
    let pool = json!({"name": "pay", "taintKey": "example.com/pay", "nodeSelector": {"pool": "pay"}, "namespaces": ["team"], "action": action, "inject": inject});
    helm::pool_policies(&json!([pool]))
}

/// A node of the pool that its name begins with.
pub(crate) fn node(name: &str, taints: &[&str]) -> Value {
    kubelet::node(name, &json!({"pool": name.split('-').next()}), taints)
}

pub(crate) fn deployment(namespace: &str, name: &str, spec: Value) -> Value {
    kubelet::workload("Deployment", namespace, name, &spec)
}

pub(crate) fn tolerant() -> Value {
    json!({"tolerations": [{"key": "example.com/pay", "operator": "Exists"}]})
}

/// A stored pod that the scheduler has bound.
pub(crate) fn running(namespace: &str, name: &str, node: &str, mut spec: Value) -> Value {
    spec["nodeName"] = node.into();
    let mut pod = kubelet::pod(name, &json!({}), &spec);
    (
        pod["metadata"]["namespace"],
        pod["metadata"]["resourceVersion"],
    ) = (namespace.into(), "1".into());
    pod["status"] = json!({"phase": "Running", "conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": "True"}]});
    pod
}

pub(crate) fn owned_by(kind: &str, name: &str, mut pod: Value) -> Value {
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": kind, "name": name, "uid": name, "controller": true}]);
    pod
}
