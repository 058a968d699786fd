//! The shape that docs/architecture.md describes, and the tables that the code gives the manual.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use taintgate_testkit::repository;

type Module = Vec<String>;

/// Each module below `folder`, with its code less tests and comments.
fn modules(folder: &Path, parent: &[String], found: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.to_vec();
        module.extend((!["lib", "main", "mod"].contains(&name)).then(|| name.to_owned()));
        if path.is_dir() {
            modules(&path, &module, found);
        } else if path.extension().is_some_and(|own| own == "rs") && !name.starts_with("test") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<_> = lines
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            found.insert(module, format!("\n{}", code.join("\n")));
        }
    }
}

/// The paths of the statements that start with `keyword`, with their braces multiplied out.
fn paths(code: &str, keyword: &str) -> Vec<Module> {
    let mut found = Vec::new();
    for statement in code.split(&format!("\n{keyword} ")).skip(1) {
        let tree = statement.split(';').next().unwrap();
        let (mut path, mut open) = (Module::new(), vec![0]);
        for piece in format!("{tree},").split_inclusive(['{', '}', ',']) {
            let (words, mark) = piece.split_at(piece.len() - 1);
            let before = path.len();
            path.extend(
                words
                    .split("::")
                    .filter_map(|word| word.split_whitespace().next())
                    .map(String::from),
            );
            if mark == "{" {
                open.push(path.len());
                continue;
            }
            found.extend((path.len() > before).then(|| path.clone()));
            open.truncate(open.len() - usize::from(mark == "}"));
            path.truncate(open[open.len() - 1]);
        }
    }
    found
}

/// The module that defines what a path in `from` names, following re-exports.
fn resolve(all: &BTreeMap<Module, String>, from: &Module, path: &[String]) -> Option<Module> {
    let mut at = from.clone();
    for (index, word) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(word)].concat();
        match word.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" => {}
            _ if all.contains_key(&child) => at = child,
            _ if index == 0 => return None,
            _ => {
                let mut exports = ["pub use", "pub(crate) use"]
                    .iter()
                    .flat_map(|keyword| paths(&all[&at], keyword));
                let export = exports.find(|export| export.last() == Some(word));
                return export.map_or(Some(at.clone()), |export| resolve(all, &at, &export));
            }
        }
    }
    Some(at)
}

/// The pairs that import each other. Two folders do if anything in them does.
fn circles(all: &BTreeMap<Module, String>) -> Vec<(Module, Module)> {
    let mut edges = BTreeSet::new();
    for (from, code) in all {
        for to in paths(code, "use")
            .iter()
            .filter_map(|path| resolve(all, from, path))
        {
            let common = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let side = |module: &Module| module[..module.len().min(common + 1)].to_vec();
            edges.insert((side(from), side(&to)));
        }
    }
    let mutual = edges
        .iter()
        .filter(|(a, b)| a < b && edges.contains(&(b.clone(), a.clone())));
    mutual.cloned().collect()
}

#[test]
fn no_two_modules_import_each_other() {
    let crates = fs::read_dir(repository().join("crates"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut found = Vec::new();
    for folder in crates.chain([repository().join("xtask")]) {
        let mut all = BTreeMap::new();
        modules(&folder.join("src"), &[], &mut all);
        found.extend(
            circles(&all)
                .into_iter()
                .map(|pair| format!("{}: {pair:?}", folder.display())),
        );
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_circle_is_found_through_a_folder_and_a_re_export() {
    let module = |path: &str| -> Module { path.split_terminator('/').map(String::from).collect() };
    let all = [
        ("", "\npub use a::inner::Thing;"),
        ("a", ""),
        ("a/inner", "\nuse crate::{b::{Other, more}, c};"),
        ("b", "\nuse crate::Thing;"),
        ("c", "\nuse std::b;"),
    ];
    let all = all
        .map(|(path, code)| (module(path), code.to_owned()))
        .into();
    assert_eq!(circles(&all), [(module("a"), module("b"))]);
}

#[test]
fn the_generated_tables_are_current() {
    for (page, table) in [
        ("docs/taintgate.md", taintgate_gate::requirements_table()),
        ("docs/model.md", taintgate_scheduler::filters_table()),
    ] {
        let path = repository().join(page);
        let text = fs::read_to_string(&path).unwrap();
        let (before, rest) = text.split_once(table.lines().next().unwrap()).unwrap();
        let current = format!("{before}{table}\n{}", rest.split_once("\n\n").unwrap().1);
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, &current).unwrap();
        }
        assert!(
            fs::read_to_string(path).unwrap() == current,
            "{page} is stale: run BLESS=1 cargo test --test architecture"
        );
    }
}
