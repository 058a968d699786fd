//! A mistake is caught before it ships, a node is drained within a disruption budget, and a lone replica keeps serving.

use std::time::Duration;

use serde_json::{Value, json};
use taintgate_testkit::{Kubelets, User, eventually, kubelet};

use super::narrator::Narrator;

const POD: &str = "\
apiVersion: v1
kind: Pod
metadata: {name: tutorial}
spec:
  containers: [{name: main, image: example.com/main}]
  tolerations:
    - {key: gpu, operator: Equals, value: \"true\"} # from a tutorial
";
const PODS: &str = "/api/v1/namespaces/default/pods";

pub(super) fn play(narrator: &Narrator<'_>) {
    lint(narrator);
    drain(narrator);
    surge(narrator);
}

fn lint(narrator: &Narrator<'_>) {
    narrator.heading("A mistake is caught, and fixed");
    narrator.plane.sandbox.write("pod.yaml", POD);
    let apply = ["apply", "--dry-run=server", "-f", "pod.yaml"];
    narrator.show(
        "taintgate lint pod.yaml",
        &narrator.taintgate("lint pod.yaml"),
    );
    assert!(!narrator.plane.try_kubectl(&apply).status.success());
    narrator.step("apiserver", "agrees: refuses the pod");
    narrator.show(
        "taintgate lint --fix pod.yaml",
        &narrator.taintgate("lint --fix pod.yaml"),
    );
    narrator.plane.kubectl(&apply);
    narrator.step("apiserver", "agrees: accepts it now");
}

fn drain(narrator: &Narrator<'_>) {
    let (plane, api) = (narrator.plane, &narrator.plane.api);
    let pods_on = |node: &str| {
        api.list(&format!(
            "{PODS}?labelSelector=app%3Dshop&fieldSelector=spec.nodeName%3D{node}"
        ))
    };
    let name = |pod: &Value| {
        pod["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    let going = || {
        pods_on("old-node")
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_string())
            .map(name)
            .collect::<Vec<_>>()
    };
    let join = |node: &str| {
        api.create(
            "/api/v1/nodes",
            &kubelet::node(node, &json!({"role": "shop"}), &[]),
        )
    };
    narrator.heading("A node is drained within a disruption budget");
    join("old-node");
    let mut set = kubelet::daemon_set("shop", &json!({"nodeSelector": {"role": "shop"}}));
    (set["kind"], set["spec"]["replicas"]) = ("ReplicaSet".into(), 2.into());
    api.create("/apis/apps/v1/namespaces/default/replicasets", &set);
    plane.kubectl(&[
        "create",
        "pdb",
        "shop",
        "--selector=app=shop",
        "--min-available=1",
    ]);
    eventually("both pods are bound", || pods_on("old-node").len() == 2);
    pods_on("old-node")
        .iter()
        .for_each(|pod| api.report_ready("default", &name(pod)));
    let budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/shop";
    eventually("the budget allows one", || {
        api.get(budget)["status"]["disruptionsAllowed"] == 1
    });
    join("new-node");
    narrator.step(
        "(kubelet)",
        "runs two shop pods on old-node; their budget wants one Ready",
    );

    let args = "taint node old-node maintenance:NoExecute --drain --yes";
    let mut command = plane.sandbox.command(narrator.taintgate);
    let mut process = plane.sandbox.spawn(
        command
            .env("KUBECONFIG", plane.kubeconfig(User::Admin))
            .args(args.split(' ')),
    );
    eventually("a pod is evicted", || !going().is_empty());
    narrator.show(&format!("taintgate {args}"), &process.log());
    let replacement = api.await_pod("default", "shop", "new-node");
    assert_eq!(
        (going().len(), api.taints("old-node")),
        (1, vec!["maintenance:NoSchedule".into()])
    );
    narrator.step(
        "taintgate",
        &format!(
            "adds NoSchedule and evicts {}; the budget holds the other",
            going()[0]
        ),
    );

    api.report_ready("default", &replacement);
    narrator.step(
        "(kubelet)",
        &format!("reports its replacement {replacement} Ready on new-node"),
    );
    eventually("the other pod is evicted", || going().len() == 2);
    narrator.step("taintgate", "evicts the other");
    going()
        .iter()
        .for_each(|pod| api.delete(&format!("{PODS}/{pod}")));
    narrator.step("(kubelet)", "stops both");
    eventually("the drain ends", || {
        process.exit_status().is_some_and(|status| status.success())
    });
    narrator.await_taints(
        "old-node",
        &["maintenance:NoExecute", "maintenance:NoSchedule"],
        "only now adds NoExecute",
    );
}

fn surge(narrator: &Narrator<'_>) {
    let (plane, api) = (narrator.plane, &narrator.plane.api);
    let join = |node: &str| {
        api.create(
            "/api/v1/nodes",
            &kubelet::node(node, &json!({"role": "till"}), &[]),
        )
    };
    narrator
        .heading("A drain that would hang is refused, and a lone replica moves without downtime");
    let _kubelets = Kubelets::start(api, Duration::from_millis(300));
    join("till-1");
    let mut deployment = kubelet::daemon_set("till", &json!({"nodeSelector": {"role": "till"}}));
    deployment["kind"] = "Deployment".into();
    api.create("/apis/apps/v1/namespaces/default/deployments", &deployment);
    plane.kubectl(&[
        "create",
        "pdb",
        "till",
        "--selector=app=till",
        "--min-available=1",
    ]);
    let budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/till";
    eventually("its pod is Ready", || {
        api.get(budget)["status"]["currentHealthy"] == 1
    });
    join("till-2");
    narrator.step(
        "(kubelet)",
        "runs the only till pod on till-1; its budget wants one Ready",
    );

    let (versions, args) = (
        api.record(budget.trim_end_matches("/till")),
        "drain till-1 --yes",
    );
    let refusal = narrator.taintgate(args);
    assert!(
        refusal.starts_with("Blocked") && api.taints("till-1").is_empty(),
        "{refusal}"
    );
    narrator.show(&format!("taintgate {args}"), &refusal);
    narrator.show(
        &format!("taintgate {args} --surge"),
        &narrator.taintgate(&format!("{args} --surge")),
    );
    api.await_pod("default", "till", "till-2");
    assert!(
        (versions
            .lock()
            .iter()
            .filter(|own| own["metadata"]["name"] == "till"))
        .all(|own| own["status"]["currentHealthy"] != 0)
    );
    narrator.step(
        "apiserver",
        "agrees: the budget never counted fewer than one Ready pod",
    );
}
