//! A YAML or JSON text is refused or becomes sound trees, and a comment before it only moves them.

#![no_main]

use taintgate_manifest::{Found, Inputs, MAX_DEPTH, Manifest, Tree, Value};

/// Checks the tree, and moves all of it down by so many lines.
fn inspect(tree: &mut Tree, depth: usize, down: u32) {
    assert!(depth <= MAX_DEPTH);
    for at in [&mut tree.at].into_iter().chain(&mut tree.key_at) {
        assert!(at.line >= 1 && at.column >= 1);
        at.line += down;
    }
    match &mut tree.value {
        Value::List(items) => items
            .iter_mut()
            .for_each(|item| inspect(item, depth + 1, down)),
        Value::Map(entries) => {
            assert!(entries.is_sorted_by(|a, b| a.0 < b.0), "a key repeats");
            entries
                .iter_mut()
                .for_each(|(_, value)| inspect(value, depth + 1, down));
        }
        _ => {}
    }
}

/// The trees of the text's objects, unless it is refused.
fn trees(text: &str) -> Option<Vec<Tree>> {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, text).expect("room for it");
    let (inputs, mut trees) = (Inputs::find(&[file.path().into()]).ok()?, Vec::new());
    let collect = |_, found| {
        match found {
            Found::Object(tree) => trees.push(tree),
            Found::Warning(_) => {}
            Found::Unreadable(problem) => return Err(problem),
        }
        Ok(())
    };
    let tree = |_, manifest: &Manifest| {
        drop(manifest.records_to_place());
        manifest.tree().clone()
    };
    inputs.read(tree, collect, |_| ()).ok()?;
    Some(trees)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut plain = trees(text);
    plain
        .iter_mut()
        .flatten()
        .for_each(|tree| inspect(tree, 0, 1));
    // A byte order mark takes up a column anywhere but at the start.
    if !text.starts_with('\u{feff}') {
        assert_eq!(plain, trees(&format!("# a comment\n{text}")));
    }
});
