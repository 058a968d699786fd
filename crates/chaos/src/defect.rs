//! Controllers that break a rule, to show that the checker notices. Each is the real binary, lied to
//! by its proxy.

use serde_json::Value;

use crate::{Rule, objects::GATE_PREFIX};

/// Changes a list or a watch event so that the controller which believes it breaks the rule.
pub(crate) fn mislead(rule: Rule, feed: &str, answer: &mut Value) {
    if let Some(Value::Array(items)) = answer.get_mut("items") {
        items.iter_mut().for_each(|item| falsify(rule, feed, item));
    } else if let Some(object) = answer.get_mut("object") {
        falsify(rule, feed, object);
    }
}

fn falsify(rule: Rule, feed: &str, object: &mut Value) {
    let (wanted, field) = match rule {
        Rule::OpensOnlyWhenPassed | Rule::OpensInTheEnd => ("mesh", "/status/conditions/0/status"),
        Rule::KeepsForeignTaints => ("nodes", "/spec/taints"),
        Rule::KeepsToTheCap => ("taintgates", "/spec/retaint/maxNodes"),
    };
    let Some(field) = object.pointer_mut(field).filter(|_| feed == wanted) else {
        return;
    };
    let is_a_gates = |taint: &&Value| {
        taint["key"]
            .as_str()
            .is_some_and(|key| key.starts_with(GATE_PREFIX))
    };
    *field = match rule {
        Rule::OpensOnlyWhenPassed => "True".into(),
        Rule::KeepsForeignTaints => field
            .as_array()
            .into_iter()
            .flatten()
            .filter(is_a_gates)
            .cloned()
            .collect(),
        Rule::KeepsToTheCap => "100%".into(),
        Rule::OpensInTheEnd => "False".into(),
    };
}
