//! A pool that is in use is reserved for one team, and nothing goes down.

use std::time::Duration;

use serde_json::{Value, json};
use taintgate_testkit::{Kubelets, eventually, helm, kubelet};

use super::narrator::Narrator;

pub(super) fn play(narrator: &Narrator<'_>) {
    let (plane, api) = (narrator.plane, &narrator.plane.api);
    narrator.heading("A pool that is in use is reserved for one team");
    let _kubelets = Kubelets::start(api, Duration::from_millis(100));
    let await_only_on = |namespace: &str, node: &str| {
        eventually(&format!("the pod of {namespace} runs on {node}"), || {
            let pods = api.list(&format!("/api/v1/namespaces/{namespace}/pods"));
            matches!(pods.as_slice(), [pod] if pod["spec"]["nodeName"] == node && pod["status"]["phase"] == "Running")
        });
    };
    for (namespace, node, pool) in [
        ("payments", "shared-1", "shared"),
        ("blog", "pay-1", "payments"),
    ] {
        api.create_namespace(namespace);
        api.create(
            "/api/v1/nodes",
            &kubelet::node(node, &json!({"pool": pool, "site": "east"}), &[]),
        );
        let deployment = kubelet::workload(
            "Deployment",
            namespace,
            "app",
            &json!({"nodeSelector": {"site": "east"}}),
        );
        api.create(
            &format!("/apis/apps/v1/namespaces/{namespace}/deployments"),
            &deployment,
        );
        await_only_on(namespace, node);
        // The second pod has only the pool's node to go to.
        plane.kubectl(&["cordon", node]);
    }
    plane.kubectl(&["uncordon", "shared-1", "pay-1"]);
    narrator.step(
        "(kubelet)",
        "runs the payments team's pod on shared-1, and a blog on the team's node pay-1",
    );

    let probe = |namespace: &str, spec: Value| {
        api.call(
            "POST",
            &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"),
            &kubelet::pod("probe", &json!({}), &spec),
        )
    };
    let reserve = |action: &str| {
        // The earlier scenes' pods are left alone.
        let exempt = ["kube-system", "istio-system", "default"];
        let pool = json!({"name": "payments", "taintKey": "example.com/payments", "nodeSelector": {"pool": "payments"}, "namespaces": ["payments"], "exemptNamespaces": exempt, "inject": true, "action": action});
        plane.apply(
            &plane
                .sandbox
                .write("pool.yaml", helm::pool_policies(&json!([pool]))),
        );
        narrator.step(
            "you",
            &format!("apply the chart's pool, with inject and the action {action}"),
        );
    };
    let restart = |namespace: &str, node: &str| {
        plane.kubectl(&["rollout", "restart", "deployment/app", "-n", namespace]);
        await_only_on(namespace, node);
        narrator.step("you", &format!("restart the Deployment of {namespace}; its new pod is Ready on {node} before the old one goes"));
    };
    let audit = |args: &str, expected: &str| {
        let report = narrator.taintgate(args);
        let headline = report.lines().next().unwrap_or_default();
        assert!(headline.contains(expected), "{report}");
        narrator.show(&format!("taintgate {args}"), headline);
    };

    audit(
        "audit --taint-key example.com/payments -l pool=payments --allow payments --exempt istio-system,default",
        "1 Intruder, 1 Astray, 1 CanLeave, 1 Untainted, 1 Unenforced",
    );
    reserve("Warn");
    eventually("the team's pods get the selector", || {
        probe("payments", json!({}))
            .is_ok_and(|pod| pod["spec"]["nodeSelector"]["pool"] == "payments")
    });
    restart("payments", "pay-1");
    let taint = "taint nodes pay-1 example.com/payments:NoSchedule --yes";
    narrator.show(&format!("taintgate {taint}"), &narrator.taintgate(taint));
    restart("blog", "shared-1");
    reserve("Deny");
    eventually("an outsider is refused", || {
        probe(
            "blog",
            json!({"tolerations": [{"key": "example.com/payments"}]}),
        )
        .is_err()
    });
    narrator.step(
        "apiserver",
        "refuses a pod of the blog that tolerates the pool's taint",
    );
    audit("audit payments", "has no findings.");
}
