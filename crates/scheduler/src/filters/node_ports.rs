//! Two pods on one node cannot take the same host port.

use taintgate_model::object::Kind;

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
};

pub(super) const FILTER: Filter = Filter {
    name: "NodePorts",
    refuses_when: "Another pod there has one of its host ports",
    applied_by: &[Placer::Scheduler, Placer::Kubelet],
    reads: &[Kind::Node, Kind::Pod],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    for port in &pod.workload.spec.host_ports {
        let conflicting = (pod.state.ports.iter()).filter(|(taken, _)| taken.conflicts_with(port));
        let mut nodes = pod.state.no_nodes();
        nodes.extend(
            conflicting
                .flat_map(|(_, users)| users.iter())
                .map(|(node, _)| node),
        );
        result.reject(nodes, |_| FailureReason::Port(port.clone()));
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, bound, node};

    use serde_json::json;

    #[test]
    fn ports_conflict_by_number_protocol_and_address() {
        let with = |port| json!({"containers": [{"ports": [port]}]});
        let cluster = TestCluster::new([
            node("any", json!({}), &[]),
            node("one", json!({}), &[]),
            bound("any", json!({}), with(json!({"hostPort": 80}))),
            bound(
                "one",
                json!({}),
                with(json!({"hostPort": 80, "hostIP": "10.0.0.1"})),
            ),
        ]);
        for (port, expected) in [
            (json!({"hostPort": 80}), ""),
            (json!({"hostPort": 81}), "any one"),
            (json!({"containerPort": 80}), "any one"),
            (json!({"hostPort": 80, "protocol": "UDP"}), "any one"),
            (json!({"hostPort": 80, "hostIP": "10.0.0.2"}), "one"),
        ] {
            assert_eq!(
                cluster.passing("NodePorts", with(port.clone())),
                expected,
                "{port}"
            );
        }
    }
}
