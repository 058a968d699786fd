//! An API server that restarts, stalls, refuses or forgets.

use std::time::Duration;

use serde_json::json;
use taintgate_testkit::{Fault, Proxy, consistently, eventually};

use crate::bed::*;

const NODES_HEALTHY: &str = r#"taintgate_watch_healthy{resource="nodes",watch="nodes"}"#;

#[test]
fn it_outlives_a_restart_and_a_stall_of_the_api_server() {
    let mut bed = Bed::new();
    let mut controller = bed.run_direct(&["--istio"]).ready();
    bed.plane.api_server.kill();
    eventually("the outage shows", || {
        controller.metric(NODES_HEALTHY) == Some(0.)
    });
    assert_eq!(controller.get("/healthz").0, 200);
    bed.plane.restart_api_server();
    bed.join_ready("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);

    bed.plane.api_server.pause();
    consistently(Duration::from_secs(2), "it stays alive", || {
        controller.get("/healthz").0 == 200
    });
    bed.plane.api_server.resume();
    bed.join_ready("n2", &[ISTIO]);
    bed.await_taints("n2", &[]);

    bed.plane.api_server.pause();
    assert!(
        controller.process.terminate().success(),
        "SIGTERM needs no API server"
    );
}

#[test]
fn it_starts_through_errors_and_backs_off_meanwhile() {
    let bed = Bed::new();
    bed.join_ready("n1", &[ISTIO]);
    let mut codes = [429, 500, 503].into_iter().cycle();
    bed.proxy.inject(move |_| codes.next().map(Fault::Answer));
    let controller = bed.spawn(bed.command().arg("--istio"));
    let lists = || bed.proxy.calls(|call| call.reads("nodes"));
    eventually("it has tried six times", || lists().len() >= 6);
    assert!(
        lists()[5].at - lists()[0].at >= Duration::from_millis(1500),
        "the waits grow"
    );
    assert_eq!(controller.get("/readyz").0, 503);
    bed.proxy.heal();
    bed.await_taints("n1", &[]);
    assert_eq!(controller.get("/readyz").0, 200);
}

#[test]
fn a_list_and_a_write_that_are_never_answered_are_tried_again() {
    let bed = Bed::new();
    bed.join_ready("n1", &[ISTIO]);
    let (mut lists, mut writes) = (Some(Fault::Swallow), Some(Fault::Swallow));
    bed.proxy.inject(move |call| match call {
        call if call.reads("pods") => lists.take(),
        call if call.is_node_write() => writes.take(),
        _ => None,
    });
    let _controller = bed.run(&["--istio"]);
    bed.await_taints("n1", &[]);
    assert_eq!(bed.proxy.node_writes(), 2);
}

#[test]
fn an_agent_deleted_while_the_watch_was_lost_does_not_count() {
    let bed = Bed::new();
    bed.join_ready("n1", &[]);
    let controller = bed.run(&["--istio"]);
    bed.proxy.freeze_watches("pods");
    bed.api.delete(&format!("{PODS}/n1"));
    let mut gone = Some(Fault::Answer(410));
    bed.proxy
        .inject(move |call| call.reads("pods").then(|| gone.take())?);
    bed.proxy.cut_watches();
    eventually("it lists again", || {
        bed.proxy
            .calls(|call| call.reads("pods") && !call.uri.contains("watch="))
            .len()
            == 2
    });
    bed.proxy.heal();
    bed.api.set_taints("n1", &[ISTIO]);
    bed.assert_held(
        &controller,
        "n1",
        &[ISTIO],
        "no pod labelled k8s-app=istio-cni-node",
    );
}

#[test]
fn a_missing_right_gets_one_line_and_holds_the_node_until_it_is_granted() {
    let bed = Bed::new();
    bed.revoke("pods", "watch");
    bed.join_ready("n1", &[ISTIO]);
    let controller = bed.spawn(bed.command().arg("--istio"));
    eventually("it keeps trying", || {
        bed.proxy.calls(|call| call.reads("pods")).len() > 8
    });
    bed.assert_held(
        &controller,
        "n1",
        &[ISTIO],
        "cannot watch pods labelled k8s-app=istio-cni-node",
    );
    assert_eq!(controller.get("/readyz").0, 503);
    let log = controller.process.log();
    let errors: Vec<_> = log
        .lines()
        .filter(|line| line.contains("\terror\t"))
        .collect();
    assert!(
        matches!(errors[..], [line] if line.ends_with("grant this account list and watch on pods")),
        "{errors:?}"
    );
    bed.restore_rights();
    bed.await_taints("n1", &[]);
}

#[test]
fn events_that_stall_delay_no_release() {
    let bed = Bed::new();
    bed.proxy
        .inject(|call| call.uri.contains("/events").then_some(Fault::Swallow));
    let mut controller = bed.run(&["--istio"]);
    for node in ["n1", "n2", "n3"] {
        bed.join_ready(node, &[ISTIO]);
        bed.await_taints(node, &[]);
    }
    assert!(bed.events("n1", "TaintRemoved").is_empty());
    assert!(controller.process.terminate().success());
}

#[test]
fn a_proxy_that_answers_404_does_not_pass_for_a_deleted_crd() {
    keeps_its_taint_despite(|proxy| {
        proxy.inject(|call| (!call.is_node_write()).then_some(Fault::Answer(404)));
    });
}

#[test]
fn an_api_server_that_is_still_starting_does_not_pass_for_a_deleted_crd() {
    keeps_its_taint_despite(|proxy| {
        proxy.inject(|call| call.reads("taintgates").then_some(Fault::Answer(403)));
        proxy.tap(|call, answer| {
            if call.uri == "/apis" {
                answer["groups"] = json!([{"name": "apiregistration.k8s.io"}]);
            }
        });
    });
}

fn keeps_its_taint_despite(fault: impl FnOnce(&Proxy)) {
    let bed = Bed::with_gates([gate(
        "g",
        json!({"retaint": {"when": ["Failure"], "after": "0s"}}),
    )]);
    let controller = bed.run(&[]);
    bed.join_ready("n1", &[T]);
    bed.await_taints("n1", &[]);
    bed.api.delete(&format!("{PODS}/n1"));
    bed.await_taints("n1", &[OURS]);
    fault(&bed.proxy);
    bed.proxy.cut_watches();
    controller.await_log("cannot watch TaintGates");
    bed.stays("n1", &[OURS]);
}

#[test]
fn a_write_whose_answer_is_lost_is_still_reported() {
    let bed = Bed::new();
    let _controller = bed.run(&["--istio"]);
    bed.proxy.fail_node_writes(Fault::LoseAnswer);
    bed.join_ready("n1", &[ISTIO]);
    bed.await_event("n1", "TaintRemoved", "gate istio passed");
    assert_eq!(bed.proxy.node_writes(), 1);
}

#[test]
fn a_log_that_nobody_reads_delays_no_release() {
    let bed = Bed::new();
    let (_reader, mut writer) = std::io::pipe().unwrap();
    // As much as a Linux pipe holds.
    std::io::Write::write_all(&mut writer, &[b'x'; 65_536]).unwrap();
    let mut controller = bed.command().arg("--istio").stdout(writer).spawn().unwrap();
    bed.join_ready("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);
    controller.kill().unwrap();
    controller.wait().unwrap();
}
