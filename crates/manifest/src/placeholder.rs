//! Tells the marks that Helm, Jinja, Terraform, envsubst, SOPS and their like leave in a file.

use crate::{
    problem::Position,
    tree::{Tree, Value},
};

/// Each of these can make a file invalid as YAML until it is rendered.
const ACTIONS: [&str; 6] = ["{{", "{%", "{#", "%{", "${", "<%"];

/// Whether some tool will replace all or part of this value. No valid key, value or effect of a
/// taint has any of these marks.
pub fn is_placeholder(text: &str) -> bool {
    text.match_indices(['{', '%', '$', '<', 'E'])
        .any(|(at, _)| starts_with_a_mark(&text[at..]))
}

fn starts_with_a_mark(text: &str) -> bool {
    let is_named = |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    ACTIONS.iter().any(|mark| text.starts_with(mark))
        || text.starts_with("$(")
        || text.starts_with("ENC[")
        || text.strip_prefix(['$', '<']).is_some_and(is_named)
}

/// Whether any value in the tree is a placeholder that passes the test.
pub(crate) fn has_placeholder(tree: &Tree, test: &impl Fn(&Tree) -> bool) -> bool {
    match &tree.value {
        Value::String(text) => test(tree) && is_placeholder(text),
        _ => tree.children().any(|(_, own)| has_placeholder(own, test)),
    }
}

/// Whether a placeholder stands in a field that decides where pods may run.
pub(crate) fn has_placeholder_in_placement(tree: &Tree) -> bool {
    const FIELDS: [&str; 7] = [
        "tolerations",
        "nodeSelector",
        "nodeAffinity",
        "nodeName",
        "taints",
        "startupTaints",
        "taint",
    ];
    tree.children()
        .any(|(name, own)| match FIELDS.contains(&name) {
            true => {
                has_placeholder(own, &|_| true) || own.entries().any(|(key, _)| is_placeholder(key))
            }
            false => has_placeholder_in_placement(own),
        })
}

/// Whether a template's action is what the parser stumbled over at `at`. A mark elsewhere excuses
/// nothing, since scripts and alerts in sound manifests are full of them.
pub(crate) fn explains_syntax_error(text: &str, at: Position) -> bool {
    let index = (at.line as usize).saturating_sub(1);
    let Some(line) = text.lines().nth(index) else {
        return false;
    };
    let so_far: String = line.chars().take(at.column as usize + 1).collect();
    // An action on a line of its own may be noticed only at the next key.
    let above = (text.lines().take(index).map(str::trim_start))
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .last();
    ACTIONS.iter().any(|mark| so_far.contains(mark))
        || above
            .into_iter()
            .chain([line.trim_start()])
            .any(starts_with_a_mark)
}

/// The text with each `{{ action }}` made a plain placeholder of the same width, or blanks where
/// it is alone on its line. `None` if it has branches, which would then run together.
pub(crate) fn without_actions(text: &str) -> Option<String> {
    let mut plain = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let mut rest = line;
        while let Some((before, after)) = rest.split_once("{{") {
            let (action, after) = after.split_once("}}")?;
            if action.trim_start_matches(['-', ' ']).starts_with("else") {
                return None;
            }
            let width = action.chars().count() + 4;
            plain.push_str(before);
            if rest.len() == line.len() && before.trim().is_empty() && after.trim().is_empty() {
                plain.push_str(&" ".repeat(width));
            } else {
                plain.push('$');
                plain.push_str(&"x".repeat(width - 1));
            }
            rest = after;
        }
        plain.push_str(rest);
    }
    Some(plain)
}
