//! A node past its timeout: the condition for repair tools, and `Replace` with its latch.

use serde_json::{Value, json};
use taintgate_testkit::{Call, Fault, consistently, eventually, karpenter, kubelet};

use crate::bed::*;

const REPLACED: &str = r#"taintgate_nodes_replaced_total{gate="g"}"#;

fn replacing(max: usize) -> Value {
    gate(
        "g",
        json!({"timeout": {"after": "500ms", "action": "Replace", "maxReplaced": max}}),
    )
}

fn launch(bed: &Bed, name: &str, pool: &str) {
    bed.api
        .create("/api/v1/nodes", &karpenter::node(name, pool, &[T]));
}

fn is_deletion(call: &Call) -> bool {
    call.method == "DELETE"
}

fn await_call(bed: &Bed, what: &str, wanted: impl Fn(&Call) -> bool) {
    eventually(what, || !bed.proxy.calls(&wanted).is_empty());
}

fn replacements(bed: &Bed) -> Value {
    bed.api.get(&format!("{GATES}/g"))["status"]["replacements"].take()
}

#[track_caller]
fn assert_spared(bed: &Bed, node: &str, reason: &str, text: &str) {
    bed.await_event(node, reason, text);
    consistently(A_WHILE, "the node is not deleted", || {
        !bed.api.is_terminating(node)
    });
}

fn condition(bed: &Bed, node: &str, kind: &str) -> Value {
    let conditions = bed.api.node(node)["status"]["conditions"].take();
    let mut all = conditions.as_array().unwrap().iter();
    all.find(|own| own["type"] == kind)
        .cloned()
        .unwrap_or_default()
}

#[test]
fn the_condition_keeps_its_transition_time_through_a_restart_and_turns_false() {
    let bed = Bed::with_repair_rights([gate(
        "g",
        json!({"timeout": {"after": "1s", "condition": "GateFailed"}}),
    )]);
    let controller = bed.run(&[]);
    bed.api.join("n1", &[T]);
    let ready = condition(&bed, "n1", "Ready");
    eventually("the node is marked", || {
        condition(&bed, "n1", "GateFailed")["status"] == "True"
    });
    let marked = condition(&bed, "n1", "GateFailed");
    assert!(
        marked["message"]
            .as_str()
            .unwrap()
            .contains("more than 1s: no pod labelled"),
        "{marked}"
    );

    drop(controller);
    kubelet::next_second();
    let controller = bed.run(&[]);
    bed.assert_held(&controller, "n1", &[T], "no pod labelled");
    assert_eq!(condition(&bed, "n1", "GateFailed"), marked);

    bed.add_agent("agent", "n1");
    bed.api.report_ready(NS, "agent");
    eventually("the mark is taken back", || {
        condition(&bed, "n1", "GateFailed")["status"] == "False"
    });
    assert_eq!(
        (bed.api.taints("n1"), condition(&bed, "n1", "Ready")),
        (vec![], ready)
    );
}

