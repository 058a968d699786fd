//! What the real API server makes of the CRD, and of the gates that ship.

use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_gate::{Gate, missing_from_crd};
use taintgate_model::object::TaintGate;
use taintgate_testkit::repository;

use crate::bed::*;

#[test]
fn the_api_server_refuses_a_bad_gate_and_names_the_field() {
    let bed = Bed::with_gates([]);
    let label = json!({"label": {"key": "a"}});
    let key = |key: &str| json!({"taint": {"key": key}});
    let needs = |requirement: Value| json!({"requires": [requirement]});
    let cap = |cap: Value| json!({"retaint": {"when": ["Failure"], "maxNodes": cap}});
    let pods = |selector: Value| needs(json!({"pod": {"namespace": "a", "selector": selector}}));
    for (spec, expected) in [
        (json!({"requires": null}), "spec.requires: Required"),
        (json!({"requires": []}), "spec.requires"),
        (json!({"requires": vec![&label; 33]}), "spec.requires"),
        (
            json!({"requires": [{"anyOf": vec![&label; 32]}, label]}),
            "from 1 to 32 requirements",
        ),
        (needs(json!({})), "spec.requires[0]: Invalid value"),
        (
            needs(json!({"label": {"key": "a"}, "csiDriver": {"name": "b"}})),
            "must have exactly one of",
        ),
        (needs(json!({"anyOf": []})), "spec.requires[0].anyOf"),
        (
            needs(json!({"anyOf": [{"anyOf": [label]}]})),
            "spec.requires[0].anyOf[0]",
        ),
        (needs(json!({"pod": {}})), "spec.requires[0].pod.namespace"),
        (pods(json!({})), "spec.requires[0].pod.selector"),
        (
            pods(json!({"matchExpressions": [{"key": "a", "operator": "In"}]})),
            "In and NotIn need values",
        ),
        (
            pods(json!({"matchLabels": {"a": "b,c"}})),
            "spec.requires[0].pod.selector.matchLabels",
        ),
        (
            needs(json!({"daemonSet": {"namespace": "a", "name": ""}})),
            "spec.requires[0].daemonSet.name",
        ),
        (
            needs(json!({"allDaemonSets": {"exclude": ["bare"]}})),
            "spec.requires[0].allDaemonSets.exclude[0]",
        ),
        (
            needs(json!({"condition": {"type": "A", "status": true}})),
            "spec.requires[0].condition.status",
        ),
        (
            needs(json!({"resource": {"name": "a", "atLeast": "many"}})),
            "spec.requires[0].resource.atLeast",
        ),
        (
            needs(json!({"resource": {"name": "a", "atLeast": -1}})),
            "spec.requires[0].resource.atLeast",
        ),
        (
            needs(json!({"devices": {"driver": "a,spec.nodeName=b"}})),
            "spec.requires[0].devices.driver",
        ),
        (key(""), "spec.taint.key"),
        (key("a b"), "spec.taint.key"),
        (key(&"a".repeat(64)), "spec.taint.key"),
        (key(&format!("{}/a", "a".repeat(254))), "spec.taint.key"),
        (key("node.kubernetes.io/not-ready"), "Kubernetes manages"),
        (
            json!({"taint": {"key": "a", "effect": "NO_SCHEDULE"}}),
            "spec.taint.effect",
        ),
        (json!({"stableFor": "5"}), "spec.stableFor"),
        (json!({"stableFor": "-5s"}), "must be a duration"),
        (json!({"timeout": {"after": "1d"}}), "spec.timeout.after"),
        (
            json!({"timeout": {"after": "0s"}}),
            "must be longer than 0s",
        ),
        (
            json!({"timeout": {"after": "1m", "action": "Open"}}),
            "spec.timeout.action",
        ),
        (json!({"retaint": {"when": []}}), "spec.retaint.when"),
        (
            json!({"retaint": {"when": ["Reboot"], "key": "node.kubernetes.io/x"}}),
            "spec.retaint.key",
        ),
        (cap(json!("101%")), "spec.retaint.maxNodes"),
        (cap(json!("5")), "spec.retaint.maxNodes"),
        (cap(json!(0)), "spec.retaint.maxNodes"),
    ] {
        let gate = gate("g", spec.clone());
        let refusal = bed
            .api
            .call("POST", &format!("{GATES}?dryRun=All"), &gate)
            .expect_err(&spec.to_string());
        assert!(
            refusal.0 == 422 && refusal.1.contains(expected),
            "{spec}: {refusal:?}"
        );
        assert!(
            Gate::from_spec("g", &gate["spec"]).policy.is_err(),
            "we accept {spec}"
        );
    }
    for spec in [
        key("startup-taint.cluster-autoscaler.kubernetes.io/gpu"),
        key("node.cloudprovider.kubernetes.io/uninitialized"),
        key("Bare"),
        json!({"stableFor": "1h0.5m30s10ms", "nodeSelector": {}}),
        needs(json!({"resource": {"name": "memory", "atLeast": "1.5Gi"}})),
        cap(json!("100%")),
        cap(json!(7)),
        json!({
            "requires": [{"condition": {"type": "A", "fresh": true}}, {"anyOf": [{"devices": {"driver": "a.b"}}]}],
            "timeout": {"after": "1m", "action": "Replace", "maxReplaced": 1000, "condition": "example.com/B"},
        }),
    ] {
        let stored = bed
            .api
            .create(&format!("{GATES}?dryRun=All"), &gate("g", spec.clone()));
        assert!(
            Gate::from(&TaintGate::deserialize(stored).unwrap())
                .policy
                .is_ok(),
            "we refuse {spec}"
        );
    }
}

