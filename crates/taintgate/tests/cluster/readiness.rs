//! Readiness that is stale, false, or the wrong signal.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use taintgate_testkit::{Fault, eventually, kubelet};

use crate::bed::*;

const STALE: &str = "n1 shows Ready from before the node joined or came back";

#[test]
fn an_agent_that_shows_ready_while_its_node_is_down_does_not_open_it() {
    let bed = Bed::new();
    bed.join_ready("n1", &[ISTIO]);
    bed.api.report_condition("n1", "Ready", "Unknown");
    let controller = bed.run(&["--istio"]);
    bed.assert_held(
        &controller,
        "n1",
        &[ISTIO],
        "n1 shows Ready, but the node has stopped reporting",
    );

    kubelet::next_second();
    bed.api.report_condition("n1", "Ready", "True");
    bed.assert_held(&controller, "n1", &[ISTIO], STALE);
    bed.api.report_ready(NS, "n1");
    bed.await_taints("n1", &[]);
}

#[test]
fn a_reused_node_name_does_not_inherit_the_old_agent_or_the_old_write() {
    let bed = Bed::new();
    let controller = bed.run(&["--istio"]);
    bed.proxy.fail_node_writes(Fault::Delay);
    bed.join_ready("n1", &[ISTIO]);
    eventually("a write is in flight", || bed.proxy.node_writes() == 1);

    bed.api.delete("/api/v1/nodes/n1");
    kubelet::next_second();
    bed.api.join("n1", &[ISTIO]);
    bed.proxy.heal();
    eventually("the old write is refused", || {
        controller.metric(r#"taintgate_node_writes_total{result="conflict"}"#) == Some(1.)
    });
    bed.assert_held(&controller, "n1", &[ISTIO], STALE);

    drop(controller);
    let controller = bed.run(&["--istio"]);
    bed.assert_held(&controller, "n1", &[ISTIO], STALE);
    // The pod object survives, and restarts in place.
    bed.api.report_ready(NS, "n1");
    bed.await_taints("n1", &[]);
}

#[test]
fn a_terminating_agent_does_not_open_the_node_but_its_replacement_does() {
    let bed = Bed::new();
    bed.join_ready("n1", &[ISTIO]);
    bed.api
        .call("DELETE", &format!("{PODS}/n1"), &Value::Null)
        .unwrap();
    let controller = bed.run(&["--istio"]);
    bed.assert_held(&controller, "n1", &[ISTIO], "n1 is terminating");
    bed.add_agent("replacement", "n1");
    bed.assert_held(&controller, "n1", &[ISTIO], "replacement is Pending");
    bed.api.report_ready(NS, "replacement");
    bed.await_taints("n1", &[]);

    // In a surge, one live pod is enough wherever it is listed.
    bed.add_agent("a-surge", "n1");
    bed.add_agent("z-surge", "n1");
    controller.await_log("cniPods event: z-surge");
    bed.api.set_taints("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);
}

#[test]
fn a_flapping_agent_is_released_once_by_a_timer_and_delays_no_other_node() {
    let bed = Bed::with_gates([
        gate("g", json!({"stableFor": "4s"})),
        gate("now", json!({"taint": {"key": "u"}})),
    ]);
    let controller = bed.run(&[]);
    bed.join_ready("n1", &[T]);
    controller.await_log("node n1 is held: the requirements hold, but not yet for 4s");
    bed.api.report_waiting(NS, "n1", "CrashLoopBackOff");
    bed.assert_held(&controller, "n1", &[T], "n1 is in CrashLoopBackOff");

    let recovered = Instant::now();
    bed.api.report_ready(NS, "n1");
    bed.join_ready("n2", &["u:NoSchedule"]);
    bed.await_taints("n1", &[]);
    let writes = bed.proxy.calls(|call| call.is_node_write());
    let nodes: Vec<_> = writes
        .iter()
        .map(|call| &call.uri["/api/v1/nodes/".len()..][..2])
        .collect();
    assert_eq!(nodes, ["n2", "n1"]);
    assert!(writes[1].at >= recovered + Duration::from_secs(4));
}

#[test]
fn one_agent_of_two_is_not_enough() {
    let mut ambient = gate("g", json!({}));
    let ztunnel = json!({"daemonSet": {"namespace": "kube-system", "name": "ztunnel"}});
    ambient["spec"]["requires"]
        .as_array_mut()
        .unwrap()
        .push(ztunnel);
    let mut bed = Bed::with_gates([ambient]);
    bed.plane.start_controllers(&["daemonset-controller"]);
    let _controller = bed.run(&[]);
    bed.join_ready("n1", &[T]);
    bed.await_status("g", "/conditions/0/reason", "DaemonSetMissing");

    let set = kubelet::daemon_set("ztunnel", &json!({"tolerations": [{"operator": "Exists"}]}));
    bed.api
        .create("/apis/apps/v1/namespaces/kube-system/daemonsets", &set);
    bed.await_status(
        "g",
        "/causes/0/message",
        "the pod of DaemonSet kube-system/ztunnel has not been scheduled",
    );
    bed.plane.start_scheduler();
    let pod = bed.api.await_pod("kube-system", "ztunnel", "n1");
    bed.api
        .report_waiting("kube-system", &pod, "ImagePullBackOff");
    bed.await_status(
        "g",
        "/causes/0/examples/0",
        json!({"node": "n1", "cause": format!("{pod} is in ImagePullBackOff")}),
    );
    assert_eq!(bed.proxy.node_writes(), 0);

    bed.api.report_ready("kube-system", &pod);
    bed.await_taints("n1", &[]);
    assert_eq!(bed.proxy.node_writes(), 1);
}

#[test]
fn signals_other_than_pods_need_nothing_on_the_node() {
    let requires = json!([
        {"csiDriver": {"name": "ebs.csi.aws.com"}},
        {"resource": {"name": "nvidia.com/gpu", "atLeast": 2}},
        {"condition": {"type": "example.com/DriverReady"}},
        {"anyOf": [{"label": {"key": "burn-in", "value": "passed"}}, {"label": {"key": "skip"}}]},
    ]);
    let bed = Bed::with_gates([gate("g", json!({"requires": requires}))]);
    let controller = bed.run(&[]);
    let held = |cause| bed.assert_held(&controller, "n1", &[T], cause);
    bed.join_ready("n1", &[T]);
    let csi_nodes = "/apis/storage.k8s.io/v1/csinodes";
    bed.api.create(
        csi_nodes,
        &json!({"metadata": {"name": "n1"}, "spec": {"drivers": null}}),
    );
    held("the CSI driver ebs.csi.aws.com has not registered");

    bed.api
        .report_node("n1", &json!({"allocatable": {"nvidia.com/gpu": "1"}}));
    let driver = json!({"name": "ebs.csi.aws.com", "nodeID": "i-1", "allocatable": {"count": 25}});
    bed.api.patch(
        &format!("{csi_nodes}/n1"),
        &json!({"spec": {"drivers": [driver]}}),
    );
    held("allocatable nvidia.com/gpu is 1, less than 2");
    bed.api
        .report_node("n1", &json!({"allocatable": {"nvidia.com/gpu": "2"}}));
    held("nothing has reported the node condition example.com/DriverReady");
    bed.api
        .report_condition("n1", "example.com/DriverReady", "True");
    held(
        "no alternative holds: the node lacks the label burn-in=passed; the node lacks the label skip",
    );
    bed.api.set_label("n1", "skip", Some(""));
    bed.await_taints("n1", &[]);
    assert!(bed.proxy.calls(|call| call.reads("pods")).is_empty());
}

#[test]
fn an_odd_object_stops_nothing() {
    let bed = Bed::new();
    bed.join_ready("odd", &[ISTIO]);
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "9999-12-31T23:59:59Z", "reason": "\u{1b}[2J\n"});
    bed.api.report_node(
        "odd",
        &json!({"conditions": [ready], "allocatable": {"cpu": "1e40"}}),
    );
    bed.api.patch(
        "/api/v1/nodes/odd",
        &json!({"metadata": {"annotations": {"taintgate.dev/state": "[".repeat(100_000)}}}),
    );
    bed.api.join("hostile", &[ISTIO]);
    bed.add_agent("hostile", "hostile");
    bed.api
        .report_waiting(NS, "hostile", "\u{1b}[2J\nforged line");

    let controller = bed.run(&["--istio"]);
    bed.await_taints("odd", &[]);
    bed.assert_held(
        &controller,
        "hostile",
        &[ISTIO],
        "hostile is in \\u{1b}[2J\\nforged line",
    );
}
