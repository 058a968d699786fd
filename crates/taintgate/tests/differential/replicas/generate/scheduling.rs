//! What the scheduler's filters, scores and preemption read, apart from volumes.

use serde_json::{Value, json};
use taintgate_testkit::kubelet;

use super::{Draft, HOSTNAME, ZONE, spec_of};
use crate::replicas::object::{name, push};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub(super) fn taints(draft: &mut Draft) {
    if !draft.one_in(3) {
        return;
    }
    draft.each_node(|draft, node| match draft.rng.u8(..6) {
        0 | 1 => node["spec"]["unschedulable"] = true.into(),
        2 | 3 => {
            let taint = draft.pick(&[
                "a:NoSchedule",
                "b:NoSchedule",
                "a:NoExecute",
                "b:PreferNoSchedule",
            ]);
            push(&mut node["spec"]["taints"], kubelet::taint(taint));
        }
        _ => {}
    });
    draft.each_spec(|draft, spec| {
        if draft.one_in(2) {
            let key = draft.pick(&["a", "a", "b", "node.kubernetes.io/unschedulable"]);
            spec["tolerations"] = json!([{"key": key, "operator": "Exists"}]);
        }
    });
    // No controller here evicts.
    draft.each_resident(|_, pod| pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]));
}

pub(super) fn selectors(draft: &mut Draft) {
    draft.each_spec(|draft, spec| {
        let term = json!({"matchExpressions": [{"key": ZONE, "operator": draft.pick(&["In", "NotIn"]), "values": [draft.label_of_a_node(ZONE)]}]});
        match draft.rng.u8(..16) {
            0 => spec["nodeSelector"][ZONE] = draft.label_of_a_node(ZONE).into(),
            1 => spec["affinity"]["nodeAffinity"][REQUIRED] = json!({"nodeSelectorTerms": [term]}),
            2 | 3 => spec["affinity"]["nodeAffinity"][PREFERRED] = json!([{"weight": draft.rng.u8(1..=100), "preference": term}]),
            _ => {}
        }
    });
}

/// Nodes of one size, and perhaps a last workload that needs all of one that the others may take.
pub(super) fn ties(draft: &mut Draft) {
    if draft.one_in(2) {
        return;
    }
    let room = draft.case.nodes[0]["status"]["capacity"].clone();
    draft.each_node(|_, node| {
        for side in ["capacity", "allocatable"] {
            node["status"][side]["cpu"] = room["cpu"].clone();
            node["status"][side]["memory"] = room["memory"].clone();
        }
    });
    let (is_picky, node) = (draft.one_in(2), draft.label_of_a_node(HOSTNAME));
    if let ([first, .., last], true) = (&mut draft.case.applied[..], is_picky) {
        for count in ["replicas", "parallelism"] {
            first["spec"]
                .get_mut(count)
                .into_iter()
                .for_each(|count| *count = 1.into());
        }
        spec_of(last)["nodeSelector"][HOSTNAME] = node.into();
        spec_of(last)["containers"][0]["resources"] = json!({"requests": {"cpu": room["cpu"]}});
    }
}

pub(super) fn ports(draft: &mut Draft) {
    if !draft.one_in(7) {
        return;
    }
    let open = |draft: &mut Draft, spec: &mut Value| {
        if !draft.one_in(3) {
            spec["containers"][0]["ports"] =
                json!([{"containerPort": 80, "hostPort": draft.pick(&[80, 80, 81])}]);
        }
    };
    draft.each_spec(open);
    draft.each_resident(|draft, pod| open(draft, &mut pod["spec"]));
}

fn selector(draft: &mut Draft) -> Value {
    json!({"matchLabels": {"app": draft.pick(&["x", "y"])}})
}

pub(super) fn pod_affinity(draft: &mut Draft) {
    if !draft.one_in(3) {
        return;
    }
    let add = |draft: &mut Draft, spec: &mut Value| {
        let term =
            json!({"labelSelector": selector(draft), "topologyKey": draft.pick(&[ZONE, HOSTNAME])});
        let kind = draft.pick(&["podAffinity", "podAntiAffinity", "podAntiAffinity"]);
        match draft.rng.u8(..4) {
            0 | 1 => spec["affinity"][kind][REQUIRED] = json!([term]),
            2 => {
                spec["affinity"][kind][PREFERRED] =
                    json!([{"weight": draft.rng.u8(1..=100), "podAffinityTerm": term}])
            }
            _ => {}
        }
    };
    draft.each_spec(add);
    draft.each_resident(|draft, pod| {
        if draft.one_in(3) {
            add(draft, &mut pod["spec"]);
        }
    });
}

