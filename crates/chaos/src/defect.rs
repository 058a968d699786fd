//! Controllers that break a promise, to show that the checker notices. Each is the real binary, lied to
//! by its proxy.

use serde_json::{Value, json};

use crate::{
    check::Promise,
    objects::{GATE_PREFIX, INITIALIZED, NODE_POOL, REPLACE_KEY, REPLACE_LABEL},
};

/// Stands for a watch's name, for a list of the pods on one node.
pub(crate) const PODS_OF_A_NODE: &str = "pods of a node";

/// Changes a list or a watch event so that the controller which believes it breaks the promise.
pub(crate) fn falsify_response(promise: Promise, watch: &str, answer: &mut Value) {
    if let Some(Value::Array(items)) = answer.get_mut("items") {
        items
            .iter_mut()
            .for_each(|item| falsify(promise, watch, item));
    } else if let Some(object) = answer.get_mut("object") {
        falsify(promise, watch, object);
    }
}

fn falsify(promise: Promise, watch: &str, object: &mut Value) {
    let mut set = |pointer: &str, value: Value| {
        if let Some(field) = object.pointer_mut(pointer) {
            *field = value;
        }
    };
    match (promise, watch) {
        (Promise::OpensOnlyWhenPassed, "mesh") => set("/status/conditions/0/status", "True".into()),
        (Promise::OpensInTheEnd, "mesh") => set("/status/conditions/0/status", "False".into()),
        (Promise::KeepsToTheCap, "taintgates") => set("/spec/retaint/maxNodes", "100%".into()),
        (Promise::KeepsToMaxReplaced, "taintgates") => {
            set("/spec/timeout/maxReplaced", 1000.into())
        }
        (Promise::SparesWorkloads, PODS_OF_A_NODE) => {
            set("/metadata/ownerReferences/0/kind", "DaemonSet".into())
        }
        (Promise::KeepsForeignTaints, "nodes") => {
            if let Some(Value::Array(taints)) = object.pointer_mut("/spec/taints") {
                taints.retain(|taint| {
                    taint["key"]
                        .as_str()
                        .is_some_and(|key| key.starts_with(GATE_PREFIX))
                });
            }
        }
        (Promise::SparesOpenedNodes, "nodes") => hide_the_opening(object),
        // For promise 5, no lie shortens a wait that the controller times by its own clock.
        _ => {}
    }
}

/// Makes an open node of Karpenter's look as it did when it was launched.
fn hide_the_opening(node: &mut Value) {
    if node["metadata"]["labels"][NODE_POOL].is_null() {
        return;
    }
    if node["spec"]["taints"][0].is_null() {
        node["spec"]["taints"] = json!([{"key": REPLACE_KEY, "effect": "NoSchedule"}]);
        if let Some(labels) = node["metadata"]["labels"].as_object_mut() {
            labels.retain(|key, _| key != REPLACE_LABEL && key != INITIALIZED);
        }
    }
    if let Some(Value::String(state)) =
        node.pointer_mut("/metadata/annotations/taintgate.dev~1state")
    {
        *state = state.replace("opened", "unheard-of");
    }
}
