//! Goes through a file's text, to give drafts their lines and to heed the comments that ignore them.

use std::{iter::Peekable, sync::Arc, vec};

use taintgate_manifest::{Inputs, Position};

use crate::{
    draft::{Draft, Place},
    finding::{Finding, Fix},
    ignores::{MARK, directive, mistakes_in, names},
    rules::{RULES, UNKNOWN_RULE, UNREADABLE},
};

/// How many characters on each side of a finding are shown.
const SHOWN: usize = 120;
/// How many are kept of a long line, so that a fix or a comment can still be found in it.
const KEPT: usize = 4096;

/// Whether the file may have a comment for us, which must be checked though nothing else is found.
pub(crate) fn has_comment(inputs: &Inputs, file: usize) -> bool {
    let (mut found, mut window) = (false, String::new());
    let _ = inputs.text(file, |part| {
        window.drain(..window.floor_char_boundary(window.len().saturating_sub(MARK.len())));
        window.push_str(part);
        found |= window.contains(MARK);
    });
    found
}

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
        file,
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
    file: usize,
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
        if text.contains(MARK) {
            self.check_comment(&text);
            self.findings[first..].sort_by_key(|finding| finding.column);
        }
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

    fn check_comment(&mut self, line: &str) {
        let rules: Vec<_> = RULES.iter().map(|rule| rule.name).collect();
        let Some(rule) = rules.iter().position(|name| *name == UNKNOWN_RULE) else {
            return;
        };
        for mistake in mistakes_in(line, &rules) {
            let offset = mistake.word.as_ptr().addr() - line.as_ptr().addr();
            let column = self.start.column + line[..offset].chars().count() as u32;
            let place = Place {
                file: self.file,
                at: Position {
                    column,
                    ..self.start
                },
                ignores: Default::default(),
            };
            self.add(rule, place.draft(mistake.message, mistake.help));
        }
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
        if let Some((rule, draft)) = self.drafts.next() {
            self.add(rule, draft);
        }
    }

    fn add(&mut self, rule: usize, draft: Draft) {
        let Draft {
            place,
            message,
            help,
            fix,
        } = draft;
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