#[test]
fn the_latch_stops_a_pool_through_a_restart_until_a_new_node_passes_or_the_spec_changes() {
    let bed = Bed::with_repair_rights([replacing(2)]);
    let controller = bed.run(&[]);
    for name in ["a1", "a2"] {
        launch(&bed, name, "a");
        bed.api.finish_termination(name);
        bed.await_event(
            name,
            "NodeReplaced",
            "because gate g timed out: no pod labelled",
        );
    }
    controller.await_log("Deleted the node, so that Karpenter replaces it");
    assert_eq!(controller.metric(REPLACED), Some(2.));
    bed.kubectl_wait("g", "ReplaceLimited");
    let entry = &replacements(&bed)[1];
    assert_eq!(
        [&entry["node"], &entry["nodePool"], &entry["deleted"]],
        [&json!("a2"), &json!("a"), &json!(true)]
    );

    drop(controller);
    let controller = bed.run(&[]);
    launch(&bed, "a3", "a");
    assert_spared(
        &bed,
        "a3",
        "ReplaceLimited",
        "has stopped replacing nodes of NodePool a",
    );
    assert_eq!(
        controller.metric(r#"taintgate_pools_replace_limited{gate="g"}"#),
        Some(1.)
    );
    bed.api
        .create(PODS, &kubelet::pod("pending", &json!({}), &json!({})));
    for command in [
        "status",
        "explain node/a3",
        "explain pod/pending -n istio-system",
        "explain pods -A",
    ] {
        let (_, stdout, stderr) = bed.cli(command);
        assert!(
            stdout.starts_with(
                "Gate g has stopped replacing nodes of NodePool a: it has deleted 2 nodes"
            ),
            "{command}: {stdout}{stderr}"
        );
    }

    // Another pool has a count of its own, and its good nodes say nothing of this one.
    launch(&bed, "b1", "b");
    bed.api.finish_termination("b1");
    let launch_ready = |name: &str, pool: &str| {
        bed.add_agent(name, name);
        let mut node = karpenter::node(name, pool, &[T]);
        // Without the finalizer it is safe from a timeout, however slow this test is.
        node["metadata"]["finalizers"] = json!([]);
        bed.api.create("/api/v1/nodes", &node);
        bed.api.report_ready(NS, name);
        bed.await_taints(name, &[]);
    };
    bed.await_status("g", "/replacements/2/deleted", true);
    launch_ready("b2", "b");
    bed.await_status("g", "/replacements/2/cleared", true);
    assert!(!bed.api.is_terminating("a3"));

    launch_ready("a4", "a");
    bed.api.finish_termination("a3");
    launch(&bed, "a5", "a");
    bed.api.finish_termination("a5");
    launch(&bed, "a6", "a");
    assert_spared(&bed, "a6", "ReplaceLimited", "NodePool a");
    bed.api
        .patch(&format!("{GATES}/g"), &json!({"spec": {"stableFor": "1s"}}));
    bed.api.finish_termination("a6");
    bed.kubectl_wait("g", "ReplaceLimited=False");
}

#[test]
fn a_node_that_may_not_be_replaced_is_held_and_says_why() {
    let mut trial = replacing(3);
    trial["metadata"]["name"] = "trial".into();
    (trial["spec"]["dryRun"], trial["spec"]["taint"]["key"]) = (true.into(), "trial".into());
    trial["spec"]["timeout"]["condition"] = "GateFailed".into();
    let bed = Bed::with_repair_rights([replacing(3), trial]);
    let bind = |name: &str, metadata: Value| {
        let mut pod = kubelet::pod(name, &json!({}), &json!({"nodeName": "busy"}));
        pod["metadata"]
            .as_object_mut()
            .unwrap()
            .extend(metadata.as_object().unwrap().clone());
        bed.api.create(PODS, &pod);
    };
    bind(
        "a-daemon",
        json!({"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": true}]}),
    );
    bind(
        "a-static",
        json!({"annotations": {"kubernetes.io/config.mirror": "x"}}),
    );
    bind("job", json!({}));
    launch(&bed, "busy", "a");
    bed.api.join("foreign", &[T]);
    launch(&bed, "initialized", "a");
    bed.api
        .set_label("initialized", "karpenter.sh/initialized", Some("true"));
    bed.api
        .create("/api/v1/nodes", &karpenter::node("retainted", "a", &[OURS]));
    bed.api.create(
        "/api/v1/nodes",
        &karpenter::node("tried", "a", &["trial:NoSchedule"]),
    );

    let _controller = bed.run(&[]);
    for (node, why) in [
        ("busy", "it runs istio-system/job"),
        ("foreign", "it lacks the finalizer karpenter.sh/termination"),
        (
            "initialized",
            "it is labelled karpenter.sh/initialized=true",
        ),
        ("retainted", "it is held by a re-taint"),
        ("tried", "this is a dry run"),
    ] {
        bed.await_event(node, "NodeNotReplaced", why);
        eventually("explain says why", || {
            bed.cli(&format!("explain node/{node}"))
                .1
                .contains(&format!("not replaced: {why}"))
        });
    }
    // It reads no workload's pods, and so has this from the controller.
    eventually("status says why", || {
        bed.cli("status")
            .1
            .contains("not replaced: it runs istio-system/job")
    });
    assert_eq!(
        (bed.proxy.calls(is_deletion).len(), replacements(&bed)),
        (0, Value::Null)
    );
    assert_eq!(condition(&bed, "tried", "GateFailed"), Value::Null);

    bed.api.patch(
        &format!("{PODS}/job/status"),
        &json!({"status": {"phase": "Succeeded"}}),
    );
    bed.api.finish_termination("busy");
}

#[test]
fn a_deletion_is_counted_before_it_is_sent_and_reported_even_if_its_answer_is_lost() {
    let bed = Bed::with_repair_rights([replacing(1)]);
    bed.proxy.inject(|call| {
        (call.method == "PATCH" && call.uri.ends_with("/g/status")).then_some(Fault::Answer(500))
    });
    launch(&bed, "n1", "a");
    let mut controller = bed.run(&[]);
    controller.await_log("failed to replace node n1");
    assert_eq!(bed.proxy.calls(is_deletion).len(), 0);

    bed.proxy
        .inject(|call| is_deletion(call).then_some(Fault::LoseAnswer));
    bed.api.finish_termination("n1");
    controller.process.kill();
    bed.proxy.heal();
    assert_eq!(replacements(&bed)[0]["deleted"], false);
    launch(&bed, "n2", "a");
    let controller = bed.run(&[]);
    assert_spared(&bed, "n2", "ReplaceLimited", "it has deleted 1 node");
    bed.await_event("n1", "NodeReplaced", "gate g timed out");
    assert_eq!(controller.metric(REPLACED), Some(1.));
}

