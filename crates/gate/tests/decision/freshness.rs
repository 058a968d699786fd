//! Only live readiness counts.

use serde_json::json;
use taintgate_model::object::Agent;

use crate::world::*;

fn held_node() -> World {
    World::new(&[T], [gate("g", json!({}))])
}

#[test]
fn which_pods_count() {
    let (live, old) = (ready_pod("a", 0), ready_pod("a", -1));
    let stale = Some("a shows Ready from before the node joined or came back");
    let waiting = Agent {
        ready: false,
        reason: "ImagePullBackOff".into(),
        ..live.clone()
    };
    for (pod, cause) in [
        (live.clone(), None),
        (waiting, Some("a is in ImagePullBackOff")),
        (
            Agent {
                terminating: true,
                ..live
            },
            Some("a is terminating"),
        ),
        (old.clone(), stale),
        (
            Agent {
                ready_since: Some(at(0)),
                ..old.clone()
            },
            None,
        ),
        (
            Agent {
                started: Some(at(0)),
                ..old.clone()
            },
            None,
        ),
        (
            Agent {
                seen_to_change: Some(at(1)),
                ..old.clone()
            },
            stale,
        ),
        (
            Agent {
                seen_to_change: Some(at(3)),
                ..old
            },
            None,
        ),
    ] {
        let mut world = held_node();
        assert_eq!(world.step(2), [T]);
        let opened = world.set_pods([pod.clone()]).step(5).is_empty();
        assert_eq!(
            (!opened).then(|| world.cause()).as_deref(),
            cause,
            "{pod:?}"
        );
    }
}

#[test]
fn one_live_pod_is_enough_in_any_order() {
    let dying = Agent {
        terminating: true,
        ..ready_pod("a", 0)
    };
    assert_eq!(
        held_node()
            .set_pods([dying.clone(), ready_pod("b", 0)])
            .step(1),
        OPEN
    );
    assert_eq!(
        held_node().set_pods([ready_pod("b", 0), dying]).step(1),
        OPEN
    );
}

#[test]
fn a_silent_node_is_held_until_its_agent_reports_again() {
    let mut world = held_node();
    assert_eq!(world.agent_ready(1).report("Unknown").step(100), [T]);
    assert_eq!(
        world.cause(),
        "agent-1 shows Ready, but the node has stopped reporting"
    );
    assert_eq!(world.report("True").step(200), [T]);
    assert_eq!(world.agent_ready(200).step(210), OPEN);
}

#[test]
fn a_node_that_is_merely_not_ready_starts_no_epoch() {
    let mut world = held_node();
    assert_eq!(world.report("False").agent_ready(1).step(5), OPEN);
    assert_eq!(world.report("True").set_taints(&[T]).step(10), OPEN);
}

#[test]
fn a_reboot_makes_old_readiness_stale_but_first_sight_does_not() {
    let mut world = held_node();
    assert_eq!(world.agent_ready(1).step(10), OPEN);
    assert_eq!(world.boot("b2").set_taints(&[T]).step(20), [T]);
    assert_eq!(world.restart().step(21), OPEN);
}

#[test]
fn an_old_pod_is_believed_once_the_node_has_been_ready_for_a_minute() {
    let mut world = held_node();
    assert_eq!(world.agent_ready(-100).report("False").step(0), [T]);
    assert_eq!((world.step(500), world.wake), (vec![T.into()], None));
    assert_eq!(world.report("True").step(500), [T]);
    assert_eq!(world.wake, Some(at(560)));
    assert_eq!(world.step(559), [T]);
    assert_eq!(world.step(560), OPEN);
    assert_eq!(
        world.report("False").set_taints(&[T]).step(570),
        OPEN,
        "it stays believed"
    );
}

#[test]
fn a_new_node_under_an_old_name_starts_afresh() {
    let mut world = held_node();
    assert_eq!(world.agent_ready(1).step(100), OPEN);
    (world.node.uid, world.node.created) = ("uid-2".into(), Some(at(101)));
    assert_eq!(world.set_taints(&[T]).report("True").step(101), [T]);
}
