//! `condition.fresh`: a condition from before a reboot.

use serde_json::{Value, json};
use taintgate_model::object::NodeCondition;

use crate::world::*;

fn world(fresh: bool, retaint: Value) -> World {
    let requires = json!([{"condition": {"type": "Gpu", "fresh": fresh}}, {"pod": {"namespace": "ns", "selector": {"matchLabels": {"app": "agent"}}}}]);
    let mut world = World::new(
        &[T],
        [gate("g", json!({"requires": requires, "retaint": retaint}))],
    );
    let healthy = NodeCondition {
        kind: "Gpu".into(),
        status: "True".into(),
        ..NodeCondition::default()
    };
    world.node.conditions = [world.node.conditions[0].clone(), healthy].into();
    beat(&mut world, "first");
    world
}

fn opened(fresh: bool, when: Value) -> World {
    let mut world = world(fresh, json!({"when": when, "after": "0s"}));
    assert_eq!(world.agent_ready(0).step(1), OPEN);
    world
}

fn beat<'a>(world: &'a mut World, heartbeat: &str) -> &'a mut World {
    world.node.heartbeats = [("Gpu".into(), heartbeat.into())].into();
    world
}

#[test]
fn after_a_reboot_it_counts_only_once_it_is_reported_again() {
    assert_eq!(
        opened(false, json!(["Reboot"]))
            .boot("b2")
            .agent_ready(10)
            .step(10),
        OPEN
    );

    let mut world = opened(true, json!(["Reboot"]));
    assert_eq!(world.boot("b2").agent_ready(10).step(10), [OURS]);
    assert_eq!(world.step(3600), [OURS]);
    assert_eq!(
        world.cause(),
        "the node condition Gpu has not been reported since the node rebooted"
    );
    assert_eq!(beat(&mut world, "second").step(3601), OPEN);
    assert_eq!(world.writes, 3);
    assert!(!world.node.state.unwrap().contains("reboot"));
}

#[test]
fn a_restart_neither_forgets_the_reboot_nor_misses_a_heartbeat() {
    let mut world = opened(true, json!(["Reboot"]));
    assert_eq!(world.restart().boot("b2").agent_ready(10).step(10), [OURS]);
    assert_eq!(world.restart().step(100), [OURS]);
    assert_eq!(beat(&mut world, "second").restart().step(101), OPEN);
}

#[test]
fn a_heartbeat_does_not_count_for_a_later_boot() {
    for unseen in [false, true] {
        let mut world = opened(true, json!(["Reboot"]));
        assert_eq!(world.boot("b2").agent_failing().step(10), [OURS]);
        beat(&mut world, "second").step(11);
        if unseen {
            world.restart();
        }
        assert_eq!(world.boot("b3").agent_ready(20).step(20), [OURS]);
        assert_eq!(world.restart().agent_ready(100).step(100), [OURS]);
        assert_eq!(
            beat(&mut world, "third")
                .restart()
                .agent_ready(200)
                .step(200),
            OPEN
        );
    }
}

#[test]
fn it_holds_a_new_node_that_reboots_but_closes_no_open_one() {
    let mut new = world(true, Value::Null);
    assert_eq!(new.step(1), [T]);
    assert_eq!(new.boot("b2").agent_ready(10).step(10), [T]);
    assert_eq!(new.restart().step(100), [T]);
    assert_eq!(beat(&mut new, "second").step(101), OPEN);

    let mut open = opened(true, json!(["Failure"]));
    assert_eq!(open.boot("b2").agent_ready(10).step(10), OPEN);
    assert_eq!(open.step(3600), OPEN);
}

#[test]
fn a_held_nodes_reboot_is_noticed_although_no_controller_saw_it() {
    for retaint in [Value::Null, json!({"when": ["Reboot"]})] {
        let mut held = world(true, retaint);
        assert_eq!(
            (held.step(1).len(), held.step(2).len(), held.writes),
            (1, 1, 1)
        );
        assert_eq!(held.restart().boot("b2").agent_ready(10).step(10), [T]);
        assert_eq!(held.agent_ready(100).step(100), [T]);
        assert_eq!(beat(&mut held, "second").step(101), OPEN);
    }
}
