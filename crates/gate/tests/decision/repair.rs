//! A node past its timeout: the condition for repair tools, `Replace`, and the latch.

use serde_json::{Value, json};
use taintgate_gate::{Gate, Health, Latch, NotReplaced, Source, TIMED_OUT_REASON, Tripped};
use taintgate_model::object::{Node, NodeCondition};

use crate::world::*;

fn replacing(overrides: Value) -> Gate {
    let mut spec = overrides;
    spec["timeout"] = json!({"after": "60s", "action": "Replace", "maxReplaced": 2});
    gate("g", spec)
}

/// A node of Karpenter's pool `p`, held since second 0 for an agent that fails.
fn dead() -> World {
    let mut world = World::new(&[T], [replacing(json!({}))]);
    world.node.has_karpenter_finalizer = true;
    world.node.labels = [("karpenter.sh/nodepool", "p")].into_iter().collect();
    world.agent_failing().step(0);
    world
}

fn fate(world: &mut World, second: i64) -> Option<Result<(), NotReplaced>> {
    world.step(second);
    world.verdicts[0].replace.clone()
}

#[test]
fn a_node_is_replaced_only_once_it_is_late_and_stays_held() {
    let mut world = dead();
    assert_eq!(fate(&mut world, 59), None);
    assert_eq!(fate(&mut world, 60), Some(Ok(())));
    assert_eq!(world.step(61), [T]);
    assert_eq!(fate(world.agent_ready(62), 62), None);
}

#[test]
fn each_doubt_spares_the_node() {
    type Change = fn(&mut World);
    let cases: [(Change, Option<NotReplaced>); 12] = [
        (
            |w| w.node.has_karpenter_finalizer = false,
            Some(NotReplaced::NoFinalizer),
        ),
        (
            |w| w.node.terminating = true,
            Some(NotReplaced::Terminating),
        ),
        (
            |w| w.node.labels = [("karpenter.sh/initialized", "true")].into_iter().collect(),
            Some(NotReplaced::Initialized),
        ),
        (|w| _ = w.set_taints(&[OURS]), Some(NotReplaced::Retainted)),
        (
            |w| _ = w.set_taints(&[T, "karpenter.sh/unregistered:NoExecute"]),
            Some(NotReplaced::Unsettled),
        ),
        (
            |w| _ = w.facts.changing_keys.insert("t".into()),
            Some(NotReplaced::Unsettled),
        ),
        (
            |w| w.facts.crd_terminating = true,
            Some(NotReplaced::Unsettled),
        ),
        (|w| w.gates[0].dry_run = true, Some(NotReplaced::DryRun)),
        (
            |w| {
                _ = w
                    .facts
                    .health
                    .insert(Source::Pods(agents()), Health::Failed("403".into()))
            },
            Some(NotReplaced::NoFailure),
        ),
        (
            |w| w.agent_ready(1).gates = vec![replacing(json!({"stableFor": "1h"}))],
            Some(NotReplaced::NoFailure),
        ),
        (
            |w| {
                _ = w
                    .facts
                    .health
                    .insert(Source::Pods(agents()), Health::Syncing)
            },
            None,
        ),
        (|w| w.gates[0].release_until = Some(Ok(at(999))), None),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut world = dead();
        change(&mut world);
        assert_eq!(fate(&mut world, 60), expected.map(Err), "case {index}");
    }
}

#[test]
fn a_node_is_spared_if_a_new_one_would_be_held_too() {
    let set = |name| json!({"daemonSet": {"namespace": "ns", "name": name}});
    let (label, futile) = (json!({"label": {"key": "ok"}}), Err(NotReplaced::Futile));
    for (requires, expected) in [
        (json!([set("runs")]), Ok(())),
        (json!([set("missing"), label]), futile.clone()),
        (json!([set("elsewhere")]), futile.clone()),
        (
            json!([{"anyOf": [set("missing"), set("missing-too")]}]),
            futile,
        ),
        (json!([{"anyOf": [set("missing"), label]}]), Ok(())),
    ] {
        let mut world = dead();
        world.gates = vec![replacing(json!({"requires": requires}))];
        let everywhere = json!([{"operator": "Exists"}]);
        world.add_daemon_set("runs", json!({"tolerations": everywhere}));
        world.add_daemon_set(
            "elsewhere",
            json!({"tolerations": everywhere, "nodeSelector": {"a": "b"}}),
        );
        assert_eq!(fate(&mut world, 60), Some(expected), "{requires}");
    }
}

#[test]
fn a_node_that_has_opened_is_spared_when_its_taint_is_put_back() {
    for by_hand in [false, true] {
        let mut world = dead();
        match by_hand {
            true => world.set_taints(&[]),
            false => world.agent_ready(1),
        };
        assert_eq!((world.step(1).len(), world.writes), (0, 1));
        world.gates[0].uid = "made-again".into();
        world.restart().agent_failing().set_taints(&[T]).step(2);
        assert_eq!(fate(&mut world, 100), Some(Err(NotReplaced::HadOpened)));
        world.agent_ready(101).step(101);
        assert!(!world.verdicts[0].is_new_and_passes);
    }
    let mut new = dead();
    new.agent_ready(1).step(1);
    assert!(new.verdicts[0].is_new_and_passes);
}

#[test]
fn a_node_that_karpenter_has_yet_to_taint_has_not_opened() {
    let mut world = World::new(&[], [replacing(json!({}))]);
    world.agent_failing().step(0);
    world.node.has_karpenter_finalizer = true;
    world.set_taints(&[T]).step(1);
    assert_eq!(fate(&mut world, 61), Some(Ok(())));
}

