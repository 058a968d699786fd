//! Plans from files, which need no cluster.

use serde_json::{Value, json};
use taintgate_testkit::{Sandbox, kubelet};

use crate::case::text;

fn plan(words: &str, objects: &[Value]) -> (i32, Value) {
    let sandbox = Sandbox::default();
    let file = sandbox.write("input.json", json!(objects).to_string());
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
    let output = command
        .args(format!("drain {words} --dry-run -o json -f").split(' '))
        .arg(file)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")),
    )
}

fn node(name: &str, cpu: &str) -> Value {
    let mut node = kubelet::node(name, &json!({}), &[]);
    node["status"]["allocatable"]["cpu"] = cpu.into();
    node
}

/// A pod of the ReplicaSet that is named by the first letter of its own name.
fn pod(name: &str, node: &str, cpu: &str) -> Value {
    let containers = json!([{"name": "main", "resources": {"requests": {"cpu": cpu}}}]);
    let mut pod = kubelet::pod(
        name,
        &json!({"app": name[..1]}),
        &json!({"nodeName": node, "containers": containers}),
    );
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "ReplicaSet", "name": name[..1], "controller": true}]);
    pod
}

fn with(mut object: Value, pointer: &str, field: &str, value: Value) -> Value {
    object.pointer_mut(pointer).unwrap()[field] = value;
    object
}

fn budget(app: &str, least: usize) -> Value {
    let spec = json!({"minAvailable": least, "selector": {"matchLabels": {"app": app}}});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app}, "spec": spec})
}

#[test]
fn each_verdict_has_its_case() {
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "k"}, "spec": {"template": {"spec": {}}}});
    let bare = with(
        pod("a1", "old", "1"),
        "/metadata",
        "ownerReferences",
        json!([]),
    );
    for (flags, objects, verdict, words) in [
        (
            "",
            vec![node("n", "4"), pod("a1", "old", "1"), pod("b1", "old", "2")],
            "Fits",
            "wherever the others are placed",
        ),
        // Each fits alone, and they do not together.
        (
            "",
            vec![node("n", "4"), pod("a1", "old", "3"), pod("b1", "old", "3")],
            "Short",
            "too little cpu in all",
        ),
        (
            "",
            vec![
                node("m", "3"),
                node("n", "3"),
                pod("a1", "old", "2"),
                pod("b1", "old", "2"),
                pod("c1", "old", "2"),
            ],
            "Short",
            "every order and tie",
        ),
        // The small ones may take both nodes first.
        (
            "",
            vec![
                node("m", "4"),
                node("n", "4"),
                pod("a1", "old", "2"),
                pod("a2", "old", "2"),
                pod("b1", "old", "3"),
            ],
            "Tight",
            "\"atRisk\":[{",
        ),
        ("", vec![pool, pod("a1", "old", "1")], "Tight", "pool/k"),
        (
            "",
            vec![node("n", "4"), pod("a1", "old", "1"), budget("a", 1)],
            "Blocked",
            "even with every pod healthy",
        ),
        (
            " --wait-for-budgets",
            vec![node("n", "4"), pod("a1", "old", "1"), budget("a", 1)],
            "Fits",
            "\"waits\":[\"",
        ),
        (
            "",
            vec![pod("a1", "old", "1"), pod("a2", "old", "1"), budget("a", 1)],
            "Blocked",
            "would use up its allowed disruptions",
        ),
        (
            "",
            vec![
                node("n", "4"),
                pod("a1", "old", "1"),
                pod("a2", "old", "1"),
                budget("a", 1),
            ],
            "Fits",
            "\"downtime\":[]",
        ),
        ("", vec![node("n", "4"), bare.clone()], "Blocked", "--force"),
        (
            " --force",
            vec![node("n", "4"), bare],
            "Fits",
            "no controller will recreate it",
        ),
    ] {
        let (code, plan) = plan(
            &format!("old{flags}"),
            &[objects, vec![node("old", "16")]].concat(),
        );
        assert!(
            plan["verdict"] == verdict && plan.to_string().contains(words),
            "{verdict}, {words}: {plan}"
        );
        assert_eq!(code, i32::from(["Short", "Blocked"].contains(&verdict)));
    }
}

#[test]
fn a_pod_that_a_replacement_preempts_is_displaced_too() {
    let urgent = with(pod("a1", "old", "3"), "/spec", "priority", 10.into());
    let objects = [
        node("old", "4"),
        node("m", "4"),
        node("n", "2"),
        urgent,
        pod("b1", "m", "2"),
    ];
    let (_, fits) = plan("old", &objects);
    let moves: Vec<_> = fits["moves"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| json!([own["name"], own["to"], own["preempted"]]))
        .collect();
    assert_eq!(json!(moves), json!([["a1", "m", false], ["b1", "n", true]]));
    let (_, short) = plan("old n", &objects);
    assert!(
        short["verdict"] == "Short"
            && text(&short["stranded"][0]["reason"]).starts_with("preempted"),
        "{short}"
    );
}

