//! Tasks for those who work on taintgate: `cargo xtask --help`.

mod browser;
mod demo;

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Show taintgate at work on a real, throwaway control plane
    Demo {
        /// Leave it running until Ctrl-C, and print how to reach it
        #[arg(long)]
        keep: bool,
    },
    /// Test the HTML pages in Chromium, and leave pictures of them in target/browser
    Browser,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo { keep } => demo::run(&build("dev")?, keep),
        Task::Browser => browser::run(&build("dev")?),
    }
}

/// Builds the taintgate binary, and returns its path.
fn build(profile: &str) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // What cargo set for this program would look to the inner build like changed settings.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let output = cargo
        .args([
            "build",
            "--locked",
            "--workspace",
            "--bin",
            "taintgate",
            "--profile",
            profile,
        ])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(taintgate_testkit::repository())
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "taintgate does not build");
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let path = messages.find_map(|message| Some(message.ok()?["executable"].as_str()?.into()));
    path.context("cargo did not say where the binary is")
}
