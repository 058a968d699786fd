//! The policy that gives a team's pods their pool's toleration and selector, and a pool that does not check node names.

use serde_json::{Value, json};
use taintgate_testkit::{ControlPlane, eventually, helm, kubelet};

use crate::support::*;

fn pod(spec: Value) -> Value {
    kubelet::pod("p", &json!({}), &spec)
}

#[test]
fn the_teams_pods_gain_the_pools_toleration_and_selector_and_keep_their_own() {
    let plane = ControlPlane::start_with(&helm::MUTATING_POLICIES);
    for namespace in ["team", "other"] {
        plane.api.create_namespace(namespace);
    }
    // The pod's selector, and its tolerations less those that Kubernetes gives every pod.
    let placement = |namespace: &str, pod: &Value| {
        let spec = admitted(&plane, namespace, pod)?["spec"].take();
        let own = spec["tolerations"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|own| own["tolerationSeconds"] != 300);
        Ok::<_, String>(json!([spec["nodeSelector"], own.collect::<Vec<_>>()]))
    };
    plane
        .install_chart(&json!({"dedicatedPools": [pool(json!({"inject": true}))]}))
        .unwrap();
    let key = json!({"key": "example.com/pay", "operator": "Exists"});
    eventually("the policy is in force", || {
        placement("team", &pod(json!({}))) == Ok(json!([pool_labels(), [key]]))
    });

    let (gpu, narrow) = (
        json!({"key": "gpu", "operator": "Exists"}),
        json!({"key": "example.com/pay", "operator": "Exists", "effect": "NoSchedule"}),
    );
    let elsewhere = json!({"nodeSelector": {"pci": "false"}});
    let (mut of_daemon_set, mut mirror) = (pod(json!({})), pod(json!({"nodeName": "n"})));
    of_daemon_set["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": true}]);
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "1"});
    for (namespace, pod, expected) in [
        (
            "team",
            pod(json!({"nodeSelector": {"disk": "ssd", "pci": "true"}, "tolerations": [gpu]})),
            json!([with(pool_labels(), json!({"disk": "ssd"})), [gpu, key]]),
        ),
        (
            "team",
            pod(json!({"nodeSelector": pool_labels(), "tolerations": [key]})),
            json!([pool_labels(), [key]]),
        ),
        (
            "team",
            pod(json!({"tolerations": [narrow]})),
            json!([pool_labels(), [narrow, key]]),
        ),
        (
            "team",
            pod(elsewhere.clone()),
            json!([{"pci": "false"}, []]),
        ),
        ("team", of_daemon_set.clone(), json!([null, []])),
        ("team", mirror, json!([null, []])),
        ("other", pod(json!({})), json!([null, []])),
    ] {
        assert_eq!(placement(namespace, &pod), Ok(expected), "{pod}");
    }

    plane
        .install_chart(
            &json!({"dedicatedPools": [pool(json!({"inject": true, "action": "Deny"}))]}),
        )
        .unwrap();
    for refused in [pod(elsewhere), of_daemon_set] {
        eventually("the members policy refuses the pod", || {
            placement("team", &refused).is_err_and(|why| why.contains("must run in the pool pay"))
        });
    }
    assert_eq!(
        placement("team", &pod(json!({}))),
        Ok(json!([pool_labels(), [key]]))
    );
}

#[test]
fn inject_uses_the_newest_version_that_is_served_and_otherwise_says_what_to_turn_on() {
    let values = json!({"dedicatedPools": [pool(json!({"inject": true}))]});
    let refusal = helm::template(&values, &[]).unwrap_err();
    assert!(
        refusal.contains("inject, of the pool pay,")
            && refusal.contains("--feature-gates=MutatingAdmissionPolicy=true"),
        "{refusal}"
    );
    for served in [
        &["v1alpha1"][..],
        &["v1alpha1", "v1beta1"],
        &["v1beta1", "v1"],
    ] {
        let flags: Vec<_> = served
            .iter()
            .map(|version| {
                format!(
                    "--api-versions=admissionregistration.k8s.io/{version}/MutatingAdmissionPolicy"
                )
            })
            .collect();
        let objects = documents(
            &helm::template(
                &values,
                &flags.iter().map(String::as_str).collect::<Vec<_>>(),
            )
            .unwrap(),
        );
        let mutating = objects
            .iter()
            .filter(|own| own["metadata"]["name"] == "taintgate-pool-pay-inject");
        let newest = json!(format!(
            "admissionregistration.k8s.io/{}",
            served[served.len() - 1]
        ));
        assert_eq!(
            mutating.map(|own| &own["apiVersion"]).collect::<Vec<_>>(),
            [&newest; 2]
        );
    }
}

#[test]
fn a_pool_that_does_not_check_node_names_is_enforced_only_under_no_execute() {
    let plane = ControlPlane::start();
    for namespace in ["team", "other"] {
        plane.api.create_namespace(namespace);
    }
    plane.api.create(
        "/api/v1/nodes",
        &kubelet::node("pay-1", &pool_labels(), &[POOL_TAINT]),
    );
    let refusal = plane
        .install_chart(&json!({"dedicatedPools": [pool(json!({"inject": true}))]}))
        .unwrap_err();
    assert!(refusal.contains("this cluster does not serve"), "{refusal}");

    plane
        .install_chart(
            &json!({"dedicatedPools": [pool(json!({"action": "Deny", "checkNodeNames": false}))]}),
        )
        .unwrap();
    let tolerant = pod(json!({"tolerations": [{"operator": "Exists"}]}));
    eventually("the policies are in force", || {
        admitted(&plane, "other", &tolerant).is_err()
    });
    let policies = plane
        .api
        .list("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies");
    assert!(
        policies
            .iter()
            .all(|policy| policy["spec"]["paramKind"].is_null())
    );

    let (code, stdout, stderr) = cli(&plane, "audit pay");
    assert!(
        code == 1 && stdout.contains("a pod may name pay-1 in nodeName"),
        "{stdout}{stderr}"
    );
    plane
        .api
        .set_taints("pay-1", &["example.com/pay:NoExecute"]);
    let (code, stdout, stderr) = cli(&plane, "audit pay");
    assert_eq!(
        (code, stdout.lines().next(), stderr.as_str()),
        (0, Some("The pool pay, of 1 node, has no findings."), "")
    );
}
