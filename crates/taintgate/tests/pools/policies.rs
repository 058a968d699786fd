//! `explain`, `simulate` and `lint` count what the chart's policies inject and refuse.

use serde_json::{Value, json};
use taintgate_testkit::kubelet;

use crate::support::*;

fn cluster() -> Value {
    let terms =
        json!([{"matchExpressions": [{"key": "pool", "operator": "In", "values": ["pay"]}]}]);
    let mut by_affinity = tolerant();
    by_affinity["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    json!([
        node("pay-1", &[TAINT]),
        node("web-1", &[]),
        deployment("shop", "by-name", json!({"nodeName": "pay-1"})),
        deployment("shop", "drawn", json!({"nodeSelector": {"pool": "pay"}})),
        deployment("shop", "tolerant", tolerant()),
        kubelet::workload("DaemonSet", "team", "agent", &by_affinity),
        deployment("team", "by-affinity", by_affinity),
        deployment(
            "team",
            "elsewhere",
            json!({"nodeSelector": {"pool": "web"}})
        ),
        deployment("team", "plain", json!({})),
    ])
}

fn ask(args: &str, action: &str, inject: bool) -> (i32, Value) {
    report(
        args,
        &[
            ("in.json", &cluster()),
            ("pools.yaml", &policies(action, inject)),
        ],
    )
}

#[test]
fn simulate_places_pods_as_the_policies_leave_them() {
    for (action, inject, expected) in [
        (
            "Warn",
            false,
            "[pay-1] [] [pay-1,web-1] [pay-1] [pay-1] [web-1] [web-1]",
        ),
        (
            "Warn",
            true,
            "[pay-1] [] [pay-1,web-1] [pay-1] [pay-1] [web-1] [pay-1]",
        ),
        ("Deny", false, "[] [] [] [] [pay-1] [] []"),
        ("Deny", true, "[] [] [] [] [pay-1] [] [pay-1]"),
    ] {
        let (_, simulation) = ask("simulate -f in.json -f pools.yaml", action, inject);
        assert_eq!(
            rows(&simulation["workloads"], &["feasible"]).join(" "),
            expected,
            "{action} {inject}"
        );
    }
}

#[test]
fn explain_names_the_pool_and_never_advises_a_way_into_it() {
    let explain = |subject: &str, action| {
        ask(
            &format!("explain {subject} -f in.json -f pools.yaml"),
            action,
            true,
        )
    };
    let (code, refused) = explain("-n shop deploy/tolerant", "Deny");
    let message = "the pool pay is reserved for the namespaces [team]; remove the toleration of example.com/pay";
    assert!(
        code == 1 && refused["verdict"].as_str().unwrap().contains(message),
        "{refused}"
    );
    let (code, warned) = explain("-n shop deploy/tolerant", "Warn");
    assert!(
        code == 0 && warned["notes"].to_string().contains(message),
        "{warned}"
    );
    let (code, injected) = explain("-n team deploy/plain", "Deny");
    assert!(
        code == 0
            && injected["notes"]
                .to_string()
                .contains("gives this namespace's new pods the selector pool=pay"),
        "{injected}"
    );
    for action in ["Warn", "Deny"] {
        let (code, drawn) = explain("-n shop deploy/drawn", action);
        assert!(
            code == 1
                && !json!([drawn["fix"], drawn["otherFixes"]])
                    .to_string()
                    .contains("tolerations"),
            "{drawn}"
        );
    }
}

#[test]
fn lint_finds_what_deny_refuses() {
    let refused = |action| {
        let findings = rows(
            &ask("lint in.json pools.yaml", action, true).1["findings"],
            &["rule", "message"],
        );
        let names = findings.iter().filter_map(|own| {
            own.strip_prefix("refused-by-pool the pods of ")?
                .split(' ')
                .nth(1)
                .map(String::from)
        });
        names.collect::<Vec<_>>()
    };
    assert_eq!(
        refused("Deny"),
        [
            "shop/by-name",
            "shop/tolerant",
            "team/agent",
            "team/elsewhere"
        ]
    );
    assert_eq!(refused("Warn"), [""; 0]);
}

#[test]
fn an_outsider_is_not_bound_to_a_node_of_the_pool_that_lacks_its_taint() {
    let objects = json!([
        node("pay-1", &[]),
        node("web-1", &[]),
        deployment("shop", "web", json!({}))
    ]);
    let (_, simulation) = report(
        "simulate -f in.json -f pools.yaml",
        &[
            ("in.json", &objects),
            ("pools.yaml", &policies("Deny", false)),
        ],
    );
    assert_eq!(
        rows(&simulation["workloads"], &["feasible", "unchecked"]),
        ["[web-1] [Admission]"]
    );
}
