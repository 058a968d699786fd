//! A pod that names its node runs there or nowhere.

use taintgate_model::object::Kind;

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
    node_set::complement,
};

pub(super) const FILTER: Filter = Filter {
    name: "NodeName",
    refuses_when: "The pod names another",
    applied_by: Placer::ALL,
    reads: &[Kind::Node],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let name = (pod.pinned).map_or(&pod.placement.node_name, |node| pod.state.name(node));
    if !name.is_empty() {
        let others = complement(pod.state.labels.node_named(name));
        result.reject(others, |_| FailureReason::NodeName(name.clone()));
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, node};

    use serde_json::json;

    #[test]
    fn only_the_named_node_passes() {
        let cluster = TestCluster::new(["n1", "n2"].map(|name| node(name, json!({}), &[])));
        for (name, expected) in [("", "n1 n2"), ("n2", "n2"), ("absent", "")] {
            assert_eq!(
                cluster.passing("NodeName", json!({"nodeName": name})),
                expected
            );
        }
    }
}
