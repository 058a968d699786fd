//! Each kind of requirement, discovery, and deadlocks.

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_gate::{Gate, Health, Source};
use taintgate_model::object::{CsiNode, Node};

use crate::world::*;

fn needing(key: &str, requirement: Value) -> Gate {
    gate(
        key,
        json!({"taint": {"key": key}, "requires": [requirement]}),
    )
}

fn daemon_set(name: &str) -> Value {
    json!({"daemonSet": {"namespace": "ns", "name": name}})
}

fn tolerating(keys: &[&str]) -> Value {
    let tolerations: Vec<_> = keys
        .iter()
        .map(|key| json!({"key": key, "operator": "Exists"}))
        .collect();
    json!({"tolerations": tolerations})
}

#[test]
fn requirements_on_the_node_itself() {
    let node = Node::deserialize(json!({
        "metadata": {"name": "n", "uid": "uid-n", "labels": {"burn-in": "running"}},
        "spec": {"taints": [{"key": "t", "effect": "NoSchedule"}]},
        "status": {
            "conditions": [{"type": "Driver", "status": "False", "reason": "Compiling"}],
            "allocatable": {"gpu": "0", "history": "65536Mi"},
        },
    }));
    let missing = json!({"label": {"key": "skip"}});
    for (requirement, cause) in [
        (
            json!({"condition": {"type": "Driver", "status": "False"}}),
            "",
        ),
        (
            json!({"condition": {"type": "Driver"}}),
            "the node condition Driver is False (Compiling), not True",
        ),
        (
            json!({"condition": {"type": "X", "status": "False"}}),
            "nothing has reported the node condition X",
        ),
        (
            json!({"resource": {"name": "history", "atLeast": "64Gi"}}),
            "",
        ),
        (
            json!({"resource": {"name": "gpu"}}),
            "allocatable gpu is 0, less than 1",
        ),
        (
            json!({"resource": {"name": "tpu", "atLeast": 0}}),
            "the node does not advertise tpu",
        ),
        (json!({"label": {"key": "burn-in"}}), ""),
        (
            json!({"label": {"key": "burn-in", "value": ""}}),
            r#"the label burn-in is "running", not """#,
        ),
        (
            json!({"anyOf": [missing, {"label": {"key": "burn-in"}}]}),
            "",
        ),
        (
            json!({"anyOf": [missing, {"csiDriver": {"name": "ebs"}}]}),
            "no alternative holds: the node lacks the label skip; the CSI driver ebs has not registered",
        ),
    ] {
        let mut world = World::new(&[], [needing("t", requirement.clone())]);
        world.node = node.as_ref().unwrap().clone();
        let held = !world.step(0).is_empty();
        assert_eq!(
            if held { world.cause() } else { String::new() },
            cause,
            "{requirement}"
        );
    }
}

#[test]
fn an_earlier_nodes_csi_node_does_not_count() {
    for (owner, outcome) in [("uid-old", &[T][..]), ("uid-n", &[])] {
        let mut world = World::new(&[T], [needing("t", json!({"csiDriver": {"name": "ebs"}}))]);
        let csi = CsiNode {
            name: "n".into(),
            node_uid: Some(owner.into()),
            drivers: ["ebs".into()].into(),
        };
        world.facts.csi_nodes.insert("n".into(), csi);
        assert_eq!(world.step(0), outcome);
    }
}

#[test]
fn a_denied_watch_holds_only_the_gates_that_need_it() {
    let mut world = World::new(
        &[T, "u:NoSchedule"],
        [gate("g", json!({})), needing("u", daemon_set("a"))],
    );
    world
        .facts
        .health
        .insert(Source::Pods(agents()), Health::Failed("forbidden".into()));
    world
        .agent_ready(0)
        .add_daemon_set("a", tolerating(&[""]))
        .add_daemon_pod("a", "a");
    assert_eq!(world.step(0), [T]);
    assert_eq!(
        world.cause(),
        "cannot watch pods labelled app=agent in ns: forbidden"
    );
}

#[test]
fn a_named_daemon_set_must_exist_and_own_the_pod() {
    let mut world = World::new(&[T], [needing("t", daemon_set("a"))]);
    world.step(0);
    assert_eq!(world.cause(), "DaemonSet ns/a does not exist");
    world
        .add_daemon_set("a", tolerating(&["t"]))
        .add_daemon_pod("a", "an-earlier-a")
        .step(1);
    assert_eq!(world.cause(), "no pod of DaemonSet ns/a is on the node");
    assert_eq!(world.add_daemon_pod("a", "a").step(2), OPEN);
}

