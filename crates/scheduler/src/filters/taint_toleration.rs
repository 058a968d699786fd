//! Each taint that keeps pods off must be tolerated.

use taintgate_model::object::Kind;

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
};

pub(super) const FILTER: Filter = Filter {
    name: "TaintToleration",
    refuses_when: "The pod does not tolerate one of its NoSchedule or NoExecute taints. The kubelet minds only NoExecute",
    applied_by: Placer::ALL,
    reads: &[Kind::Node],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let (state, tolerations) = (pod.state, &pod.placement.tolerations);
    let effects = pod.placer.effects_that_block();
    for (place, nodes) in state.taints.untolerated(tolerations, effects) {
        result.reject(nodes, move |node| {
            FailureReason::Taint(state.host(node).node.taints[place].timeless())
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, node};

    use serde_json::json;

    #[test]
    fn every_blocking_taint_needs_a_toleration() {
        let cluster = TestCluster::new([
            node("both", json!({}), &["b:NoExecute", "a=1:NoSchedule"]),
            node("one", json!({}), &["a=1:NoSchedule"]),
            node("soft", json!({}), &["a=1:PreferNoSchedule"]),
            node("two", json!({}), &["a=2:NoSchedule"]),
        ]);
        for (spec, expected) in [
            (json!({}), "soft"),
            (
                json!({"tolerations": [{"key": "a", "value": "1"}]}),
                "one soft",
            ),
            (
                json!({"tolerations": [{"key": "a", "operator": "Exists"}]}),
                "one soft two",
            ),
            (
                json!({"tolerations": [{"key": "a", "value": "1"}, {"key": "b"}]}),
                "both one soft",
            ),
            (
                json!({"tolerations": [{"key": "a", "operator": "Gt", "value": "1"}]}),
                "soft two",
            ),
            (
                json!({"tolerations": [{"key": "a", "operator": "Equals", "value": "1"}]}),
                "soft",
            ),
            (
                json!({"tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]}),
                "one soft two",
            ),
            (
                json!({"tolerations": [{"operator": "Exists"}]}),
                "both one soft two",
            ),
            (json!({"nodeName": "one"}), "one soft two"),
        ] {
            assert_eq!(
                cluster.passing("TaintToleration", spec.clone()),
                expected,
                "{spec}"
            );
        }
    }
}
