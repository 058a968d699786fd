//! `stableFor`, `timeout`, `release-until`, and the annotation that carries them over a restart.

use serde_json::json;
use taintgate_gate::{Health, Pass, Source};

use crate::world::*;

fn with_timeout(action: &str) -> World {
    World::new(
        &[T],
        [gate(
            "g",
            json!({"timeout": {"after": "10m", "action": action}}),
        )],
    )
}

#[test]
fn a_flap_resets_stable_for() {
    let mut world = World::new(&[T], [gate("g", json!({"stableFor": "5s"}))]);
    assert_eq!(world.agent_ready(0).step(0), [T]);
    assert_eq!(world.agent_failing().step(2), [T]);
    assert_eq!(world.agent_ready(10).step(10), [T]);
    assert_eq!(world.wake, Some(at(15)));
    assert_eq!(world.cause(), "the requirements hold, but not yet for 5s");
    assert_eq!(world.step(14), [T]);
    assert_eq!(world.step(15), OPEN);
    assert_eq!(world.writes, 1);
}

#[test]
fn stable_for_starts_again_with_the_process_and_with_the_taint() {
    let mut world = World::new(&[T], [gate("g", json!({"stableFor": "5s"}))]);
    world.agent_ready(0).step(0);
    assert_eq!(world.restart().step(5), [T]);
    assert_eq!(world.step(10), OPEN);
    assert_eq!(world.set_taints(&[T]).step(100), [T]);
    assert_eq!(world.step(105), OPEN);
}

#[test]
fn a_short_hold_costs_one_write_and_leaves_no_annotation() {
    let mut world = with_timeout("Hold");
    world.step(0);
    assert_eq!(world.agent_ready(9).step(9), OPEN);
    assert_eq!((world.writes, world.node.state), (1, None));
}

#[test]
fn a_timeout_survives_a_restart() {
    for (action, outcome) in [("Hold", &[T][..]), ("Release", &[])] {
        let mut world = with_timeout(action);
        world.agent_failing().step(0);
        assert_eq!(world.wake, Some(at(10)));
        world.step(10);
        world.restart().step(300);
        assert_eq!((world.writes, world.wake), (1, Some(at(600))));
        assert_eq!(world.step(599), [T]);
        assert!(!world.verdicts[0].timed_out);
        assert_eq!(world.step(600), outcome);
        assert!(world.verdicts[0].timed_out);
    }
}

#[test]
fn a_timeout_runs_from_the_taint_and_not_from_the_node() {
    let mut world = with_timeout("Release");
    assert_eq!(world.step(5000), [T]);
    assert_eq!(world.step(5599), [T]);
    assert_eq!(world.step(5600), OPEN);
    assert_eq!(world.verdicts[0].pass, Some(Pass::Timeout));
    assert_eq!(
        world.set_taints(&[T]).step(5601),
        [T],
        "a taint put back starts a new hold"
    );
}

#[test]
fn a_hold_that_someone_else_ended_is_not_resumed() {
    let mut world = with_timeout("Release");
    world.step(0);
    world.step(10);
    world.set_taints(&[]).step(20);
    assert_eq!(world.node.state, None);
    assert_eq!(world.restart().set_taints(&[T]).step(1000), [T]);
}

#[test]
fn a_timeout_waits_for_the_lists() {
    let mut world = with_timeout("Release");
    world
        .facts
        .health
        .insert(Source::Pods(agents()), Health::Syncing);
    world.step(0);
    assert_eq!(world.step(600), [T]);
}

#[test]
fn a_forged_start_does_not_open_the_node() {
    let forged =
        r#"{"version":1,"gates":{"g":{"uid":"uid-g","heldSince":"2001-01-01T00:00:00Z"}}}"#;
    let mut new_node = with_timeout("Release");
    new_node.node.state = Some(forged.into());
    assert_eq!(new_node.step(599), [T], "no hold is older than its node");

    let mut old_node = with_timeout("Release");
    old_node.set_taints(&[]).step(5000);
    old_node.node.state = Some(forged.into());
    assert_eq!(
        old_node.set_taints(&[T]).step(5001),
        [T],
        "we saw the taint arrive"
    );
    assert_eq!(
        old_node.restart().step(5002),
        [T],
        "and corrected the record"
    );
}

#[test]
fn a_damaged_or_newer_annotation_blocks_nothing_and_is_left_alone() {
    let far_epoch = r#"{"version":1,"epoch":"9999-01-01T00:00:00Z"}"#;
    for text in [
        "",
        "{",
        "[]",
        r#"{"version":2,"gates":7}"#,
        r#"{"version":1,"gates":7}"#,
        far_epoch,
    ] {
        let mut world = with_timeout("Hold");
        world.node.state = Some(text.into());
        assert_eq!(world.agent_ready(0).step(1), OPEN, "{text}");
        assert!(text == far_epoch || world.node.state.as_deref() == Some(text));
    }
}

#[test]
fn release_until_opens_nodes_only_while_it_lasts() {
    let mut world = World::new(&[T], [gate("g", json!({}))]);
    world.gates[0].release_until = Some(Err("tomorrow".into()));
    assert_eq!(world.step(0), [T]);
    world.gates[0].release_until = Some(Ok(at(60)));
    assert_eq!(world.step(59), OPEN);
    assert_eq!(world.set_taints(&[T]).step(60), [T]);
}

#[test]
fn an_early_removal_is_reported_once_unless_our_watch_was_only_behind() {
    let early = |world: &World| {
        world.verdicts[0]
            .opened_early
            .as_ref()
            .map(ToString::to_string)
    };
    let mut world = World::new(&[T], [gate("g", json!({"dryRun": true}))]);
    world.agent_failing().step(0);
    world.set_taints(&[]).step(5);
    assert_eq!((early(&world), world.wake), (None, Some(at(6))));

    let mut lagging = world.clone();
    lagging.agent_ready(5).step(6);
    assert_eq!(early(&lagging), None);

    world.step(6);
    assert_eq!(early(&world).unwrap(), "agent-1 is in CrashLoopBackOff");
    world.step(7);
    assert_eq!(early(&world), None);
}

#[test]
fn stable_for_starts_again_after_a_gap_in_what_was_seen() {
    let mut world = World::new(&[T], [gate("g", json!({"stableFor": "5s"}))]);
    world.agent_ready(0).step(0);
    world.history.note_gap();
    assert_eq!(world.step(5), [T]);
    assert_eq!(world.step(10), OPEN);
}

#[test]
fn changing_a_gates_key_is_no_early_removal() {
    let mut world = World::new(&[T], [gate("g", json!({}))]);
    world.step(0);
    world.gates = vec![gate("g", json!({"taint": {"key": "u"}}))];
    world.step(1);
    world.step(2);
    assert_eq!(world.verdicts[0].opened_early, None);
}