#[test]
fn the_api_server_and_lint_refuse_a_bad_combination_for_the_same_reason() {
    let bed = Bed::with_gates([]);
    let timeout = |mut timeout: Value| {
        timeout["after"] = "1m".into();
        json!({"timeout": timeout})
    };
    let looping = |requirement: Value| json!({"requires": [requirement], "timeout": {"after": "1m", "condition": "Failed"}});
    let failed = json!({"condition": {"type": "Failed"}});
    let managed = [
        "Ready",
        "MemoryPressure",
        "DiskPressure",
        "PIDPressure",
        "NetworkUnavailable",
    ];
    let managed = managed.map(|kind| {
        (
            timeout(json!({"condition": kind})),
            "Kubernetes manages this condition",
        )
    });
    for (spec, expected) in managed.into_iter().chain([
        (
            timeout(json!({"condition": "Gate Failed"})),
            "must be an optional DNS prefix",
        ),
        (
            timeout(json!({"maxReplaced": 1})),
            "maxReplaced needs action: Replace",
        ),
        (
            timeout(json!({"action": "Release", "maxReplaced": 1})),
            "maxReplaced needs action: Replace",
        ),
        (
            timeout(json!({"action": "Replace", "maxReplaced": 0})),
            "must be from 1 to 1000",
        ),
        (
            timeout(json!({"action": "Replace", "maxReplaced": -1})),
            "must be from 1 to 1000",
        ),
        (
            timeout(json!({"action": "Replace", "maxReplaced": 1001})),
            "must be from 1 to 1000",
        ),
        (
            looping(failed.clone()),
            "a condition that the gate requires",
        ),
        (
            looping(json!({"anyOf": [failed]})),
            "a condition that the gate requires",
        ),
        (
            json!({"requires": [{"devices": {"driver": "a", "atLeast": 0}}]}),
            "must be at least 1",
        ),
    ]) {
        let gate = gate("g", spec.clone());
        let reason = Gate::from_spec("g", &gate["spec"])
            .policy
            .unwrap_err()
            .problem;
        assert!(reason.contains(expected), "{spec}: {reason}");
        let refusal = bed
            .api
            .call("POST", &format!("{GATES}?dryRun=All"), &gate)
            .unwrap_err();
        assert!(
            refusal.0 == 422 && refusal.1.contains(&*reason),
            "{spec}: {refusal:?}"
        );
        let file = bed.plane.sandbox.write("gate.json", gate.to_string());
        let (code, findings, _) = bed.cli(&format!("lint -o json {}", file.display()));
        assert!(
            code == 1 && findings.contains("invalid-gate") && findings.contains(&*reason),
            "{spec}: {findings}"
        );
    }
}

#[test]
fn every_example_is_accepted_and_understood() {
    let bed = Bed::with_repair_rights([]);
    let entries = fs::read_dir(repository().join("examples")).unwrap();
    let examples = entries
        .filter(|entry| entry.as_ref().unwrap().path().is_file())
        .count();
    bed.plane.apply(&repository().join("examples"));
    let _controller = bed.run(&[]);
    let gates = bed.api.list(GATES);
    assert_eq!(gates.len(), examples);
    for gate in gates {
        let status = bed.await_status(
            gate["metadata"]["name"].as_str().unwrap(),
            "/observedGeneration",
            1,
        );
        let reason = &status["conditions"][0]["reason"];
        assert!(
            reason == "Watching" || reason == "DaemonSetMissing",
            "{gate}: {status}"
        );
    }
    let explained = || {
        bed.plane
            .try_kubectl(&["explain", "taintgate.spec.retaint.maxNodes"])
            .stdout
    };
    taintgate_testkit::eventually("kubectl explains", || {
        String::from_utf8_lossy(&explained()).contains("Default: 10%")
    });
}

#[test]
fn a_stored_v1alpha1_gate_opens_whole() {
    let bed = Bed::with_gates([]);
    let fixture: Value =
        serde_json::from_str(include_str!("../fixtures/gate-v1alpha1.json")).unwrap();
    let stored = bed.api.create(GATES, &fixture);
    assert_eq!(stored["spec"], fixture["spec"]);
    let gate = Gate::from(&TaintGate::deserialize(stored).unwrap());
    assert_eq!(gate.checks().count(), 8);
    assert!(gate.retaint().is_some() && matches!(gate.release_until, Some(Ok(_))));
}

#[test]
fn the_controller_warns_of_a_crd_that_is_older_than_itself() {
    let bed = Bed::with_gates([]);
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/taintgates.taintgate.dev";
    let mut crd = bed.api.get(path);
    assert_eq!(missing_from_crd(&crd), [""; 0]);
    let spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let spec = crd.pointer_mut(spec).expect("the spec's fields");
    spec["fromLater"] = spec
        .as_object_mut()
        .and_then(|spec| spec.remove("dryRun"))
        .expect("dryRun");
    spec["retaint"]["properties"]["when"]["items"]["enum"] = json!(["Failure"]);
    bed.api.patch(path, &json!({"spec": crd["spec"]}));
    let warning =
        "CRD is out of date, and lacks .spec.dryRun and \"Reboot\" in .spec.retaint.when[];";
    bed.run(&[]).await_log(warning);
}
