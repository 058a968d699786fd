//! Keeps text that came from a user or a cluster harmless and bounded.

use std::borrow::Cow;

/// Escapes whatever could start a new line, drive a terminal or reverse the reading order.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if unsafe_char(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// Cuts `text` to at most `bytes`, ending in an ellipsis if anything was lost.
pub fn truncated(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    let end = text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()));
    Cow::Owned(format!("{}…", &text[..end]))
}

/// Whether two names differ only by case, a slip of the keyboard, or a prefix left out.
pub fn resembles(a: &str, b: &str) -> bool {
    let bare = |whole: &str, name: &str| whole.rsplit_once('/').is_some_and(|(_, own)| own == name);
    let slips = if a.len().min(b.len()) < 5 { 0 } else { 1 };
    a.eq_ignore_ascii_case(b)
        || bare(a, b)
        || bare(b, a)
        || a.len().abs_diff(b.len()) <= slips && strsim::osa_distance(a, b) <= slips
}

/// "1 node", "2 nodes".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The items, displayed and separated by `separator`.
pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// "a", or "a, b and c".
pub fn all_of(names: &[impl std::fmt::Display]) -> String {
    match names {
        [] => String::new(),
        [only] => only.to_string(),
        [first @ .., last] => format!("{} and {last}", joined(first, ", ")),
    }
}

/// The same, but a long list ends "and 7 more".
pub fn some_of(names: &[impl std::fmt::Display]) -> String {
    some_among(names, names.len())
}

/// [`some_of`], for `count` names of which only the first few need be made.
pub fn some_among<T: std::fmt::Display>(
    names: impl IntoIterator<Item = T>,
    count: usize,
) -> String {
    let first: Vec<T> = names.into_iter().take(4).collect();
    match first.as_slice() {
        [named @ .., _] if count > 4 => {
            format!("{} and {} more", joined(named, ", "), count - named.len())
        }
        all => all_of(all),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_escapes() {
        assert_eq!(
            printable("é\n\t\x1b[2J\u{202e}"),
            "é\\n\\t\\u{1b}[2J\\u{202e}"
        );
    }

    #[test]
    fn truncation_respects_character_boundaries() {
        assert_eq!(truncated("ééééé", 8), "éé…");
        assert_eq!(truncated("éééé", 8), "éééé");
    }
}
