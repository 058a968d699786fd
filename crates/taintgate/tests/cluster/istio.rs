//! `run --istio`, and Istio's manual followed as written.

use serde_json::{Value, json};
use taintgate_testkit::{Controller, Fault, User, eventually, http, kubelet};

use crate::bed::*;

fn krtz(controller: &Controller, collection: &str) -> Value {
    let page: Vec<Value> = serde_json::from_str(&controller.get("/debug/krtz").1).unwrap();
    let name = format!("node-untaint/{collection}");
    page.into_iter()
        .find(|entry| entry["name"] == name)
        .unwrap()["state"]
        .take()
}

#[test]
fn a_node_opens_with_one_write_when_its_own_agent_is_ready() {
    let bed = Bed::new();
    let controller = bed.run(&["--istio"]);
    let taints = [
        "a=1:NoExecute",
        ISTIO,
        "cni.istio.io/not-ready=x:NoExecute",
        "z:NoSchedule",
    ];
    bed.api.join("n1", &taints);
    for (namespace, label, node) in [
        ("default", "istio-cni-node", "n1"),
        (NS, "other", "n1"),
        (NS, "istio-cni-node", "n2"),
    ] {
        let name = format!("decoy-{label}");
        let pod = kubelet::pod(
            &name,
            &json!({"k8s-app": label}),
            &json!({"nodeName": node}),
        );
        bed.api
            .create(&format!("/api/v1/namespaces/{namespace}/pods"), &pod);
        bed.api.report_ready(namespace, &name);
    }
    bed.add_agent("cni", "n1");
    bed.assert_held(&controller, "n1", &taints, "cni is Pending");
    assert_eq!(
        controller.metric(r#"taintgate_nodes_held{gate="istio"}"#),
        Some(1.)
    );

    bed.api.report_ready(NS, "cni");
    bed.await_taints("n1", &["a=1:NoExecute", "z:NoSchedule"]);
    bed.await_event("n1", "TaintRemoved", "gate istio passed");
    assert!(
        bed.plane
            .kubectl(&["describe", "node", "n1"])
            .contains("TaintRemoved")
    );
    assert_eq!(
        bed.proxy
            .calls(|call| call.uri.starts_with("/api/v1/nodes/"))
            .len(),
        1
    );
    assert_eq!(bed.api.node("n1")["metadata"]["annotations"], Value::Null);
    for series in [
        r#"taintgate_nodes_open{gate="istio"}"#,
        r#"taintgate_node_writes_total{result="ok"}"#,
        r#"taintgate_time_to_release_seconds_count{gate="istio"}"#,
        r#"taintgate_watch_healthy{resource="nodes",watch="nodes"}"#,
    ] {
        assert_eq!(controller.metric(series), Some(1.), "{series}");
    }
    assert!(!controller.get("/metrics").1.contains("n1"));
    let narrowed =
        |uri: &str| uri.starts_with(PODS) && uri.contains("labelSelector=k8s-app%3Distio-cni-node");
    let reads = bed.proxy.calls(|call| call.reads("pods"));
    assert!(!reads.is_empty() && reads.iter().all(|call| narrowed(&call.uri)));
}

#[test]
fn a_backlog_longer_than_a_page_costs_one_write_a_node() {
    let bed = Bed::new();
    for n in 0..600 {
        bed.join_ready(&format!("n{n}"), &[ISTIO]);
    }
    let controller = bed.run(&["--istio"]);
    eventually("all are open", || {
        controller.metric(r#"taintgate_nodes_open{gate="istio"}"#) == Some(600.)
    });
    assert!(
        bed.api
            .list("/api/v1/nodes")
            .iter()
            .all(|node| kubelet::taints_of(node).is_empty())
    );
    assert_eq!(bed.proxy.node_writes(), 600);
    eventually("each has its event", || {
        bed.api
            .list("/api/v1/namespaces/default/events?fieldSelector=reason%3DTaintRemoved")
            .len()
            == 600
    });
}

#[test]
fn the_debug_page_shows_the_four_collections() {
    let bed = Bed::new();
    bed.proxy.fail_node_writes(Fault::Delay);
    bed.join_ready("n1", &[ISTIO]);
    bed.add_agent("starting", "n2");
    let controller = bed.run(&["--istio"]);

    assert!(
        controller
            .get("/debug/krtz?pretty")
            .1
            .starts_with("[\n    {\n        \"name\"")
    );
    assert_eq!(
        krtz(&controller, "nodes")["outputs"]["n1"]["spec"]["taints"],
        json!([kubelet::taint(ISTIO)])
    );
    assert_eq!(
        krtz(&controller, "pods")["outputs"]["istio-system/starting"]["spec"]["nodeName"],
        "n2"
    );
    let inputs =
        json!({"istio-system/n1": {"outputs": ["istio-system/n1"]}, "istio-system/starting": {}});
    assert_eq!(krtz(&controller, "cni-pods")["inputs"], inputs);
    let waiting = krtz(&controller, "ready-cni-nodes");
    assert_eq!(waiting["outputs"]["n1"]["metadata"]["name"], "n1");
    assert_eq!(
        (&waiting["inputCollection"], &waiting["synced"]),
        (&json!("node-untaint/cni-pods"), &json!(true))
    );

    bed.proxy.heal();
    eventually("no node waits", || {
        krtz(&controller, "ready-cni-nodes")
            .get("outputs")
            .is_none()
    });
}

#[test]
fn log_levels_change_while_running() {
    let bed = Bed::new();
    let controller = bed.run_direct(&["--istio"]).ready();
    for line in [
        "nodes synced\t",
        "pods synced\t",
        "cni-pods synced (uid 3)\t",
        "ready-cni-nodes synced (uid 4)\t",
    ] {
        controller.await_log(&format!(
            "Z\tinfo\tkrt\tnode-untaint/{line}owner=node-untaint/"
        ));
    }
    bed.join_ready("quiet", &[ISTIO]);
    bed.await_event("quiet", "TaintRemoved", "");
    assert!(!controller.process.log().contains("\tdebug\t"));

    let scopej = |method, path: &str, body| {
        http(
            method,
            &format!("http://{}/scopej{path}", controller.admin),
            body,
        )
    };
    assert_eq!(
        scopej(
            "PUT",
            "/untaint",
            "{\"name\":\"untaint\",\"output_level\":\"debug\"}\n"
        ),
        (202, String::new())
    );
    bed.join_ready("n1", &[ISTIO]);
    controller.await_log("removed readiness taint from node n1");
    let log = controller.process.log();
    let lines = [
        "adding node to queue event:",
        "reconciling node",
        "removing readiness taint from node",
        "removed readiness taint from node",
    ];
    let places = lines.map(|line| log.find(&format!("\tdebug\tuntaint\t{line} n1\n")).unwrap());
    assert!(places.is_sorted());

    // What `istioctl admin log --reset` does.
    for scope in serde_json::from_str::<Vec<Value>>(&scopej("GET", "", "").1).unwrap() {
        let (path, body) = (
            format!("/{}", scope["name"].as_str().unwrap()),
            scope.to_string(),
        );
        assert_eq!(
            http(
                "PUT",
                &format!("http://{}/scopej{path}", controller.admin),
                &body
            )
            .0,
            202
        );
    }
    assert_eq!(
        scopej("GET", "/ads", ""),
        (400, "unknown scope name: ads".into())
    );
    assert_eq!(scopej("PUT", "/untaint", "{").0, 400);
    assert_eq!(
        scopej("PUT", "/untaint", r#"{"output_level":"loud"}"#).0,
        202
    );

    let mut command = bed.plane.sandbox.command(taintgate());
    let output = command
        .args([
            "log-level",
            "krt:none",
            "--admin-address",
            &controller.admin,
        ])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "controllers:info\ndefault:info\nkrt:none\nuntaint:debug\n"
    );
}

#[test]
fn istiods_settings_work_and_logs_hold_no_secrets() {
    let bed = Bed::new();
    let mut command = bed.command();
    command.env("PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS", "true");
    command.env("PILOT_NODE_UNTAINT_CONTROLLERS_TAINT_NAME", "example.com/t");
    let controller = bed
        .spawn(command.args(["--cniNamespace=kube-system", "--log-format=json"]))
        .ready();
    bed.api.join("n1", &[ISTIO, T]);
    let container =
        json!({"name": "main", "image": "i", "env": [{"name": "PASSWORD", "value": "hunter2"}]});
    let pod = kubelet::pod(
        "cni",
        &json!({"k8s-app": "istio-cni-node"}),
        &json!({"nodeName": "n1", "containers": [container]}),
    );
    bed.api.create("/api/v1/namespaces/kube-system/pods", &pod);
    bed.api.report_ready("kube-system", "cni");
    bed.await_taints("n1", &[ISTIO]);
    bed.await_event("n1", "TaintRemoved", "");

    let shown = controller.process.log() + &controller.get("/debug/krtz").1;
    assert!(!shown.contains("hunter2") && !shown.contains(&bed.plane.token(User::Controller)));
    for line in controller.process.log().lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        assert!(
            ["level", "time", "scope", "msg"]
                .iter()
                .all(|key| line[key].is_string()),
            "{line}"
        );
    }
}

#[test]
fn a_dry_run_reports_and_writes_no_node() {
    let bed = Bed::new();
    let controller = bed.run(&["--istio", "--dry-run"]);
    bed.join_ready("n1", &[ISTIO]);
    controller.await_log("Gate istio (dry run) would open the node\tnode=n1");
    bed.stays("n1", &[ISTIO]);
    assert_eq!(bed.proxy.node_writes(), 0);
}

#[test]
fn a_node_that_joins_without_the_taint_is_reported() {
    let bed = Bed::new();
    bed.api.join("old", &[]);
    let controller = bed.run(&["--istio"]);
    bed.api.join("tainted", &[ISTIO]);
    bed.api.join("ungated", &[]);
    controller.await_log("joined without the taint cni.istio.io/not-ready, so gate istio could not hold it\tnode=ungated");
    assert_eq!(
        controller.metric(r#"taintgate_nodes_joined_open_total{gate="istio"}"#),
        Some(1.)
    );
}

#[test]
fn no_crd_and_no_right_to_it_is_fine_and_a_stored_gate_later_replaces_the_built_in_one() {
    let bed = Bed::new();
    bed.revoke("taintgates", "list");
    let controller = bed.run(&["--istio"]);
    bed.join_ready("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);

    bed.plane.install_crd(taintgate());
    controller.await_log("grant this account list and watch on taintgates");
    bed.restore_rights();
    let pod = json!({"namespace": NS, "selector": {"matchLabels": {"app": "ztunnel"}}});
    bed.api.create(
        GATES,
        &gate(
            "istio",
            json!({"taint": {"key": "cni.istio.io/not-ready"}, "requires": [{"pod": pod}]}),
        ),
    );
    bed.await_status("istio", "/nodes/open", 1);
    bed.api.set_taints("n1", &[ISTIO]);
    bed.assert_held(
        &controller,
        "n1",
        &[ISTIO],
        "no pod labelled app=ztunnel in istio-system is on the node",
    );
    assert_eq!(krtz(&controller, "pods").get("outputs"), None);

    bed.api.delete(&format!("{GATES}/istio"));
    bed.await_taints("n1", &[]);
}
