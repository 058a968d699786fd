//! Installing, upgrading and uninstalling, and where the real scheduler puts the replicas.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use taintgate_gate::{Gate, istio_gate};
use taintgate_model::object::TaintGate;
use taintgate_testkit::{
    ControlPlane, eventually,
    helm::{self, NAMESPACE},
    kubelet, repository,
};

use crate::support::*;

const CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/taintgates.taintgate.dev";

#[test]
fn a_first_install_brings_gates_and_the_documented_uninstall_strands_no_node() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let gates = json!({"t": gate(json!({"retaint": {"when": ["Failure"], "after": "0s"}}))});
    let values = json!({"istio": {"enabled": true}, "gates": gates});
    let notes = plane.install_chart(&values).unwrap();
    for line in [
        "Gates: istio, t.",
        "kubectl -n taintgate-system port-forward deployment/taintgate 8080:19471\n",
        "kubectl -n taintgate-system logs -l app=taintgate ",
        "istioctl admin log -i taintgate-system -l app=taintgate --revision default --ctrlz_port 19472 --level untaint:debug\n",
    ] {
        assert!(notes.contains(line), "{line} is not in:\n{notes}");
    }
    let stored: TaintGate = serde_json::from_value(api.get(&format!("{GATES}/istio"))).unwrap();
    let (stored, built_in) = (
        Gate::from(&stored),
        Gate::from(&istio_gate("istio-system", "cni.istio.io/not-ready")),
    );
    assert_eq!((stored.key, stored.policy), (built_in.key, built_in.policy));

    // The controller's work on a gate's status does not get in the way of an upgrade.
    let _controller = run_installed(&plane, &account(&plane));
    api.create(
        "/api/v1/nodes",
        &kubelet::node("n", &json!({"ok": ""}), &[T]),
    );
    await_taints(&plane, "n", &[]);
    api.set_label("n", "ok", None);
    await_taints(&plane, "n", &["example.com/t=taintgate:NoSchedule"]);
    let values = with(values, json!({"replicas": 1}));
    plane.install_chart(&values).unwrap();
    assert_eq!(api.get(DEPLOYMENT)["spec"]["replicas"], 1);

    // An older CRD, which someone else wrote, gives way to the documented command.
    let current = api.get(CRD)["spec"].take();
    let mut versions = current["versions"].clone();
    let fields = &mut versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    fields.as_object_mut().unwrap().remove("stableFor").unwrap();
    api.patch(CRD, &json!({"spec": {"versions": versions}}));
    let crds = helm::chart().join("crds");
    let update = ["apply", "--server-side", "--force-conflicts", "-f"];
    plane.kubectl(&[&update[..], &[crds.to_str().unwrap()]].concat());
    assert_eq!(api.get(CRD)["spec"], current);

    let column = r#"custom-columns=LEFT:.spec.taints[?(@.value=="taintgate")].key"#;
    let added = || plane.kubectl(&["get", "nodes", "--no-headers", "-o", column]);
    assert_eq!(added(), "example.com/t\n");
    plane.kubectl(&["delete", "taintgates", "--all"]);
    await_taints(&plane, "n", &[]);
    assert_eq!(added(), "<none>\n");
    plane.uninstall_chart();
    let kinds = "deployments,poddisruptionbudgets,serviceaccounts,roles,rolebindings,clusterroles,\
        clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings";
    let left = plane.kubectl(&["get", kinds, "--all-namespaces", "-o", "name"]);
    assert!(!left.contains("taintgate"), "{left}");
}

/// Argo CD renders with no cluster, applies CRDs first and waits for them, and then applies the rest
/// whenever it differs from what is live.
#[test]
fn the_rendered_chart_applies_as_argo_cd_would_and_does_not_drift() {
    let plane = ControlPlane::start();
    let values = json!({
        "istio": {"enabled": true},
        "gates": {"t": gate(json!({}))},
        "dedicatedPools": [pool(json!({}))],
    });
    let rendered = documents(&helm::template(&values, &["--include-crds"]).unwrap());
    let is_crd = |object: &Value| object["kind"] == "CustomResourceDefinition";
    let (crds, rest): (Vec<_>, Vec<_>) = rendered.into_iter().partition(is_crd);
    let apply = |items: &[Value]| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let file = plane.sandbox.write("sync.json", list.to_string());
        plane.kubectl(&["apply", "--validate=strict", "-f", file.to_str().unwrap()])
    };
    plane.api.create_namespace(NAMESPACE);
    apply(&crds);
    eventually("the CRD is served", || {
        let groups = plane.try_kubectl(&["api-resources", "--api-group=taintgate.dev"]);
        String::from_utf8_lossy(&groups.stdout).contains("TaintGate")
            && plane.api.call("GET", GATES, &Value::Null).is_ok()
    });
    apply(&rest);
    assert_eq!(plane.api.list(GATES).len(), 2);
    let versions = || {
        let template = "jsonpath={range .items[*]}{.kind} {.metadata.resourceVersion},{end}";
        plane.kubectl(&["get", "-f", "sync.json", "-o", template])
    };
    let first = versions();
    assert_eq!(first.matches(',').count(), rest.len());
    apply(&rest);
    assert_eq!(versions(), first);
}

