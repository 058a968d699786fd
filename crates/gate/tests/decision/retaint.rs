//! Closing an open node again, and cleaning up afterwards.

use serde_json::{Value, json};
use taintgate_gate::{CapState, Health, Source};

use crate::world::*;

/// A node that the gate opened at second 1.
fn opened(overrides: Value) -> World {
    let mut world = World::new(&[T], [gate("g", overrides)]);
    assert_eq!(world.agent_ready(1).step(1), OPEN);
    assert_eq!(world.writes, 1);
    world
}

fn on(trigger: &str) -> World {
    opened(json!({"retaint": {"when": [trigger]}}))
}

/// A node that failed at second 10 and was closed at second 40.
fn closed(overrides: Value) -> World {
    let mut world = opened(overrides);
    world.agent_failing().step(10);
    assert_eq!(world.step(40).len(), 1);
    world
}

#[test]
fn a_reboot_closes_the_node_until_the_new_boot_is_ready() {
    let mut world = on("Reboot");
    assert_eq!(world.boot("b2").step(100), [OURS]);
    assert_eq!(
        world.restart().step(101),
        [OURS],
        "the epoch is stored with the taint"
    );
    assert_eq!(world.agent_failing().step(110), [OURS]);
    assert_eq!(world.agent_ready(120).step(120), OPEN);
    assert_eq!(world.restart().step(130), OPEN);
    assert_eq!(world.writes, 3);
}

#[test]
fn a_reboot_while_the_controller_was_down_counts() {
    assert_eq!(on("Reboot").restart().boot("b2").step(1000), [OURS]);
}

#[test]
fn an_open_node_has_its_boot_id_written_once() {
    let mut world = World::new(&[], [gate("g", json!({"retaint": {"when": ["Reboot"]}}))]);
    assert_eq!(world.step(0), OPEN);
    world.restart().step(1);
    assert_eq!(world.writes, 1);
    assert_eq!(world.restart().boot("b2").step(2), [OURS]);
}

#[test]
fn each_trigger_ignores_the_other() {
    let mut world = on("Reboot");
    world.agent_failing().step(10);
    assert_eq!(world.step(1000), OPEN);
    let mut world = on("Failure");
    world.boot("b2").step(10);
    assert_eq!(world.step(50), OPEN);
}

#[test]
fn a_failure_must_last() {
    let mut world = on("Failure");
    world.agent_failing().step(10);
    world.agent_ready(20).step(20);
    world.agent_failing().step(30);
    assert_eq!(world.wake, Some(at(60)));
    assert_eq!(world.restart().step(59), OPEN);
    assert_eq!(
        world.step(88),
        OPEN,
        "the wait starts again with the process"
    );
    assert_eq!(world.step(89), [OURS]);
}

#[test]
fn a_broken_watch_is_no_failure() {
    let mut world = on("Failure");
    world
        .facts
        .health
        .insert(Source::Pods(agents()), Health::Failed("denied".into()));
    world.agent_failing().step(10);
    assert_eq!(world.step(1000), OPEN);
}

#[test]
fn a_node_opened_by_timeout_or_by_hand_does_not_flap() {
    let spec =
        json!({"retaint": {"when": ["Failure"]}, "timeout": {"after": "1m", "action": "Release"}});
    for by_hand in [false, true] {
        let mut world = closed(spec.clone());
        if by_hand {
            world.set_taints(&[]).step(50);
        }
        assert_eq!(world.step(100), OPEN);
        assert_eq!(world.step(200), OPEN);
        world.restart().step(300);
        assert_eq!(world.step(400), OPEN);
        world.agent_ready(500).step(500);
        world.agent_failing().step(510);
        assert_eq!(world.step(540), [OURS], "having passed, it can fail again");
    }
}

#[test]
fn the_added_taint_has_its_own_key_and_never_takes_no_execute_by_default() {
    let spec = json!({"taint": {"key": "t"}, "retaint": {"when": ["Failure"], "key": "degraded"}});
    let mut world = closed(spec);
    assert_eq!(world.step(41), ["degraded=taintgate:NoSchedule"]);
    assert_eq!(world.agent_ready(50).step(50), OPEN);
    assert_eq!(
        world
            .set_taints(&["degraded=mine:NoSchedule"])
            .step(60)
            .len(),
        1
    );

    let spec =
        json!({"taint": {"key": "t", "effect": "NoExecute"}, "retaint": {"when": ["Reboot"]}});
    let mut world = World::new(&["t:NoExecute"], [gate("g", spec)]);
    world.agent_ready(1).step(1);
    assert_eq!(world.boot("b2").step(10), [OURS]);
    assert_eq!(world.agent_ready(20).step(20), OPEN);
}

