//! DaemonSet requirements, beside the real DaemonSet controller.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_model::object::{Agent, DaemonSet, Node};
use taintgate_testkit::{eventually, kubelet};

use crate::bed::*;

fn tolerating(keys: &[&str]) -> Value {
    let tolerations: Vec<_> = keys
        .iter()
        .map(|key| json!({"key": key, "operator": "Exists"}))
        .collect();
    json!({"tolerations": tolerations})
}

fn needing(key: &str, name: &str) -> Value {
    gate(
        key,
        json!({"taint": {"key": key}, "requires": [{"daemonSet": {"namespace": NS, "name": name}}]}),
    )
}

fn random_spec(rng: &mut fastrand::Rng, keys: &[&str]) -> Value {
    let tolerations: Vec<Value> = (0..rng.usize(0..5))
        .map(|_| {
            let key = rng.choice(keys).unwrap();
            let effect = rng.choice(["", "NoSchedule", "NoExecute"]);
            match rng.u8(0..8) {
                0 => json!({"operator": "Exists", "effect": effect}),
                1 | 2 => json!({"key": key, "value": rng.choice(["", "1"]), "effect": effect}),
                _ => json!({"key": key, "operator": "Exists", "effect": effect}),
            }
        })
        .collect();
    let mut spec = json!({"tolerations": tolerations, "hostNetwork": rng.bool()});
    let required = |terms: Value| json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    let operator = rng.choice(["In", "NotIn", "Gt", "Lt"]);
    match rng.u8(0..6) {
        0 => spec["nodeSelector"] = json!({"size": "2"}),
        1 => spec["nodeName"] = "n1".into(),
        2 => {
            spec["affinity"] = required(
                json!([{"matchExpressions": [{"key": "size", "operator": operator, "values": ["2"]}]}]),
            )
        }
        3 => {
            let by_name = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]});
            spec["affinity"] = required(
                json!([{}, by_name, {"matchExpressions": [{"key": "size", "operator": "DoesNotExist"}]}]),
            );
        }
        _ => {}
    }
    spec
}

#[test]
fn eligibility_is_the_real_controllers() {
    let mut bed = Bed::new();
    let mut rng = fastrand::Rng::with_seed(7);
    let own = [
        "not-ready",
        "unreachable",
        "disk-pressure",
        "memory-pressure",
        "pid-pressure",
        "unschedulable",
        "network-unavailable",
    ];
    let own = own.map(|name| format!("node.kubernetes.io/{name}"));
    let keys: Vec<&str> = own.iter().map(String::as_str).chain(["a", "b"]).collect();
    let effects = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
    // Each key with each effect alone, so that every default toleration is tried, and then mixed.
    let singles = keys
        .iter()
        .flat_map(|key| effects.map(|effect| vec![format!("{key}:{effect}")]));
    let mixed: Vec<_> = (0..13)
        .map(|_| {
            rng.choose_multiple(&keys, 2)
                .iter()
                .map(|key| format!("{key}=1:NoSchedule"))
                .collect()
        })
        .collect();
    let nodes: Vec<Node> = (singles.chain(mixed).enumerate())
        .map(|(n, taints)| {
            let labels = if n % 4 == 0 {
                json!({})
            } else {
                json!({"size": (n % 4).to_string()})
            };
            let taints: Vec<&str> = taints.iter().map(String::as_str).collect();
            Node::deserialize(bed.api.create(
                "/api/v1/nodes",
                &kubelet::node(&format!("n{n}"), &labels, &taints),
            ))
            .unwrap()
        })
        .collect();
    let mut predicted = BTreeSet::new();
    for n in 0..25 {
        let spec = if n < 2 {
            json!({"hostNetwork": n == 0})
        } else {
            random_spec(&mut rng, &keys)
        };
        let set = DaemonSet::deserialize(
            bed.api
                .create(DAEMON_SETS, &kubelet::daemon_set(&format!("d{n}"), &spec)),
        )
        .unwrap();
        let runs = |node: &&Node| {
            set.placement.selects(node)
                && !node.taints.iter().any(|t| set.placement.is_blocked_by(t))
        };
        predicted.extend(
            nodes
                .iter()
                .filter(runs)
                .map(|node| (set.uid.clone(), node.name.clone())),
        );
    }
    assert!(
        (200..800).contains(&predicted.len()),
        "both outcomes must be common: {}",
        predicted.len()
    );

    bed.plane.start_controllers(&["daemonset-controller"]);
    eventually("the real controller has finished", || {
        let done = |status: &Value| {
            status["observedGeneration"] == 1
                && status["currentNumberScheduled"] == status["desiredNumberScheduled"]
        };
        bed.api
            .list(DAEMON_SETS)
            .iter()
            .all(|set| done(&set["status"]))
    });
    let pods = bed
        .api
        .list(PODS)
        .into_iter()
        .map(|pod| Agent::deserialize(pod).unwrap());
    let actual: BTreeSet<_> = pods
        .map(|pod| (pod.daemon_set.unwrap(), pod.node))
        .collect();
    assert_eq!(actual, predicted);
}

