//! The licences that go with the binary.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
};

use anyhow::Result;
use taintgate_testkit::repository;

use super::files::Files;
use crate::dependency::dependencies;

/// Adds our licence, and those of the crates that are linked in, each distinct text once.
pub(super) fn add_licences(files: &mut Files, folder: &str) -> Result<()> {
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
