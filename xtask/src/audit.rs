//! `cargo xtask audit`: the workflows under actionlint, and the dependencies under `deny.toml`.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use taintgate_testkit::{binary, repository};

pub(crate) fn run() -> Result<()> {
    // Where shellcheck is installed, as `.ci/run` sees to, this checks each `run:` script too.
    let workflows = [".github/workflows/ci.yml", ".github/workflows/release.yml"];
    check("the workflows", "actionlint", &workflows)?;
    for manifest in ["Cargo.toml", "tools/fetch/Cargo.toml"] {
        let args = [
            "--locked",
            "--workspace",
            "--manifest-path",
            manifest,
            "check",
            "--config",
            "deny.toml",
            "licenses",
            "sources",
            "bans",
        ];
        check(
            &format!("the dependencies in {manifest}"),
            "cargo-deny",
            &args,
        )?;
    }
    Ok(())
}

fn check(what: &str, tool: &str, args: &[&str]) -> Result<()> {
    let status = Command::new(binary(tool))
        .args(args)
        .current_dir(repository())
        .status();
    let status = status.with_context(|| format!("cannot run {tool}"))?;
    ensure!(status.success(), "{tool} rejects {what}");
    println!("ok: {what}");
    Ok(())
}
