//! Tolerations and selectors that were meant to match, and why they do not.

use std::collections::BTreeSet;

use taintgate_model::{
    Host, object::Placement, taint::Taint, text::resembles, toleration::Toleration, well_known,
};

/// What is wrong with the toleration that comes nearest to matching the taint, if one is near.
pub fn near_miss(placement: &Placement, taint: &Taint) -> Option<String> {
    let candidates = placement
        .tolerations
        .iter()
        .map(|toleration| faults(toleration, taint));
    let nearest = candidates
        .flatten()
        .filter(|faults| !faults.is_empty())
        .min_by_key(Vec::len)?;
    Some(nearest.join(", and "))
}

/// `None` if the toleration is about something else.
fn faults(toleration: &Toleration, taint: &Taint) -> Option<Vec<String>> {
    let Toleration {
        key,
        operator,
        value,
        effect,
        ..
    } = toleration;
    let same_key = key.is_empty() || *key == taint.key;
    let same_effect = effect.is_empty() || effect == taint.effect.as_str();
    // Nearly every pod has those of Kubernetes' keys from admission, and never meant anything by it.
    let automatic = well_known::is_managed_by_kubernetes(key) && operator == "Exists";
    if automatic || !same_key && !resembles(key, &taint.key) {
        return None;
    }
    let theirs = &taint.value;
    let mismatch = match operator.as_str() {
        "Exists" => None,
        "Equal" | "" if value == theirs => None,
        "Equal" | "" if value.is_empty() => Some(format!(
            "operator is Equal and there is no value, which does not match `{theirs}`; Exists would"
        )),
        "Equal" | "" => Some(format!(
            "operator is Equal but the value differs: `{value}` against `{theirs}`"
        )),
        "Gt" | "Lt" if toleration.inert => Some(format!(
            "operator {operator} needs the feature gate TaintTolerationComparisonOperators; if it is on, pass --comparison-operators"
        )),
        "Gt" | "Lt" => {
            let by_value = Toleration {
                key: taint.key.clone(),
                effect: "".into(),
                ..toleration.clone()
            };
            let relation = if operator == "Gt" { "greater" } else { "less" };
            (!by_value.tolerates(taint)).then(|| format!("operator is {operator} but `{theirs}` is not a number {relation} than `{value}`"))
        }
        _ => Some(format!(
            "`{operator}` is not a toleration operator; write Equal or Exists"
        )),
    };
    let key = (!same_key).then(|| format!("the key differs: `{key}` against `{}`", taint.key));
    let effect = (!same_effect)
        .then(|| format!("the effect differs: `{effect}` against `{}`", taint.effect));
    Some([key, mismatch, effect].into_iter().flatten().collect())
}

/// For each label of the pod's `nodeSelector` that no host has: what they have instead.
pub(crate) fn missing_labels(placement: &Placement, hosts: &[Host]) -> Vec<String> {
    let labels = || hosts.iter().flat_map(|host| host.node.labels.iter());
    let missing = placement
        .node_selector
        .iter()
        .filter(|wanted| labels().all(|label| label != *wanted));
    let describe = |(key, value): (&str, &str)| {
        let near: BTreeSet<_> = labels()
            .filter(|(k, v)| *k == key || *v == value && resembles(k, key))
            .collect();
        let mut near: Vec<_> = near.into_iter().collect();
        near.sort_by_key(|(_, other)| {
            strsim::osa_distance(&other.to_lowercase(), &value.to_lowercase())
        });
        let near: Vec<_> = near
            .iter()
            .take(3)
            .map(|(key, value)| format!("`{key}={value}`"))
            .collect();
        match near.as_slice() {
            [] => format!("no node has the label `{key}`"),
            _ => format!("no node has `{key}={value}`; some have {}", near.join(", ")),
        }
    };
    missing.map(describe).collect()
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use taintgate_model::taint::Effect;

    #[test]
    fn the_nearest_toleration_is_named_with_its_fault() {
        let taint = Taint::new("example.com/gpu", "True", Effect::NoSchedule);
        for (toleration, expected) in [
            (
                json!({"key": "example.com/gpu", "value": "true"}),
                "operator is Equal but the value differs: `true` against `True`",
            ),
            (
                json!({"key": "example.com/gpu", "operator": "Equals", "value": "True"}),
                "`Equals` is not a toleration operator; write Equal or Exists",
            ),
            (
                json!({"operator": "Exists", "effect": "NoExecute"}),
                "the effect differs: `NoExecute` against `NoSchedule`",
            ),
            (
                json!({"key": "gpu", "operator": "Exists"}),
                "the key differs: `gpu` against `example.com/gpu`",
            ),
            (
                json!({"key": "exmaple.com/gpu", "operator": "Exists"}),
                "the key differs: `exmaple.com/gpu` against `example.com/gpu`",
            ),
            (json!({"key": "dedicated", "value": "True"}), ""),
        ] {
            let placement = Placement::deserialize(json!({"tolerations": [toleration]})).unwrap();
            assert_eq!(near_miss(&placement, &taint).unwrap_or_default(), expected);
        }
    }
}
