//! Applies fixes to a text.

use crate::finding::Finding;

/// The text with the fixes of these findings, which are of that text and in order; and their number.
pub fn apply_fixes<'a>(text: &str, findings: impl Iterator<Item = &'a Finding>) -> (String, usize) {
    let mut fixes = findings
        .filter_map(|finding| Some((finding.line, finding.fix.as_ref()?)))
        .peekable();
    let (mut fixed, mut count) = (String::with_capacity(text.len()), 0);
    for (mut rest, number) in text.split_inclusive('\n').zip(1..) {
        let mut column = 1;
        while let Some((_, fix)) = fixes.next_if(|(line, _)| *line == number) {
            // Of two fixes to one value, the other gets its turn in the next round.
            let start = (fix.column.checked_sub(column))
                .and_then(|ahead| rest.char_indices().nth(ahead as usize));
            if let Some((before, after)) = start.map(|(offset, _)| rest.split_at(offset))
                && let Some(after) = after.strip_prefix(&fix.old)
            {
                fixed.extend([before, &fix.new]);
                (rest, column) = (after, fix.column + fix.old.chars().count() as u32);
                count += 1;
            }
        }
        fixed.push_str(rest);
    }
    (fixed, count)
}
