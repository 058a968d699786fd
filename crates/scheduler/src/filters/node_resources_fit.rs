//! The node must have what the pod requests, beyond what its other pods have requested.

use taintgate_model::{object::Kind, quantity::Quantity};

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
    node_set::{complement, without},
};

pub(super) const FILTER: Filter = Filter {
    name: "NodeResourcesFit",
    refuses_when: "It has too many pods, or too little left of a resource that the pod requests",
    applied_by: &[Placer::Scheduler, Placer::Kubelet],
    reads: &[Kind::Node, Kind::Pod],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let state = pod.state;
    let short_of = |name: &str, amount| &state.free.short_of(name, amount) & &state.sized;
    result.reject(short_of("pods", 1), |_| FailureReason::TooManyPods);
    for (name, amount) in pod.workload.spec.demand() {
        // Where a DeviceClass backs the resource, DynamicResources decides.
        let short = without(
            short_of(&name, amount),
            &state.resource_claims.providing(&name),
        );
        result.reject(short, move |_| {
            FailureReason::Insufficient(name.clone(), Quantity::from_scheduled(amount, &name))
        });
    }
    result.unchecked_on(
        complement(state.sized.clone()),
        "the size of some nodes is not known",
    );
    if state.any_resizing {
        result.unchecked("some pods are being resized, and may hold more than they request");
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, bound, node};

    use serde_json::json;

    #[test]
    fn requests_must_fit_what_is_left() {
        let requesting = |requests| json!({"containers": [{"resources": {"requests": requests}}]});
        let mut full = node("full", json!({}), &[]);
        full["status"]["allocatable"]["pods"] = "1".into();
        let mut done = bound("idle", json!({}), requesting(json!({"cpu": "4"})));
        done["status"]["phase"] = "Succeeded".into();
        let cluster = TestCluster::new([
            node("busy", json!({}), &[]),
            bound("busy", json!({}), requesting(json!({"cpu": "3"}))),
            full,
            bound("full", json!({}), json!({})),
            node("idle", json!({}), &[]),
            done,
            json!({"kind": "Node", "metadata": {"name": "unsized"}}),
        ]);
        for (requests, expected) in [
            (json!({"cpu": "1"}), "busy idle unsized"),
            (json!({"cpu": "1001m"}), "idle unsized"),
            (json!({"cpu": "5"}), "unsized"),
            (json!({"example.com/gpu": "1"}), "unsized"),
            (json!({"example.com/gpu": "0"}), "busy idle unsized"),
        ] {
            assert_eq!(
                cluster.passing("NodeResourcesFit", requesting(requests.clone())),
                expected,
                "{requests}"
            );
        }
    }
}
