//! The comments and the annotation that name rules to ignore.

use taintgate_model::text::resembles;

/// The annotation of an object.
pub(crate) const ANNOTATION: &str = "taintgate.dev/lint-ignore";
/// How every comment that is meant for us starts.
pub(crate) const MARK: &str = "# taintgate:";

/// Whether the list has the rule.
pub(crate) fn names(list: &str, rule: &str) -> bool {
    list.split([',', ' ', '\t', '\n']).any(|name| name == rule)
}

/// The rule names of a comment `# taintgate: WORD a, b`.
pub(crate) fn directive<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    let rest = line.split_once(MARK)?.1.trim();
    rest.strip_prefix(word)?.strip_prefix([' ', '\t'])
}

/// Something in a comment or an annotation that ignores nothing.
pub(crate) struct Mistake<'a> {
    /// The word, as part of the text that it was found in.
    pub(crate) word: &'a str,
    pub(crate) message: String,
    pub(crate) help: String,
}

/// The names in a list that are no rules. Words that follow a name without a comma may give a reason.
pub(crate) fn unknown_names<'a>(list: &'a str, rules: &[&str]) -> Vec<Mistake<'a>> {
    let mut mistakes = Vec::new();
    for part in list.split(',') {
        for (index, word) in part.split_whitespace().enumerate() {
            let meant = rules
                .iter()
                .find(|rule| resembles(rule, &word.replace('_', "-")));
            if index > 0 && meant.is_none() || word == "--" || word.starts_with('#') {
                return mistakes;
            }
            mistakes.extend((!rules.contains(&word)).then(|| Mistake {
                word,
                message: format!("there is no rule {word}, so this ignores nothing"),
                help: meant.map_or(
                    "write the rule's name, which each finding shows in brackets".into(),
                    |meant| format!("write {meant}"),
                ),
            }));
        }
    }
    mistakes
}

/// What is wrong with the line's comment, if it is meant to ignore something.
pub(crate) fn mistakes_in<'a>(line: &'a str, rules: &[&str]) -> Vec<Mistake<'a>> {
    const WORDS: [&str; 2] = ["ignore", "ignore-file"];
    if let Some(list) = WORDS.iter().find_map(|word| directive(line, word)) {
        return unknown_names(list, rules);
    }
    let first = (line.split_once(MARK)).and_then(|(_, rest)| rest.split_whitespace().next());
    let attempt = first
        .filter(|word| word.starts_with("ignor") || WORDS.iter().any(|own| resembles(own, word)));
    Vec::from_iter(attempt.map(|word| Mistake {
        word,
        message: "this comment ignores nothing".into(),
        help: "write ignore or ignore-file, and then the names of the rules".into(),
    }))
}
