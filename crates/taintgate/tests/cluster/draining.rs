//! Which pods `taint --drain` takes, beside the real `kubectl drain`; and evictions that fail.

use serde_json::{Value, json};
use taintgate_testkit::{eventually, kubelet};

use crate::bed::*;

fn owner(kind: &str, name: &str, controller: bool) -> Value {
    let version = if kind == "ConfigMap" { "v1" } else { "apps/v1" };
    json!({"ownerReferences": [{"apiVersion": version, "kind": kind, "name": name, "uid": "1", "controller": controller}]})
}

fn add_pod(bed: &Bed, namespace: &str, name: &str, node: &str, metadata: &Value, spec: &Value) {
    let mut pod = kubelet::pod(name, &json!({"app": name}), spec);
    pod["spec"]["nodeName"] = node.into();
    for (field, value) in metadata.as_object().unwrap() {
        pod["metadata"][field] = value.clone();
    }
    bed.api
        .create(&format!("/api/v1/namespaces/{namespace}/pods"), &pod);
}

/// A pod of a ReplicaSet, which goes as soon as it is evicted.
fn add_replica(bed: &Bed, namespace: &str, name: &str, node: &str) {
    let spec = json!({"terminationGracePeriodSeconds": 0});
    add_pod(
        bed,
        namespace,
        name,
        node,
        &owner("ReplicaSet", "r", true),
        &spec,
    );
}

fn remaining(bed: &Bed) -> Vec<Value> {
    let pods = bed.api.list("/api/v1/pods").into_iter();
    pods.map(|mut pod| pod["metadata"]["name"].take()).collect()
}

#[test]
fn a_drain_takes_and_refuses_the_pods_that_kubectl_does() {
    let bed = Bed::new();
    bed.api.join("n1", &[]);
    bed.api
        .create(DAEMON_SETS, &kubelet::daemon_set("agent", &json!({})));
    let (plain, scratch) = (
        json!({}),
        json!({"volumes": [{"name": "v", "emptyDir": {}}]}),
    );
    let mirror = json!({"annotations": {"kubernetes.io/config.mirror": "x"}});
    let replica = owner("ReplicaSet", "r", true);
    let (force, data) = ("--force", "--delete-emptydir-data");
    let skip = "--skip-wait-for-delete-timeout=1";
    // A pod's metadata, spec and state; then what becomes of it with no flag, and with this one.
    #[rustfmt::skip]
    let table = [
        (plain.clone(), &plain, "Running", "refused", force, "evicted"),
        (owner("ConfigMap", "c", false), &plain, "Running", "refused", force, "evicted"),
        (owner("ReplicaSet", "r", false), &plain, "Running", "refused", force, "evicted"),
        (replica.clone(), &plain, "Running", "evicted", "--pod-selector=app!=p", "left"),
        (replica, &scratch, "Running", "refused", data, "evicted"),
        (owner("DaemonSet", "agent", true), &scratch, "Running", "left", force, "left"),
        (owner("DaemonSet", "agent", false), &plain, "Running", "refused", force, "evicted"),
        (owner("DaemonSet", "gone", true), &plain, "Running", "refused", force, "evicted"),
        (owner("DaemonSet", "agent", true), &plain, "Failed", "evicted", force, "evicted"),
        (plain.clone(), &scratch, "Succeeded", "evicted", data, "evicted"),
        (mirror.clone(), &scratch, "Running", "left", force, "left"),
        (mirror, &plain, "Failed", "left", force, "left"),
        (json!({"finalizers": ["example.com/keep"]}), &plain, "Terminating", "refused", skip, "left"),
    ];
    let path = format!("{PODS}/p");
    for (metadata, spec, state, by_default, flag, with_flag) in table {
        for (flag, expected) in [("", by_default), (flag, with_flag)] {
            let flags = format!("--grace-period=0 --ignore-daemonsets --timeout=20s {flag}");
            let theirs = format!("drain n1 {flags}");
            let runs: [&dyn Fn() -> bool; 2] = [
                &|| {
                    bed.plane
                        .try_kubectl(&Vec::from_iter(theirs.split_whitespace()))
                        .status
                        .success()
                },
                &|| {
                    bed.cli(&format!("taint node n1 m:NoSchedule --drain --yes {flags}"))
                        .0
                        == 0
                },
            ];
            let outcomes = runs.map(|run| {
                if remaining(&bed).is_empty() {
                    add_pod(&bed, NS, "p", "n1", &metadata, spec);
                    if state == "Terminating" {
                        bed.api.delete(&path);
                        kubelet::next_second();
                        kubelet::next_second();
                    } else {
                        bed.api.patch(
                            &format!("{path}/status"),
                            &json!({"status": {"phase": state}}),
                        );
                    }
                }
                match (run(), remaining(&bed).len()) {
                    (true, 0) => "evicted",
                    (true, _) => "left",
                    (false, 0) => "evicted, but it failed",
                    (false, _) => "refused",
                }
            });
            assert_eq!(outcomes, [expected; 2], "{metadata} {spec} {state} {flag}");
        }
        let _ = bed.api.call(
            "DELETE",
            &format!("{path}?gracePeriodSeconds=0"),
            &Value::Null,
        );
    }
}

