//! APIs that a cluster may lack, serve in another version, or fail to serve.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use taintgate_testkit::{Fault, eventually};

use crate::bed::*;

const POOLS: &str = "/apis/karpenter.sh/v1beta1/nodepools";

/// A held node, and a Karpenter that serves only `v1beta1`, with two pools.
fn with_old_karpenter() -> Bed {
    let bed = Bed::with_gates([gate("g", json!({}))]);
    bed.api.join("n1", &[T, "warming:NoSchedule"]);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"kind": "NodePool", "plural": "nodepools"},
        "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
    });
    bed.api.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &json!({"metadata": {"name": "nodepools.karpenter.sh"}, "spec": spec}),
    );
    for (name, taints) in [
        ("cold", json!([{"key": "warming", "effect": "NoSchedule"}])),
        ("warm", json!([])),
    ] {
        let pool = json!({"apiVersion": "karpenter.sh/v1beta1", "kind": "NodePool", "metadata": {"name": name}, "spec": {"template": {"spec": {"startupTaints": taints}}}});
        eventually("the pool is stored", || {
            bed.api.call("POST", POOLS, &pool).is_ok()
        });
    }
    eventually("discovery has the group", || {
        bed.api.get("/apis").to_string().contains("karpenter.sh")
    });
    bed
}

#[test]
fn pools_are_read_in_the_version_that_is_served() {
    let bed = with_old_karpenter();
    let (code, stdout, stderr) = bed.cli("status");
    assert!(
        code == 0 && stdout.contains("no gate lifts warming:NoSchedule"),
        "{stdout}{stderr}"
    );
    let watch = bed
        .plane
        .sandbox
        .spawn(&mut bed.cli_command("status --watch"));
    eventually("the watch reads them too", || {
        watch.log().contains("no gate lifts warming")
    });
    assert_eq!(
        bed.cli("explain pools").1.lines().next(),
        Some(
            "Of 2 pools, 1 with a taint that keeps pods off, 1 whose nodes join with a startup taint."
        )
    );
    assert!(
        bed.cli("explain services")
            .2
            .contains("one of pod, node, pool, deployment, replicaset, statefulset")
    );
}

#[test]
fn pools_that_cannot_be_listed_stop_no_command_and_are_said_to_be_unchecked() {
    let bed = with_old_karpenter();
    for fault in [Fault::Answer(500), Fault::Swallow] {
        bed.proxy
            .inject(move |call| call.reads("nodepools").then_some(fault));
        let (code, stdout, _) = bed.cli("status");
        assert!(
            code == 0 && stdout.contains("Not checked:\n  nodepools cannot be listed: "),
            "{stdout}"
        );
    }
    bed.proxy
        .inject(|call| call.reads("nodepools").then_some(Fault::Answer(503)));
    for command in [
        "status -o json",
        "explain node/n1 -o json",
        "taint node n1 m:NoExecute --preview json",
    ] {
        let (code, stdout, stderr) = bed.cli(command);
        assert_eq!(code, 0, "{command}: {stderr}");
        assert_eq!(
            serde_json::from_str::<Value>(&stdout).unwrap()["unchecked"],
            json!(["nodepools cannot be listed: injected fault (HTTP 503)"])
        );
    }
    let (code, _, stderr) = bed.cli("explain pools");
    assert!(
        code == 2 && stderr.contains("nodepools cannot be listed"),
        "{stderr}"
    );
    assert_eq!(
        bed.cli("release g n1 --reason=x --yes").1,
        "node/n1 released\n"
    );
}

#[test]
fn each_command_lists_only_what_it_needs() {
    let bed = Bed::with_gates([gate("g", json!({"requires": [{"label": {"key": "x"}}]}))]);
    bed.api.join("n1", &[T]);
    for (command, expected) in [
        ("release g n1 --reason=x --dry-run", "nodes taintgates"),
        ("taint node n1 k:NoSchedule", "taintgates"),
        ("status", "leases nodepools nodes taintgates"),
    ] {
        let before = bed.proxy.calls(|_| true).len();
        assert_eq!(bed.cli(command).0, 0, "{command}");
        let calls = bed.proxy.calls(|_| true).split_off(before);
        let lists = calls.iter().filter(|call| call.uri.contains("limit="));
        let resources: BTreeSet<&str> = lists
            .filter_map(|call| call.uri.split('?').next()?.rsplit('/').next())
            .collect();
        assert_eq!(Vec::from_iter(resources).join(" "), expected, "{command}");
    }
}
