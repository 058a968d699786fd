//! Stored gates: how they take effect, and what they report.

use std::time::Duration;

use serde_json::json;
use taintgate_testkit::{consistently, eventually};

use crate::bed::*;

fn label(key: &str) -> serde_json::Value {
    json!([{"label": {"key": key}}])
}

#[test]
fn gates_take_effect_at_once_and_share_their_watches() {
    let bed = Bed::with_gates([]);
    let controller = bed.run(&[]);
    let pod_watches = || {
        controller
            .get("/metrics")
            .1
            .matches(r#"taintgate_watch_healthy{resource="pods""#)
            .count()
    };
    bed.api.join("n1", &[T, "u:NoSchedule"]);
    assert_eq!(pod_watches(), 0);

    bed.api.create(GATES, &gate("a", json!({})));
    bed.api
        .create(GATES, &gate("b", json!({"taint": {"key": "u"}})));
    bed.api
        .create(GATES, &gate("c", json!({"requires": label("burn-in")})));
    bed.kubectl_wait("c", "Ready");
    bed.add_agent("cni", "n1");
    bed.api.report_ready(NS, "cni");
    bed.await_taints("n1", &[T]);
    bed.await_status("a", "/summary", "1 of 1 held: gate c holds the same taint");
    assert_eq!(
        bed.proxy
            .calls(|call| call.reads("pods") && !call.uri.contains("watch="))
            .len(),
        1
    );

    bed.api.patch(
        &format!("{GATES}/c"),
        &json!({"spec": {"requires": label("kubernetes.io/hostname")}}),
    );
    bed.kubectl_wait("a", "Open");
    bed.await_taints("n1", &[]);
    bed.await_status("c", "/observedGeneration", 2);

    bed.api.delete(&format!("{GATES}/a"));
    bed.api.delete(&format!("{GATES}/b"));
    eventually("the watch stops", || pod_watches() == 0);
    assert!(!controller.get("/metrics").1.contains(r#"gate="a""#));
}

#[test]
fn one_broken_agent_is_one_cause_and_an_idle_controller_writes_nothing() {
    let bed = Bed::with_gates([
        gate("g", json!({})),
        gate(
            "nowhere",
            json!({"nodeSelector": {"matchLabels": {"a": "b"}}}),
        ),
    ]);
    let controller = bed.run(&[]);
    for name in (10..40).map(|n| format!("n{n}")) {
        bed.api.join(&name, &[T]);
        bed.add_agent(&name, &name);
        bed.api.report_waiting(NS, &name, "CrashLoopBackOff");
    }
    bed.join_ready("open", &[T]);
    bed.await_status("g", "/nodes/open", 1);
    let status = bed.await_status("g", "/causes/0/count", 30);
    assert_eq!(
        status["nodes"],
        json!({"selected": 31, "open": 1, "held": 30, "timedOut": 0, "retainted": 0})
    );
    assert_eq!(status["causes"][0]["examples"].as_array().unwrap().len(), 3);
    let table = bed.plane.kubectl(&["get", "taintgates"]);
    let cause = "30 of 30 held: the pod labelled k8s-app=istio-cni-node in istio-system is in CrashLoopBackOff";
    assert!(
        table.contains(cause) && table.contains("the gate selects no node"),
        "{table}"
    );

    let writes = || bed.proxy.calls(|call| call.uri.ends_with("/g/status"));
    assert!(
        writes()
            .windows(2)
            .all(|pair| pair[1].at - pair[0].at >= Duration::from_secs(2))
    );
    drop(controller);
    let (before, _controller) = (
        bed.proxy.calls(|call| call.method != "GET").len(),
        bed.run(&[]),
    );
    consistently(Duration::from_secs(3), "nothing is written", || {
        bed.proxy.calls(|call| call.method != "GET").len() == before
    });
}

#[test]
fn a_gate_that_cannot_be_understood_or_cannot_see_holds_only_its_own_nodes() {
    let bed = Bed::with_gates([
        gate("good", json!({})),
        gate(
            "blind",
            json!({"taint": {"key": "u"}, "requires": [{"csiDriver": {"name": "d"}}]}),
        ),
    ]);
    // As a later version's CRD would, let through a requirement that this one does not know.
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/taintgates.taintgate.dev";
    let mut crd = bed.api.get(path);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
    bed.api.call("PUT", path, &crd).unwrap();
    let selector = json!({"matchLabels": {"kubernetes.io/hostname": "its-own"}});
    let newer = gate(
        "newer",
        json!({"nodeSelector": selector, "requires": [{"http": {"port": 80}}]}),
    );
    eventually("the newer gate is stored", || {
        bed.api.call("POST", GATES, &newer).is_ok()
    });
    bed.api.create(GATES, &json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": "junk"}, "spec": 7}));
    bed.revoke("csinodes", "list");

    let _controller = bed.run(&[]);
    bed.join_ready("its-own", &[T]);
    bed.join_ready("other", &[T, "u:NoSchedule"]);
    bed.await_taints("other", &["u:NoSchedule"]);
    bed.stays("its-own", &[T]);
    let status = bed.await_status("newer", "/conditions/0/reason", "Invalid");
    assert!(
        status["summary"]
            .as_str()
            .unwrap()
            .contains("spec.requires[0].http: unknown field"),
        "{status}"
    );
    bed.await_status("junk", "/conditions/0/reason", "Invalid");
    let status = bed.await_status("blind", "/conditions/0/reason", "WatchFailed");
    assert!(
        status["summary"]
            .as_str()
            .unwrap()
            .ends_with("list and watch on csinodes"),
        "{status}"
    );
}

#[test]
fn a_timeout_survives_a_restart() {
    let timeout = |key: &str, action: &str| json!({"taint": {"key": key}, "timeout": {"after": "13s", "action": action}});
    let bed = Bed::with_gates([
        gate("hold", timeout("example.com/t", "Hold")),
        gate("release", timeout("u", "Release")),
    ]);
    let controller = bed.run(&[]);
    let start = std::time::Instant::now();
    bed.api.join("n1", &[T, "u:NoSchedule"]);
    bed.add_agent("cni", "n1");
    bed.api.report_waiting(NS, "cni", "ImagePullBackOff");
    eventually("the start is stored", || {
        bed.api.node("n1")["metadata"]["annotations"].is_object()
    });
    drop(controller);

    // Down past the deadline. A timer that started again would not have run out on arrival.
    consistently(
        Duration::from_secs(15).saturating_sub(start.elapsed()),
        "it is held",
        || bed.api.taints("n1").len() == 2,
    );
    let controller = bed.run(&[]);
    assert_eq!(
        controller.metric(r#"taintgate_nodes_timed_out{gate="hold"}"#),
        Some(1.)
    );
    bed.await_taints("n1", &[T]);
    bed.await_event("n1", "TaintRemoved", "gate release timed out");
    bed.await_event("n1", "GateTimedOut", "Gate hold has held the node");
    bed.kubectl_wait("hold", "TimedOut");
    assert_eq!(bed.proxy.node_writes(), 2);
}

#[test]
fn a_dry_run_gate_shows_where_another_tool_opens_early() {
    let bed = Bed::with_gates([gate("g", json!({"dryRun": true}))]);
    let controller = bed.run(&[]);
    bed.join_ready("fine", &[T]);
    bed.api.join("early", &[T]);
    bed.assert_held(&controller, "fine", &[T], "the gate would open the node");
    bed.api.set_taints("fine", &[]);
    bed.api.set_taints("early", &[]);
    bed.await_event(
        "early",
        "TaintRemovedEarly",
        "no pod labelled k8s-app=istio-cni-node",
    );
    assert!(bed.events("fine", "TaintRemovedEarly").is_empty());
    assert_eq!(bed.proxy.node_writes(), 0);
}

#[test]
fn release_until_opens_new_nodes_while_it_lasts() {
    let bed = Bed::with_gates([gate("g", json!({}))]);
    let controller = bed.run(&[]);
    let until = |time: &str| {
        bed.api.patch(
            &format!("{GATES}/g"),
            &json!({"metadata": {"annotations": {"taintgate.dev/release-until": time}}}),
        );
    };
    bed.api.join("n1", &[T]);
    until("tonight");
    bed.await_status("g", "/conditions/5/reason", "InvalidTime");
    bed.stays("n1", &[T]);
    until("2999-01-01T00:00:00Z");
    bed.await_taints("n1", &[]);
    bed.kubectl_wait("g", "Released");
    assert_eq!(
        controller.metric(r#"taintgate_gate_released{gate="g"}"#),
        Some(1.)
    );
    until("2001-01-01T00:00:00Z");
    bed.kubectl_wait("g", "Released=False");
    bed.api.join("n2", &[T]);
    bed.assert_held(&controller, "n2", &[T], "no pod");
}
