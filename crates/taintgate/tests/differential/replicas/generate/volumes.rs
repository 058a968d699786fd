//! Storage classes, volumes and claims, and the pods that mount them.

use serde_json::{Value, json};

use super::{Draft, HOSTNAME, ZONE, spec_of};
use crate::replicas::object::{name, push};

const STORAGE: &str = "storage.k8s.io/v1";

pub(super) fn add(draft: &mut Draft) {
    if draft.rng.u8(..5) >= 2 {
        return;
    }
    draft.each_workload(|draft, own| {
        let volume = match draft.rng.u8(..12) {
            0..10 if own["kind"] == "StatefulSet" => return claim_templates(draft, own),
            0..2 => return,
            2..5 if own["kind"] != "StatefulSet" => {
                json!({"ephemeral": {"volumeClaimTemplate": {"spec": new_claim(draft)}}})
            }
            5 => json!({"iscsi": {"targetPortal": "192.0.2.1", "iqn": "iqn.2001-04.com.example:disk", "lun": 0, "readOnly": draft.one_in(4)}}),
            _ => json!({"persistentVolumeClaim": {"claimName": shared_claim(draft)}}),
        };
        mount(spec_of(own), volume);
    });
    draft.each_resident(|draft, pod| {
        if draft.one_in(3) {
            let claim = bound_claim(draft, name(pod));
            mount(
                &mut pod["spec"],
                json!({"persistentVolumeClaim": {"claimName": claim}}),
            );
        }
    });
    let limited = draft.one_in(2);
    for node in draft.node_names() {
        let drivers = [
            ("zonal", vec![ZONE]),
            ("measured", vec![HOSTNAME]),
            ("anywhere", vec![]),
        ]
        .map(|(driver, keys)| {
            let mut own =
                json!({"name": draft.global(driver), "nodeID": node, "topologyKeys": keys});
            if limited {
                own["allocatable"] = json!({"count": draft.pick(&[0, 1, 1, 2])});
            }
            own
        });
        let short = &node[draft.global("").len()..];
        draft.add_global(
            STORAGE,
            "CSINode",
            short,
            json!({"spec": {"drivers": drivers}}),
        );
    }
}

fn mount(spec: &mut Value, mut volume: Value) {
    volume["name"] = "data".into();
    push(&mut spec["volumes"], volume);
}

fn exists(draft: &Draft, kind: &str, wanted: &str) -> bool {
    (draft.case.objects.iter()).any(|own| own["kind"] == kind && name(own) == wanted)
}

fn size(draft: &mut Draft) -> Value {
    json!({"storage": draft.pick(&["1Gi", "1Gi", "2Gi", "3Gi"])})
}

fn claim_of(draft: &mut Draft, class: &str, mode: &str) -> Value {
    json!({"storageClassName": class, "accessModes": [mode], "resources": {"requests": size(draft)}})
}

/// The spec of a claim that has no volume yet.
fn new_claim(draft: &mut Draft) -> Value {
    let kind = draft.pick(&[
        "zonal",
        "zonal",
        "zonal",
        "local",
        "local",
        "measured",
        "eager",
        "eager-zonal",
    ]);
    let class = draft.global(kind);
    if draft.one_in(20) && !exists(draft, "StorageClass", &class) {
        draft.case.turns_on_absence = true;
        return claim_of(draft, &draft.global("gone"), "ReadWriteOnce");
    }
    if !exists(draft, "StorageClass", &class) {
        add_class(draft, kind);
    }
    claim_of(draft, &class, "ReadWriteOnce")
}