pub(super) fn spread(draft: &mut Draft) {
    if !draft.one_in(4) {
        return;
    }
    // Its domains are only this case's, even for a constraint that ignores the pod's node selector.
    let rack = draft.global("rack");
    draft.each_node(|draft, node| {
        if !draft.one_in(5) {
            node["metadata"]["labels"][&rack] = draft.pick(&["1", "2"]).into();
        }
    });
    draft.each_workload(|draft, workload| {
        let own = json!({"matchLabels": {"name": name(workload)}});
        let mut constraint = json!({
            "maxSkew": draft.pick(&[1, 1, 2]),
            "topologyKey": draft.pick(&[ZONE, HOSTNAME, &rack]),
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": if draft.one_in(2) { own } else { selector(draft) },
        });
        match draft.rng.u8(..8) {
            0 => return,
            1 | 2 => constraint["whenUnsatisfiable"] = "ScheduleAnyway".into(),
            3 => constraint["minDomains"] = 3.into(),
            4 => constraint["nodeTaintsPolicy"] = "Honor".into(),
            5 if constraint["topologyKey"] == rack => {
                constraint["nodeAffinityPolicy"] = "Ignore".into()
            }
            _ => {}
        }
        spec_of(workload)["topologySpreadConstraints"] = json!([constraint]);
    });
}

/// A class's name ends in its value.
pub(super) fn priorities(draft: &mut Draft) {
    if !draft.has_priorities {
        return;
    }
    for value in [10, 100, 500, 1000] {
        let policy = if value == 500 {
            "Never"
        } else {
            "PreemptLowerPriority"
        };
        let class = json!({"value": value, "preemptionPolicy": policy});
        draft.add_global(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            &value.to_string(),
            class,
        );
    }
    let rank = |draft: &mut Draft, spec: &mut Value, values: &[u16]| {
        let value = draft.pick(values);
        if value > 0 {
            spec["priorityClassName"] = draft.global(value).into();
        }
    };
    draft.each_resident(|draft, pod| rank(draft, &mut pod["spec"], &[0, 0, 10, 10, 100]));
    draft.each(
        |case| &mut case.running,
        |draft, own| rank(draft, spec_of(own), &[0, 10, 100]),
    );
    draft.each(
        |case| &mut case.applied,
        |draft, own| {
            rank(draft, spec_of(own), &[10, 100, 100, 500, 1000, 1000]);
            if draft.one_in(25) {
                spec_of(own)["priorityClassName"] = draft.global(0).into();
                draft.case.turns_on_absence = true;
            }
        },
    );
    for (index, labels) in [
        json!({"name": "resident", "app": "x"}),
        json!({"name": "a0"}),
    ]
    .into_iter()
    .enumerate()
    {
        if draft.one_in(2) && (index == 0 || !draft.case.running.is_empty()) {
            let spec =
                json!({"minAvailable": draft.rng.u8(1..=2), "selector": {"matchLabels": labels}});
            draft.add_namespaced(
                "policy/v1",
                "PodDisruptionBudget",
                &format!("budget-{index}"),
                json!({"spec": spec}),
            );
        }
    }
}

/// A workload that goes past the scheduler, and asks for nothing that a kubelet could refuse.
pub(super) fn node_name(draft: &mut Draft) {
    if draft.has_priorities || !draft.one_in(10) {
        return;
    }
    let node = if draft.one_in(2) {
        draft.global("gone")
    } else {
        draft.label_of_a_node(HOSTNAME)
    };
    if draft.case.has("LimitRange") || draft.case.applied[0]["kind"] == "DaemonSet" {
        return;
    }
    draft.each_node(|_, node| {
        node["status"]["capacity"]["pods"] = "110".into();
        node["status"]["allocatable"]["pods"] = "110".into();
    });
    let own = &mut draft.case.applied[0];
    if own["spec"]["volumeClaimTemplates"].is_null() {
        let restart = if own["kind"] == "Job" {
            "Never"
        } else {
            "Always"
        };
        let containers = json!([{"name": "main", "image": "example.com/main"}]);
        *spec_of(own) = json!({"nodeName": node, "restartPolicy": restart, "tolerations": [{"operator": "Exists"}], "containers": containers});
    }
}
