//! `--exec`: rolling through a pool.

use std::fs;

use serde_json::json;
use taintgate_testkit::{Process, eventually};

use crate::{
    case::{Case, finish},
    watcher::watch,
};

fn pool(name: &str, nodes: &[&str]) -> Case {
    let case = Case::new(name);
    nodes.iter().for_each(|node| case.join(node));
    case.deploy("web", 3, "500m");
    case
}

/// The script runs in the sandbox, and `$LOG` is a file of the case's there.
fn roll(case: &Case, flags: &str, script: &str) -> Process {
    case.spawn(
        case.command(&format!("drain -l case=@ --yes {flags} --exec"))
            .arg(script)
            .env("LOG", &case.name),
    )
}

fn log(case: &Case) -> Vec<String> {
    let text =
        fs::read_to_string(case.cluster.plane.sandbox.path().join(&case.name)).unwrap_or_default();
    text.lines()
        .map(|line| line.replace(&format!("{}-", case.name), ""))
        .collect()
}

#[test]
fn two_drains_at_once_run_the_command_once_for_each_node_and_shut_one_batch() {
    let case = pool("rolling", &["a1", "a2", "b1", "b2"]);
    let seen = watch(&case);
    let mut drains =
        [(); 2].map(|()| roll(&case, "--batch 2", r#"echo "$NODE" >> "$LOG"; sleep 2"#));
    assert_eq!(
        drains.each_mut().map(finish),
        [0, 0],
        "{}\n{}",
        drains[0].log(),
        drains[1].log()
    );
    let (mut nodes, seen) = (log(&case), seen());
    nodes.sort();
    assert_eq!(nodes, ["a1", "a2", "b1", "b2"]);
    assert_eq!((seen.most_shut, seen.down().len()), (2, 0));
    case.assert_nothing_is_left();
}

#[test]
fn a_failed_or_killed_run_carries_on_and_skips_finished_nodes() {
    let case = pool("resuming", &["a1", "a2", "b1"]);
    let script = r#"echo "$NODE" >> "$LOG"; case $(wc -l < "$LOG") in 2) exit 3;; 3) trap 'echo stopped >> "$LOG"; exit' TERM; echo started >> "$LOG"; sleep 300 & wait;; esac"#;
    let mut failed = roll(&case, "", script);
    assert_eq!(finish(&mut failed), 1);
    assert!(
        failed.log().contains("failed for node resuming-a2"),
        "{}",
        failed.log()
    );
    let shut = || {
        case.nodes()
            .iter()
            .map(|node| node["spec"]["unschedulable"] == true)
            .collect::<Vec<_>>()
    };
    assert_eq!(shut(), [false, true, false]);

    let mut killed = roll(&case, "", script);
    eventually("the command runs again", || log(&case).len() == 4);
    killed.kill();
    assert_eq!(finish(&mut roll(&case, "", script)), 0);
    assert_eq!(
        log(&case),
        ["a1", "a2", "a2", "started", "stopped", "a2", "b1"]
    );
    case.assert_nothing_is_left();
}

#[test]
fn a_node_comes_back_only_once_it_has_rebooted_and_its_gate_has_opened() {
    let case = pool("rebooting", &["a1", "b1"]);
    let (first, second) = (case.node("a1"), case.node("b1"));
    let spec = json!({"taint": {"key": "example.com/booting"}, "nodeSelector": {"matchLabels": {"case": case.name}}, "requires": [{"label": {"key": "case"}}]});
    let gate = json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": "boot"}, "spec": spec});
    case.api
        .create("/apis/taintgate.dev/v1alpha1/taintgates", &gate);
    let mut drain = roll(&case, "--wait-for-reboot", r#"echo "$NODE" >> "$LOG""#);
    let waits = |words: &str| {
        eventually(words, || drain.log().contains(words));
        assert_eq!(
            (log(&case), &case.api.node(&first)["spec"]["unschedulable"]),
            (vec!["a1".into()], &json!(true))
        );
    };
    waits("has not rebooted yet");
    assert_eq!(
        case.api.taints(&second),
        ["taintgate.dev/draining:PreferNoSchedule"]
    );
    case.api
        .set_taints(&first, &["example.com/booting:NoSchedule"]);
    case.api.reboot(&first, "boot-2");
    waits("is held by gate boot");
    case.api.set_taints(&first, &[]);
    eventually("the next node has its turn", || log(&case).len() == 2);
    case.api.reboot(&second, "boot-2");
    assert_eq!(finish(&mut drain), 0);
    case.assert_nothing_is_left();
}

#[test]
fn it_stops_before_a_batch_whose_outcome_has_got_worse() {
    let case = pool("worsening", &["a1", "b1"]);
    let mut drain = roll(
        &case,
        "",
        r#"echo "$NODE" >> "$LOG"; until [ -e "$LOG.go" ]; do sleep 0.1; done"#,
    );
    eventually("the first node has its turn", || log(&case).len() == 1);
    case.budget("late", "web", json!({"maxUnavailable": 0}));
    case.cluster.plane.sandbox.write("worsening.go", "");
    assert_eq!(finish(&mut drain), 1);
    assert!(
        drain.log().contains("the verdict is now Blocked"),
        "{}",
        drain.log()
    );
    assert_eq!(
        (log(&case).len(), case.ready("web")),
        (1, vec!["b1".into(); 3])
    );
}
