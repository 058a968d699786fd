//! Devices, their classes and their taints, and the claims and extended resources that ask for them.
//!
//! No selector fails and no pool is invalid, since the scheduler would then try the pod for ever.

use serde_json::{Value, json};

use super::{Draft, ZONE};
use crate::replicas::object::{name, push};

const VERSION: &str = "resource.k8s.io/v1";
const MODELS: [&str; 3] = ["big", "big", "small"];

pub(super) fn add(draft: &mut Draft) {
    if !draft.one_in(3) {
        return;
    }
    draft.case.objects[0]["metadata"]["labels"] =
        json!({"resource.kubernetes.io/admin-access": "true"});
    let (driver, resource) = (driver(draft), format!("{}/gpu", driver(draft)));
    let any = cel(format!("device.driver == '{driver}'"));
    let big = cel(format!("device.attributes['{driver}'].model == 'big'"));
    let class = json!({"spec": {"selectors": [any], "extendedResourceName": resource}});
    let class = draft.add_global(VERSION, "DeviceClass", "any", class);
    draft.add_global(
        VERSION,
        "DeviceClass",
        "big",
        json!({"spec": {"selectors": [any, big]}}),
    );
    let is_complete = slices(draft);
    if draft.one_in(4) {
        rule(draft);
    }
    for template in ["t0", "t1"] {
        let spec = json!({"spec": {"spec": {"devices": claim(draft, is_complete)}}});
        draft.add_namespaced(VERSION, "ResourceClaimTemplate", template, spec);
    }
    let shared = json!({"spec": {"devices": claim(draft, is_complete)}});
    draft.add_namespaced(VERSION, "ResourceClaim", "shared", shared);
    draft.each_node(|draft, node| {
        if draft.one_in(5) {
            let count = draft.pick(&["0", "1", "2"]);
            for side in ["capacity", "allocatable"] {
                node["status"][side][&resource] = count.into();
            }
        }
    });
    let has_quota = quota(draft, &class);
    draft.each_spec(|draft, spec| {
        let own = |name| json!({"name": name, "resourceClaimTemplateName": name});
        let shared = json!({"name": "shared", "resourceClaimName": "shared"});
        let count = draft.pick(&["1", "1", "2"]);
        let implicit = format!("deviceclass.resource.kubernetes.io/{class}");
        match draft.rng.u8(..if has_quota { 6 } else { 12 }) {
            _ if spec["nodeName"].is_string() => {}
            0..5 => spec["resourceClaims"] = json!([own(draft.pick(&["t0", "t1"]))]),
            5 => spec["resourceClaims"] = json!([shared]),
            6 => spec["resourceClaims"] = json!([own("t0"), draft.pick(&[shared, own("t1")])]),
            7..10 => {
                let resource = draft.pick(&[&resource, &resource, &implicit]);
                spec["containers"][0]["resources"]["limits"][resource] = count.into();
                if spec["initContainers"].is_array() {
                    spec["initContainers"][0]["resources"]["limits"][resource] = "1".into();
                }
                if draft.one_in(4) {
                    spec["resourceClaims"] = json!([own("t0")]);
                }
            }
            _ => {}
        }
    });
}

fn driver(draft: &Draft) -> String {
    draft.global("gpu.example.com")
}

fn cel(expression: String) -> Value {
    json!({"cel": {"expression": expression}})
}

fn taint(draft: &mut Draft) -> Value {
    // No controller here evicts.
    let evicts = draft.case.running.is_empty() && draft.one_in(3);
    json!({"key": draft.pick(&["hot", "old"]), "value": "yes", "effect": if evicts { "NoExecute" } else { "NoSchedule" }})
}

fn device(draft: &mut Draft, name: String) -> Value {
    let attributes = json!({
        "model": {"string": draft.pick(&MODELS)},
        "firmware": {"version": draft.pick(&["1.9.0", "1.10.0", "2.0.0-rc.1"])},
    });
    let capacity = json!({"memory": {"value": draft.pick(&["16Gi", "40Gi", "80G"])}});
    let mut own = json!({"name": name, "attributes": attributes, "capacity": capacity});
    if !draft.one_in(6) {
        own["attributes"]["example.com/numa"] = json!({"int": draft.rng.u8(..2)});
    }
    if draft.one_in(7) {
        own["taints"] = json!([taint(draft)]);
    }
    own
}

/// Returns whether every pool has all of its slices.
fn slices(draft: &mut Draft) -> bool {
    let mut pools: Vec<_> = (draft.node_names().into_iter())
        .map(|node| (node.clone(), json!({"nodeName": node})))
        .collect();
    pools.truncate(pools.len() - usize::from(draft.one_in(3)));
    if draft.one_in(4) {
        let is = |key: &str, value: &str| json!({"key": key, "operator": "In", "values": [value]});
        let zone = draft.label_of_a_node(ZONE);
        let term = json!({"matchExpressions": [is("case", &draft.case.name), is(ZONE, &zone)]});
        pools.push((
            "fabric".into(),
            json!({"nodeSelector": {"nodeSelectorTerms": [term]}}),
        ));
    }
    let mut is_complete = true;
    for (pool, access) in pools {
        // The generation of each slice, and how many the last generation should have.
        let (generations, count) = match draft.rng.u8(..12) {
            0 => (&[1, 2][..], 1),
            1 => (&[1, 1][..], 2),
            2 => (&[1][..], 2),
            _ => (&[1][..], 1),
        };
        is_complete &= generations.len() >= count;
        for (part, generation) in generations.iter().enumerate() {
            let mut spec = access.clone();
            spec["driver"] = driver(draft).into();
            spec["pool"] =
                json!({"name": pool, "generation": generation, "resourceSliceCount": count});
            spec["devices"] = (0..draft.rng.usize(1..=4))
                .map(|at| device(draft, format!("d{part}-{at}")))
                .collect();
            draft.add_global(
                VERSION,
                "ResourceSlice",
                &format!("{pool}-{part}"),
                json!({"spec": spec}),
            );
        }
    }
    is_complete
}

