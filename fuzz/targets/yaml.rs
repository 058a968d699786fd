//! A YAML text is refused or becomes a sound tree, and the short cut for plain YAML reads it as the
//! parser does.

#![no_main]

use taintgate_manifest::{MAX_DEPTH, Tree, Value, documents};

/// Checks the tree, and moves all of it down by so many lines.
fn inspect(tree: &mut Tree<'_>, depth: usize, down: usize) {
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

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut trees = documents(text).ok();
    trees
        .iter_mut()
        .flatten()
        .for_each(|tree| inspect(tree, 0, 1));
    if text.is_ascii() {
        // The short cut takes only ASCII, so this comment sends the text to the parser.
        let commented = format!("# é\n{text}");
        assert_eq!(trees, documents(&commented).ok());
    }
});