#[test]
fn discovery_awaits_agents_and_lists_the_workloads_behind_the_gate() {
    let mut bed = Bed::with_gates([gate(
        "g",
        json!({"requires": [{"allDaemonSets": {"exclude": ["istio-system/slow"]}}]}),
    )]);
    bed.plane.start_controllers(&["daemonset-controller"]);
    bed.plane.start_scheduler();
    for (name, keys) in [
        ("cni", &[""][..]),
        ("logs", &["example.com/t"]),
        ("slow", &[""]),
        ("workload", &[]),
    ] {
        bed.api
            .create(DAEMON_SETS, &kubelet::daemon_set(name, &tolerating(keys)));
    }
    let controller = bed.run(&[]);
    let not_ready = "node.kubernetes.io/not-ready:NoSchedule";
    bed.api.join("n1", &[T, not_ready]);
    bed.api
        .report_ready(NS, &bed.api.await_pod(NS, "cni", "n1"));
    bed.assert_held(
        &controller,
        "n1",
        &[T, not_ready],
        "DaemonSet istio-system/logs does not tolerate node.kubernetes.io/not-ready",
    );
    bed.await_status("g", "/behindGate", json!(["istio-system/workload"]));

    bed.api.set_taints("n1", &[T]);
    bed.api
        .report_ready(NS, &bed.api.await_pod(NS, "logs", "n1"));
    bed.await_taints("n1", &[]);
    bed.api.await_pod(NS, "workload", "n1");
    assert!(bed.events("n1", "GateDeadlocked").is_empty());
    assert!(
        bed.proxy
            .calls(|call| call.reads("pods"))
            .iter()
            .all(|call| call.uri.contains("labelSelector=controller-revision-hash"))
    );
}

#[test]
fn an_agent_that_cannot_get_past_a_taint_is_a_deadlock_until_it_can() {
    let mut bed = Bed::with_gates([needing("t", "a"), needing("u", "b"), needing("v", "c")]);
    bed.plane.start_controllers(&["daemonset-controller"]);
    bed.plane.start_scheduler();
    for (name, keys) in [("a", &["t"][..]), ("b", &["u"]), ("c", &[])] {
        bed.api
            .create(DAEMON_SETS, &kubelet::daemon_set(name, &tolerating(keys)));
    }
    let _controller = bed.run(&[]);
    bed.api.join("own", &["v:NoSchedule"]);
    bed.api.join("cycle", &["t:NoSchedule", "u:NoSchedule"]);
    bed.await_event(
        "own",
        "GateDeadlocked",
        "DaemonSet istio-system/c does not tolerate v:NoSchedule",
    );
    bed.await_event(
        "cycle",
        "GateDeadlocked",
        "Gate t can never pass: DaemonSet istio-system/a does not tolerate u:NoSchedule",
    );
    bed.await_event("cycle", "GateDeadlocked", "Gate u can never pass");
    bed.kubectl_wait("t", "Deadlocked");

    bed.api.patch(
        &format!("{DAEMON_SETS}/b"),
        &json!({"spec": {"template": {"spec": tolerating(&["t", "u"])}}}),
    );
    bed.kubectl_wait("t", "Deadlocked=False");
    bed.api
        .report_ready(NS, &bed.api.await_pod(NS, "b", "cycle"));
    bed.api
        .report_ready(NS, &bed.api.await_pod(NS, "a", "cycle"));
    bed.await_taints("cycle", &[]);
}
