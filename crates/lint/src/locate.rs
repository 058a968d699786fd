//! Goes through a file's text, to give drafts their lines and to heed the comments that ignore them.

use std::{iter::Peekable, sync::Arc, vec};

use taintgate_manifest::{Inputs, Position};

use crate::{
    draft::Draft,
    finding::{Finding, Fix},
    rules::{RULES, UNREADABLE},
};

/// How many characters on each side of a finding are shown.
const SHOWN: usize = 120;
/// How many are kept of a long line, so that a fix or a comment can still be found in it.
const KEPT: usize = 4096;

/// Turns one file's drafts, each with the index of its rule, into findings.
pub(crate) fn locate(
    inputs: &Inputs,
    file: usize,
    mut drafts: Vec<(usize, Draft)>,
) -> Vec<Finding> {
    // Where a rule has its own word for a value that cannot be decoded, that is enough. An anchor's
    // mistake is met once for each alias.
    let is_unreadable = |rule: usize| RULES[rule].name == UNREADABLE;
    drafts.sort_by_key(|(rule, draft)| (draft.place.at, is_unreadable(*rule), *rule));
    drafts.dedup_by(|(rule, draft), (kept_rule, kept)| {
        draft.place.at == kept.place.at
            && (is_unreadable(*rule) || rule == kept_rule && draft.message == kept.message)
    });
    drafts.retain(|(rule, draft)| !names(&draft.place.ignores, RULES[*rule].name));

    let mut scan = Scan {
        name: inputs.name(file).into(),
        drafts: drafts.into_iter().peekable(),
        findings: Vec::new(),
        start: Position::START,
        line: Vec::new(),
        ignored_above: String::new(),
        ignored_in_file: String::new(),
    };
    // A file that cannot be read has a finding that says so, and no lines.
    let _ = inputs.text(file, |part| part.chars().for_each(|c| scan.push(c)));
    scan.end_line();
    while scan.drafts.peek().is_some() {
        scan.take_next();
    }
    scan.findings
        .retain(|finding| !names(&scan.ignored_in_file, finding.rule));
    scan.findings
}

struct Scan {
    name: Arc<str>,
    drafts: Peekable<vec::IntoIter<(usize, Draft)>>,
    findings: Vec<Finding>,
    /// The current line, or its end if it is long, and where that starts.
    line: Vec<char>,
    start: Position,
    /// The rules that a comment on the line above names.
    ignored_above: String,
    ignored_in_file: String,
}

impl Scan {
    fn push(&mut self, character: char) {
        if character == '\n' {
            return self.end_line();
        }
        self.line.push(character);
        if self.line.len() == 4 * KEPT {
            self.take_before(Position {
                column: self.start.column + 3 * KEPT as u32,
                ..self.start
            });
            self.line.drain(..2 * KEPT);
            self.start.column += 2 * KEPT as u32;
        }
    }

    fn end_line(&mut self) {
        self.line.pop_if(|last| *last == '\r');
        let next = Position {
            line: self.start.line + 1,
            column: 1,
        };
        self.take_before(next);
        let text: String = if self.line.contains(&'#') {
            self.line.iter().collect()
        } else {
            String::new()
        };
        let ignored = directive(&text, "ignore").unwrap_or_default();
        let first = (self.findings).partition_point(|finding| finding.line < self.start.line);
        let is_ignored = |finding: &mut Finding| {
            names(ignored, finding.rule) || names(&self.ignored_above, finding.rule)
        };
        self.findings.extract_if(first.., is_ignored).for_each(drop);
        self.ignored_above = if text.trim_start().starts_with('#') {
            ignored.into()
        } else {
            String::new()
        };
        self.ignored_in_file.extend(
            directive(&text, "ignore-file")
                .into_iter()
                .flat_map(|list| [list, " "]),
        );
        self.line.clear();
        self.start = next;
    }

    fn take_before(&mut self, end: Position) {
        while self
            .drafts
            .peek()
            .is_some_and(|(_, draft)| draft.place.at < end)
        {
            self.take_next();
        }
    }

    fn take_next(&mut self) {
        let Some((
            rule,
            Draft {
                place,
                message,
                help,
                fix,
            },
        )) = self.drafts.next()
        else {
            return;
        };
        let index =
            (place.at.column.saturating_sub(self.start.column) as usize).min(self.line.len());
        let (before, after) = self.line.split_at(index);
        let before = &before[index.saturating_sub(SHOWN)..];
        self.findings.push(Finding {
            rule: RULES[rule].name,
            severity: RULES[rule].severity,
            message,
            help,
            file: self.name.clone(),
            input: place.file,
            line: place.at.line,
            column: place.at.column,
            fix: fix.and_then(|(old, new)| certain_fix(before, after, place.at.column, old, new)),
            excerpt: before.iter().chain(after.iter().take(SHOWN)).collect(),
            excerpt_column: place.at.column - before.len() as u32,
        });
    }
}

/// `None` unless `old` really stands at the column, bare or in quotes. An alias's does not.
fn certain_fix(
    before: &[char],
    after: &[char],
    column: u32,
    old: String,
    new: String,
) -> Option<Fix> {
    let quotes = usize::from(matches!(after.first()?, '"' | '\''));
    // A tag gives the text another meaning, and an anchor other users.
    let before: String = before.iter().collect();
    let word = before.split_whitespace().next_back().unwrap_or_default();
    let marked = word.trim_start_matches(['[', '{']).starts_with(['!', '&']);
    let stands = after[quotes..].starts_with(&old.chars().collect::<Vec<_>>());
    (stands && !marked).then_some(Fix {
        column: column + quotes as u32,
        old,
        new,
    })
}

fn names(list: &str, rule: &str) -> bool {
    list.split([',', ' ']).any(|name| name == rule)
}

/// The rule names of a comment `# taintgate: WORD a, b`.
fn directive<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    line.split_once("# taintgate:")?
        .1
        .trim()
        .strip_prefix(word)?
        .strip_prefix(' ')
}
