//! The checker's clauses and allowances, on small scripted histories.

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use taintgate_testkit::karpenter;

use super::*;
use crate::{
    history::{Outcome, Process, Version, Write},
    objects::STAMP,
};

const SHUT: &str = "gate.test/t:NoSchedule";
const OURS: &str = "gate.test/t=taintgate:NoSchedule";
const WATCHES: [&str; 3] = ["nodes", "taintgates", "agent"];

/// One controller, which is told of each change at once unless a watch is frozen.
struct Script {
    history: History,
    now: Timestamp,
    frozen: &'static str,
    boot: &'static str,
    pool: &'static str,
    deleting: bool,
}

impl Script {
    /// A gate with a cap of one, and the held node `a`.
    fn new() -> Self {
        let mut script = Self {
            history: History::default(),
            now: Timestamp::UNIX_EPOCH,
            frozen: "",
            boot: "first",
            pool: "red",
            deleting: false,
        };
        script.history.processes.push(Process::default());
        let requires = json!([{"pod": {"selector": {"matchLabels": {"app": "agent"}}}}]);
        let spec = json!({"taint": {"key": "gate.test/t"}, "requires": requires, "retaint": {"maxNodes": 1}});
        script.gate(json!({"spec": spec})).node("a", &[SHUT]);
        script
    }

    fn version<T: DeserializeOwned>(&mut self, object: Value) -> Version<T> {
        self.history.revision += 1;
        self.now += SignedDuration::from_millis(1);
        for watch in WATCHES.into_iter().filter(|watch| *watch != self.frozen) {
            let delivered = self.history.processes[0].delivered.entry(watch.into());
            delivered
                .or_default()
                .push((self.now, self.history.revision));
        }
        Version {
            revision: self.history.revision,
            at: self.now,
            object: serde_json::from_value(object).unwrap(),
        }
    }

    fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self
    }

    fn gate(&mut self, gate: Value) -> &mut Self {
        self.gate_named("g", gate)
    }

    fn gate_named(&mut self, name: &str, gate: Value) -> &mut Self {
        let version = self.version(gate);
        self.history
            .gates
            .entry(name.into())
            .or_default()
            .0
            .push(version);
        self
    }

    fn agent(&mut self, status: &str) -> &mut Self {
        let version = self.version(json!({
            "metadata": {"labels": {"app": "agent"}},
            "spec": {"nodeName": "a"},
            "status": {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": self.now}]},
        }));
        self.history
            .pods
            .entry("p".into())
            .or_default()
            .0
            .push(version);
        self
    }

    fn leader(&mut self, transitions: usize) -> &mut Self {
        let version = self.version(json!({"spec": {"leaseTransitions": transitions}}));
        self.history.lease.0.push(version);
        self
    }

    /// The world stores the node.
    fn node(&mut self, name: &str, taints: &[&str]) -> &mut Self {
        self.store(name, taints, self.now)
    }

    /// The controller writes the node.
    fn write(&mut self, name: &str, taints: &[&str]) -> &mut Self {
        self.history.processes[0].writes.push(Write {
            node: name.into(),
            sent: self.now,
            outcome: Outcome::Stored(self.history.revision + 1),
        });
        let node = self.history.nodes[name].at(self.history.revision).unwrap();
        self.store(name, taints, node.metadata.time(STAMP).unwrap())
    }

    /// The gate now replaces nodes, one in a row, that lack a label which none has.
    fn replacing(&mut self, generation: i64) -> &mut Self {
        let timeout = json!({"after": "1s", "action": "Replace", "maxReplaced": 1});
        let spec = json!({"taint": {"key": "gate.test/t"}, "requires": [{"label": {"key": "absent"}}], "timeout": timeout});
        self.gate(json!({"metadata": {"generation": generation}, "spec": spec}))
            .wait(10)
    }

    /// The controller deletes a held node.
    fn delete(&mut self, name: &str) -> &mut Self {
        self.deleting = true;
        self.write(name, &[SHUT]).deleting = false;
        self
    }

    fn store(&mut self, name: &str, taints: &[&str], stamp: Timestamp) -> &mut Self {
        let mut node = karpenter::node(name, self.pool, taints);
        node["metadata"]["deletionTimestamp"] = json!(self.deleting.then_some(self.now));
        node["metadata"]["annotations"] = json!({STAMP: stamp});
        node["status"]["nodeInfo"]["bootID"] = self.boot.into();
        let version = self.version(node);
        self.history
            .nodes
            .entry(name.into())
            .or_default()
            .0
            .push(version);
        self
    }

    /// The numbers of the promises that the writes break.
    fn broken(&self) -> Vec<u8> {
        let violations = writes(&self.history, 0).violations;
        violations.iter().map(|found| found.promise as u8).collect()
    }
}

const NONE: [u8; 0] = [];

#[test]
fn a_failed_agent_excuses_an_opening_only_until_the_controller_must_know() {
    for (frozen, paused, seconds, broken) in [
        ("", false, 2, &NONE[..]),
        ("", false, 4, &[1]),
        ("agent", false, 40, &NONE),
        ("nodes", false, 40, &[1]),
        ("", true, 40, &NONE),
    ] {
        let mut script = Script::new();
        script.agent("True").wait(10).frozen = frozen;
        let start = script.agent("False").now;
        let end = script.wait(seconds).now;
        script.history.processes[0]
            .pauses
            .extend(paused.then_some(start..end));
        assert_eq!(
            script.write("a", &[]).broken(),
            broken,
            "{frozen} {paused} {seconds}"
        );
    }
}

