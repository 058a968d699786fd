//! Builds the product.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{
    cargo::{cargo, host, output},
    dependency::dependencies,
};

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

/// Panic messages name source files. Those of the workspace are relative already.
fn path_remaps() -> Result<Vec<String>> {
    let crates = dependencies()?;
    let mut folders: Vec<_> = crates.iter().filter_map(|c| c.folder.parent()).collect();
    folders.sort();
    folders.dedup();
    let remap = |folder: &std::path::Path| format!("--remap-path-prefix={}=deps", folder.display());
    Ok(folders.into_iter().map(remap).collect())
}
