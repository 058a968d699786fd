//! `cargo xtask demo`. Each step is printed only once the real components have been seen to take it.

mod gpu;
mod istio;
mod maintenance;
mod narrator;
mod pools;
mod replace;
mod taints;

use std::{path::Path, time::Instant};

use anyhow::Result;
use taintgate_testkit::{ControlPlane, Controller, User, binary, helm, repository};

use self::narrator::{Narrator, say};

pub(crate) fn run(taintgate: &Path, keep: bool) -> Result<()> {
    let kubectl = binary("kubectl");
    say("etcd, kube-apiserver, kube-scheduler, kube-controller-manager and taintgate are real.");
    say("There is no kubelet and no container: this demo plays the kubelet's part, by");
    say("registering nodes and reporting their status and their pods'. It also plays Karpenter's.");
    let mut plane = ControlPlane::start_with(&helm::MUTATING_POLICIES);
    plane.start_scheduler();
    plane.start_controllers(&[
        "daemonset-controller",
        "taint-eviction-controller",
        "replicaset-controller",
        "deployment-controller",
        "disruption-controller",
    ]);
    plane.apply(&repository().join("deploy/rbac.yaml"));
    plane.install_crd(taintgate);
    let mut command = Controller::command(
        &plane.sandbox,
        taintgate,
        &plane.kubeconfig(User::Controller),
    );
    let controller = Controller::spawn(&plane.sandbox, command.arg("--istio")).ready();

    let narrator = Narrator {
        plane: &plane,
        taintgate,
        start: Instant::now(),
    };
    istio::play(&narrator);
    gpu::play(&narrator);
    taints::play(&narrator);
    maintenance::play(&narrator);
    pools::play(&narrator);
    replace::play(&narrator);

    if keep {
        say("\nThe cluster is still running. In another terminal:\n");
        say(&format!(
            "  export KUBECONFIG={}",
            plane.kubeconfig(User::Admin).display()
        ));
        say(&format!("  alias kubectl={}", kubectl.display()));
        say(&format!(
            "  alias taintgate={}",
            narrator.taintgate.display()
        ));
        say("  kubectl get nodes,taintgates");
        say("  taintgate status --istio");
        say(&format!(
            "  curl http://{}/   # the status page, for a browser",
            controller.http
        ));
        say(&format!(
            "  curl 'http://{}/debug/krtz?pretty'",
            controller.http
        ));
        say(&format!(
            "  taintgate log-level untaint:debug --admin-address {}",
            controller.admin
        ));
        say(&format!(
            "  tail -f {}",
            controller.process.log_path().display()
        ));
        say("\nNew nodes get an istio-cni pod if they have the label pool=mesh.");
        say("Ctrl-C stops it all and removes its files.");
        loop {
            std::thread::park();
        }
    }
    say("\nDone. The cluster is stopped and its files are removed.");
    Ok(())
}
