//! Finds the series that a query reads. Prometheus 2 has no call that says.

const OPERATORS: [&str; 5] = ["and", "or", "unless", "bool", "offset"];
/// Each may be followed by a list of labels.
const GROUPINGS: [&str; 6] = [
    "by",
    "without",
    "on",
    "ignoring",
    "group_left",
    "group_right",
];

/// Each metric name in the query, with its matchers. A word that it does not know is taken for a
/// metric, so that a gap here fails a check rather than passing one.
pub(super) fn selectors(query: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_:.".contains(c);
    let (mut found, mut rest) = (Vec::new(), query);
    while let Some(start) = rest.find(in_word) {
        let token = &rest[start..];
        let (word, after) = token.split_at(token.find(|c| !in_word(c)).unwrap_or(token.len()));
        rest = after.trim_start();
        let is_call = ["(", "by ", "without "]
            .iter()
            .any(|next| rest.starts_with(next));
        if GROUPINGS.contains(&word) {
            let labels = rest.strip_prefix('(').and_then(|list| list.split_once(')'));
            rest = labels.map_or(rest, |(_, after)| after);
        } else if rest.starts_with('{') {
            let selector;
            (selector, rest) = token.split_at(token.find('}').map_or(token.len(), |end| end + 1));
            found.push(selector);
        } else if !(is_call || OPERATORS.contains(&word) || word.starts_with(char::is_numeric)) {
            found.push(word);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::selectors;

    #[test]
    fn metrics_are_told_from_functions_labels_and_numbers() {
        let query = r#"histogram_quantile(0.5, sum by (gate, le) (rate(a{x="y z"}[3m])))
            or absent(b == 1) unless on (instance) group_left c:d"#;
        assert_eq!(selectors(query), [r#"a{x="y z"}"#, "b", "c:d"]);
    }
}
