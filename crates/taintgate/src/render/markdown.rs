//! Markdown for a comment on a pull request.

use taintgate_model::text::{printable, truncated};

/// GitHub takes 65,536 characters. The rest is for whatever a script adds.
const MOST_BYTES: usize = 60_000;
const MOST_IN_A_SPAN: usize = 400;

/// Users' text, as a code span. Nothing is markup there, and nobody is mentioned.
pub(super) fn code(text: &str) -> String {
    let text = printable(text);
    let text = truncated(&text, MOST_IN_A_SPAN);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = (
        "`".repeat(longest + 1),
        if longest > 0 || text.is_empty() {
            " "
        } else {
            ""
        },
    );
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A heading and its bullets, each of which is one line of Markdown.
pub(super) struct Section {
    pub(super) heading: &'static str,
    pub(super) items: Vec<String>,
}

/// The opening and the sections, cut to fit. Each section gets its share before any gets more.
pub(super) fn comment(opening: String, sections: &[Section]) -> String {
    let mut sections: Vec<_> = sections
        .iter()
        .filter(|own| !own.items.is_empty())
        .collect();
    sections.reverse();
    let mut text = opening;
    while let Some(Section { heading, items }) = sections.pop() {
        let end = MOST_BYTES - sections.len() * MOST_BYTES / 10;
        text += &format!("\n#### {heading}\n\n");
        for (index, item) in items.iter().enumerate() {
            if text.len() + item.len() > end {
                text += &format!("- and {} more; `-o json` has all\n", items.len() - index);
                break;
            }
            text += &format!("- {item}\n");
        }
    }
    text
}
