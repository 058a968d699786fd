//! Not a plugin of the scheduler's: a pod that the API server refuses gets no node at all.

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
};

pub(super) const FILTER: Filter = Filter {
    name: "Admission",
    refuses_when: "The API server would not create the pod",
    applied_by: Placer::ALL,
    reads: &[],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    if let Some(why) = &pod.workload.spec.inadmissible {
        result.reject(pod.state.all_nodes(), |_| {
            FailureReason::Inadmissible(why.clone())
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, node};

    use serde_json::json;

    #[test]
    fn a_pod_that_contradicts_its_runtime_class_fits_nowhere() {
        let class = json!({"kind": "RuntimeClass", "metadata": {"name": "c"}, "scheduling": {"nodeSelector": {"a": "1"}}});
        let cluster = TestCluster::new([node("n1", json!({"a": "1"}), &[]), class]);
        for (value, expected) in [("1", "n1"), ("2", "")] {
            let spec = json!({"runtimeClassName": "c", "nodeSelector": {"a": value}});
            assert_eq!(cluster.passing("Admission", spec), expected);
        }
    }
}
