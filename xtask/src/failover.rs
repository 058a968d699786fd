//! `cargo xtask failover`: how long releases stop when the leader of two replicas goes.

use std::{
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::json;
use taintgate_testkit::{ControlPlane, Controller, User, eventually, kubelet, repository};

const NAMESPACE: &str = "istio-system";
/// The leader renews its Lease this often, so the rounds are spread over one such period.
const RENEWAL: Duration = Duration::from_secs(2);
const TARGETS: [(Signal, Duration); 2] = [
    (Signal::Term, Duration::from_secs(3)),
    (Signal::Kill, Duration::from_secs(20)),
];

#[derive(Clone, Copy, Debug)]
enum Signal {
    Term,
    Kill,
}

pub(crate) fn run(taintgate: &Path, rounds: u32) -> Result<()> {
    let plane = ControlPlane::start();
    plane.apply(&repository().join("deploy/rbac.yaml"));
    plane.api.create_namespace(NAMESPACE);
    let start_replica = || {
        let kubeconfig = plane.kubeconfig(User::Controller);
        let mut command = Controller::command(&plane.sandbox, taintgate, &kubeconfig);
        command.args([
            "--istio",
            "--leader-elect",
            "--leader-namespace=taintgate-system",
        ]);
        Controller::spawn(&plane.sandbox, &mut command).ready()
    };
    let mut leader = start_replica();
    leader.await_log("leader election lock obtained");

    println!("From the signal to the next release, in {rounds} rounds:");
    let mut met = true;
    for (signal, target) in TARGETS {
        let mut times = Vec::new();
        for round in 0..rounds {
            let standby = start_replica();
            let node = format!("{signal:?}-{round}").to_lowercase();
            sleep(RENEWAL + RENEWAL * round / rounds);
            times.push(time_release(&plane, &mut leader, signal, &node));
            leader = standby;
        }
        times.sort();
        let [least, median, most] =
            [0, times.len() / 2, times.len() - 1].map(|at| times[at].as_secs_f64());
        let name = format!("SIG{signal:?}").to_uppercase();
        println!(
            "{name}  median {median:.2} s, from {least:.2} s to {most:.2} s; target {target:?}"
        );
        met &= most <= target.as_secs_f64();
    }
    ensure!(met, "a round missed its target");
    Ok(())
}

/// The node's agent turns Ready only once the leader has ended, so the release is the standby's.
fn time_release(
    plane: &ControlPlane,
    leader: &mut Controller,
    signal: Signal,
    node: &str,
) -> Duration {
    let api = &plane.api;
    api.join(node, &["cni.istio.io/not-ready:NoSchedule"]);
    let labels = json!({"k8s-app": "istio-cni-node"});
    let agent = kubelet::pod(node, &labels, &json!({"nodeName": node}));
    api.create(&format!("/api/v1/namespaces/{NAMESPACE}/pods"), &agent);
    let versions = api.record("/api/v1/nodes");

    let start = Instant::now();
    match signal {
        Signal::Term => drop(leader.process.terminate()),
        Signal::Kill => leader.process.kill(),
    }
    api.report_ready(NAMESPACE, node);
    eventually("the standby releases the node", || {
        (versions.lock().iter()).any(|version| {
            version["metadata"]["name"] == node && kubelet::taints_of(version).is_empty()
        })
    });
    start.elapsed()
}
