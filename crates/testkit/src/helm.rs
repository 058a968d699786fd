//! Runs the real Helm on the repository's chart.

use std::{
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::{Value, json};

use crate::{
    assets::binary,
    control_plane::{ControlPlane, User},
    repository::repository,
    sandbox::Sandbox,
};

/// The namespace that the release goes into.
pub const NAMESPACE: &str = "taintgate-system";

/// The flags that make kube-apiserver 1.34 serve MutatingAdmissionPolicy.
pub const MUTATING_POLICIES: [&str; 2] = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
];

/// The chart's folder.
pub fn chart() -> PathBuf {
    repository().join("charts/taintgate")
}

/// `helm VERB taintgate CHART` with these values. It knows of no cluster.
pub fn command(sandbox: &Sandbox, verb: &str, values: &Value) -> Command {
    let name = format!("values-{:016x}.json", fastrand::u64(..));
    let mut command = sandbox.command(binary("helm"));
    command
        .args([verb, "taintgate"])
        .arg(chart())
        .args(["--namespace", NAMESPACE, "--values"])
        .arg(sandbox.write(&name, values.to_string()));
    command
}

/// `helm template`: the manifests, or why there are none.
pub fn template(values: &Value, flags: &[&str]) -> Result<String, String> {
    let sandbox = Sandbox::default();
    outcome(command(&sandbox, "template", values).args(flags))
}

/// The policies of these dedicated pools, as for a cluster that serves MutatingAdmissionPolicy in `v1beta1`.
#[track_caller]
pub fn pool_policies(pools: &Value) -> String {
    let flags = [
        "--show-only=templates/dedicated-pools.yaml",
        "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy",
    ];
    template(&json!({"dedicatedPools": pools}), &flags).expect("render the pools")
}

fn outcome(command: &mut Command) -> Result<String, String> {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().expect("run helm");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match status.success() {
        true => Ok(text(&stdout)),
        false => Err(text(&stderr)),
    }
}

impl ControlPlane {
    /// Installs or upgrades the release. Returns what Helm prints, or why it failed.
    pub fn install_chart(&self, values: &Value) -> Result<String, String> {
        outcome(
            command(&self.sandbox, "upgrade", values)
                .args(["--install", "--create-namespace"])
                .env("KUBECONFIG", self.kubeconfig(User::Admin)),
        )
    }

    /// Uninstalls the release.
    #[track_caller]
    pub fn uninstall_chart(&self) {
        let mut command = self.sandbox.command(binary("helm"));
        command
            .args(["uninstall", "taintgate", "--namespace", NAMESPACE])
            .env("KUBECONFIG", self.kubeconfig(User::Admin));
        outcome(&mut command).expect("uninstall the chart");
    }
}
