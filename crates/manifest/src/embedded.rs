//! YAML that is written inside a string, such as an Application's values or an inline patch.

use crate::{
    documents::read_documents,
    lists::{Lists, Parsed},
    problem::Position,
    text::Text,
    tree::{Tree, Value},
    yaml::AliasBudget,
};

/// The maps of a text, out of their documents and lists. Of an invalid text, those before the fault.
pub(crate) fn maps_of(text: &str) -> Vec<Tree> {
    let mut trees = Vec::new();
    let mut keep = |parsed| {
        if let Parsed::Manifest(manifest) = parsed {
            trees.push(manifest.tree().clone());
        }
        Ok(())
    };
    let _ = read_documents(
        &mut Text::new(text.as_bytes()),
        &mut Lists::new(&mut keep),
        &AliasBudget::for_text(text),
    );
    trees
}

/// The same for `text`, which stands for this string, with each value placed in the outer file.
/// Only a literal block keeps its layout; in any other string all is placed at its start.
pub(crate) fn maps_in(string: &Tree, text: &str) -> Vec<Tree> {
    // A block starts at its first line that is not empty.
    let blank = |line: &&str| line.is_empty();
    let skipped = (string
        .scalar()
        .unwrap_or_default()
        .lines()
        .take_while(blank))
    .count() as u32;
    let place = |inner: Position| match string.literal {
        true => Position {
            line: string.at.line + inner.line.saturating_sub(skipped + 1),
            column: string.at.column + inner.column.saturating_sub(1),
        },
        false => string.at,
    };
    let mut trees = maps_of(text);
    let mut pending: Vec<_> = trees.iter_mut().collect();
    while let Some(tree) = pending.pop() {
        (tree.at, tree.key_at) = (place(tree.at), tree.key_at.map(place));
        tree.literal &= string.literal;
        match &mut tree.value {
            Value::List(items) => pending.extend(items),
            Value::Map(entries) => pending.extend(entries.iter_mut().map(|(_, own)| own)),
            _ => {}
        }
    }
    trees
}
