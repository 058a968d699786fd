//! Several gates on one node, dry runs, and gates that cannot be understood.

use serde_json::json;
use taintgate_gate::MaxNodes;

use crate::world::*;

#[test]
fn a_gate_lifts_its_key_or_only_one_effect_of_it() {
    let taints = ["a:NoSchedule", "t=1:NoExecute", T, "z:NoExecute"];
    let lifted = |spec| {
        World::new(&taints, [gate("g", spec)])
            .agent_ready(0)
            .step(0)
    };
    assert_eq!(lifted(json!({})), ["a:NoSchedule", "z:NoExecute"]);
    let one_effect = json!({"taint": {"key": "t", "effect": "NoExecute"}});
    assert_eq!(lifted(one_effect), ["a:NoSchedule", T, "z:NoExecute"]);
}

#[test]
fn a_shared_key_goes_only_when_every_gate_passes() {
    let label = gate("burn-in", json!({"requires": [{"label": {"key": "done"}}]}));
    let other_key = gate(
        "u",
        json!({"taint": {"key": "u"}, "requires": [{"label": {"key": "done"}}]}),
    );
    let mut world = World::new(
        &[T, "u:NoSchedule"],
        [gate("g", json!({})), label, other_key],
    );
    assert_eq!(world.agent_ready(0).step(0).len(), 2);
    assert_eq!(world.cause(), "gate burn-in holds the same taint");
    world.node.labels = [("done", "")].into_iter().collect();
    assert_eq!(world.step(1), OPEN);
    assert_eq!(world.writes, 1);
}

#[test]
fn a_dry_run_neither_holds_nor_releases_nor_writes() {
    let spec = json!({"dryRun": true, "timeout": {"after": "1m"}, "retaint": {"when": ["Reboot"]}});
    let mut world = World::new(&[T], [gate("dry", spec)]);
    world.step(0);
    assert_eq!(world.agent_ready(100).step(100), [T]);
    world.set_taints(&[]).step(101);
    assert_eq!(world.boot("b2").step(200), OPEN);
    assert!(world.verdicts[0].retaint.is_some());
    assert_eq!(world.writes, 0);

    let never = gate(
        "dry",
        json!({"dryRun": true, "requires": [{"label": {"key": "never"}}]}),
    );
    assert_eq!(
        World::new(&[T], [never, gate("g", json!({}))])
            .agent_ready(0)
            .step(0),
        OPEN
    );
}

#[test]
fn nothing_is_written_until_karpenter_has_registered_the_node() {
    let mut world = World::new(
        &[T, "karpenter.sh/unregistered:NoExecute"],
        [gate("g", json!({}))],
    );
    assert_eq!(world.agent_ready(0).step(0).len(), 2);
    assert_eq!(
        world.cause(),
        "waiting for Karpenter to lift karpenter.sh/unregistered"
    );
    assert_eq!(world.set_taints(&[T]).step(1), OPEN);
}

#[test]
fn an_invalid_gate_names_the_field_and_holds_its_nodes() {
    let label = json!({"label": {"key": "a"}});
    for (spec, field) in [
        (json!({"requires": []}), "spec.requires"),
        (json!({"requires": vec![&label; 33]}), "spec.requires"),
        (json!({"requires": [{}]}), "spec.requires[0]"),
        (json!({"requires": [{"http": {}}]}), "spec.requires[0].http"),
        (
            json!({"requires": [{"anyOf": [{"anyOf": [label]}]}]}),
            "spec.requires[0].anyOf",
        ),
        (
            json!({"requires": [{"pod": {"namespace": "a/b", "selector": {}}}]}),
            "spec.requires[0].pod.namespace",
        ),
        (
            json!({"nodeSelector": {"matchLabels": {"a,b": "c"}}}),
            "spec.nodeSelector.matchLabels",
        ),
        (
            json!({"nodeSelector": {"matchFields": []}}),
            "spec.nodeSelector.matchFields",
        ),
        (
            json!({"taint": {"key": "t", "effect": "Never"}}),
            "spec.taint.effect",
        ),
        (json!({"stableFor": 5}), "spec.stableFor"),
        (json!({"timeout": {"after": "0s"}}), "spec.timeout.after"),
        (
            json!({"retaint": {"when": ["Reboot"], "maxNodes": "101%"}}),
            "spec.retaint.maxNodes",
        ),
    ] {
        let invalid = gate("bad", spec);
        assert_eq!(invalid.policy.as_ref().unwrap_err().field, field);
        let other_key = gate("u", json!({"taint": {"key": "u"}}));
        let mut world = World::new(
            &[T, "u:NoSchedule"],
            [invalid, gate("g", json!({})), other_key],
        );
        assert_eq!(world.agent_ready(0).step(0), [T], "{field}");
    }
}

#[test]
fn no_gate_touches_a_key_that_kubernetes_manages() {
    let spec = json!({"taint": {"key": "node.kubernetes.io/not-ready"}});
    let mut world = World::new(
        &["node.kubernetes.io/not-ready:NoSchedule"],
        [gate("g", spec)],
    );
    world.gates[0].release_until = Some(Ok(at(100)));
    assert_eq!(world.agent_ready(0).step(0).len(), 1);
}

#[test]
fn a_percentage_rounds_down_to_at_least_one() {
    let caps = [0, 9, 19, 20, 1000].map(|nodes| MaxNodes::Percent(10).of(nodes));
    assert_eq!(caps, [1, 1, 1, 2, 100]);
}
