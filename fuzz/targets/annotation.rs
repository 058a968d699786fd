//! Whatever a kubelet writes into the state annotation, a ready node opens, an unready one stays
//! shut, a foreign taint stays, and the writes come to an end.

#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use taintgate_gate::{CapState, DecisionInput, Facts, Gate, NodeHistory, decide};
use taintgate_model::{object::Node, taint::Taint};

/// The timeout is longer than the node's age, so no claim of an early start can open it.
static GATE: LazyLock<Gate> = LazyLock::new(|| {
    let spec = json!({
        "taint": {"key": "t"},
        "requires": [{"label": {"key": "ready"}}],
        "timeout": {"after": "2h", "action": "Release"},
        "retaint": {"when": ["Reboot", "Failure"], "after": "0s"},
    });
    Gate {
        uid: "u".into(),
        ..Gate::from_spec("g", &spec)
    }
});

static NODES: LazyLock<[Node; 2]> = LazyLock::new(|| {
    [json!({}), json!({"ready": ""})].map(|labels| {
        let taints = ["foreign", "t"].map(|key| json!({"key": key, "effect": "NoSchedule"}));
        let node = json!({
            "metadata": {"name": "n", "uid": "n", "creationTimestamp": "2026-01-01T00:00:00Z", "labels": labels},
            "spec": {"taints": taints},
            "status": {"nodeInfo": {"bootID": "b2"}},
        });
        serde_json::from_value(node).expect("a node")
    })
});

/// The node's taints once nothing more is written.
fn settle(mut node: Node) -> Vec<Taint> {
    let mut history = NodeHistory::default();
    for _ in 0..5 {
        let decision = decide(&DecisionInput {
            node: &node,
            gates: std::slice::from_ref(&GATE),
            facts: &Facts::default(),
            history: &history,
            cap: &|_| CapState::Free,
            now: "2026-01-01T01:00:00Z".parse().expect("a time"),
        });
        let Some(change) = decision.change else {
            return node.taints;
        };
        (node.taints, node.state, history) = (change.taints, change.state, decision.history);
    }
    panic!("the writes do not end: {:?}", node.state);
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [unready, ready] = NODES.clone().map(|node| Node {
        state: Some(text.into()),
        ..node
    });
    let (shut, open) = (unready.taints.clone(), ready.taints[..1].to_vec());
    assert_eq!(
        settle(Node {
            taints: open.clone(),
            ..ready.clone()
        }),
        open
    );
    assert_eq!(settle(ready), open);
    assert_eq!(settle(unready), shut);
});
