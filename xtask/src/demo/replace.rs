//! A dead node is replaced, and the latch stops a broken agent from burning more.

use taintgate_testkit::{eventually, karpenter};

use super::narrator::Narrator;

const GATE: &str = "\
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: driver}
spec:
  taint: {key: example.com/driver-not-ready}
  nodeSelector: {matchLabels: {karpenter.sh/nodepool: inference}}
  requires: [{condition: {type: DriverReady}}]
  timeout: {after: 1s, action: Replace, maxReplaced: 2}
";
const GATE_PATH: &str = "/apis/taintgate.dev/v1alpha1/taintgates/driver";
const TAINT: &str = "example.com/driver-not-ready:NoSchedule";

pub(super) fn play(narrator: &Narrator<'_>) {
    let (plane, api) = (narrator.plane, &narrator.plane.api);
    let launch = |name: &str, works: bool| {
        let mut node = karpenter::node(name, "inference", &[TAINT]);
        let (status, outcome) = if works {
            ("True", "comes up")
        } else {
            ("False", "fails")
        };
        if let Some(conditions) = node["status"]["conditions"].as_array_mut() {
            conditions.push(serde_json::json!({"type": "DriverReady", "status": status}));
        }
        api.create("/api/v1/nodes", &node);
        narrator.step(
            "(Karpenter)",
            &format!("launches {name}, whose driver {outcome}"),
        );
    };
    let await_event = |node: &str, reason: &str| {
        let events = format!(
            "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3D{node},reason%3D{reason}"
        );
        eventually(&format!("{node} has a {reason} event"), || {
            !api.list(&events).is_empty()
        });
        let note = api.list(&events)[0]["message"].take();
        narrator.step(
            "taintgate",
            &format!("{node}: {}", note.as_str().unwrap_or_default()),
        );
    };
    let replace = |node: &str| {
        launch(node, false);
        await_event(node, "NodeReplaced");
        api.finish_termination(node);
        narrator.step(
            "(Karpenter)",
            &format!("ends the machine, and {node} is gone"),
        );
    };

    narrator.heading("A dead node is replaced");
    api.grant_node_repair();
    narrator.step(
        "you",
        "let taintgate delete nodes, as the chart's nodeRepair.deleteNodes=true does",
    );
    plane.apply(&plane.sandbox.write("driver.yaml", GATE));
    narrator.show("kubectl apply -f driver.yaml", GATE);
    replace("inference-1");
    launch("inference-2", true);
    narrator.await_taints("inference-2", &[], "removes the taint");
    eventually("the count is reset", || {
        api.get(GATE_PATH)["status"]["replacements"][0]["cleared"] == true
    });
    narrator.step("taintgate", "resets the pool's count of replacements");

    narrator.heading(
        "A broken driver fails on every new node, and the latch stops it from burning more",
    );
    replace("inference-3");
    replace("inference-4");
    launch("inference-5", false);
    await_event("inference-5", "ReplaceLimited");
    let command = "status -l pool=inference";
    narrator.show(
        &format!("taintgate {command}"),
        &narrator.taintgate(command),
    );
    assert!(!api.is_terminating("inference-5"));
}
