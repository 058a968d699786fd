//! Waits for each step of the demo, and prints it.

use std::{
    io::{self, Write},
    path::Path,
    time::Instant,
};

use serde_json::Value;
use taintgate_testkit::{ControlPlane, eventually};

/// The running demo.
pub(super) struct Narrator<'a> {
    pub(super) plane: &'a ControlPlane,
    pub(super) taintgate: &'a Path,
    pub(super) start: Instant,
}

/// A closed pipe is no reason to panic.
pub(super) fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

impl Narrator<'_> {
    pub(super) fn heading(&self, title: &str) {
        say(&format!("\n{title}"));
    }

    pub(super) fn step(&self, actor: &str, text: &str) {
        say(&format!(
            "{:7.2}s  {actor:<10} {text}",
            self.start.elapsed().as_secs_f64()
        ));
    }

    /// Shows what a command printed.
    pub(super) fn show(&self, command: &str, output: &str) {
        self.step("you", command);
        for line in output.lines() {
            say(format!("{:21}{line}", "").trim_end());
        }
    }

    pub(super) fn pod(&self, name: &str) -> Value {
        self.plane
            .api
            .get(&format!("/api/v1/namespaces/default/pods/{name}"))
    }

    pub(super) fn create_pod(&self, name: &str, spec: &Value) {
        let pod = taintgate_testkit::kubelet::pod(name, &serde_json::json!({"app": name}), spec);
        self.plane
            .api
            .create("/api/v1/namespaces/default/pods", &pod);
    }

    /// Waits for the scheduler to refuse the pod because of a taint.
    pub(super) fn await_pending(&self, name: &str) {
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

    pub(super) fn await_bound(&self, name: &str, node: &str) {
        eventually("the scheduler binds the pod", || {
            self.pod(name)["spec"]["nodeName"] == node
        });
        self.step("scheduler", &format!("binds {name} to {node}"));
    }

    pub(super) fn await_taints(&self, node: &str, taints: &[&str], text: &str) {
        eventually(text, || self.plane.api.taints(node) == taints);
        self.step("taintgate", text);
    }
}