fn node(uid: &str, pool: &str) -> Node {
    let labels = [("karpenter.sh/nodepool", pool)].into_iter().collect();
    Node {
        uid: uid.into(),
        resource_version: "1".into(),
        labels,
        ..Node::default()
    }
}

#[test]
fn the_latch_counts_each_pools_deletions_until_they_are_cleared() {
    let (mut world, mut latch) = (dead(), Latch::new(1));
    let mut fate_under = |latch: &Latch| {
        world.facts.latches.insert("g".into(), latch.clone());
        fate(&mut world, 60).unwrap()
    };
    for (uid, pool) in [("x", "other"), ("y", "other"), ("a", "p"), ("a", "p")] {
        assert!(latch.reserve(&node(uid, pool), 2, "", at(0)));
    }
    assert_eq!(fate_under(&latch), Ok(()));
    assert!(latch.reserve(&node("b", "p"), 2, "", at(0)));
    assert!(!latch.reserve(&node("c", "p"), 2, "", at(0)));
    assert_eq!(
        (fate_under(&latch), latch.tripped(2)),
        (Err(NotReplaced::Reserved), vec![])
    );

    assert!(latch.settle(&"a".into(), None));
    assert!(latch.settle(&"b".into(), Some(&node("a-namesake", "p"))));
    let tripped = Tripped {
        pool: "p".into(),
        max: 2,
    };
    assert_eq!(
        fate_under(&latch),
        Err(NotReplaced::Tripped(tripped.clone()))
    );
    assert_eq!(latch.tripped(2), [tripped]);
    latch.clear(|uid| uid == "a");
    assert_eq!(fate_under(&latch), Ok(()));
}

#[test]
fn a_place_is_given_back_only_once_its_deletion_cannot_happen() {
    let (mut latch, mut live) = (Latch::new(1), node("a", "p"));
    assert!(latch.reserve(&live, 1, "", at(0)));
    assert!(!latch.settle(&live.uid, Some(&live)));
    assert_eq!(latch.entries().len(), 1);
    live.resource_version = "2".into();
    assert!(!latch.settle(&live.uid, Some(&live)));
    assert_eq!(latch.entries(), []);
}

#[test]
fn the_status_keeps_all_that_counts_and_ten_more() {
    let mut latch = Latch::new(1);
    for uid in (0..50).map(|n| n.to_string()) {
        latch.clear(|uid| uid != "0");
        assert!(latch.reserve(&node(&uid, "p"), 2, "", at(0)));
        latch.settle(&uid.into(), None);
    }
    let kept: Vec<usize> = latch
        .entries()
        .iter()
        .map(|entry| entry.uid.parse().unwrap())
        .collect();
    assert_eq!(kept, Vec::from_iter([0].into_iter().chain(39..50)));
}

fn marking(name: &str, after: &str) -> Gate {
    gate(
        name,
        json!({"taint": {"key": name}, "timeout": {"after": after, "condition": "Failed"}}),
    )
}

/// Steps, writes the condition, and returns the status that was written, if one was.
fn mark(world: &mut World, second: i64) -> Option<bool> {
    world.step(second);
    let status = world.pass().conditions.pop()?.timed_out.is_some();
    let (text, reason) = if status {
        ("True", TIMED_OUT_REASON)
    } else {
        ("False", "")
    };
    let condition = NodeCondition {
        kind: "Failed".into(),
        status: text.into(),
        reason: reason.into(),
    };
    world.node.conditions = [world.node.conditions[0].clone(), condition].into();
    assert_eq!(world.pass().conditions, []);
    Some(status)
}

fn marked() -> World {
    let mut world = World::new(&[T], [marking("t", "2s")]);
    assert_eq!(
        [0, 1, 2].map(|second| mark(&mut world, second)),
        [None, None, Some(true)]
    );
    world
}

#[test]
fn the_condition_is_true_from_the_deadline_through_a_restart_until_the_node_opens() {
    let mut world = marked();
    world
        .restart()
        .facts
        .health
        .insert(Source::Pods(agents()), Health::Syncing);
    assert_eq!(mark(&mut world, 3), None);
    world
        .facts
        .health
        .insert(Source::Pods(agents()), Health::Synced);
    assert_eq!(mark(&mut world, 3), None);
    assert_eq!(mark(world.agent_ready(4), 4), Some(false));

    let mut prompt = World::new(&[T], [marking("t", "2s")]);
    assert_eq!(mark(prompt.agent_ready(1), 1), None);
}

#[test]
fn the_condition_does_not_outlive_the_gates_word() {
    for gates in [
        vec![],
        vec![marking("t", "1h")],
        vec![gate("t", json!({}))],
        vec![Gate {
            dry_run: true,
            ..marking("t", "2s")
        }],
    ] {
        let mut world = marked();
        world.gates = gates;
        assert_eq!(mark(&mut world, 3), Some(false));
    }
}

#[test]
fn gates_may_share_a_condition_and_one_that_is_blind_sets_none() {
    let mut world = World::new(
        &[T, "u:NoSchedule"],
        [marking("t", "2s"), marking("u", "2s")],
    );
    world
        .facts
        .health
        .insert(Source::Pods(agents()), Health::Failed("403".into()));
    assert_eq!([0, 2].map(|second| mark(&mut world, second)), [None; 2]);
    world
        .facts
        .health
        .insert(Source::Pods(agents()), Health::Synced);
    assert_eq!(mark(&mut world, 3), Some(true));
    assert_eq!(mark(world.set_taints(&["u:NoSchedule"]), 4), None);
    assert_eq!(mark(world.set_taints(&[]), 5), Some(false));
}
