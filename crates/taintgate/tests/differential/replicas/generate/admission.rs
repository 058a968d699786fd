//! What makes the API server refuse a pod or a claim.

use serde_json::json;

use super::{Draft, spec_of};
use crate::replicas::object::items;

pub(super) fn limit_range(draft: &mut Draft) {
    if !draft.one_in(10) {
        return;
    }
    let limit = draft.pick(&[
        json!({"type": "Container", "default": {"cpu": "1", "memory": "3Gi"}}),
        json!({"type": "Container", "defaultRequest": {"cpu": "1500m", "memory": "2Gi"}}),
        json!({"type": "Container", "max": {"cpu": "1500m"}}),
        json!({"type": "Container", "min": {"memory": "1Gi"}}),
        json!({"type": "Container", "default": {"cpu": "2"}, "maxLimitRequestRatio": {"cpu": "2"}}),
        json!({"type": "Pod", "max": {"cpu": "2"}}),
        json!({"type": "Pod", "min": {"cpu": "1"}}),
        json!({"type": "PersistentVolumeClaim", "max": {"storage": "2Gi"}}),
    ]);
    draft.add_namespaced(
        "v1",
        "LimitRange",
        "range",
        json!({"spec": {"limits": [limit]}}),
    );
}

pub(super) fn quota(draft: &mut Draft) {
    if !draft.one_in(5) {
        return;
    }
    let pods = draft.rng.usize(1..=5) + draft.case.residents.len();
    let hard = draft.pick(&[
        json!({"pods": pods.to_string()}),
        json!({"count/pods": pods.to_string()}),
        json!({"requests.cpu": pods.to_string()}),
        json!({"cpu": format!("{}m", pods * 700), "memory": format!("{pods}Gi")}),
        json!({"limits.memory": format!("{}Gi", pods * 2)}),
    ]);
    let few = json!({"pods": draft.rng.usize(..=3).to_string()});
    let spec = match draft.rng.u8(..8) {
        // No pod of the highest class is preempted, so none frees quota.
        _ if draft.has_priorities => {
            let class = json!({"scopeName": "PriorityClass", "operator": "In", "values": [draft.global(1000)]});
            json!({"hard": few, "scopeSelector": {"matchExpressions": [class]}})
        }
        0..4 if draft.case.has("StorageClass") && draft.case.running.is_empty() => {
            let (count, class) = (draft.rng.usize(1..=4), draft.global("zonal"));
            json!({"hard": draft.pick(&[
                json!({"persistentvolumeclaims": count.to_string()}),
                json!({"requests.storage": format!("{}Gi", count * 2)}),
                json!({format!("{class}.storageclass.storage.k8s.io/persistentvolumeclaims"): "1"}),
            ])})
        }
        0 => json!({"hard": few, "scopes": [draft.pick(&["BestEffort", "Terminating"])]}),
        1 => json!({"hard": hard, "scopes": [draft.pick(&["NotBestEffort", "NotTerminating"])]}),
        _ => json!({"hard": hard}),
    };
    draft.add_namespaced("v1", "ResourceQuota", "quota", json!({"spec": spec}));
    draft.each_workload(|draft, own| {
        if own["kind"] == "Job" && draft.one_in(2) {
            spec_of(own)["activeDeadlineSeconds"] = 100_000.into();
        }
        // Its controller makes several pods at once, and they would race for the last of the quota.
        if !items(&own["spec"]["volumeClaimTemplates"]).is_empty() {
            own["spec"]["podManagementPolicy"] = "OrderedReady".into();
        }
    });
}
