//! Finds promtool, which conda-forge's Prometheus leaves out.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use taintgate_testkit::repository;

use crate::cargo::output;

/// The one on `PATH`, else the distribution's, unpacked into `target`.
pub(super) fn find() -> Result<PathBuf> {
    if Command::new("promtool").arg("--version").output().is_ok() {
        return Ok("promtool".into());
    }
    let path = repository().join("target/promtool");
    if !path.exists() {
        eprintln!("Unpacking promtool into {} (once)", path.display());
        let advice = "cannot get promtool with apt-get; install it on PATH";
        let scratch = path.with_extension("partial");
        fs::rename(unpack(&scratch).context(advice)?, &path)?;
        fs::remove_dir_all(scratch)?;
    }
    Ok(path)
}

/// Installing the package would need root, and would start a Prometheus on every interface.
fn unpack(scratch: &Path) -> Result<PathBuf> {
    let _ = fs::remove_dir_all(scratch);
    fs::create_dir_all(scratch.join("lists/partial"))?;
    let apt = |program: &str, args: &[&str]| {
        let mut apt = Command::new(program);
        apt.arg(format!("-oDir::State::Lists={}/lists", scratch.display()))
            .arg(format!("-oDir::Cache={}", scratch.display()));
        output(apt.args(args).current_dir(scratch))
    };
    // A hook that wants root may fail it after the lists are in. The download will tell.
    let updated = apt("apt-get", &["update"]);
    // Older releases keep it in the server's package.
    let listed = apt("apt-cache", &["search", "--names-only", "^promtool$"])?;
    let package = if listed.is_empty() {
        "prometheus"
    } else {
        "promtool"
    };
    apt("apt-get", &["download", package]).map_err(|error| updated.err().unwrap_or(error))?;
    for entry in fs::read_dir(scratch)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            output(Command::new("dpkg-deb").arg("-x").arg(path).arg(scratch))?;
        }
    }
    let promtool = scratch.join("usr/bin/promtool");
    ensure!(promtool.exists(), "the package does not have it");
    Ok(promtool)
}