#[test]
fn a_late_deletion_spares_a_node_that_has_opened_and_a_namesake() {
    for namesake in [false, true] {
        let bed = Bed::with_repair_rights([replacing(1)]);
        bed.proxy
            .inject(|call| is_deletion(call).then_some(Fault::Delay));
        launch(&bed, "n1", "a");
        let controller = bed.run(&[]);
        await_call(&bed, "the deletion is on its way", is_deletion);
        if namesake {
            bed.api.delete("/api/v1/nodes/n1");
            bed.api.finish_termination("n1");
            bed.api
                .create("/api/v1/nodes", &karpenter::node("n1", "a", &[]));
        } else {
            bed.add_agent("agent", "n1");
            bed.api.report_ready(NS, "agent");
            bed.await_taints("n1", &[]);
        }
        bed.proxy.heal();
        controller.await_log("failed to replace node n1: Operation cannot be fulfilled on Node");
        consistently(A_WHILE, "the node is not deleted", || {
            !bed.api.is_terminating("n1")
        });
        if !namesake {
            bed.await_status("g", "/replacements", json!([]));
            assert_eq!(controller.metric(REPLACED), Some(0.));
        }
    }
}

#[test]
fn a_stalled_watch_does_not_cost_a_node_whose_agent_is_ready() {
    let bed = Bed::with_repair_rights([replacing(1)]);
    let _controller = bed.run(&[]);
    bed.proxy.freeze_watches("pods");
    let mut agent = kubelet::pod(
        "agent",
        &json!({"k8s-app": "istio-cni-node"}),
        &json!({"nodeName": "n1"}),
    );
    agent["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1"}]);
    bed.api.create(PODS, &agent);
    bed.api.report_ready(NS, "agent");
    launch(&bed, "n1", "a");
    eventually("the controller keeps looking at the node", || {
        bed.proxy
            .calls(|call| call.uri.contains("spec.nodeName"))
            .len()
            > 2
    });
    assert_eq!(bed.proxy.calls(is_deletion).len(), 0);
}

#[test]
fn a_fresh_condition_must_be_reported_again_after_a_reboot_also_across_a_restart() {
    let requires = json!([{"condition": {"type": "GpuHealthy", "fresh": true}}]);
    let bed = Bed::with_gates([gate(
        "g",
        json!({"requires": requires, "retaint": {"when": ["Reboot"]}}),
    )]);
    let report = |heartbeat: &str| {
        let healthy =
            json!({"type": "GpuHealthy", "status": "True", "lastHeartbeatTime": heartbeat});
        bed.api.report_node("n1", &json!({"conditions": [healthy]}));
    };
    let stale = "the node condition GpuHealthy has not been reported since the node rebooted";
    let controller = bed.run(&[]);
    bed.api.join("n1", &[T]);
    // The agent's clock is far ahead of ours.
    report("2999-01-01T00:00:00Z");
    bed.await_taints("n1", &[]);
    bed.api.reboot("n1", "boot-2");
    bed.assert_held(&controller, "n1", &[OURS], stale);

    drop(controller);
    let controller = bed.run(&[]);
    bed.assert_held(&controller, "n1", &[OURS], stale);
    assert!(bed.cli("status").1.contains(stale));
    drop(controller);
    report("2999-01-01T00:00:01Z");
    let _controller = bed.run(&[]);
    bed.await_taints("n1", &[]);
}

#[test]
fn a_node_that_was_released_while_no_controller_ran_is_spared() {
    let bed = Bed::with_repair_rights([replacing(3)]);
    launch(&bed, "n1", "a");
    let (code, _, stderr) = bed.cli("release g n1 --reason test --yes");
    assert_eq!(code, 0, "{stderr}");
    bed.api.set_taints("n1", &[T]);
    let _controller = bed.run(&[]);
    assert_spared(&bed, "n1", "NodeNotReplaced", "it has been open before");
}

#[test]
fn the_commands_say_when_the_controller_cannot_see_what_they_can() {
    let bed = Bed::with_gates([gate("g", json!({}))]);
    bed.proxy.inject(|call| {
        let of_agents = call.reads("pods") && call.uri.contains("labelSelector");
        of_agents.then_some(Fault::Answer(403))
    });
    bed.join_ready("n1", &[T]);
    let controller = bed.spawn(&mut bed.command());
    bed.await_status("g", "/conditions/0/reason", "WatchFailed");
    drop(controller);
    bed.proxy.heal();
    for command in ["status", "explain node/n1"] {
        let (_, stdout, _) = bed.cli(command);
        assert!(
            stdout.contains("the gate passes, but the controller cannot watch"),
            "{stdout}"
        );
    }
}