#[test]
fn with_a_command_each_batch_has_the_other_nodes_to_go_to() {
    let objects = [
        node("m", "4"),
        node("n", "4"),
        pod("a1", "m", "1"),
        pod("a2", "n", "1"),
    ];
    assert_eq!(plan("m n", &objects).1["verdict"], "Short");
    let (_, rolling) = plan("m n --exec true", &objects);
    assert_eq!(
        json!([rolling["verdict"], rolling["batches"], rolling["downtime"]]),
        json!(["Fits", [["m"], ["n"]], []])
    );
}

#[test]
fn a_pod_that_needs_its_own_node_back_is_stranded_meanwhile() {
    let objects = [
        node("m", "4"),
        node("n", "4"),
        pod("a1", "m", "3"),
        pod("a2", "n", "3"),
    ];
    for order in ["m n", "n m"] {
        let (_, rolling) = plan(&format!("{order} --exec true"), &objects);
        assert_eq!(
            json!([
                rolling["verdict"],
                rolling["stranded"].as_array().unwrap().len()
            ]),
            json!(["Short", 2])
        );
    }
}

#[test]
fn a_pending_pod_that_an_eviction_sets_free_competes() {
    let term = json!({"labelSelector": {"matchLabels": {"app": "a"}}, "topologyKey": "zone"});
    let affinity =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let pending = with(pod("b1", "", "1"), "/spec", "affinity", affinity);
    let [old, other] =
        ["old", "n"].map(|name| with(node(name, "4"), "/metadata/labels", "zone", "z".into()));
    let (_, plan) = plan("old", &[old, other, pod("a1", "old", "1"), pending]);
    assert_eq!(
        json!([plan["verdict"], plan["atRisk"][0]["name"]]),
        json!(["Tight", "a1"])
    );
}

#[test]
fn an_ordered_stateful_set_needs_its_earlier_pods_ready() {
    let set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "s"}, "spec": {"replicas": 2, "template": {}}});
    let member = |name, node, ready: &str, state: Value| {
        let pod = with(
            pod(name, node, "1"),
            "/metadata/ownerReferences/0",
            "kind",
            "StatefulSet".into(),
        );
        let conditions = json!([{"type": "Ready", "status": ready, "lastTransitionTime": "2026-01-01T00:00:00Z"}]);
        with(
            pod,
            "",
            "status",
            json!({"phase": "Running", "conditions": conditions, "containerStatuses": [{"state": state}]}),
        )
    };
    for (ready, state, verdict) in [
        ("True", json!({}), "Fits"),
        ("False", json!({}), "Tight"),
        (
            "False",
            json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            "Short",
        ),
    ] {
        let objects = [
            node("old", "4"),
            node("n", "4"),
            set.clone(),
            member("s-0", "n", ready, state),
            member("s-1", "old", "True", json!({})),
        ];
        assert_eq!(plan("old", &objects).1["verdict"], verdict);
    }
}

#[test]
fn a_full_quota_strands_nothing_and_one_that_is_exceeded_does() {
    for (hard, stranded) in [("2", 0), ("1", 1)] {
        let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": hard}}});
        let objects = [
            node("old", "4"),
            node("n", "4"),
            pod("a1", "old", "1"),
            pod("a2", "old", "1"),
            quota,
        ];
        assert_eq!(
            plan("old", &objects).1["stranded"]
                .as_array()
                .unwrap()
                .len(),
            stranded
        );
    }
}

/// The big pod fits only on `m`, and the small one goes there unless the emptier `n` wins.
fn with_a_rival(sibling: &str) -> [Value; 7] {
    let of_set = |name: &str, node: &str| {
        let mut pod = pod(name, node, "250m");
        pod["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
        with(
            pod,
            "/metadata/labels",
            "statefulset.kubernetes.io/pod-name",
            name.into(),
        )
    };
    let host = |name: &str| {
        with(
            node(name, "4"),
            "/metadata",
            "labels",
            json!({"kubernetes.io/hostname": name}),
        )
    };
    let big = with(
        pod("a1", "old", "2500m"),
        "/spec",
        "nodeSelector",
        json!({"kubernetes.io/hostname": "m"}),
    );
    [
        host("old"),
        host("m"),
        host("n"),
        big,
        pod("b1", "m", "1500m"),
        of_set("s-0", "old"),
        of_set(sibling, "n"),
    ]
}

#[test]
fn a_stateful_sets_pod_avoids_its_sibling_and_so_may_take_anothers_place() {
    assert_eq!(plan("old", &with_a_rival("s-1")).1["verdict"], "Tight");
}

#[test]
fn a_verdict_that_rests_on_the_schedulers_scores_says_so() {
    let (_, plan) = plan("old", &with_a_rival("t-1"));
    assert!(
        plan["verdict"] == "Fits" && plan["unchecked"].to_string().contains("scores nodes"),
        "{plan}"
    );
}