#[test]
fn a_pod_that_cannot_be_evicted_stops_no_other_and_is_named() {
    let bed = Bed::new();
    for node in ["n1", "n2"] {
        bed.api.join(node, &[]);
    }
    for (name, node) in [("a-stuck", "n1"), ("b", "n1"), ("c", "n2")] {
        add_replica(&bed, "default", name, node);
    }
    // The API server answers 500 to the eviction of a running pod that two budgets cover.
    bed.api.report_ready("default", "a-stuck");
    for budget in ["one", "two"] {
        bed.plane.kubectl(&[
            "create",
            "pdb",
            budget,
            "--selector=app=a-stuck",
            "--min-available=0",
        ]);
    }
    let (code, stdout, stderr) = bed.cli("taint nodes --all m:NoExecute --drain --yes");
    assert_eq!(
        (code, stdout.as_str(), remaining(&bed)),
        (1, "node/n2 tainted\n", vec![json!("a-stuck")])
    );
    for text in [
        "default/a-stuck is left on node n1: cannot evict it: This pod has more than one",
        "1 of 2 nodes not drained, and tainted only with NoSchedule: n1",
    ] {
        assert!(stderr.contains(text), "{stderr}");
    }
    assert_eq!(bed.api.taints("n1"), ["m:NoSchedule"]);
}

#[test]
fn a_drain_waits_for_the_pods_of_a_namespace_that_is_being_deleted() {
    let bed = Bed::new();
    bed.api.join("n1", &[]);
    bed.api.create_namespace("closing");
    add_replica(&bed, "closing", "doomed", "n1");
    add_replica(&bed, "default", "other", "n1");
    bed.api.delete("/api/v1/namespaces/closing");
    let probe = kubelet::pod("probe", &json!({}), &json!({}));
    eventually("admission knows", || {
        bed.api
            .call("POST", "/api/v1/namespaces/closing/pods?dryRun=All", &probe)
            .is_err()
    });
    let mut drain = bed
        .plane
        .sandbox
        .spawn(&mut bed.cli_command("taint node n1 m:NoExecute --drain --yes"));
    eventually("it tries again", || {
        bed.proxy
            .calls(|call| call.uri.ends_with("/doomed/eviction"))
            .len()
            > 1
    });
    assert_eq!(remaining(&bed), ["doomed"]);
    bed.api.delete("/api/v1/namespaces/closing/pods/doomed");
    eventually("it ends", || {
        drain.exit_status().is_some_and(|status| status.success())
    });
    assert_eq!(bed.api.taints("n1"), ["m:NoExecute", "m:NoSchedule"]);
}

#[test]
fn the_preview_has_a_plans_warnings() {
    let bed = Bed::new();
    bed.api.join("n1", &[]);
    bed.api.join("n2", &[]);
    let add = |name: &str, kind: &str, spec: serde_json::Value| {
        let mut pod = kubelet::pod(name, &json!({}), &spec);
        pod["spec"]["nodeName"] = "n1".into();
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true}]);
        bed.api.create("/api/v1/namespaces/default/pods", &pod);
    };
    let large = json!({"containers": [{"name": "main", "image": "app", "resources": {"requests": {"cpu": "5"}}}]});
    add("first", "ReplicaSet", large.clone());
    add("second", "ReplicaSet", large);
    add("istio-cni", "DaemonSet", json!({}));
    add(
        "tolerant",
        "ReplicaSet",
        json!({"tolerations": [{"operator": "Exists"}]}),
    );
    let (_, _, preview) = bed.cli("taint nodes n1 k:NoExecute --dry-run");
    for words in [
        "1 with nowhere else to go",
        "do not all fit elsewhere",
        "may have no Ready pod",
        "agent default/istio-cni, while default/tolerant will stay",
    ] {
        assert!(preview.contains(words), "{words}: {preview}");
    }
}