#[test]
fn the_plain_manifest_installs_over_the_released_rbac() {
    let plane = ControlPlane::start();
    for file in ["deploy/rbac.yaml", "deploy/taintgate.yaml"] {
        plane.apply(&repository().join(file));
    }
    let _controller = run_installed(&plane, &account(&plane));
    let gate = json!({
        "apiVersion": "taintgate.dev/v1alpha1",
        "kind": "TaintGate",
        "metadata": {"name": "t"},
        "spec": gate(json!({})),
    });
    eventually("the gate is stored", || {
        plane.api.call("POST", GATES, &gate).is_ok()
    });
    let node = kubelet::node("n", &json!({"ok": ""}), &[T]);
    plane.api.create("/api/v1/nodes", &node);
    await_taints(&plane, "n", &[]);
}

#[test]
fn replicas_start_on_closed_nodes_keep_apart_and_off_pools_and_leave_a_dead_node() {
    let mut plane = ControlPlane::start();
    plane.start_scheduler();
    plane.start_controllers(&[
        "deployment-controller",
        "replicaset-controller",
        "daemonset-controller",
        "taint-eviction-controller",
        "validatingadmissionpolicy-status-controller",
    ]);
    let api = &plane.api;
    let closed = [
        T,
        "example.com/t:NoExecute",
        "node.kubernetes.io/not-ready:NoSchedule",
    ];
    let join = |name: &str, labels: Value| {
        let labels = with(json!({"kubernetes.io/os": "linux", "zone": "a"}), labels);
        api.create("/api/v1/nodes", &kubelet::node(name, &labels, &closed));
    };
    join("in-pay", pool_labels());
    join("in-gpu", json!({"gpu": "1"}));
    join("wrong-zone", json!({"zone": "b"}));
    join("plain", json!({}));
    join("half-of-pay", json!({"pci": "true"}));

    let gpu = json!({"name": "gpu", "taintKey": "gpu", "nodeSelector": {"gpu": "1"}, "namespaces": ["ml"]});
    let zone = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [zone]}});
    let values = json!({
        "replicas": 3,
        "tolerationSeconds": 1,
        "affinity": {"nodeAffinity": required},
        "dedicatedPools": [pool(json!({"action": "Deny", "exemptNamespaces": []})), gpu],
    });
    plane.install_chart(&values).unwrap();

    let await_replicas = |nodes: &[&str]| {
        eventually(
            &format!("the replicas are on {nodes:?}, and the rest fit nowhere"),
            || {
                let mut pods =
                    api.list("/api/v1/pods?labelSelector=app%3Dtaintgate,istio.io/rev%3Ddefault");
                pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
                let bound: BTreeSet<_> = pods
                    .iter()
                    .filter_map(|pod| pod["spec"]["nodeName"].as_str())
                    .collect();
                let refused = pods
                    .iter()
                    .filter(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable");
                bound.iter().eq(nodes) && refused.count() == 3 - nodes.len()
            },
        );
    };
    await_replicas(&["half-of-pay", "plain"]);
    api.set_taints("plain", &["node.kubernetes.io/unreachable:NoExecute"]);
    await_replicas(&["half-of-pay"]);
    join("spare", json!({}));
    await_replicas(&["half-of-pay", "spare"]);

    // The controller manager checks each policy's expressions against the types that it matches.
    let mut policies = Vec::new();
    eventually("every policy is type-checked", || {
        policies = api.list("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies");
        policies
            .iter()
            .all(|policy| policy["status"]["typeChecking"].is_object())
    });
    assert_eq!(policies.len(), 11);
    for policy in policies {
        assert_eq!(
            policy["status"]["typeChecking"],
            json!({}),
            "{}",
            policy["metadata"]["name"]
        );
    }
}