#[test]
fn a_status_from_before_a_reboot_counts_only_after_a_minute() {
    for (seconds, broken) in [(30, &[1][..]), (60, &NONE)] {
        let mut script = Script::new();
        script.agent("True").wait(10).boot = "second";
        script.node("a", &[SHUT]).wait(seconds).write("a", &[]);
        assert_eq!(script.broken(), broken);
    }
}

#[test]
fn a_deleted_gate_takes_only_what_it_added() {
    for (taint, broken) in [(SHUT, &[1][..]), (OURS, &NONE)] {
        let mut script = Script::new();
        script.node("a", &[taint]).gate(Value::Null).write("a", &[]);
        assert_eq!(script.broken(), broken);
    }
}

#[test]
fn a_gate_speaks_for_its_key_only_once_no_other_has_come_or_gone_for_a_while() {
    let other = |requires| json!({"metadata": {"uid": "other"}, "spec": {"taint": {"key": "gate.test/t"}, "requires": requires}});
    for (seconds, broken) in [(1, &[5][..]), (3, &NONE)] {
        let mut deleted = Script::new();
        deleted.gate_named("other", other(json!([{"label": {"key": "absent"}}])));
        deleted
            .agent("True")
            .wait(10)
            .gate_named("other", Value::Null);
        assert_eq!(deleted.wait(seconds).write("a", &[]).broken(), broken);

        let mut applied = Script::new();
        applied
            .gate(Value::Null)
            .wait(10)
            .gate_named("other", other(json!([])));
        assert_eq!(applied.wait(seconds).write("a", &[]).broken(), broken);
    }
    assert_eq!(Script::new().agent("True").write("a", &[]).broken(), NONE);
}

#[test]
fn a_foreign_taint_may_not_be_lost_revived_moved_or_changed() {
    let [x, y] = ["x:NoSchedule", "y:NoSchedule"];
    for (written, broken) in [
        (&[x, y][..], &NONE[..]),
        (&[x], &[2]),
        (&[x, y, "z:NoSchedule"], &[2]),
        (&[y, x], &[2]),
        (&[x, "y=other:NoSchedule"], &[2, 2]),
    ] {
        let mut script = Script::new();
        script
            .agent("True")
            .node("a", &[x, SHUT, y])
            .write("a", written);
        assert_eq!(script.broken(), broken, "{written:?}");
    }
}

#[test]
fn only_a_recent_change_of_leader_stretches_the_cap_and_only_by_one() {
    for (seconds, nodes, broken) in [
        (10, 1, &NONE[..]),
        (10, 2, &[3]),
        (1, 2, &NONE),
        (1, 3, &[3]),
    ] {
        let (mut script, names) = (Script::new(), &["b", "c", "d"][..nodes]);
        for name in names {
            script.node(name, &[]);
        }
        script.leader(0).wait(10).leader(1).wait(seconds);
        for name in names {
            script.write(name, &[OURS]);
        }
        assert_eq!(script.broken(), broken, "{seconds} {nodes}");
    }
}

#[test]
fn only_a_ready_node_is_overdue() {
    let mut script = Script::new();
    assert_eq!(still_held(&script.agent("False").history), []);
    assert_eq!(still_held(&script.agent("True").history).len(), 1);
    assert_eq!(still_held(&script.write("a", &[]).history), []);
}

#[test]
fn only_a_pass_in_the_pool_or_a_new_spec_allows_more_deletions() {
    let second_deletion = |between: fn(&mut Script)| {
        let mut script = Script::new();
        between(script.replacing(1).delete("a"));
        let broken = script.node("b", &[SHUT]).wait(10).delete("b").broken();
        broken.contains(&6)
    };
    assert!(second_deletion(|_| {}));
    assert!(second_deletion(|script| _ = script.leader(1)));
    assert!(second_deletion(
        |script| _ = script.node("c", &[SHUT]).node("c", &[])
    ));
    assert!(!second_deletion(
        |script| _ = script.node("c", &[SHUT]).write("c", &[])
    ));
    assert!(!second_deletion(|script| _ = script.replacing(2)));
    assert!(!second_deletion(|script| script.pool = "blue"));
}

#[test]
fn a_node_that_has_opened_or_that_no_gate_replaces_may_not_be_deleted() {
    assert_eq!(Script::new().replacing(1).delete("a").broken(), NONE);
    assert_eq!(Script::new().wait(10).delete("a").broken(), [7]);
    let mut script = Script::new();
    script
        .node("a", &[])
        .node("a", &[SHUT])
        .replacing(1)
        .delete("a");
    assert_eq!(script.broken(), [7]);
}

#[test]
fn a_workload_is_excused_only_if_it_has_just_been_bound() {
    for (seconds, broken) in [(1, &NONE[..]), (4, &[8])] {
        let mut script = Script::new();
        script.replacing(1).agent("True").wait(seconds).delete("a");
        assert_eq!(script.broken(), broken);
    }
}
