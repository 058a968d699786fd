//! Runs cargo from within a task.

use std::{
    env,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use taintgate_testkit::repository;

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
