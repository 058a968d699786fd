//! What is shipped: `cargo xtask image` and `cargo xtask dist`.

pub(crate) mod dist;
pub(crate) mod files;
pub(crate) mod image;

use std::{
    collections::{BTreeMap, BTreeSet},
    env::consts::ARCH,
    fmt::Write,
    fs,
};

use anyhow::Result;
use taintgate_testkit::repository;

use self::files::Files;
use crate::dependency::dependencies;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The processor, as Go and so as image registries and krew name it.
fn architecture() -> &'static str {
    match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// Adds our licence, and those of the crates that are linked in, each distinct text once.
fn add_licences(files: &mut Files, folder: &str) -> Result<()> {
    let mut text = String::from("taintgate contains these crates.\n\n");
    let mut users = BTreeMap::<String, BTreeSet<String>>::new();
    for dependency in dependencies()? {
        writeln!(text, "{}: {}", dependency.title, dependency.licence)?;
        for notice in dependency.notices()? {
            users
                .entry(notice)
                .or_default()
                .insert(dependency.title.clone());
        }
    }
    for (notice, titles) in users {
        writeln!(
            text,
            "\n===== {}\n\n{notice}",
            Vec::from_iter(titles).join(", ")
        )?;
    }
    files.add(
        format!("{folder}LICENSE"),
        fs::read(repository().join("LICENSE"))?,
    );
    files.add(format!("{folder}THIRD-PARTY-LICENSES"), text);
    Ok(())
}

fn mebibytes(bytes: usize) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}
