//! What the controller's account and a reader may do.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value, json};
use taintgate_testkit::{Api, ControlPlane, User, eventually, helm, kubelet};

use crate::support::*;

const ACCOUNT: &str = "system:serviceaccount:taintgate-system:taintgate";

/// Each verb and resource that the chart grants the controller.
fn granted() -> BTreeSet<String> {
    let rbac = helm::template(&json!({}), &["--show-only=templates/rbac.yaml"]).unwrap();
    let mut rights = BTreeSet::new();
    for object in documents(&rbac) {
        for rule in object["rules"].as_array().into_iter().flatten() {
            for resource in strings(&rule["resources"]) {
                rights.extend(strings(&rule["verbs"]).map(|verb| format!("{verb} {resource}")));
            }
        }
    }
    rights
}

/// Each verb and resource that the audit log shows an answer to.
fn used(audit: &Audit) -> BTreeSet<String> {
    let right = |entry: &Value| {
        assert_ne!(entry["responseStatus"]["code"].as_u64()?, 403, "{entry}");
        let object = &entry["objectRef"];
        let parts = ["resource", "subresource"].map(|field| object[field].as_str());
        let resource = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
        (!resource.is_empty()).then_some(format!("{} {resource}", entry["verb"].as_str()?))
    };
    audit.entries().iter().filter_map(right).collect()
}

/// A dry run of a merge patch to the node `n`. Returns the message if it is refused.
fn refusal(api: &Api, patch: &Value) -> Option<String> {
    let answer = api.call("PATCH", "/api/v1/nodes/n?dryRun=All", patch);
    answer.err().map(|refusal| refusal.1)
}

#[test]
fn the_controller_uses_every_right_that_it_has_and_is_refused_nothing() {
    let (plane, audit) = Audit::start(json!({"users": [ACCOUNT]}));
    let api = &plane.api;
    let any = json!({"anyOf": [
        {"label": {"key": "ok"}},
        {"daemonSet": {"namespace": "kube-system", "name": "agent"}},
        {"csiDriver": {"name": "example.com"}},
        {"devices": {"driver": "example.com"}},
    ]});
    let gate = gate(json!({"requires": [any], "retaint": {"when": ["Reboot"]}}));
    let values = json!({"istio": {"enabled": true}, "gates": {"t": gate}});
    plane.install_chart(&values).unwrap();
    api.join(
        "n",
        &[POOL_TAINT, T, "node.kubernetes.io/unreachable:NoExecute"],
    );
    let impersonated = Api::of(&kubeconfig(&plane, "as", json!({"as": ACCOUNT})));
    eventually("the policy is enforced", || {
        let cordon = json!({"spec": {"unschedulable": true}});
        refusal(&impersonated, &cordon).is_some_and(|text| text.contains("leave spec."))
    });

    // Under the policy, it removes a taint, writes its annotation and adds a taint.
    let mut controller = run_installed(&plane, &account(&plane));
    api.set_label("n", "ok", Some(""));
    let others = [POOL_TAINT, "node.kubernetes.io/unreachable:NoExecute"];
    await_taints(&plane, "n", &others);
    api.set_label("n", "ok", None);
    api.reboot("n", "boot-2");
    await_taints(
        &plane,
        "n",
        &[others[0], others[1], "example.com/t=taintgate:NoSchedule"],
    );
    assert!(api.node("n")["metadata"]["annotations"]["taintgate.dev/state"].is_string());

    // Only a standby is sure to watch the Lease, and the leader reads it to give it up.
    let _standby = run_installed(&plane, &account(&plane));
    let granted = granted();
    let await_use =
        |right: &str| eventually(&format!("it uses {right}"), || used(&audit).contains(right));
    granted
        .iter()
        .filter(|right| *right != "get leases")
        .for_each(|right| await_use(right));
    assert!(controller.process.terminate().success());
    await_use("get leases");
    assert_eq!(used(&audit), granted);
}

