//! The pods that we say a device's taint evicts, beside those that the real controller deletes.

use std::{collections::BTreeSet, thread, time::Duration};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use taintgate_testkit::{Api, ControlPlane, User, eventually, kubelet};

const GATES: &str = "--feature-gates=DRADeviceTaints=true";
const GROUP: &str = "/apis/resource.k8s.io";
const PODS: &str = "/api/v1/namespaces/default/pods";
const DEVICES: usize = 120;
/// Every taint was added so long ago, so each toleration has either run out or has hours to go.
const AGE: i64 = 1000;

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn taint(rng: &mut Rng, effects: &[&str]) -> Value {
    let added = Timestamp::now() - SignedDuration::from_secs(AGE);
    json!({"key": pick(rng, &["a", "b"]), "effect": pick(rng, effects), "timeAdded": added})
}

fn toleration(rng: &mut Rng) -> Value {
    let mut own = json!({"operator": "Exists", "key": pick(rng, &["", "", "a", "b"])});
    if rng.u8(..5) > 0 {
        own["effect"] = "NoExecute".into();
        own["tolerationSeconds"] =
            pick(rng, &[None, Some(-1), Some(60), Some(90_000), Some(90_000)]).into();
    }
    own
}

/// Two slices, since one with taints may have only 64 devices, and a rule for every seventh device.
fn publish(api: &Api, rng: &mut Rng) {
    for part in 0..2 {
        let devices = (part..DEVICES).step_by(2).map(|index| {
            let taints: Value = (0..rng.u8(..3)).map(|_| taint(rng, &["NoExecute", "NoExecute", "NoSchedule"])).collect();
            json!({"name": format!("d{index}"), "attributes": {"index": {"int": index}}, "taints": taints})
        });
        let pool = json!({"name": "n", "generation": 1, "resourceSliceCount": 2});
        let spec = json!({"driver": "example.com", "nodeName": "n", "pool": pool, "devices": devices.collect::<Value>()});
        api.create(
            &format!("{GROUP}/v1/resourceslices"),
            &json!({"metadata": {"name": format!("s{part}")}, "spec": spec}),
        );
    }
    let selectors =
        json!([{"cel": {"expression": "device.attributes['example.com'].index % 7 == 0"}}]);
    let spec =
        json!({"deviceSelector": {"selectors": selectors}, "taint": taint(rng, &["NoExecute"])});
    api.create(
        &format!("{GROUP}/v1alpha3/devicetaintrules"),
        &json!({"metadata": {"name": "r"}, "spec": spec}),
    );
}

/// A bound pod, and its claim on one device. Now and then the claim is not reserved for it.
fn run_pod(api: &Api, rng: &mut Rng, index: usize) {
    let (name, claims) = (
        format!("p{index}"),
        format!("{GROUP}/v1/namespaces/default/resourceclaims"),
    );
    let tolerations: Value = (0..rng.u8(..3)).map(|_| toleration(rng)).collect();
    let request =
        json!({"name": "r", "exactly": {"deviceClassName": "any", "tolerations": tolerations}});
    api.create(
        &claims,
        &json!({"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}}),
    );
    let spec = json!({
        "nodeName": "n",
        "containers": [{"name": "main", "image": "example.com/main"}],
        "resourceClaims": [{"name": "c", "resourceClaimName": name}],
    });
    let pod = api.create(PODS, &json!({"metadata": {"name": name}, "spec": spec}));
    let mut result = json!({"request": "r", "driver": "example.com", "pool": "n", "device": format!("d{index}")});
    if rng.u8(..6) > 0 {
        result["tolerations"] = tolerations;
    }
    let mut status = json!({"allocation": {"devices": {"results": [result]}}});
    if rng.u8(..10) > 0 {
        status["reservedFor"] =
            json!([{"resource": "pods", "name": name, "uid": pod["metadata"]["uid"]}]);
    }
    api.patch(
        &format!("{claims}/{name}/status"),
        &json!({"status": status}),
    );
}

#[test]
fn device_taints_evict_the_pods_that_the_controller_deletes() {
    let mut plane =
        ControlPlane::start_with(&[GATES, "--runtime-config=resource.k8s.io/v1alpha3=true"]);
    let (api, mut rng) = (plane.api.clone(), Rng::with_seed(0));
    api.create("/api/v1/nodes", &kubelet::node("n", &json!({}), &[]));
    publish(&api, &mut rng);
    (0..DEVICES).for_each(|index| run_pod(&api, &mut rng, index));

    let run = |args: &[&str]| {
        let mut command = plane.sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
        command.env("KUBECONFIG", plane.kubeconfig(User::Admin));
        command.args(args).output().unwrap().stdout
    };
    let dump = plane.sandbox.write("dump.json", run(&["dump"]));
    let answer: Value =
        serde_json::from_slice(&run(&["simulate", "-ojson", "-f", dump.to_str().unwrap()]))
            .unwrap();
    let (due, later): (Vec<_>, Vec<_>) = (answer["evictions"].as_array().unwrap().iter())
        .partition(|pod| pod["afterSeconds"].as_i64().unwrap() < AGE);
    let predicted: BTreeSet<_> = due.iter().map(|pod| pod["name"].to_string()).collect();
    assert!(
        predicted.len() > DEVICES / 5 && later.len() > 2,
        "{due:?} {later:?}"
    );

    plane.start_controllers_with(&["device-taint-eviction-controller"], &[GATES]);
    let deleted = || -> BTreeSet<String> {
        let pods = api
            .list(PODS)
            .into_iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_string());
        pods.map(|pod| pod["metadata"]["name"].to_string())
            .collect()
    };
    eventually("the controller has deleted as many pods", || {
        deleted().len() >= predicted.len()
    });
    // Nothing shows that it has finished, and it must have the time to delete one too many.
    thread::sleep(Duration::from_secs(2));
    assert_eq!(deleted(), predicted);
}
