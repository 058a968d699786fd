//! What must hold after any history.

use proptest::{
    prelude::*,
    sample::{select, subsequence},
    test_runner::RngSeed,
};
use serde_json::json;
use taintgate_gate::{CapState, Gate, Trigger};
use taintgate_model::{object::Agent, taint::Taint};

use crate::world::*;

const TAINTS: [&str; 6] = [
    T,
    "t=1:NoExecute",
    "u:NoSchedule",
    "x=1:NoSchedule",
    "x:NoExecute",
    "y=taintgate:NoSchedule",
];

#[derive(Clone, Debug)]
enum Act {
    Taints(Vec<&'static str>),
    Pod {
        ready: bool,
        terminating: bool,
        age: i64,
    },
    Report(&'static str),
    Reboot,
    CapState(CapState),
    Annotate(&'static str),
    Restart,
    Wait,
}

fn histories(restarts: bool) -> impl Strategy<Value = Vec<(Act, i64)>> {
    let annotations = vec![
        "{",
        r#"{"version":9}"#,
        r#"{"version":1,"gates":{"z":{"added":[{"key":"x","effect":"NoExecute"}]}}}"#,
    ];
    let act = prop_oneof![
        3 => subsequence(TAINTS.to_vec(), 0..=6).prop_shuffle().prop_map(Act::Taints),
        4 => (prop::bool::weighted(0.7), prop::bool::weighted(0.2), select(vec![0, 0, 5, 500]))
            .prop_map(|(ready, terminating, age)| Act::Pod { ready, terminating, age }),
        2 => select(vec!["True", "True", "False", "Unknown"]).prop_map(Act::Report),
        1 => Just(Act::Reboot),
        1 => select(vec![CapState::Free, CapState::NotYet, CapState::Full]).prop_map(Act::CapState),
        1 => select(annotations).prop_map(Act::Annotate),
        1 => Just(if restarts { Act::Restart } else { Act::Wait }),
    ];
    prop::collection::vec((act, select(vec![1, 2, 11, 40])), 1..40)
}

fn gates() -> impl Strategy<Value = Vec<Gate>> {
    let spec = (
        select(vec!["t", "u"]),
        select(vec!["0s", "5s"]),
        prop::option::of(select(vec!["Hold", "Release"])),
        prop::option::of((
            subsequence(vec!["Reboot", "Failure"], 1..=2),
            select(vec!["t", "degraded"]),
        )),
        prop::bool::weighted(0.2),
    );
    let spec = spec.prop_map(|(key, stable, timeout, retaint, dry)| {
        json!({
            "taint": {"key": key},
            "stableFor": stable,
            "timeout": timeout.map(|action| json!({"after": "30s", "action": action})),
            "retaint": retaint.map(|(when, key)| json!({"when": when, "key": key, "after": "3s"})),
            "dryRun": dry,
        })
    });
    prop::collection::vec(spec, 1..4).prop_map(|specs| {
        specs
            .into_iter()
            .zip(["a", "b", "c"])
            .map(|(spec, name)| gate(name, spec))
            .collect()
    })
}

fn perform(world: &mut World, act: &Act, second: i64) {
    world.now = at(second);
    match act {
        Act::Taints(taints) => _ = world.set_taints(taints),
        &Act::Pod {
            ready,
            terminating,
            age,
        } => {
            world.set_pods([Agent {
                ready,
                terminating,
                ..ready_pod("a", second - age)
            }]);
        }
        Act::Report(status) => _ = world.report(status),
        Act::Reboot => _ = world.boot(&format!("boot-{second}")),
        Act::CapState(room) => world.room = *room,
        Act::Annotate(text) => world.node.state = Some((*text).into()),
        Act::Restart => _ = world.restart(),
        Act::Wait => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_second_pass_changes_nothing(gates in gates(), history in histories(true)) {
        let (mut world, mut second) = (World::new(&[T], gates), 0);
        for (act, wait) in history {
            second += wait;
            perform(&mut world, &act, second);
            // A reboot closes the node at once, even if the requirements then open it at once.
            let first = world.pass();
            if first.verdicts.iter().any(|verdict| verdict.retaint == Some(Trigger::Reboot)) {
                world.step(second);
            }
            prop_assert_eq!(world.pass().change, None);
        }
    }

    #[test]
    fn foreign_taints_survive_in_order(gates in gates(), history in histories(true)) {
        let foreign = |world: &World| -> Vec<Taint> {
            world.node.taints.iter().filter(|t| t.key == "x" || t.key == "y").cloned().collect()
        };
        let (mut world, mut second) = (World::new(&[T], gates), 0);
        for (act, wait) in history {
            second += wait;
            perform(&mut world, &act, second);
            for taint in world.node.taints.iter_mut().filter(|taint| taint.key == "x") {
                taint.time_added = Some("2020-01-01T00:00:00Z".into());
            }
            let before = foreign(&world);
            world.step(second);
            prop_assert_eq!(foreign(&world), before);
            let taints = &world.node.taints;
            prop_assert!(taints.iter().all(|a| taints.iter().filter(|b| a.same_slot(b)).count() == 1));
        }
    }

    /// Checked against a model that knows only the history.
    #[test]
    fn a_node_opens_on_live_readiness_and_on_nothing_else(history in histories(false)) {
        let mut world = World::new(&[T], [gate("g", json!({}))]);
        world.step(0);
        let (mut second, mut epoch, mut status, mut ready_since) = (0, 0, "True", Some(0));
        let (mut reported, mut settled) = (None, false);
        for (act, wait) in history {
            second += wait;
            settled |= ready_since.is_some_and(|since: i64| second >= since.max(epoch) + 60);
            if matches!(act, Act::Reboot) || matches!(act, Act::Report(new) if status == "Unknown" && new != status) {
                (epoch, settled) = (second, false);
            }
            match act {
                Act::Report(new) => {
                    (status, ready_since) = (new, (new == "True").then(|| ready_since.unwrap_or(second)));
                }
                Act::Pod { ready, terminating, age } => reported = (ready && !terminating).then_some(second - age),
                _ => {}
            }
            perform(&mut world, &act, second);
            let live = status != "Unknown" && reported.is_some_and(|when| when >= epoch || settled);
            let held = |world: &World| world.node.taints.iter().any(|taint| taint.key == "t");
            let was_held = held(&world);
            world.step(second);
            prop_assert_eq!(held(&world), was_held && !live);
        }
    }
}
