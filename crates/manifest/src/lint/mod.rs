//! Finds taint and toleration mistakes. Findings are data; each rule is one file in `rules`.

mod context;
mod fix;
mod rules;

use std::collections::BTreeMap;

pub use fix::{Fix, apply_fixes};
pub use rules::RULES;
use serde::Serialize;
use taintgate_core::{
    snapshot::{Admission, Builder},
    time::Timestamp,
};

use self::context::{Context, Spot};
use crate::{File, threads};

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The API server or the provider refuses it, or it can never work.
    Error,
    /// It is accepted, but probably does not do what was meant.
    Warning,
    /// It may be intended.
    Note,
}

impl Severity {
    /// As it is written in output.
    pub fn name(self) -> &'static str {
        ["error", "warning", "note"][self as usize]
    }
}

/// A kind of mistake, with its manual page.
pub struct Rule {
    /// Its name, which is promised.
    pub name: &'static str,
    /// The severity of its findings.
    pub severity: Severity,
    /// What it finds, and why that matters.
    pub about: &'static str,
    /// Objects that both examples need beside them.
    pub given: &'static str,
    /// An example that it finds. One without an `apiVersion` is part of a Deployment's pod spec.
    pub bad: &'static str,
    /// The same, put right.
    pub good: &'static str,
    check: fn(&Context<'_>) -> Vec<Draft>,
}

/// One mistake.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The rule's name.
    pub rule: &'static str,
    /// The rule's severity.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
    /// The file's name.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// A replacement that is certain to be right.
    pub fix: Option<Fix>,
    /// The line itself.
    #[serde(skip)]
    pub source: String,
}

/// A finding, before it has its rule and its line.
struct Draft {
    file: usize,
    at: crate::Position,
    /// The value of the object's annotation `taintgate.dev/lint-ignore`.
    ignores: String,
    message: String,
    help: String,
    fix: Option<(String, String)>,
}

impl Spot<'_> {
    fn draft(self, message: impl Into<String>, help: impl Into<String>) -> Draft {
        let ignores = self
            .root
            .select("metadata.annotations")
            .first()
            .and_then(|a| a.get("taintgate.dev/lint-ignore")?.scalar());
        let ignores = ignores.unwrap_or_default().into();
        Draft {
            file: self.file,
            at: self.at,
            ignores,
            message: message.into(),
            help: help.into(),
            fix: None,
        }
    }
}

impl Draft {
    /// Offers to write `new` where the text `old` starts at the finding, if `new` is given.
    fn replacing(self, old: &str, new: Option<impl Into<String>>) -> Self {
        Self {
            fix: new.map(|new| (old.into(), new.into())),
            ..self
        }
    }
}

/// What is known besides the files.
pub struct Surroundings {
    /// The cluster's objects, if any, and the default namespace.
    pub builder: Builder,
    /// The cluster's optional features.
    pub admission: Admission,
    /// Whether `builder` holds a whole cluster.
    pub live: bool,
    /// The time.
    pub now: Timestamp,
}

/// Checks the files together. Findings are in the order of the files, then of their lines.
pub fn lint(files: &[File], surroundings: Surroundings) -> Vec<Finding> {
    let mut parsed = threads::map(files, File::objects);
    let context = Context::new(&parsed, surroundings);
    let mut drafts: BTreeMap<usize, Vec<(&Rule, Draft)>> = BTreeMap::new();
    for rule in RULES {
        (rule.check)(&context)
            .into_iter()
            .for_each(|draft| drafts.entry(draft.file).or_default().push((rule, draft)));
    }
    drop(context);
    threads::clear(&mut parsed);
    drafts
        .into_iter()
        .flat_map(|(file, drafts)| finish(&files[file], drafts))
        .collect()
}

fn finish(file: &File, mut drafts: Vec<(&Rule, Draft)>) -> Vec<Finding> {
    let lines: Vec<&str> = file.text.as_deref().unwrap_or_default().lines().collect();
    let line = |number: usize| {
        lines
            .get(number.wrapping_sub(1))
            .copied()
            .unwrap_or_default()
    };
    let for_file: Vec<&str> = lines
        .iter()
        .filter_map(|line| directive(line, "ignore-file"))
        .collect();
    // Where a rule has its own word for a value that cannot be decoded, that is enough. An anchor's
    // mistake is met once for each alias.
    drafts.sort_by_key(|(rule, draft)| (draft.at, rule.name == rules::UNREADABLE));
    drafts.dedup_by(|(rule, draft), (kept_rule, kept)| {
        draft.at == kept.at
            && (rule.name == rules::UNREADABLE
                || rule.name == kept_rule.name && draft.message == kept.message)
    });
    drafts.retain(|(rule, draft)| {
        let above = Some(line(draft.at.line - 1)).filter(|line| line.trim_start().starts_with('#'));
        let comments = above
            .into_iter()
            .chain([line(draft.at.line)])
            .filter_map(|line| directive(line, "ignore"));
        let mut lists = comments
            .chain(for_file.iter().copied())
            .chain([draft.ignores.as_str()]);
        !lists.any(|list| list.split([',', ' ']).any(|name| name == rule.name))
    });
    let finding = |(rule, draft): (&Rule, Draft)| Finding {
        rule: rule.name,
        severity: rule.severity,
        message: draft.message,
        help: draft.help,
        file: file.name.clone(),
        line: draft.at.line,
        column: draft.at.column,
        fix: draft
            .fix
            .and_then(|(old, new)| Fix::locate(line(draft.at.line), draft.at.column, old, new)),
        source: line(draft.at.line).into(),
    };
    drafts.into_iter().map(finding).collect()
}

/// The rule names of a comment `# taintgate: WORD a, b`.
fn directive<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    line.split_once("# taintgate:")?
        .1
        .trim()
        .strip_prefix(word)?
        .strip_prefix(' ')
}
