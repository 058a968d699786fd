//! Findings for people, for code scanning, and for GitHub Actions.

use annotate_snippets::{AnnotationKind, Group, Level, Patch, Renderer, Snippet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use taintgate_core::text::{counted, printable};
use taintgate_manifest::lint::{Finding, RULES, Rule, Severity};

pub(crate) fn findings(findings: &[Finding], files: usize) -> String {
    let mut text: String = findings
        .iter()
        .map(|finding| diagnostic(finding) + "\n\n")
        .collect();
    let count = |severity: Severity| {
        counted(
            findings.iter().filter(|f| f.severity == severity).count(),
            severity.name(),
        )
    };
    text += &format!(
        "{}: {}, {}, {}.",
        counted(files, "file"),
        count(Severity::Error),
        count(Severity::Warning),
        count(Severity::Note)
    );
    match findings
        .iter()
        .filter(|finding| finding.fix.is_some())
        .count()
    {
        0 => text + "\n",
        fixable => format!("{text} --fix would fix {fixable}.\n"),
    }
}

fn diagnostic(finding: &Finding) -> String {
    // Character for character, so that the column stays true.
    let harmless = |c: char| {
        if printable(c.encode_utf8(&mut [0; 4])).len() == c.len_utf8() {
            c
        } else {
            ' '
        }
    };
    let line: String = finding.source.chars().map(harmless).collect();
    let start = line
        .char_indices()
        .nth(finding.column - 1)
        .map_or(line.len(), |(offset, _)| offset);
    let word = line[start..]
        .split([',', '}', ']', '#'])
        .next()
        .unwrap_or_default();
    let end = start
        + word
            .split(": ")
            .next()
            .unwrap_or_default()
            .trim_end()
            .trim_end_matches(':')
            .len();
    let (file, help) = (printable(&finding.file), printable(&finding.help));

    let level = [Level::ERROR, Level::WARNING, Level::NOTE][finding.severity as usize].clone();
    let snippet = Snippet::source(&line)
        .line_start(finding.line)
        .path(&*file)
        .annotation(AnnotationKind::Primary.span(start..end));
    let mut groups = vec![
        Group::with_title(
            level
                .primary_title(printable(&finding.message))
                .id(finding.rule),
        )
        .element(snippet),
    ];
    match finding.fix.as_ref().filter(|fix| {
        line.get(fix.offset..)
            .is_some_and(|rest| rest.starts_with(&fix.old))
    }) {
        Some(fix) => {
            let patch = Patch::new(fix.offset..fix.offset + fix.old.len(), printable(&fix.new));
            groups.push(
                Level::HELP
                    .secondary_title(help)
                    .element(Snippet::source(&line).line_start(finding.line).patch(patch)),
            );
        }
        None if help.is_empty() => {}
        None => {
            groups = groups
                .into_iter()
                .map(|group| group.element(Level::HELP.message(help.clone())))
                .collect()
        }
    }
    Renderer::plain().render(&groups)
}

fn sentence(finding: &Finding) -> String {
    let separator = if finding.help.is_empty() { "" } else { "; " };
    printable(&format!("{}{separator}{}", finding.message, finding.help)).into()
}

/// SARIF 2.1.0.
pub(crate) fn sarif(findings: &[Finding]) -> Value {
    const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    let rule = |rule: &Rule| json!({"id": rule.name, "fullDescription": {"text": rule.about}, "defaultConfiguration": {"level": rule.severity}});
    let result = |finding: &Finding| {
        let uri = utf8_percent_encode(finding.file.trim_start_matches("./"), IN_PATH).to_string();
        let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line, "startColumn": finding.column}});
        json!({"ruleId": finding.rule, "level": finding.severity, "message": {"text": sentence(finding)}, "locations": [{"physicalLocation": place}]})
    };
    let driver = json!({"name": "taintgate", "version": env!("CARGO_PKG_VERSION"), "rules": RULES.iter().map(rule).collect::<Vec<_>>()});
    let results: Vec<_> = findings.iter().map(result).collect();
    json!({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}]})
}

/// GitHub Actions' workflow commands.
pub(crate) fn annotations(findings: &[Finding]) -> String {
    let annotation = |finding: &Finding| {
        let level = if finding.severity == Severity::Note {
            "notice"
        } else {
            finding.severity.name()
        };
        let file = printable(&finding.file)
            .replace('%', "%25")
            .replace(':', "%3A")
            .replace(',', "%2C");
        let Finding {
            line, column, rule, ..
        } = finding;
        format!(
            "::{level} file={file},line={line},col={column},title={rule}::{}\n",
            sentence(finding).replace('%', "%25")
        )
    };
    findings.iter().map(annotation).collect()
}

/// A rule's manual page, in Markdown.
pub(crate) fn rule_page(rule: &Rule) -> String {
    let mut page = format!(
        "## {}\n\nSeverity: {}. {}\n",
        rule.name,
        rule.severity.name(),
        rule.about
    );
    for (heading, example) in [
        ("Given", rule.given),
        ("Bad", rule.bad),
        ("Good", rule.good),
    ] {
        if !example.is_empty() {
            page += &format!("\n{heading}:\n\n```yaml\n{example}```\n");
        }
    }
    page
}