#[test]
fn a_named_daemon_set_that_cannot_reach_the_node_is_a_deadlock() {
    let elsewhere = json!({"nodeSelector": {"pool": "x"}, "tolerations": [{"operator": "Exists"}]});
    for (other, spec, deadlock) in [
        (
            "x:PreferNoSchedule",
            tolerating(&[]),
            Some("DaemonSet ns/a does not tolerate t:NoSchedule"),
        ),
        (
            "x:NoSchedule",
            tolerating(&["t"]),
            Some("DaemonSet ns/a does not tolerate x:NoSchedule"),
        ),
        (
            "x:NoSchedule",
            elsewhere,
            Some("the node selector or affinity of DaemonSet ns/a leaves the node out"),
        ),
        (
            "node.kubernetes.io/not-ready:NoSchedule",
            tolerating(&["t"]),
            None,
        ),
    ] {
        let mut world = World::new(&[T, other], [needing("t", daemon_set("a"))]);
        assert_eq!(world.add_daemon_set("a", spec).step(0).len(), 2);
        let found = world.verdicts[0].deadlock.as_ref().map(ToString::to_string);
        assert_eq!(found.as_deref(), deadlock);
    }
}

#[test]
fn agents_that_wait_on_each_other_are_a_deadlock_and_a_chain_is_not() {
    for (b_tolerates, deadlocked) in [(&["u"][..], true), (&["u", "t"], false)] {
        let gates = [needing("t", daemon_set("a")), needing("u", daemon_set("b"))];
        let mut world = World::new(&[T, "u:NoSchedule"], gates);
        world
            .add_daemon_set("a", tolerating(&["t"]))
            .add_daemon_set("b", tolerating(b_tolerates))
            .step(0);
        assert!(
            world
                .verdicts
                .iter()
                .all(|verdict| verdict.deadlock.is_some() == deadlocked)
        );
        assert_eq!(
            world.cause(),
            "DaemonSet ns/a does not tolerate u:NoSchedule"
        );
    }
}

#[test]
fn discovery_awaits_what_would_run_once_passing_taints_are_gone() {
    let taints = [
        T,
        "node.kubernetes.io/not-ready:NoSchedule",
        "u:NoSchedule",
        "team=a:NoSchedule",
    ];
    let all = json!({"allDaemonSets": {"exclude": ["ns/excluded"]}});
    let mut world = World::new(
        &taints,
        [
            needing("t", all),
            needing("u", json!({"label": {"key": "x"}})),
        ],
    );
    let elsewhere = json!({"nodeSelector": {"pool": "x"}, "tolerations": [{"operator": "Exists"}]});
    world.add_daemon_set("awaited", tolerating(&["t", "team"]));
    world.add_daemon_set("behind", tolerating(&["team"]));
    world.add_daemon_set("other-team", tolerating(&["t"]));
    world.add_daemon_set("excluded", tolerating(&[""]));
    world.add_daemon_set("elsewhere", elsewhere).step(0);
    let verdict = &world.verdicts[0];
    let unmet: Vec<_> = verdict.unmet().map(ToString::to_string).collect();
    assert_eq!(
        unmet,
        [
            "DaemonSet ns/awaited does not tolerate node.kubernetes.io/not-ready:NoSchedule, u:NoSchedule"
        ]
    );
    assert_eq!(verdict.checks[0].behind_gate, ["ns/behind"]);
    assert_eq!(verdict.deadlock, None);
    assert_eq!(
        world.add_daemon_pod("awaited", "awaited").step(1),
        taints[1..]
    );
}

#[test]
fn discovery_that_finds_nothing_holds() {
    for scope in [
        json!({"namespaces": ["other"]}),
        json!({"selector": {"matchLabels": {"app": "b"}}}),
    ] {
        let mut world = World::new(&[T], [needing("t", json!({"allDaemonSets": scope}))]);
        assert_eq!(
            world
                .add_daemon_set("a", tolerating(&["t"]))
                .add_daemon_pod("a", "a")
                .step(0),
            [T]
        );
        assert!(
            world
                .cause()
                .starts_with("allDaemonSets finds no DaemonSet")
        );
    }
}

#[test]
fn discovery_that_finds_nothing_closes_no_node() {
    let spec = json!({"requires": [{"allDaemonSets": {}}], "retaint": {"when": ["Failure"], "key": "degraded"}});
    let mut world = World::new(&[T], [gate("g", spec)]);
    assert_eq!(
        world
            .add_daemon_set("a", tolerating(&["t"]))
            .add_daemon_pod("a", "a")
            .step(0),
        OPEN
    );
    assert_eq!(world.step(100), OPEN);
}

#[test]
fn to_discovery_a_departed_gates_taint_is_passing_and_a_dry_runs_is_not() {
    let all = needing("t", json!({"allDaemonSets": {}}));
    let mut world = World::new(&[T, "x=taintgate:NoSchedule"], [all]);
    world
        .add_daemon_set("a", tolerating(&[""]))
        .add_daemon_pod("a", "a")
        .add_daemon_set("b", tolerating(&["t"]));
    let mut beside_dry_run = world.clone();
    world.node.state = Some(
        r#"{"version":1,"gates":{"gone":{"added":[{"key":"x","effect":"NoSchedule"}]}}}"#.into(),
    );
    assert_eq!(world.step(0), [T]);
    beside_dry_run
        .gates
        .push(gate("dry", json!({"taint": {"key": "x"}, "dryRun": true})));
    assert_eq!(beside_dry_run.step(0), ["x=taintgate:NoSchedule"]);
}