#[test]
fn the_account_may_change_only_taints_and_its_annotation_and_a_reader_nothing() {
    let plane = ControlPlane::start();
    let values = json!({"gates": {"t": gate(json!({}))}, "dedicatedPools": [pool(json!({}))]});
    plane.install_chart(&values).unwrap();
    let not_ready = "node.kubernetes.io/not-ready:NoSchedule";
    let mut node = kubelet::node("n", &json!({"zone": "a"}), &[not_ready, POOL_TAINT, T]);
    node["metadata"]["annotations"] = json!({"theirs": "1", "taintgate.dev/state": "{}"});
    node["metadata"]["finalizers"] = json!(["example.com/keep"]);
    plane.api.create("/api/v1/nodes", &node);

    let account = Api::of(&account(&plane));
    let metadata = |patch: Value| json!({"metadata": patch});
    let annotations = |patch: Value| metadata(json!({"annotations": patch}));
    let taints = |specs: &[&str]| json!({"spec": {"taints": specs.iter().map(|spec| kubelet::taint(spec)).collect::<Vec<_>>()}});
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "1"});
    let cordon = json!({"spec": {"unschedulable": true}});
    let unreserve = taints(&[not_ready, T]);
    let (managed, reserved) = (
        "leave node.kubernetes.io/*",
        "reserves the pool pay; give the gate",
    );
    for (patch, expected) in [
        (cordon.clone(), "leave spec.unschedulable"),
        (
            json!({"spec": {"providerID": "x://1"}}),
            "leave spec.providerID",
        ),
        (
            json!({"spec": {"podCIDR": "10.0.0.0/24"}}),
            "leave spec.podCIDR",
        ),
        (
            metadata(json!({"labels": {"new": ""}})),
            "leave metadata.labels",
        ),
        (
            metadata(json!({"labels": {"zone": "b"}})),
            "leave metadata.labels",
        ),
        (metadata(json!({"labels": null})), "leave metadata.labels"),
        (
            metadata(json!({"finalizers": null})),
            "leave metadata.finalizers",
        ),
        (
            metadata(json!({"ownerReferences": [owner]})),
            "leave metadata.ownerReferences",
        ),
        (annotations(json!({"new": ""})), "leave new as it is"),
        (annotations(json!({"theirs": "2"})), "leave theirs as it is"),
        (annotations(Value::Null), "leave theirs as it is"),
        (
            with(
                taints(&[not_ready, POOL_TAINT]),
                annotations(json!({"new": ""})),
            ),
            "leave new",
        ),
        (taints(&[POOL_TAINT, T]), managed),
        (
            taints(&[
                not_ready,
                POOL_TAINT,
                "node.kubernetes.io/unschedulable:NoSchedule",
            ]),
            managed,
        ),
        (unreserve.clone(), reserved),
        (
            taints(&[not_ready, "example.com/pay=yes:PreferNoSchedule"]),
            reserved,
        ),
        (
            taints(&[not_ready, "example.com/pay=no:NoSchedule"]),
            reserved,
        ),
    ] {
        eventually(&format!("{patch} is refused with {expected:?}"), || {
            refusal(&account, &patch).is_some_and(|text| text.contains(expected))
        });
        assert_eq!(
            refusal(&plane.api, &patch),
            None,
            "as an administrator: {patch}"
        );
    }
    for patch in [
        taints(&[not_ready, POOL_TAINT]),
        taints(&[not_ready, POOL_TAINT, T, "other=taintgate:NoExecute"]),
        annotations(json!({"taintgate.dev/state": "new"})),
        annotations(json!({"taintgate.dev/state": null})),
    ] {
        assert_eq!(refusal(&account, &patch), None, "{patch}");
    }
    // The API server leaves out an empty list or map, which the policy must take in its stride.
    plane.api.join("bare", &[]);
    account.patch(
        "/api/v1/nodes/bare",
        &with(
            taints(&[T]),
            annotations(json!({"taintgate.dev/state": "{}"})),
        ),
    );
    account.patch(
        "/api/v1/nodes/bare",
        &with(taints(&[]), annotations(Value::Null)),
    );
    for (verb, target) in [
        ("delete", &["nodes"][..]),
        ("patch", &["nodes", "--subresource=status"]),
        ("delete", &["pods", "-A"]),
        ("list", &["secrets", "-n", helm::NAMESPACE]),
        ("patch", &["taintgates"]),
        ("create", &["events.events.k8s.io", "-n", "kube-system"]),
        ("update", &["leases/other", "-n", helm::NAMESPACE]),
    ] {
        let ask = [&["auth", "can-i", "--as", ACCOUNT, verb], target].concat();
        assert_eq!(plane.try_kubectl(&ask).stdout, b"no\n", "{ask:?}");
    }

    a_reader_sees_what_an_administrator_sees_and_cannot_write(&plane);

    // The pool's key has a policy of its own.
    let values = with(values, json!({"nodePolicy": {"enabled": false}}));
    plane.install_chart(&values).unwrap();
    eventually("the policy is off", || refusal(&account, &cordon).is_none());
    assert!(refusal(&account, &unreserve).unwrap().contains(reserved));
}

fn a_reader_sees_what_an_administrator_sees_and_cannot_write(plane: &ControlPlane) {
    let role = plane
        .api
        .get("/apis/rbac.authorization.k8s.io/v1/clusterroles/taintgate-reader");
    let rules = role["rules"].as_array().unwrap();
    assert!(
        rules
            .iter()
            .all(|rule| rule["verbs"] == json!(["get", "list", "watch"]))
    );
    plane.kubectl(&[
        "create",
        "clusterrolebinding",
        "ann",
        "--clusterrole=taintgate-reader",
        "--user=ann",
    ]);
    eventually("the role is bound", || {
        plane
            .try_kubectl(&["auth", "can-i", "--as=ann", "list", "nodes"])
            .status
            .success()
    });
    let reader = kubeconfig(plane, "reader", json!({"as": "ann"}));
    let run = |kubeconfig: &Path, args: &str| {
        let mut command = plane.sandbox.command(taintgate());
        command.env("KUBECONFIG", kubeconfig).args(args.split(' '));
        command.output().unwrap()
    };
    let rendered = plane.sandbox.write(
        "pod.json",
        kubelet::pod("p", &json!({}), &json!({})).to_string(),
    );
    for args in [
        "status -o json",
        "explain node/n -o json",
        "explain deployment/taintgate -n taintgate-system -o json",
        "simulate --live -A -o json",
        "explain pods -A -o json",
        &format!("lint --live {}", rendered.display()),
        "taint nodes n x:NoExecute --dry-run=client --preview json",
    ] {
        let (ours, theirs) = (
            run(&reader, args),
            run(&plane.kubeconfig(User::Admin), args),
        );
        assert_ne!(ours.status.code(), Some(2), "{args}: {}", stderr(&ours));
        assert_eq!(ours, theirs, "{args}");
    }
    let write = run(&reader, "taint nodes n x:NoSchedule");
    assert!(stderr(&write).contains("cannot patch"), "{write:?}");
}