fn add_class(draft: &mut Draft, kind: &str) {
    let (provisioner, mode) = match kind {
        "local" => (
            "kubernetes.io/no-provisioner".into(),
            "WaitForFirstConsumer",
        ),
        "eager" => (draft.global("anywhere"), "Immediate"),
        "eager-zonal" => (draft.global("zonal"), "Immediate"),
        _ => (draft.global(kind), "WaitForFirstConsumer"),
    };
    let mut class = json!({"provisioner": provisioner, "volumeBindingMode": mode});
    // An Immediate class that allows several zones would leave the choice to its provisioner.
    if kind == "eager-zonal" || kind == "zonal" && draft.one_in(3) {
        class["allowedTopologies"] = json!([{"matchLabelExpressions": [{"key": ZONE, "values": [draft.label_of_a_node(ZONE)]}]}]);
    }
    let class = draft.add_global(STORAGE, "StorageClass", kind, class);
    let spare = match kind {
        "local" => draft.rng.usize(1..=4),
        "zonal" => draft.pick(&[0, 0, 1]),
        _ => 0,
    };
    for index in 0..spare {
        let key = draft.pick(&[HOSTNAME, HOSTNAME, ZONE]);
        let mut own = volume(draft, &class, "ReadWriteOnce", &format!("{kind}-{index}"));
        own["spec"]["capacity"] = json!({"storage": draft.pick(&["1Gi", "2Gi", "3Gi", "3Gi"])});
        own["spec"]["nodeAffinity"] = affinity(draft, key);
        draft.add_global("v1", "PersistentVolume", &format!("{kind}-{index}"), own);
    }
    if kind == "measured" {
        draft.add_global(
            STORAGE,
            "CSIDriver",
            kind,
            json!({"spec": {"storageCapacity": true}}),
        );
        for node in draft.node_names() {
            let room = json!({"storageClassName": class, "capacity": draft.pick(&["0", "1Gi", "2Gi", "100Gi"]), "nodeTopology": {"matchLabels": {HOSTNAME: node}}});
            draft.add_namespaced(STORAGE, "CSIStorageCapacity", &node, room);
        }
    }
}

fn affinity(draft: &mut Draft, key: &str) -> Value {
    json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [draft.label_of_a_node(key)]}]}]}})
}

fn volume(draft: &Draft, class: &str, mode: &str, handle: &str) -> Value {
    let source = json!({"driver": draft.global("zonal"), "volumeHandle": handle});
    json!({"spec": {"storageClassName": class, "accessModes": [mode], "capacity": {"storage": "3Gi"}, "csi": source}})
}

/// Adds a claim of this name, and a volume that it names, or that names it, or that only matches it.
fn bound_claim(draft: &mut Draft, claim: &str) -> String {
    let mode = draft.pick(&["ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"]);
    let class = draft.global(format!("only-{claim}"));
    let (mut own, mut spec) = (
        volume(draft, &class, mode, claim),
        claim_of(draft, &class, mode),
    );
    match draft.rng.u8(..5) {
        0 => own["spec"]["nodeAffinity"] = affinity(draft, HOSTNAME),
        1 => own["spec"]["nodeAffinity"] = affinity(draft, ZONE),
        2 | 3 => own["metadata"]["labels"] = json!({ZONE: draft.pick(&["a", "b", "c", "b__c"])}),
        _ => {}
    }
    match draft.rng.u8(..3) {
        0 => spec["volumeName"] = draft.global(claim).into(),
        1 => own["spec"]["claimRef"] = json!({"namespace": draft.case.name, "name": claim}),
        _ => {}
    }
    draft.add_global("v1", "PersistentVolume", claim, own);
    draft.add_namespaced("v1", "PersistentVolumeClaim", claim, json!({"spec": spec}));
    claim.into()
}

/// The name of a claim that all of a workload's pods mount, and perhaps another's too.
fn shared_claim(draft: &mut Draft) -> String {
    let claim = draft.pick(&["shared-0", "shared-1"]);
    match draft.rng.u8(..12) {
        _ if exists(draft, "PersistentVolumeClaim", claim) => {}
        0 => {
            draft.case.turns_on_absence = true;
            return "gone".into();
        }
        1..5 => {
            let spec = new_claim(draft);
            draft.add_namespaced("v1", "PersistentVolumeClaim", claim, json!({"spec": spec}));
        }
        _ => return bound_claim(draft, claim),
    }
    claim.into()
}

fn claim_templates(draft: &mut Draft, set: &mut Value) {
    for template in &["data", "logs"][..draft.pick(&[1, 1, 2])] {
        let claim = json!({"metadata": {"name": template}, "spec": new_claim(draft)});
        push(&mut set["spec"]["volumeClaimTemplates"], claim);
    }
    // A claim outlives its pod.
    if draft.one_in(3) {
        let ordinal = draft.rng.u8(..2);
        bound_claim(draft, &format!("data-{}-{ordinal}", name(set)));
    }
}
