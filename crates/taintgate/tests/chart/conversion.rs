//! The manual's steps for converting a pool that is in use, run as they are written.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::symlink,
    time::Duration,
};

use serde_json::{Value, json};
use taintgate_testkit::{
    ControlPlane, Kubelets, User, eventually, helm, kubelet, manual, repository, run,
};

use crate::support::*;

const HEADING: &str = "Converting a pool that is in use";

fn is_ready(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
}

#[test]
fn no_workload_loses_its_last_ready_pod() {
    let mut plane = ControlPlane::start_with(&helm::MUTATING_POLICIES);
    let _kubelets = Kubelets::start(&plane.api, Duration::from_millis(200));
    plane.start_scheduler();
    plane.start_controllers(&[
        "daemonset-controller",
        "deployment-controller",
        "replicaset-controller",
        "statefulset-controller",
        "taint-eviction-controller",
    ]);
    plane.install_chart(&json!({})).unwrap();
    let api = &plane.api;
    for namespace in ["payments", "shop", "logging"] {
        api.create_namespace(namespace);
    }
    let start = |kind: &str, namespace: &str, name: &str, replicas: usize, spec: Value| {
        let mut workload = kubelet::workload(kind, namespace, name, &spec);
        if kind != "DaemonSet" {
            workload["spec"]["replicas"] = replicas.into();
        }
        api.create(
            &format!(
                "/apis/apps/v1/namespaces/{namespace}/{}s",
                kind.to_lowercase()
            ),
            &workload,
        );
        let pods = format!("/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{name}");
        eventually(&format!("{name} is Ready"), || {
            api.list(&pods).iter().filter(|pod| is_ready(pod)).count() == replicas
        });
    };
    // Everything starts where it should not be.
    let join = |name: &str, pool: &str| {
        api.create(
            "/api/v1/nodes",
            &kubelet::node(name, &json!({"pool": pool}), &[]),
        )
    };
    let everything = json!({"tolerations": [{"operator": "Exists"}]});
    join("web-1", "web");
    start("Deployment", "payments", "api", 1, json!({}));
    start("StatefulSet", "payments", "ledger", 2, json!({}));
    plane.kubectl(&["cordon", "web-1"]);
    join("pay-1", "payments");
    start("Deployment", "shop", "web", 1, json!({}));
    start(
        "Deployment",
        "shop",
        "crawler",
        1,
        json!({"tolerations": [{"key": "example.com/payments", "operator": "Exists"}]}),
    );
    plane.kubectl(&["uncordon", "web-1"]);
    start("DaemonSet", "logging", "agent", 2, everything);

    symlink(
        repository().join("charts"),
        plane.sandbox.path().join("charts"),
    )
    .unwrap();
    plane.sandbox.write(
        "values.yaml",
        &manual::blocks("dedicated-pools.md", HEADING, "yaml")[0],
    );
    let (versions, first) = (api.record("/api/v1/pods"), api.list("/api/v1/pods"));
    let steps = manual::blocks("dedicated-pools.md", HEADING, "sh");
    assert_eq!(steps.len(), 8);
    for (index, step) in steps.iter().enumerate() {
        let mut shell = manual::shell(&plane.sandbox, taintgate(), step);
        let (code, stdout, stderr) = run(shell.env("KUBECONFIG", plane.kubeconfig(User::Admin)));
        assert_eq!(code, i32::from(index == 0), "{step}\n{stdout}{stderr}");
        let expected = match index {
            0 => {
                "10 findings: 2 Intruder, 1 CanEnter, 3 Astray, 2 CanLeave, 1 Untainted, 1 Unenforced"
            }
            7 => "has no findings.\n",
            _ => continue,
        };
        assert!(stdout.contains(expected), "{stdout}");
    }

    let last = api.patch(
        "/api/v1/namespaces/payments/pods/ledger-0",
        &json!({"metadata": {"labels": {"last": "write"}}}),
    );
    eventually("the watch has caught up", || {
        versions
            .lock()
            .iter()
            .any(|pod| pod["metadata"]["resourceVersion"] == last["metadata"]["resourceVersion"])
    });
    let (mut ready, mut moved) = (BTreeMap::<String, BTreeSet<String>>::new(), BTreeSet::new());
    for pod in first
        .iter()
        .chain(versions.lock().iter())
        .filter(|pod| pod["metadata"]["namespace"] != helm::NAMESPACE)
    {
        let (app, uid) = (
            pod["metadata"]["labels"]["app"]
                .as_str()
                .unwrap()
                .to_owned(),
            pod["metadata"]["uid"].to_string(),
        );
        let own = ready.entry(app.clone()).or_default();
        if is_ready(pod) {
            own.insert(uid);
        } else if own.remove(&uid) {
            assert!(!own.is_empty(), "{app} lost its last Ready pod");
            moved.insert(app);
        }
    }
    assert_eq!(Vec::from_iter(moved), ["api", "crawler", "ledger", "web"]);
}
