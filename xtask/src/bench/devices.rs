//! What a `devices` requirement adds to the controller's peak memory.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use taintgate_testkit::{Controller, eventually_within, lifelike::node_name};

use super::{
    fleet::{Fleet, GATES, KEY},
    spread::Spread,
    usage::memory,
};

const DRIVER: &str = "gpu.nvidia.com";
const DEVICES: usize = 8;
/// In MiB, for up to 5,000 nodes.
const TARGET: f64 = 3.;

/// Fails if the target is missed.
pub(super) fn measure(taintgate: &Path, nodes: usize, runs: usize) -> Result<()> {
    let mut fleet = Fleet::start(taintgate)?;
    eprintln!("Creating {nodes} nodes with {DEVICES} devices each");
    fleet.grow_to(nodes)?;
    fleet.send((0..nodes).map(|n| {
        (
            "POST",
            "/apis/resource.k8s.io/v1/resourceslices".into(),
            slice(n),
        )
    }))?;

    let requirements = [
        json!({"label": {"key": "bench"}}),
        json!({"devices": {"driver": DRIVER, "atLeast": DEVICES}}),
    ];
    let mut peaks = [Vec::new(), Vec::new()];
    for _ in 0..runs {
        for (requirement, peaks) in requirements.iter().zip(&mut peaks) {
            peaks.push(peak(&fleet, taintgate, requirement)?);
        }
    }
    let mut medians = Vec::new();
    for (name, peaks) in ["label", "devices"].into_iter().zip(peaks) {
        let Spread {
            median,
            least,
            most,
        } = Spread::of(peaks).context("no run")?;
        println!("With a {name} requirement: peak {median:.1} MiB ({least:.1} to {most:.1})");
        medians.push(median);
    }
    let (added, allowed) = (
        medians[1] - medians[0],
        TARGET * (nodes as f64 / 5000.).max(1.),
    );
    println!("The devices of {nodes} nodes add {added:.1} MiB; the target is {allowed:.1}");
    ensure!(added <= allowed, "the target is missed");
    Ok(())
}

/// Once the gate has passed on every node. It is a dry run, so that each turn finds the same cluster.
fn peak(fleet: &Fleet, taintgate: &Path, requirement: &Value) -> Result<f64> {
    let (api, sandbox) = (&fleet.plane.api, &fleet.plane.sandbox);
    let spec = json!({"taint": {"key": KEY}, "requires": [requirement], "dryRun": true});
    api.create(GATES, &json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": "bench"}, "spec": spec}));
    let controller = Controller::spawn(
        sandbox,
        &mut Controller::command(sandbox, taintgate, fleet.kubeconfig(false)),
    );
    eventually_within(
        Duration::from_secs(600),
        "the gate passes on every node",
        || {
            let cause = &api.get(&format!("{GATES}/bench"))["status"]["causes"][0];
            cause["count"] == fleet.nodes
                && cause["message"].to_string().contains("would open the node")
        },
    );
    let peak = memory(controller.process.id(), "VmHWM");
    drop(controller);
    api.delete(&format!("{GATES}/bench"));
    peak
}

/// The `n`th node's slice, with the attributes that a GPU driver gives its devices.
fn slice(n: usize) -> Value {
    let node = node_name(n);
    let device = |index: usize| {
        let attributes = json!({
            "type": {"string": "gpu"},
            "uuid": {"string": format!("GPU-{n:08x}-0000-0000-0000-{index:012x}")},
            "productName": {"string": "NVIDIA H100 80GB HBM3"},
            "architecture": {"string": "Hopper"},
            "driverVersion": {"version": "580.65.6"},
            "cudaComputeCapability": {"version": "9.0.0"},
            "pcieBusID": {"string": format!("0000:{index:02x}:00.0")},
        });
        json!({"name": format!("gpu-{index}"), "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}})
    };
    json!({
        "metadata": {"generateName": format!("{node}-{DRIVER}-")},
        "spec": {
            "driver": DRIVER,
            "nodeName": node,
            "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
            "devices": (0..DEVICES).map(device).collect::<Vec<_>>(),
        },
    })
}
