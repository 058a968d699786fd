//! A cordon keeps off the pods that do not tolerate its taint, even before that is added.

use taintgate_model::{
    object::Kind,
    taint::{Effect, Taint},
};

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
};

pub(super) const FILTER: Filter = Filter {
    name: "NodeUnschedulable",
    refuses_when: "It is cordoned, and the pod does not tolerate that",
    applied_by: &[Placer::Scheduler],
    reads: &[Kind::Node],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let cordon = Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule);
    if pod.placement.is_blocked_by(&cordon) {
        result.reject(pod.state.cordoned.clone(), |_| FailureReason::Cordoned);
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, node};

    use serde_json::json;

    #[test]
    fn a_cordon_stops_only_the_scheduler_and_only_without_a_toleration() {
        let mut cordoned = node("cordoned", json!({}), &[]);
        cordoned["spec"]["unschedulable"] = true.into();
        let cluster = TestCluster::new([cordoned, node("open", json!({}), &[])]);
        for (spec, expected) in [
            (json!({}), "open"),
            (
                json!({"tolerations": [{"operator": "Exists"}]}),
                "cordoned open",
            ),
            (
                json!({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}),
                "open",
            ),
            (json!({"nodeName": "cordoned"}), "cordoned open"),
        ] {
            assert_eq!(
                cluster.passing("NodeUnschedulable", spec.clone()),
                expected,
                "{spec}"
            );
        }
    }
}
