//! The crates that the product links, and their licences.

use std::{fs, path::PathBuf};

use anyhow::Result;
use serde_json::Value;
use taintgate_testkit::cargo;

use crate::cargo::{host, output};

/// Someone else's crate that is linked into the product.
pub(crate) struct Dependency {
    /// `name v1.2.3`.
    pub(crate) title: String,
    pub(crate) licence: String,
    pub(crate) folder: PathBuf,
}

pub(crate) fn dependencies() -> Result<Vec<Dependency>> {
    let tree = "tree --locked --package=taintgate --edges=normal,no-proc-macro --prefix=none";
    let linked = output(cargo().args(tree.split(' ')))?;
    let metadata = [
        "metadata",
        "--locked",
        "--format-version=1",
        "--filter-platform",
    ];
    let metadata: Value = serde_json::from_str(&output(cargo().args(metadata).arg(host()?))?)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let foreign = packages.filter(|package| !package["source"].is_null());
    let described = foreign.map(|package| {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        Dependency {
            title: format!("{} v{}", field("name"), field("version")),
            licence: field("license").into(),
            folder: PathBuf::from(field("manifest_path")).with_file_name(""),
        }
    });
    let is_linked = |found: &Dependency| linked.lines().any(|line| line == found.title);
    Ok(described.filter(is_linked).collect())
}

impl Dependency {
    /// The licence files and notices that it ships.
    pub(crate) fn notices(&self) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_uppercase();
            let starts = ["LICEN", "UNLICEN", "COPYING", "COPYRIGHT", "NOTICE"];
            if entry.path().is_file() && starts.iter().any(|start| name.starts_with(start)) {
                notices.push(
                    String::from_utf8_lossy(&fs::read(entry.path())?)
                        .trim()
                        .into(),
                );
            }
        }
        Ok(notices)
    }
}