fn selector(draft: &mut Draft) -> Value {
    let driver = driver(draft);
    let (attributes, capacity) = (
        format!("device.attributes['{driver}']"),
        format!("device.capacity['{driver}']"),
    );
    cel(draft.pick(&[
        format!("{attributes}.model.upperAscii().matches('^SM.*')"),
        format!("{capacity}.memory.compareTo(quantity('40Gi')) >= 0"),
        format!("{capacity}.memory.isLessThan(quantity('80Gi'))"),
        format!("{attributes}.firmware.isGreaterThan(semver('1.9.5'))"),
        format!("cel.bind(a, {attributes}, a.firmware.major() == 1 || a.model in ['small'])"),
        "has(device.attributes['example.com'].numa) && device.attributes['example.com'].numa == 1"
            .into(),
        "device.attributes['example.com'].?numa.orValue(0) == 0".into(),
        "'example.com' in device.attributes".into(),
    ]))
}

fn rule(draft: &mut Draft) {
    let (class, node) = (draft.global("big"), draft.node_names().remove(0));
    let by_cel = json!({"selectors": [selector(draft)]});
    let mut wanted = draft.pick(&[
        json!({"pool": node}),
        json!({"device": "d0-0"}),
        json!({"deviceClassName": class}),
        by_cel,
    ]);
    wanted["driver"] = driver(draft).into();
    let spec = json!({"spec": {"deviceSelector": wanted, "taint": taint(draft)}});
    draft.add_global("resource.k8s.io/v1alpha3", "DeviceTaintRule", "rule", spec);
}

fn exact(draft: &mut Draft, may_want_all: bool) -> Value {
    let class = draft.pick(&["any", "any", "big"]);
    let mut own = json!({"deviceClassName": draft.global(class)});
    match draft.rng.u8(..6) {
        0 if may_want_all => own["allocationMode"] = "All".into(),
        1 => own["count"] = 2.into(),
        _ => {}
    }
    if draft.one_in(3) {
        own["selectors"] = json!([selector(draft)]);
    }
    if draft.one_in(3) {
        own["tolerations"] = json!([draft.pick(&[
            json!({"operator": "Exists"}),
            json!({"key": "hot", "value": "yes"}),
            json!({"key": "old", "value": "no"}),
            json!({"key": "old", "operator": "Exists", "effect": "NoSchedule"}),
        ])]);
    }
    own
}

fn claim(draft: &mut Draft, is_complete: bool) -> Value {
    let (mut devices, is_constrained) = (json!({}), draft.one_in(4));
    for index in 0..if is_constrained {
        2
    } else {
        draft.pick(&[1, 1, 1, 2])
    } {
        let mut request = json!({"name": format!("r{index}")});
        if draft.one_in(4) {
            for rank in 0..2 {
                let mut own = exact(draft, rank == 0 && is_complete && !is_constrained);
                own["name"] = format!("s{rank}").into();
                push(&mut request["firstAvailable"], own);
            }
        } else {
            request["exactly"] = exact(draft, is_complete && !is_constrained);
            if draft.one_in(10) {
                request["exactly"]["adminAccess"] = true.into();
            }
        }
        push(&mut devices["requests"], request);
    }
    if is_constrained {
        let attribute = draft.pick(&[
            format!("{}/model", driver(draft)),
            "example.com/numa".into(),
        ]);
        let requests = draft.pick(&[json!([]), json!([]), json!(["r1"])]);
        devices["constraints"] = json!([{"matchAttribute": attribute, "requests": requests}]);
    }
    devices
}

/// Only where no pod is deleted, since nothing here collects its claims, and where it does not
/// matter which of a workload's pods get theirs.
fn quota(draft: &mut Draft, class: &str) -> bool {
    let case = &draft.case;
    let are_alike = |own: &Value| own["kind"] != "DaemonSet" && own["kind"] != "StatefulSet";
    let can_have_one = case.running.is_empty()
        && case.applied.iter().all(are_alike)
        && case.objects.iter().all(|own| name(own) != "quota")
        && !(draft.has_priorities || case.has("StorageClass"));
    if !can_have_one || draft.one_in(3) {
        return false;
    }
    let by_class = format!("{class}.deviceclass.resource.k8s.io/devices");
    let resource = draft.pick(&[&by_class, &by_class, "count/resourceclaims.resource.k8s.io"]);
    let hard = json!({resource: draft.rng.usize(2..=5).to_string()});
    draft.add_namespaced(
        "v1",
        "ResourceQuota",
        "quota",
        json!({"spec": {"hard": hard}}),
    );
    true
}
