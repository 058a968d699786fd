//! `devices`, on each version of the API that has ResourceSlices, and on none.

use serde_json::{Value, json};
use taintgate_testkit::{
    ControlPlane, Controller, Sandbox, User, consistently, eventually, kubelet, repository,
};

use crate::bed::*;

const DRIVER: &str = "gpu.example.com";

fn needing_devices() -> Value {
    gate(
        "g",
        json!({"requires": [{"devices": {"driver": DRIVER, "atLeast": 4}}]}),
    )
}

/// One of the two slices of the pool of `n1`, with two devices.
fn slice(version: &str, name: &str, driver: &str) -> Value {
    let device = |n: u8| match version {
        "v1beta1" => json!({"name": format!("{name}-{n}"), "basic": {}}),
        _ => json!({"name": format!("{name}-{n}")}),
    };
    let pool = json!({"name": "n1", "generation": 1, "resourceSliceCount": 2});
    json!({
        "apiVersion": format!("resource.k8s.io/{version}"),
        "kind": "ResourceSlice",
        "metadata": {"name": name},
        "spec": {"driver": driver, "nodeName": "n1", "pool": pool, "devices": [device(0), device(1)]},
    })
}

/// A cluster that serves only this version of `resource.k8s.io`, a held node, and a controller.
fn serving(version: Option<&str>) -> (ControlPlane, Controller) {
    let enabled = version.map(|version| format!(",resource.k8s.io/{version}=true"));
    let disabled = if version == Some("v1") {
        "resource.k8s.io/v1beta1"
    } else {
        "resource.k8s.io/v1"
    };
    let plane = ControlPlane::start_with(&[&format!(
        "--runtime-config={disabled}=false{}",
        enabled.unwrap_or_default()
    )]);
    plane.apply(&repository().join("deploy/rbac.yaml"));
    plane.install_crd(taintgate());
    plane.api.create(GATES, &needing_devices());
    plane.api.join("n1", &[T]);
    let mut command = Controller::command(
        &plane.sandbox,
        taintgate(),
        &plane.kubeconfig(User::Controller),
    );
    let controller = Controller::spawn(&plane.sandbox, command.arg("--log-level=debug")).ready();
    (plane, controller)
}

fn assert_held(plane: &ControlPlane, controller: &Controller, cause: &str) {
    controller.await_log(&format!("node n1 is held: {cause}"));
    consistently(A_WHILE, "n1 is held", || plane.api.taints("n1") == [T]);
    let mut status = plane.sandbox.command(taintgate());
    status
        .arg("status")
        .env("KUBECONFIG", plane.kubeconfig(User::Admin));
    let stdout = String::from_utf8(status.output().unwrap().stdout).unwrap();
    assert!(stdout.contains(cause), "{stdout}");
}

fn opens_once_the_pool_is_complete(version: &str) -> (ControlPlane, Controller) {
    let (plane, controller) = serving(Some(version));
    let publish = |name, driver| {
        let slices = format!("/apis/resource.k8s.io/{version}/resourceslices");
        plane.api.create(&slices, &slice(version, name, driver));
    };
    publish("of-another-driver", "nic.example.com");
    publish("first", DRIVER);
    let cause = "the DRA driver gpu.example.com has published no device, not counting a pool";
    assert_held(&plane, &controller, cause);
    publish("second", DRIVER);
    eventually("n1 opens", || plane.api.taints("n1").is_empty());
    (plane, controller)
}

#[test]
fn slices_are_read_as_v1_and_watched_only_while_a_gate_asks() {
    let (plane, controller) = opens_once_the_pool_is_complete("v1");
    let watches = || {
        let metrics = plane.api.get("/metrics");
        let mut open = metrics.as_str().unwrap().lines().filter(|line| {
            line.starts_with("apiserver_longrunning_requests{")
                && line.contains(r#"resource="resourceslices""#)
        });
        open.next()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
    };
    let with_the_gate = watches();
    plane.api.delete(&format!("{GATES}/g"));
    eventually("the watch ends", || {
        !controller.get("/metrics").1.contains("resourceslices") && watches() < with_the_gate.max(1)
    });
}

#[test]
fn slices_are_read_as_v1beta2() {
    opens_once_the_pool_is_complete("v1beta2");
}

#[test]
fn slices_are_read_as_v1beta1() {
    opens_once_the_pool_is_complete("v1beta1");
}

#[test]
fn where_no_version_is_served_the_gate_holds_and_says_so() {
    let (plane, controller) = serving(None);
    let cause = "cannot watch the ResourceSlices of gpu.example.com: the cluster serves no version of resource.k8s.io";
    assert_held(&plane, &controller, cause);
    eventually("the gate says so", || {
        let ready = &plane.api.get(&format!("{GATES}/g"))["status"]["conditions"][0];
        ready["status"] == "False" && ready["message"].as_str().unwrap().starts_with(cause)
    });
}

#[test]
fn simulate_counts_the_slices_in_files_and_says_when_it_assumes_them() {
    let node = kubelet::node("n1", &json!({}), &[T]);
    let template = json!({"spec": {"startupTaints": [kubelet::taint(T)]}});
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "p"}, "spec": {"template": template}});
    let [first, second] = ["first", "second"].map(|name| slice("v1", name, DRIVER));
    for (objects, outcome, reason) in [
        (json!([node, first, second]), "Opens", "[]"),
        (json!([node, first]), "Held", "has published no device"),
        (
            json!([node]),
            "Opens",
            "since the input has no ResourceSlice",
        ),
        (
            json!([pool]),
            "Opens",
            "assuming that its nodes report gpu.example.com",
        ),
    ] {
        let sandbox = Sandbox::default();
        sandbox.write("gate.json", needing_devices().to_string());
        sandbox.write("objects.json", objects.to_string());
        let args = [
            "simulate",
            "-o",
            "json",
            "-f",
            "gate.json",
            "-f",
            "objects.json",
        ];
        let output = sandbox.command(taintgate()).args(args).output().unwrap();
        let played = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["gates"][0];
        assert!(
            played["outcome"] == outcome && played["reasons"].to_string().contains(reason),
            "{played}"
        );
    }
}