#[test]
fn a_reboot_waits_for_room_until_the_new_boot_passes() {
    let mut world = on("Reboot");
    world.room = CapState::Full;
    assert_eq!(world.boot("b2").step(100), OPEN);
    assert!(world.verdicts[0].limited);

    let mut recovered = world.clone();
    recovered.agent_ready(105).step(105);
    (world.room, recovered.room) = (CapState::Free, CapState::Free);
    assert_eq!(world.restart().step(110), [OURS]);
    assert_eq!(recovered.restart().step(110), OPEN);
}

#[test]
fn the_cap_never_blocks_a_removal() {
    let mut world = closed(json!({"retaint": {"when": ["Failure"]}}));
    world.room = CapState::Full;
    assert_eq!(world.agent_ready(50).step(50), OPEN);
}

#[test]
fn nothing_is_added_under_an_emergency_release() {
    let mut world = opened(json!({"retaint": {"when": ["Reboot", "Failure"]}}));
    world.gates[0].release_until = Some(Ok(at(1000)));
    world.boot("b2").agent_failing().step(10);
    assert_eq!(world.step(999), OPEN);
    assert_eq!(world.step(1000), [OURS]);
}

#[test]
fn a_gate_that_leaves_takes_only_its_own_taints() {
    let spec = json!({"retaint": {"when": ["Failure"], "key": "degraded"}});
    let elsewhere = gate(
        "g",
        json!({"nodeSelector": {"matchLabels": {"pool": "other"}}}),
    );
    for (gates, restart, damage) in [
        (vec![], true, false),
        (vec![], false, true),
        (vec![elsewhere], true, false),
    ] {
        let mut world = closed(spec.clone());
        world
            .node
            .taints
            .extend([T, "dedicated=taintgate:NoSchedule"].map(taint));
        world.gates = gates;
        if restart {
            world.restart();
        }
        if damage {
            world.node.state = Some("{".into());
        }
        assert_eq!(world.step(50), [T, "dedicated=taintgate:NoSchedule"]);
        assert!(damage || world.node.state.is_none());
    }
}

#[test]
fn a_gate_that_drops_retaint_still_holds_what_it_added() {
    let mut world = closed(json!({"retaint": {"when": ["Failure"], "key": "degraded"}}));
    world.gates = vec![gate("g", json!({}))];
    assert_eq!(world.restart().step(50).len(), 1);
    assert_eq!(world.agent_ready(60).step(60), OPEN);
}

#[test]
fn the_annotation_cannot_claim_a_taint_that_lacks_our_value() {
    let forged = r#"{"version":1,"gates":{"gone":{"added":[{"key":"x","effect":"NoSchedule"},{"key":"t","effect":"NoSchedule"}]}}}"#;
    let mut world = World::new(&["x=1:NoSchedule", OURS], [gate("g", json!({}))]);
    world.node.state = Some(forged.into());
    assert_eq!(world.step(0), ["x=1:NoSchedule", OURS]);
}

#[test]
fn the_stored_version_1_fixture_is_acted_on() {
    let mut world = World::new(&["example.com/gpu-degraded=taintgate:NoSchedule"], []);
    world.node.state = Some(include_str!("../fixtures/state-v1.json").into());
    assert_eq!(world.step(0), OPEN);
}

#[test]
fn a_capped_reboot_is_not_forgiven_before_stable_for() {
    let spec = json!({"requires": [{"condition": {"type": "Ready"}}], "stableFor": "1m", "retaint": {"when": ["Reboot"]}});
    let mut world = World::new(&[], [gate("g", spec)]);
    world.room = CapState::Full;
    world.step(0);
    world.boot("b2").step(100);
    assert_eq!(
        (world.verdicts[0].limited, world.wake),
        (true, Some(at(160)))
    );
    world.room = CapState::Free;
    assert_eq!(world.report("False").step(110), [OURS]);
}

#[test]
fn the_first_boot_id_is_stored_together_with_having_passed() {
    let mut world = World::new(
        &[],
        [gate(
            "g",
            json!({"retaint": {"when": ["Reboot", "Failure"]}}),
        )],
    );
    for health in [Health::Syncing, Health::Synced] {
        world.facts.health.insert(Source::Pods(agents()), health);
        world.agent_ready(0).step(1);
    }
    world.restart().agent_failing().step(10);
    assert_eq!((world.step(40), world.writes), (vec![OURS.into()], 2));
}
