//! An API server that is slow, busy, or behind something that cuts connections.

use std::{net::TcpListener, time::Duration};

use serde_json::json;
use taintgate_testkit::{Call, Controller, Fault, consistently, eventually, kubelet};

use crate::bed::*;

/// A webhook that never answers and fails open, for updates of the nodes labelled `slow`.
fn hanging_webhook(bed: &Bed, seconds: u32) -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = json!({
        "name": "hangs.example.com",
        "clientConfig": {"url": format!("https://{}", listener.local_addr().unwrap())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}],
        "objectSelector": {"matchLabels": {"slow": "yes"}},
        "failurePolicy": "Ignore",
        "timeoutSeconds": seconds,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    bed.api.create(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        &json!({"metadata": {"name": "hangs"}, "webhooks": [webhook]}),
    );
    join_slow(bed, "probe", &[]);
    listener.set_nonblocking(true).unwrap();
    eventually("the webhook is called", || {
        let probe = "/api/v1/nodes/probe?timeout=200ms&dryRun=All";
        let _ = bed
            .api
            .call("PATCH", probe, &json!({"spec": {"unschedulable": true}}));
        listener.accept().is_ok()
    });
    listener
}

fn join_slow(bed: &Bed, name: &str, taints: &[&str]) {
    bed.api.create(
        "/api/v1/nodes",
        &kubelet::node(name, &json!({"slow": "yes"}), taints),
    );
    bed.add_agent(name, name);
    bed.api.report_ready(NS, name);
}

#[test]
fn a_webhook_that_hangs_and_fails_open_delays_only_its_own_nodes() {
    let bed = Bed::new();
    let _webhook = hanging_webhook(&bed, 10);
    let slow: Vec<String> = (0..40).map(|n| format!("slow-{n}")).collect();
    slow.iter().for_each(|name| join_slow(&bed, name, &[ISTIO]));
    let mut by_hand = bed
        .plane
        .sandbox
        .spawn(&mut bed.cli_command("taint node probe k:NoSchedule"));
    let _controller = bed.run(&["--istio"]);
    eventually("the slow writes are under way", || {
        bed.proxy.node_writes() > 32
    });
    bed.join_ready("quick", &[ISTIO]);
    bed.await_taints("quick", &[]);
    assert!(slow.iter().all(|name| bed.api.taints(name) == [ISTIO]));

    slow.iter().for_each(|name| bed.await_taints(name, &[]));
    eventually("the command ends", || by_hand.exit_status().is_some());
    assert_eq!(
        (by_hand.log().as_str(), bed.proxy.node_writes()),
        ("node/probe tainted\n", 42)
    );
}

#[test]
fn a_slow_write_is_withdrawn_when_its_agent_fails_or_its_leader_is_deposed() {
    let bed = Bed::new();
    let _webhook = hanging_webhook(&bed, 8);
    let elected = [
        "--istio",
        "--leader-elect",
        "--leader-namespace=taintgate-system",
        "--log-level=debug",
    ];
    // With no proxy in between, so that the API server sees the controller hang up.
    let controller: Controller = bed.run_direct(&elected).ready();
    for node in ["failed", "deposed"] {
        join_slow(&bed, node, &[ISTIO]);
        controller.await_log(&format!("removing readiness taint from node {node}"));
    }
    bed.api.report_waiting(NS, "failed", "CrashLoopBackOff");
    controller.await_log("from node failed: the request was withdrawn");
    bed.api.patch(
        "/apis/coordination.k8s.io/v1/namespaces/taintgate-system/leases/taintgate",
        &json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 600}}),
    );
    controller.await_log("leader election lock lost");
    consistently(Duration::from_secs(9), "neither write lands", || {
        ["failed", "deposed"]
            .iter()
            .all(|node| bed.api.taints(node) == [ISTIO])
    });
}

#[test]
fn a_watch_that_is_turned_away_resumes_without_a_list_and_misses_nothing() {
    let bed = Bed::new();
    bed.join_ready("failed", &[]);
    let controller = bed.run(&["--istio"]);
    let is_watch = |call: &Call| call.reads("pods") && call.uri.contains("watch=");
    let mut faults = [Fault::Answer(429), Fault::Drop, Fault::Throttle(1)]
        .into_iter()
        .cycle();
    bed.proxy
        .inject(move |call| is_watch(call).then(|| faults.next())?);
    bed.proxy.cut_watches();
    eventually("it has met each", || bed.proxy.calls(is_watch).len() > 4);
    bed.api.report_waiting(NS, "failed", "CrashLoopBackOff");
    bed.api.set_taints("failed", &[ISTIO]);
    bed.join_ready("new", &[ISTIO]);
    bed.proxy.heal();
    bed.await_taints("new", &[]);
    bed.assert_held(
        &controller,
        "failed",
        &[ISTIO],
        "failed is in CrashLoopBackOff",
    );
    assert_eq!(
        bed.proxy
            .calls(|call| call.reads("pods") && !is_watch(call))
            .len(),
        1
    );
}

#[test]
fn commands_outlast_throttling_and_cut_connections() {
    let bed = Bed::with_gates([gate("g", json!({}))]);
    bed.api.join("n1", &[T]);
    for command in [
        "status",
        "taint node n1 k:NoSchedule",
        "release g n1 --reason=x --yes",
    ] {
        let (drop, throttle) = (Fault::Drop, Fault::Throttle(1));
        let mut reads = [drop, drop, throttle, drop, drop].into_iter();
        let mut write = Some(throttle);
        bed.proxy.inject(move |call| match call.is_node_write() {
            true => write.take(),
            false => call
                .uri
                .starts_with("/api/v1/nodes")
                .then(|| reads.next())?,
        });
        let (code, _, stderr) = bed.cli(command);
        assert_eq!(code, 0, "{command}: {stderr}");
    }
    assert_eq!(bed.api.taints("n1"), ["k:NoSchedule"]);

    bed.proxy.inject(|_| Some(Fault::Swallow));
    let (code, _, stderr) = bed.cli("status --request-timeout=200ms");
    assert!(
        code == 2 && stderr.contains("did not answer in time"),
        "{stderr}"
    );
}
