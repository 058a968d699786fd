//! Writes that fail, or that meet another writer.

use std::time::Duration;

use serde_json::json;
use taintgate_testkit::{Call, Fault, eventually, kubelet};

use crate::bed::*;

#[test]
fn retries_do_not_run_out_and_honour_retry_after() {
    let bed = Bed::new();
    let controller = bed.run(&["--istio"]);
    let mut faults = [500, 503, 409, 502, 504, 429]
        .map(Fault::Answer)
        .into_iter()
        .chain([Fault::Throttle(7)]);
    bed.proxy
        .inject(move |call| call.is_node_write().then(|| faults.next())?);
    bed.join_ready("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);

    let writes = bed.proxy.calls(Call::is_node_write);
    assert_eq!(writes.len(), 8);
    assert!(writes[7].at - writes[6].at >= Duration::from_secs(7));
    assert_eq!(
        controller.metric(r#"taintgate_node_writes_total{result="error"}"#),
        Some(4.)
    );
    assert_eq!(
        controller.metric(r#"taintgate_node_writes_total{result="throttled"}"#),
        Some(2.)
    );
}

#[test]
fn a_denied_write_is_reported_once_and_retried_until_it_is_allowed() {
    let bed = Bed::new();
    bed.revoke("nodes", "patch");
    let controller = bed.run(&["--istio"]);
    bed.join_ready("n1", &[ISTIO]);
    bed.await_event("n1", "WriteDenied", "grant this account patch on nodes");
    eventually("it keeps trying", || bed.proxy.node_writes() > 5);
    bed.restore_rights();
    bed.await_taints("n1", &[]);
    assert_eq!(bed.events("n1", "WriteDenied").len(), 1);
    assert_eq!(controller.process.log().matches("\terror\t").count(), 1);
}

#[test]
fn another_writers_taint_is_neither_revived_nor_lost() {
    let bed = Bed::new();
    let _controller = bed.run(&["--istio"]);
    bed.proxy.fail_node_writes(Fault::Delay);
    bed.join_ready("n1", &[ISTIO, "x:NoSchedule"]);
    eventually("our write is on its way", || bed.proxy.node_writes() == 1);

    let y = json!({"key": "y", "value": "1", "effect": "NoExecute", "timeAdded": "2020-01-02T03:04:05Z"});
    bed.api.patch(
        "/api/v1/nodes/n1",
        &json!({"spec": {"taints": [kubelet::taint(ISTIO), y]}}),
    );
    bed.proxy.heal();
    bed.await_taints("n1", &["y=1:NoExecute"]);
    assert_eq!(bed.api.node("n1")["spec"]["taints"], json!([y]));
}

#[test]
fn a_busy_rival_loses_none_of_its_taints() {
    let bed = Bed::new();
    let _controller = bed.run(&["--istio"]);
    bed.join_ready("n1", &[]);
    let mut expected = Vec::new();
    while expected.len() < 40 {
        let (mut node, own) = (
            bed.api.node("n1"),
            format!("rival-{}:NoSchedule", expected.len()),
        );
        let mut taints = kubelet::taints_of(&node);
        taints.retain(|taint| taint != ISTIO);
        taints.extend([ISTIO.into(), own.clone()]);
        node["spec"]["taints"] = taints.iter().map(|taint| kubelet::taint(taint)).collect();
        if bed.api.call("PUT", "/api/v1/nodes/n1", &node).is_ok() {
            expected.push(own);
        }
    }
    eventually("only the rival's taints are left", || {
        bed.api.taints("n1") == expected
    });
}

#[test]
fn a_write_is_decided_afresh_on_each_retry() {
    let bed = Bed::new();
    let controller = bed.run(&["--istio"]);
    bed.proxy.fail_node_writes(Fault::Answer(500));
    bed.join_ready("n1", &[ISTIO]);
    eventually("a write fails", || bed.proxy.node_writes() > 0);
    bed.api.report_waiting(NS, "n1", "CrashLoopBackOff");
    controller.await_log("node n1 is held: n1 is in CrashLoopBackOff");
    bed.proxy.heal();
    taintgate_testkit::consistently(Duration::from_secs(3), "the node stays shut", || {
        bed.api.taints("n1") == [ISTIO]
    });
}

#[test]
fn karpenter_registers_first_and_then_there_is_one_write() {
    let bed = Bed::new();
    let controller = bed.run(&["--istio"]);
    let taints = [ISTIO, "karpenter.sh/unregistered:NoExecute"];
    bed.join_ready("n1", &taints);
    bed.assert_held(&controller, "n1", &taints, "waiting for Karpenter");
    bed.api.set_taints("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);
    assert_eq!(bed.proxy.node_writes(), 1);
}

#[test]
fn a_taint_that_is_put_back_is_removed_and_reported_again() {
    let bed = Bed::new();
    let _controller = bed.run(&["--istio"]);
    bed.join_ready("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);
    bed.api
        .set_taints("n1", &["cni.istio.io/not-ready=true:NoExecute"]);
    bed.await_taints("n1", &[]);
    bed.await_event(
        "n1",
        "TaintRemoved",
        "cni.istio.io/not-ready=true:NoExecute",
    );
}

#[test]
fn a_deleted_node_is_dropped_quietly() {
    let bed = Bed::new();
    let controller = bed.run(&["--istio"]);
    let series = || controller.get("/metrics").1.lines().count();
    let baseline = series();
    bed.proxy.fail_node_writes(Fault::Delay);
    for n in 1..=20 {
        bed.join_ready(&format!("n{n}"), &[ISTIO]);
        eventually("its write is on its way", || bed.proxy.node_writes() == n);
        bed.api.delete(&format!("/api/v1/nodes/n{n}"));
    }
    bed.proxy.heal();
    eventually("every write has ended", || {
        controller.metric(r#"taintgate_node_writes_total{result="gone"}"#) == Some(20.)
    });
    taintgate_testkit::consistently(A_WHILE, "nothing is retried", || {
        bed.proxy.node_writes() == 20
    });
    assert_eq!(series(), baseline);
    assert!(!controller.process.log().contains("\terror\t"));
}
