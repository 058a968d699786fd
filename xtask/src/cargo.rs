//! Runs cargo from within a task.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use taintgate_testkit::repository;

use crate::dependency::dependencies;

/// How the product is built.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    /// With the features of the tests, so that the two share their work.
    Debug,
    /// As `cargo install` builds it.
    Release,
    /// The same, but needing no library, and naming no path of the machine that built it.
    Static,
}

pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // What cargo set for this program would look to the inner build like changed settings.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo.current_dir(repository());
    cargo
}

/// The standard output of a command that must succeed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// This machine's target triple.
pub(crate) fn host() -> Result<String> {
    let about = output(cargo().arg("-vV"))?;
    let host = about.lines().find_map(|line| line.strip_prefix("host: "));
    Ok(host.context("cargo does not say what its host is")?.into())
}

/// Builds `taintgate` and, beside it, `kubectl-taintgate`. Returns the path of the first.
pub(crate) fn build(how: Build) -> Result<PathBuf> {
    let mut cargo = cargo();
    cargo.args([
        "build",
        "--locked",
        "--message-format=json-render-diagnostics",
    ]);
    match how {
        Build::Debug => cargo.args(["--workspace", "--bin=taintgate"]),
        Build::Release | Build::Static => cargo.args(["--release", "--package=taintgate"]),
    };
    if how == Build::Static {
        let mut flags = path_remaps()?;
        flags.push("-Ctarget-feature=+crt-static".into());
        cargo.arg("--config=profile.release.package.taintgate.strip='symbols'");
        // With a target named, the flags leave build scripts and macros alone.
        cargo.args(["--target", &host()?]);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    }
    let messages = output(&mut cargo)?;
    let messages = serde_json::Deserializer::from_str(&messages).into_iter::<Value>();
    let mut built = messages
        .flatten()
        .filter(|m| m["target"]["name"] == "taintgate");
    let path = built.find_map(|message| Some(message["executable"].as_str()?.into()));
    path.context("cargo did not say where the binary is")
}

/// Runs this same task again, optimised.
pub(crate) fn rerun_optimised() -> Result<()> {
    let mut cargo = cargo();
    cargo.current_dir(env::current_dir()?);
    cargo.args(["run", "--locked", "--release", "--package=xtask", "--"]);
    ensure!(
        cargo.args(env::args_os().skip(1)).status()?.success(),
        "the task failed"
    );
    Ok(())
}

/// Panic messages name source files. Those of the workspace are relative already.
fn path_remaps() -> Result<Vec<String>> {
    let crates = dependencies()?;
    let mut folders: Vec<_> = crates.iter().filter_map(|c| c.folder.parent()).collect();
    folders.sort();
    folders.dedup();
    let remap = |folder: &std::path::Path| format!("--remap-path-prefix={}=deps", folder.display());
    Ok(folders.into_iter().map(remap).collect())
}
