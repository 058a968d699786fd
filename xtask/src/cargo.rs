//! Runs cargo from within a task.

use std::{
    env,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use taintgate_testkit::cargo;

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
