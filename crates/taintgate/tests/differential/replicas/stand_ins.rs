//! The parts of a cluster that a control plane lacks: the kubelets, and a provisioner of volumes.

use std::sync::atomic::{AtomicI64, Ordering};

use jiff::Timestamp;
use serde_json::{Value, json};
use taintgate_testkit::Api;

use crate::replicas::{
    generate::Case,
    object::{is_running, items, name, node_of, owner, text},
};

/// Starts or finishes stopping the pod. False if there was nothing to do.
pub(super) fn kubelet(api: &Api, case: &Case, pod: &Value) -> bool {
    /// Preemption goes by when pods started, to the second.
    static CLOCK: AtomicI64 = AtomicI64::new(1_735_689_600);
    let path = format!("/api/v1/namespaces/{}/pods/{}", case.name, name(pod));
    if pod["metadata"]["deletionTimestamp"].is_string() {
        // A StatefulSet's next pod has the same name.
        let options =
            json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
        let _ = api.call("DELETE", &path, &options);
        return true;
    }
    // No other pod's status bears on anything, and each write costs several more.
    let matters = pod["metadata"]["ownerReferences"][0]["kind"] == "StatefulSet"
        || case.running.iter().any(|own| name(own) == owner(pod));
    let starts =
        matters && !is_running(pod) && case.nodes.iter().any(|node| name(node) == node_of(pod));
    if starts {
        let now = Timestamp::from_second(CLOCK.fetch_add(1, Ordering::Relaxed))
            .unwrap()
            .to_string();
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": now});
        let status = json!({"phase": "Running", "startTime": now, "conditions": [ready]});
        let _ = api.call(
            "PATCH",
            &format!("{path}/status"),
            &json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}),
        );
    }
    starts
}

/// Makes the claim's volume once the volume controller asks for it. False unless one is still to be bound.
pub(super) fn provisioner(api: &Api, case: &Case, claim: &Value) -> bool {
    let find = |kind: &str, wanted: &str| {
        case.fixtures()
            .find(|own| own["kind"] == kind && name(own) == wanted)
    };
    let (spec, annotations) = (&claim["spec"], &claim["metadata"]["annotations"]);
    let selected = annotations["volume.kubernetes.io/selected-node"].as_str();
    let Some(class) = find("StorageClass", text(&spec["storageClassName"])) else {
        return false;
    };
    if claim["status"]["phase"] == "Bound"
        || class["volumeBindingMode"] != "Immediate" && selected.is_none()
    {
        return false;
    }
    let Some(driver) = annotations["volume.kubernetes.io/storage-provisioner"].as_str() else {
        return true;
    };
    let expression =
        |key: &Value, values: Value| json!({"key": key, "operator": "In", "values": values});
    let place: Vec<_> = match selected {
        Some(node) => {
            let drivers = items(&find("CSINode", node).unwrap()["spec"]["drivers"]);
            let keys = &drivers.iter().find(|own| own["name"] == driver).unwrap()["topologyKeys"];
            let labels = &find("Node", node).unwrap()["metadata"]["labels"];
            items(keys)
                .iter()
                .map(|key| expression(key, json!([labels[text(key)]])))
                .collect()
        }
        None => (items(&class["allowedTopologies"][0]["matchLabelExpressions"]).iter())
            .map(|own| expression(&own["key"], json!([own["values"][0]])))
            .collect(),
    };
    let uid = text(&claim["metadata"]["uid"]);
    let mut volume = json!({
        "metadata": {"name": format!("{}-{uid}", case.name), "labels": {"case": case.name}},
        "spec": {
            "storageClassName": name(class),
            "accessModes": spec["accessModes"],
            "capacity": spec["resources"]["requests"],
            "csi": {"driver": driver, "volumeHandle": uid},
            "claimRef": {"namespace": case.name, "name": name(claim), "uid": uid},
        },
    });
    if !place.is_empty() {
        volume["spec"]["nodeAffinity"] =
            json!({"required": {"nodeSelectorTerms": [{"matchExpressions": place}]}});
    }
    if let Err(error) = api.call("POST", "/api/v1/persistentvolumes", &volume) {
        assert_eq!(error.0, 409, "{error:?}");
    }
    true
}
