//! Fixes are replacements within one line, so comments, layout and line ends cannot change.

use serde::Serialize;

use super::Finding;

/// Text to replace on a finding's line.
#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    /// Where `old` starts in the line, in bytes.
    #[serde(skip)]
    pub offset: usize,
    /// What is there.
    pub old: String,
    /// What should be.
    pub new: String,
}

impl Fix {
    /// `None` unless `old` really stands at the column, bare or in quotes. An alias's does not.
    pub(super) fn locate(line: &str, column: usize, old: String, new: String) -> Option<Self> {
        let (start, first) = line.char_indices().nth(column - 1)?;
        let offset = start + usize::from(first == '"' || first == '\'');
        // A tag gives the text another meaning, and an anchor other users.
        let before = line[..start]
            .split_whitespace()
            .next_back()
            .unwrap_or_default();
        let marked = before
            .trim_start_matches(['[', '{'])
            .starts_with(['!', '&']);
        (line[offset..].starts_with(&old) && !marked).then_some(Self { offset, old, new })
    }
}

/// The text with the fixes of these findings, which are of that text and in order; and their number.
pub fn apply_fixes<'a>(
    text: &str,
    findings: impl DoubleEndedIterator<Item = &'a Finding>,
) -> (String, usize) {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    let (mut count, mut last) = (0, None);
    for (finding, fix) in findings
        .rev()
        .filter_map(|finding| Some((finding, finding.fix.as_ref()?)))
    {
        // Of two fixes to one value, the other gets its turn in the next round.
        if last.replace((finding.line, fix.offset)) != Some((finding.line, fix.offset)) {
            lines[finding.line - 1].replace_range(fix.offset..fix.offset + fix.old.len(), &fix.new);
            count += 1;
        }
    }
    (lines.concat(), count)
}
