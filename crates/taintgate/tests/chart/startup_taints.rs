//! The policy that taints nodes as they register.

use serde_json::{Value, json};
use taintgate_testkit::{ControlPlane, eventually, helm, kubelet};

use crate::support::*;

#[test]
fn a_node_registers_with_the_startup_taint_and_stays_open_once_it_is_lifted() {
    let plane = ControlPlane::start_with(&helm::MUTATING_POLICIES);
    let api = &plane.api;
    let system = json!({"mode": "system"});
    let gpu =
        json!({"key": "gpu", "value": "true", "effect": "NoExecute", "nodeSelector": {"gpu": "1"}});
    let values = json!({
        "gates": {"t": gate(json!({}))},
        "startupTaints": [{"key": "example.com/t", "nodeSelector": system}, gpu],
    });
    let notes = plane.install_chart(&values).unwrap();
    assert!(notes.contains("the taint gpu, and no gate"), "{notes}");
    assert!(!notes.contains("the taint example.com/t"), "{notes}");

    let registered = |labels: &Value, taints: &[&str]| {
        let answer = api.call(
            "POST",
            "/api/v1/nodes?dryRun=All",
            &kubelet::node("trial", labels, taints),
        );
        let mut taints = kubelet::taints_of(&answer.map_err(|refusal| refusal.1)?);
        // Policies run in no promised order.
        taints.sort();
        Ok::<_, String>(taints)
    };
    let both = with(system.clone(), json!({"gpu": "1"}));
    eventually("both policies are in force", || {
        registered(&both, &[]).is_ok_and(|taints| taints == [T, "gpu=true:NoExecute"])
    });
    let (addons, own, other_effect) = (
        "CriticalAddonsOnly=true:NoSchedule",
        "example.com/t=own:NoSchedule",
        "example.com/t:PreferNoSchedule",
    );
    for (labels, given, expected) in [
        (&system, &[][..], &[T][..]),
        (&system, &[addons], &[addons, T]),
        (&system, &[own], &[own]),
        (&system, &[other_effect], &[T, other_effect]),
        (&json!({"mode": "user"}), &[], &[]),
    ] {
        assert_eq!(
            registered(labels, given).unwrap(),
            expected,
            "{labels} {given:?}"
        );
    }

    // No pod of ours runs yet, and the first version that anyone can see has the taint.
    let node = api.create("/api/v1/nodes", &kubelet::node("n", &system, &[]));
    assert_eq!(kubelet::taints_of(&node), [T]);
    let mut controller = run_installed(&plane, &account(&plane));
    api.set_label("n", "ok", Some(""));
    await_taints(&plane, "n", &[]);
    controller.process.kill();
    api.set_label("n", "later", Some(""));
    assert!(api.taints("n").is_empty());

    let values = with(values, json!({"startupTaints": [{"key": "example.com/t"}]}));
    plane.install_chart(&values).unwrap();
    eventually("with no selector, every node gets it", || {
        registered(&json!({}), &[]).is_ok_and(|taints| taints == [T])
    });
}
