//! Closing nodes again: reboots, the cap, clean-up, and a controller that dies mid-write.

use serde_json::{Value, json};
use taintgate_testkit::{Controller, Fault, eventually, kubelet};

use crate::bed::*;

const STALE: &str = "n1 shows Ready from before";

fn carries_ours(node: &Value) -> bool {
    kubelet::taints_of(node)
        .iter()
        .any(|taint| taint.contains("=taintgate:"))
}

#[test]
fn a_reboot_closes_the_node_also_while_the_controller_is_down() {
    let bed = Bed::with_gates([gate("g", json!({"retaint": {"when": ["Reboot"]}}))]);
    let mut controller = bed.run(&[]);
    bed.join_ready("n1", &[T]);
    for (boot, down) in [("boot-2", false), ("boot-3", true)] {
        bed.await_taints("n1", &[]);
        kubelet::next_second();
        if down {
            controller.process.kill();
        }
        bed.api.reboot("n1", boot);
        if down {
            controller = bed.run(&[]);
        }
        bed.await_taints("n1", &[OURS]);
        bed.assert_held(&controller, "n1", &[OURS], STALE);
        bed.api.report_waiting(NS, "n1", "ContainerCreating");
        bed.api.report_ready(NS, "n1");
    }
    bed.await_taints("n1", &[]);
    bed.await_event("n1", "TaintAdded", "because the node rebooted");
    assert_eq!(bed.proxy.node_writes(), 5);
}

#[test]
fn one_bad_signal_closes_no_more_than_the_cap_even_across_a_restart() {
    let retaint = json!({"when": ["Failure"], "after": "0s", "maxNodes": "5%", "key": "degraded"});
    let bed = Bed::with_gates([gate(
        "g",
        json!({"retaint": retaint, "requires": [{"label": {"key": "healthy"}}]}),
    )]);
    let names: Vec<String> = (0..200).map(|n| format!("n{n}")).collect();
    for name in &names {
        bed.api.create(
            "/api/v1/nodes",
            &kubelet::node(name, &json!({"healthy": ""}), &[T]),
        );
    }
    let controller = bed.run(&[]);
    bed.await_status("g", "/nodes/open", 200);
    let history = bed.api.record("/api/v1/nodes");
    for name in &names {
        bed.api.set_label(name, "healthy", None);
    }
    let limited =
        |controller: &Controller| controller.metric(r#"taintgate_nodes_retaint_limited{gate="g"}"#);
    eventually("the rest are limited", || {
        limited(&controller) == Some(190.)
    });
    bed.kubectl_wait("g", "RetaintLimited");
    bed.await_event("n199", "RetaintLimited", "lacks the label healthy");

    drop(controller);
    let controller = bed.run(&["--leader-elect", "--leader-namespace=taintgate-system"]);
    eventually("the rest are limited again", || {
        limited(&controller) == Some(190.)
    });
    bed.api.join("new", &[T]);
    bed.assert_held(&controller, "new", &[T], "the node lacks the label healthy");
    bed.api.set_label("new", "healthy", Some(""));
    bed.await_taints("new", &[]);
    bed.api.set_label("n0", "healthy", Some(""));
    bed.await_taints("n0", &[]);
    eventually("its place is taken", || limited(&controller) == Some(189.));
    bed.await_status("g", "/nodes/retainted", 10);

    let (mut closed, mut most) = (std::collections::BTreeSet::new(), 0);
    for node in history.lock().iter() {
        let name = node["metadata"]["name"].to_string();
        let _ = if carries_ours(node) {
            closed.insert(name)
        } else {
            closed.remove(&name)
        };
        most = most.max(closed.len());
    }
    assert_eq!(most, 10);
}

#[test]
fn a_gate_that_leaves_takes_its_own_taints_also_while_the_controller_is_down() {
    let retaint = json!({"when": ["Failure"], "after": "0s", "maxNodes": "100%"});
    let bed = Bed::with_gates([gate(
        "g",
        json!({"retaint": retaint, "nodeSelector": {"matchLabels": {"pool": "a"}}}),
    )]);
    let controller = bed.run(&[]);
    let foreign = "dedicated=taintgate:NoSchedule";
    for node in ["relabelled", "relabelled-while-down", "deleted"] {
        bed.join_ready(node, &[foreign, T]);
        bed.api.set_label(node, "pool", Some("a"));
        bed.await_taints(node, &[foreign]);
        bed.api.delete(&format!("{PODS}/{node}"));
        bed.await_taints(node, &[foreign, OURS]);
    }
    bed.api.create(
        "/api/v1/nodes",
        &kubelet::node("starting", &json!({"pool": "a"}), &[T]),
    );
    bed.api.set_label("relabelled", "pool", None);
    bed.await_taints("relabelled", &[foreign]);

    drop(controller);
    bed.api.set_label("relabelled-while-down", "pool", None);
    let controller = bed.run(&[]);
    bed.await_taints("relabelled-while-down", &[foreign]);
    bed.stays("deleted", &[foreign, OURS]);

    drop(controller);
    bed.api.delete(&format!("{GATES}/g"));
    let _controller = bed.run(&[]);
    bed.await_taints("deleted", &[foreign]);
    bed.stays("starting", &[T]);
    assert_eq!(
        bed.api.node("deleted")["metadata"]["annotations"],
        Value::Null
    );
}

/// Every kind of write, cut off before it lands, after it lands, and landing after the restart.
#[test]
fn a_controller_killed_at_any_write_neither_strands_nor_opens_a_node() {
    let retaint = json!({"when": ["Reboot", "Failure"], "after": "0s"});
    let bed = Bed::with_gates([gate(
        "g",
        json!({"retaint": retaint, "nodeSelector": {"matchExpressions": [{"key": "left", "operator": "DoesNotExist"}]}}),
    )]);
    let mut controller = bed.run(&[]);
    for (round, fault) in [Fault::Swallow, Fault::LoseAnswer, Fault::Delay]
        .into_iter()
        .enumerate()
    {
        let node = &format!("n{round}");
        let mut killed_at = |cause: &dyn Fn(), outcome: &[&str]| {
            let writes = bed.proxy.node_writes();
            bed.proxy.fail_node_writes(fault);
            cause();
            eventually("the write is sent", || bed.proxy.node_writes() > writes);
            controller.process.kill();
            bed.proxy.inject(|_| None);
            controller = bed.run(&[]);
            bed.await_taints(node, outcome);
            bed.proxy.heal();
            bed.stays(node, outcome);
        };
        let ready = || {
            kubelet::next_second();
            bed.api.report_ready(NS, node);
        };
        // The boot ID alone, then a taint put on by someone else and lifted.
        killed_at(&|| drop(bed.api.join(node, &[])), &[]);
        bed.api.set_taints(node, &[T]);
        bed.add_agent(node, node);
        killed_at(&ready, &[]);
        kubelet::next_second();
        killed_at(&|| bed.api.reboot(node, "boot-2"), &[OURS]);
        killed_at(&ready, &[]);
        killed_at(
            &|| bed.api.report_waiting(NS, node, "CrashLoopBackOff"),
            &[OURS],
        );
        killed_at(&|| bed.api.set_label(node, "left", Some("")), &[]);
    }
}
