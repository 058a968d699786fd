//! The rights of `nodeRepair`: off until asked for, and confined by the chart's policies.

use serde_json::{Value, json};
use taintgate_testkit::{Api, ControlPlane, eventually, karpenter};

use crate::support::*;

#[test]
fn a_gate_says_which_values_it_needs_and_the_policies_confine_them() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let timeout = json!({"after": "1s", "action": "Replace", "condition": "GateFailed"});
    let values = json!({"gates": {"t": gate(json!({"timeout": timeout}))}});
    plane.install_chart(&values).unwrap();
    let token = account(&plane);
    let _controller = run_installed(&plane, &token);
    api.create("/api/v1/nodes", &karpenter::node("dead", "a", &[T]));
    let status = || api.get(&format!("{GATES}/t"))["status"].take();
    eventually("the gate and its node say which values to set", || {
        let status = status();
        let [ready, node] =
            [&status["conditions"][0], &status["notReplaced"][0]].map(Value::to_string);
        [
            "RightsMissing",
            "nodeRepair.deleteNodes=true",
            "nodeRepair.setConditions=true",
        ]
        .iter()
        .all(|text| ready.contains(text))
            && node.contains("nodeRepair.deleteNodes=true")
    });
    assert!(!api.is_terminating("dead") && api.taints("dead") == [T]);

    let rights = json!({"nodeRepair": {"setConditions": true, "deleteNodes": true}});
    plane.install_chart(&with(values, rights)).unwrap();
    eventually("the node is marked and deleted", || {
        api.is_terminating("dead")
            && api.node("dead")["status"]["conditions"]
                .to_string()
                .contains("GateFailed")
    });
    eventually("the gate is ready", || {
        status()["conditions"][0]["status"] == "True"
    });

    let account = Api::of(&token);
    let mut working = karpenter::node("working", "a", &[]);
    working["metadata"]["labels"]["karpenter.sh/initialized"] = "true".into();
    let ready = api.create("/api/v1/nodes", &working)["status"]["conditions"][0].take();
    api.join("foreign", &[]);
    let conditions = |conditions: Value| json!({"status": {"conditions": conditions}});
    let own = json!({"type": "GateFailed", "status": "True"});
    let (status, managed) = ("working/status", "the conditions that Kubernetes manages");
    let added = [
        "MemoryPressure",
        "DiskPressure",
        "PIDPressure",
        "NetworkUnavailable",
    ]
    .map(|kind| {
        (
            "PATCH",
            status,
            conditions(json!([ready, {"type": kind, "status": "True"}])),
            managed,
        )
    });
    for (method, path, body, expected) in added.into_iter().chain([
        (
            "DELETE",
            "working",
            Value::Null,
            "labelled karpenter.sh/initialized=true",
        ),
        ("DELETE", "foreign", Value::Null, "lacks the finalizer"),
        (
            "PATCH",
            status,
            conditions(json!([with(ready.clone(), json!({"status": "False"}))])),
            managed,
        ),
        ("PATCH", status, conditions(json!([own])), managed),
        ("PATCH", status, conditions(Value::Null), managed),
        (
            "PATCH",
            status,
            json!({"status": {"allocatable": {"cpu": "99"}}}),
            "leave status.allocatable",
        ),
        (
            "PATCH",
            status,
            json!({"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]}}),
            "leave status.addresses",
        ),
        (
            "PATCH",
            status,
            json!({"metadata": {"labels": {"karpenter.sh/initialized": null}}}),
            "leave metadata.labels",
        ),
        (
            "PATCH",
            status,
            json!({"metadata": {"annotations": {"a": "b"}}}),
            "leave metadata.annotations",
        ),
        (
            "PATCH",
            status,
            json!({"metadata": {"finalizers": null}}),
            "leave metadata.finalizers",
        ),
    ]) {
        let path = format!("/api/v1/nodes/{path}?dryRun=All");
        eventually(
            &format!("{method} {path} {body} is refused with {expected:?}"),
            || {
                account
                    .call(method, &path, &body)
                    .is_err_and(|refusal| refusal.1.contains(expected))
            },
        );
        api.call(method, &path, &body)
            .expect("an administrator may");
    }
    account.patch(
        "/api/v1/nodes/working/status",
        &conditions(json!([ready, own])),
    );
    assert_eq!(
        account
            .call("DELETE", "/api/v1/nodes?dryRun=All", &Value::Null)
            .unwrap_err()
            .0,
        403
    );
}
