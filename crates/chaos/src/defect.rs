//! Controllers that break a promise, to show that the checker notices. Each is the real binary, lied to
//! by its proxy.

use serde_json::Value;

use crate::{check::Promise, objects::GATE_PREFIX};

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
    let (wanted, field) = match promise {
        Promise::OpensOnlyWhenPassed | Promise::OpensInTheEnd => {
            ("mesh", "/status/conditions/0/status")
        }
        Promise::KeepsForeignTaints => ("nodes", "/spec/taints"),
        Promise::KeepsToTheCap => ("taintgates", "/spec/retaint/maxNodes"),
        // No lie shortens a wait that the controller times by its own clock.
        Promise::WaitsForAllGates => return,
    };
    let Some(field) = object.pointer_mut(field).filter(|_| watch == wanted) else {
        return;
    };
    let is_a_gates = |taint: &&Value| {
        taint["key"]
            .as_str()
            .is_some_and(|key| key.starts_with(GATE_PREFIX))
    };
    *field = match promise {
        Promise::OpensOnlyWhenPassed => "True".into(),
        Promise::KeepsForeignTaints => field
            .as_array()
            .into_iter()
            .flatten()
            .filter(is_a_gates)
            .cloned()
            .collect(),
        Promise::KeepsToTheCap => "100%".into(),
        Promise::OpensInTheEnd | Promise::WaitsForAllGates => "False".into(),
    };
}
