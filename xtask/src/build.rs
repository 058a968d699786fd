//! Builds the product.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result};
use serde_json::Value;
use taintgate_testkit::cargo;

use crate::{
    cargo::{host, output},
    dependency::dependencies,
};

/// How the product is built.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    /// With the features of the tests, so that the two share their work.
    Debug,
    /// As `cargo install` builds it, but naming no path of the machine that built it.
    Release,
    /// The same, but needing no library. Only the last crate is compiled differently.
    Static,
}

/// Returns the path of `taintgate`, which the next build may replace. [`Build::Release`] puts
/// `kubectl-taintgate` beside it.
pub(crate) fn build(how: Build) -> Result<PathBuf> {
    let mut cargo = cargo();
    match how {
        Build::Debug => cargo.args(["build", "--workspace", "--bin=taintgate"]),
        Build::Release => cargo.args(["build", "--package=taintgate"]),
        Build::Static => cargo.args(["rustc", "--package=taintgate", "--bin=taintgate"]),
    };
    cargo.args(["--locked", "--message-format=json-render-diagnostics"]);
    if how != Build::Debug {
        // With a target named, the flags leave build scripts and macros alone.
        cargo.args(["--release", "--target", &host()?]);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", path_remaps()?.join("\x1f"));
    }
    if how == Build::Static {
        cargo.args(["--", "-Ctarget-feature=+crt-static", "-Cstrip=symbols"]);
        // Unpacked, the relocations are a MiB that stays in the controller's memory.
        cargo.arg("-Clink-arg=-Wl,-z,pack-relative-relocs");
    }
    let messages = output(&mut cargo)?;
    let messages = serde_json::Deserializer::from_str(&messages).into_iter::<Value>();
    let mut built = messages
        .flatten()
        .filter(|m| m["target"]["name"] == "taintgate");
    let path = built.find_map(|message| Some(message["executable"].as_str()?.into()));
    let path: PathBuf = path.context("cargo did not say where the binary is")?;
    if how == Build::Static {
        output(Command::new(&path).arg("--version"))
            .context("the static binary does not start; build it with glibc 2.36 or later")?;
    }
    Ok(path)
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
