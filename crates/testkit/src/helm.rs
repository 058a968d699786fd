//! Runs the real Helm on the repository's chart.

use std::{
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;

use crate::{
    assets::binary,
    control_plane::{ControlPlane, User},
    repository::repository,
    sandbox::Sandbox,
};

/// The namespace that the release goes into.
pub const NAMESPACE: &str = "taintgate-system";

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
