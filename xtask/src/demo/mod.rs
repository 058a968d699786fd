//! `cargo xtask demo`. Each step is printed only once the real components have been seen to take it.

mod gpu;
mod istio;
mod maintenance;
mod taints;

use std::{
    io::{self, Write},
    path::Path,
    time::Instant,
};

use anyhow::Result;
use serde_json::Value;
use taintgate_testkit::{ControlPlane, Controller, User, binary, eventually, repository};

/// The running demo.
struct Stage<'a> {
    plane: &'a ControlPlane,
    taintgate: &'a Path,
    start: Instant,
}

pub(crate) fn run(taintgate: &Path, keep: bool) -> Result<()> {
    let kubectl = binary("kubectl");
    say("etcd, kube-apiserver, kube-scheduler, kube-controller-manager and taintgate are real.");
    say("There is no kubelet and no container: this demo plays the kubelet's part, by");
    say("registering nodes and reporting their status and their pods'.");
    let mut plane = ControlPlane::start();
    plane.start_scheduler();
    plane.start_controllers(&[
        "daemonset-controller",
        "taint-eviction-controller",
        "replicaset-controller",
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

    let stage = Stage {
        plane: &plane,
        taintgate,
        start: Instant::now(),
    };
    istio::play(&stage);
    gpu::play(&stage);
    taints::play(&stage);
    maintenance::play(&stage);

    if keep {
        say("\nThe cluster is still running. In another terminal:\n");
        say(&format!(
            "  export KUBECONFIG={}",
            plane.kubeconfig(User::Admin).display()
        ));
        say(&format!("  alias kubectl={}", kubectl.display()));
        say(&format!("  alias taintgate={}", stage.taintgate.display()));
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

/// A closed pipe is no reason to panic.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

impl Stage<'_> {
    fn heading(&self, title: &str) {
        say(&format!("\n{title}"));
    }

    fn step(&self, actor: &str, text: &str) {
        say(&format!(
            "{:7.2}s  {actor:<10} {text}",
            self.start.elapsed().as_secs_f64()
        ));
    }

    /// Shows what a command printed.
    fn show(&self, command: &str, output: &str) {
        self.step("you", command);
        for line in output.lines() {
            say(format!("{:21}{line}", "").trim_end());
        }
    }

    fn pod(&self, name: &str) -> Value {
        self.plane
            .api
            .get(&format!("/api/v1/namespaces/default/pods/{name}"))
    }

    fn create_pod(&self, name: &str, spec: &Value) {
        let pod = taintgate_testkit::kubelet::pod(name, &serde_json::json!({"app": name}), spec);
        self.plane
            .api
            .create("/api/v1/namespaces/default/pods", &pod);
    }

    /// Waits for the scheduler to refuse the pod because of a taint.
    fn await_pending(&self, name: &str) {
        let mut message = String::new();
        eventually("the scheduler refuses the pod", || {
            message = self.pod(name)["status"]["conditions"][0]["message"]
                .as_str()
                .unwrap_or("")
                .into();
            message.contains("untolerated taint")
        });
        let reason = message.split(". ").next().unwrap_or_default();
        self.step("scheduler", &format!("leaves {name} Pending: {reason}"));
    }

    fn await_bound(&self, name: &str, node: &str) {
        eventually("the scheduler binds the pod", || {
            self.pod(name)["spec"]["nodeName"] == node
        });
        self.step("scheduler", &format!("binds {name} to {node}"));
    }

    fn await_taints(&self, node: &str, taints: &[&str], text: &str) {
        eventually(text, || self.plane.api.taints(node) == taints);
        self.step("taintgate", text);
    }
}
