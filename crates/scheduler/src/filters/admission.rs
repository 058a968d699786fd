//! Not a plugin of the scheduler's: a pod that the API server refuses gets no node at all.

use taintgate_model::{
    dedicated::{Membership, PolicyAction},
    object::{Placement, Workload},
};

use crate::{
    admission::pool_policies::reserved,
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
    node_set::{complement, without},
    state::{
        ClusterState,
        quota::{QuotaLimit, Usage},
    },
};

pub(super) const FILTER: Filter = Filter {
    name: "Admission",
    refuses_when: "The API server would not create the pod, for a ResourceQuota, a LimitRange, a dedicated pool or a class that does not exist; or would not bind it to a dedicated pool's node",
    applied_by: Placer::ALL,
    reads: &[],
    check,
};

impl ClusterState<'_> {
    /// If admission would ever refuse the workload's next pods: how many it takes first, and the reason.
    pub fn admission_limit(&self, workload: &Workload) -> Option<(usize, FailureReason)> {
        let spec = &workload.spec;
        let limit = match &spec.inadmissible {
            Some(why) => Err(why.clone()),
            None => self
                .quotas
                .tightest(&workload.namespace, || Usage::of_pod(spec)),
        };
        match limit {
            Err(why) => Some((0, FailureReason::Inadmissible(why))),
            Ok(limit) => limit.map(|limit| {
                let room = limit.room();
                let used = limit.used
                    + limit
                        .requested
                        .times(i64::try_from(room).unwrap_or(i64::MAX));
                (
                    room,
                    FailureReason::OverQuota(QuotaLimit { used, ..limit }.into()),
                )
            }),
        }
    }
}

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    check_creation(pod, result);
    check_binding(pod, result);
}

/// A dedicated pool's policy `nodes`, which refuses even the scheduler's binding.
fn check_binding<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let state = pod.state;
    let is_yet_to_bind =
        pod.placer == Placer::Scheduler || pod.placer == Placer::Kubelet && !pod.created;
    for pool in &state.snapshot.dedicated_pools {
        if !is_yet_to_bind
            || pool.policies.nodes != Some(PolicyAction::Deny)
            || pool.membership(pod.pod.namespace) != Membership::Outsider
        {
            continue;
        }
        let nodes = state.labels.accepted_by(&Placement {
            node_selector: pool.node_selector.match_labels.clone(),
            ..Placement::default()
        });
        let open = without(
            &nodes & &state.labels.accepted_by(pod.placement),
            &state.blocking(pod.placement, |_| true),
        );
        if let Some(node) = open
            .minimum()
            .filter(|_| pod.placer == Placer::Scheduler && pod.pinned.is_none())
        {
            result.unchecked(format!(
                "the scheduler may keep choosing {}, where the pool {} refuses the binding",
                state.name(node),
                pool.name
            ));
        }
        result.reject(nodes, move |_| {
            FailureReason::Reserved(reserved(pool).into())
        });
    }
}

fn check_creation<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let state = pod.state;
    let Some((0, reason)) = (!pod.created)
        .then(|| state.admission_limit(pod.workload))
        .flatten()
    else {
        return;
    };
    // A DaemonSet needs no new pod where it has one.
    let own = (pod.workload.pods.iter()).filter(|_| pod.placer == Placer::DaemonSetController);
    let served = own.filter_map(|own| {
        state
            .snapshot
            .host_index(&state.snapshot.pods[*own].state.node)
    });
    result.reject(complement(state.set_of(served)), move |_| reason.clone());
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, bound, node};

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

    #[test]
    fn a_quota_refuses_the_pods_in_its_scopes_that_it_has_no_room_for() {
        let cpu =
            |amount: &str| json!({"containers": [{"resources": {"requests": {"cpu": amount}}}]});
        let class = |operator: &str| json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": ["high"]}]});
        for (quota, spec, expected) in [
            (json!({"hard": {"pods": "2"}}), cpu("1"), "n1"),
            (json!({"hard": {"pods": "1"}}), cpu("1"), ""),
            (json!({"hard": {"cpu": "2"}}), cpu("1"), "n1"),
            (json!({"hard": {"requests.cpu": "2"}}), cpu("1001m"), ""),
            (json!({"hard": {"cpu": "500m"}}), cpu("0"), "n1"),
            (json!({"hard": {"limits.cpu": "9"}}), cpu("1"), ""),
            (
                json!({"hard": {"pods": "0"}, "scopes": ["BestEffort"]}),
                cpu("1"),
                "n1",
            ),
            (
                json!({"hard": {"pods": "0"}, "scopes": ["BestEffort"]}),
                json!({}),
                "",
            ),
            (
                json!({"hard": {"pods": "0"}, "scopes": ["Terminating"]}),
                json!({"activeDeadlineSeconds": 5}),
                "",
            ),
            (
                json!({"hard": {"pods": "0"}, "scopeSelector": class("In")}),
                json!({}),
                "n1",
            ),
            (
                json!({"hard": {"pods": "0"}, "scopeSelector": class("In")}),
                json!({"priorityClassName": "high"}),
                "",
            ),
            (
                json!({"hard": {"pods": "0"}, "scopeSelector": class("NotIn")}),
                json!({}),
                "",
            ),
        ] {
            let object = json!({"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": quota});
            let cluster = TestCluster::new([
                node("n1", json!({}), &[]),
                bound("n1", json!({}), cpu("1")),
                object,
            ]);
            assert_eq!(
                cluster.passing("Admission", spec.clone()),
                expected,
                "{quota} {spec}"
            );
        }
    }
}
