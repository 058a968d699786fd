//! The workloads and the pods that run already, and later versions of the running workloads.

use serde_json::{Value, json};

use super::{Draft, HOSTNAME, spec_of};
use crate::replicas::object::{REVISION, number};

const KINDS: [&str; 8] = [
    "Deployment",
    "Deployment",
    "ReplicaSet",
    "ReplicaSet",
    "StatefulSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
];

pub(super) fn add(draft: &mut Draft) {
    let residents = if draft.has_priorities {
        draft.rng.usize(2..=5)
    } else {
        draft.pick(&[0, 0, 0, 1, 1, 2])
    };
    draft.case.residents = (0..residents).map(|index| resident(draft, index)).collect();
    let running = draft.pick(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2]);
    draft.case.has_certain_victims = draft.has_priorities && running == 0 && draft.one_in(2);
    for index in 0..running {
        // A Job waits ten seconds before it replaces a pod.
        let (kind, replicas) = (draft.pick(&KINDS[..7]), draft.rng.usize(1..=3));
        let own = workload(draft, kind, &format!("a{index}"), replicas);
        draft.case.running.push(own);
    }
    if draft.case.has_certain_victims {
        let mut own = workload(draft, "Deployment", "b0", 1);
        spec_of(&mut own)["containers"][0]["resources"] =
            json!({"requests": {"cpu": draft.pick(&["1500m", "2", "2"])}});
        // With few nodes it seldom finds room.
        draft.case.nodes.truncate(2);
        let nodes = draft.node_names();
        draft.each_resident(|draft, pod| pod["spec"]["nodeName"] = draft.pick(&nodes).into());
        return draft.case.applied.push(own);
    }
    let applied = draft
        .pick(&[1, 2, 2, 2, 3])
        .min(if running > 0 { 1 } else { 3 });
    for index in 0..applied {
        let (kind, replicas) = (
            draft.pick(&KINDS),
            draft.rng.usize(1..=[4, 3, 2][applied - 1]),
        );
        let own = workload(draft, kind, &format!("b{index}"), replicas);
        draft.case.applied.push(own);
    }
}

fn container(draft: &mut Draft, name: &str) -> Value {
    let amounts = json!({
        "cpu": draft.pick(&["250m", "500m", "500m", "1", "1", "1500m", "2"]),
        "memory": draft.pick(&["256Mi", "512Mi", "1Gi", "1Gi", "3Gi"]),
    });
    let resources = match draft.rng.u8(..10) {
        0 => json!({}),
        1 => json!({"limits": amounts}),
        2 => json!({"requests": {"cpu": amounts["cpu"]}}),
        3 | 4 => json!({"requests": amounts, "limits": {"cpu": "2", "memory": "3Gi"}}),
        _ => json!({"requests": amounts}),
    };
    json!({"name": name, "image": "example.com/main", "resources": resources})
}

fn pod(draft: &mut Draft, name: &str) -> Value {
    let mut spec = json!({"nodeSelector": {"case": draft.case.name}, "containers": [container(draft, "main")]});
    if draft.one_in(10) {
        spec["initContainers"] = json!([container(draft, "first")]);
        if draft.one_in(2) {
            spec["initContainers"][0]["restartPolicy"] = "Always".into();
        }
    }
    json!({"metadata": {"labels": {"name": name, "app": draft.pick(&["x", "y"])}}, "spec": spec})
}

fn resident(draft: &mut Draft, index: usize) -> Value {
    let mut own = pod(draft, "resident");
    own["spec"]["nodeName"] = draft.label_of_a_node(HOSTNAME).into();
    let started = format!("2024-01-01T00:{:02}:{index:02}Z", draft.rng.u8(..60));
    if draft.has_priorities {
        own["status"] = json!({"phase": "Running", "startTime": started, "conditions": [{"type": "Ready", "status": "True"}]});
    }
    draft.namespaced("v1", "Pod", &format!("resident-{index}"), own)
}

fn workload(draft: &mut Draft, kind: &str, name: &str, replicas: usize) -> Value {
    let mut spec = json!({"template": pod(draft, name)});
    if kind == "Job" {
        spec["template"]["spec"]["restartPolicy"] = "Never".into();
        spec["parallelism"] = replicas.into();
        if draft.one_in(2) {
            spec["completions"] = draft.rng.usize(1..=5).into();
        }
        return draft.namespaced("batch/v1", kind, name, json!({"spec": spec}));
    }
    spec["selector"] = json!({"matchLabels": {"name": name}});
    if kind != "DaemonSet" {
        spec["replicas"] = replicas.into();
    }
    let (surge, unavailable) = draft.pick(&[(1, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2)]);
    match kind {
        "StatefulSet" if draft.one_in(2) => spec["podManagementPolicy"] = "Parallel".into(),
        "Deployment" if draft.one_in(6) => spec["strategy"] = json!({"type": "Recreate"}),
        "Deployment" => {
            spec["strategy"] =
                json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}})
        }
        "DaemonSet" => {
            spec["updateStrategy"] =
                json!({"rollingUpdate": {"maxUnavailable": unavailable.max(1)}})
        }
        _ => {}
    }
    draft.namespaced("apps/v1", kind, name, json!({"spec": spec}))
}

/// Applies the first running workload again, with more replicas or another template.
pub(super) fn change(draft: &mut Draft) {
    let Some(mut own) = draft.case.running.first().cloned() else {
        return;
    };
    let is_alone = draft.case.running.len() == 1;
    let has_quota = draft.case.has("ResourceQuota");
    if own["kind"] != "DaemonSet" && draft.one_in(4) {
        own["spec"]["replicas"] =
            (number(&own["spec"]["replicas"]) + draft.rng.usize(1..=2)).into();
    } else if own["kind"] != "ReplicaSet" && !draft.has_priorities && (is_alone || !has_quota) {
        own["spec"]["template"]["metadata"]["annotations"] = json!({REVISION: "2"});
        let spec = spec_of(&mut own);
        let cpu = draft.pick(&["300m", "900m", "1400m", "1900m", "2900m"]);
        spec["containers"][0]["resources"] = json!({"requests": {"cpu": cpu, "memory": "1Gi"}, "limits": {"cpu": cpu, "memory": "1Gi"}});
        if draft.one_in(3) {
            spec["tolerations"] = json!([]);
        }
        if has_quota {
            draft.case.applied.clear();
        }
    } else {
        return;
    }
    draft.case.applied.insert(0, own);
}
