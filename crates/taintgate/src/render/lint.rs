//! Findings for people, for code scanning, and for GitHub Actions.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use taintgate_lint::{Finding, RULES, Report, Rule, Severity};
use taintgate_model::{
    text::{counted, printable},
    unseen,
};

pub(crate) fn findings(out: &mut dyn Write, report: &Report, files: usize) -> io::Result<()> {
    let findings = &report.findings;
    for finding in findings {
        writeln!(out, "{}\n", diagnostic(finding))?;
    }
    for note in unseen::notes(&report.unseen) {
        writeln!(out, "note: {}\n", printable(&note))?;
    }
    let count = |severity: Severity| {
        counted(
            findings.iter().filter(|f| f.severity == severity).count(),
            severity.name(),
        )
    };
    let text = format!(
        "{}: {}, {}, {}.{}",
        counted(files, "file"),
        count(Severity::Error),
        count(Severity::Warning),
        count(Severity::Note),
        unseen::summary(&report.unseen)
    );
    match findings
        .iter()
        .filter(|finding| finding.fix.is_some())
        .count()
    {
        0 => writeln!(out, "{text}"),
        fixable => writeln!(out, "{text} --fix would fix {fixable}."),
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
    let line: String = finding.excerpt.chars().map(harmless).collect();
    let offset_of = |column: u32| {
        let found = line
            .char_indices()
            .nth((column - finding.excerpt_column) as usize);
        found.map_or(line.len(), |(offset, _)| offset)
    };
    let (start, number) = (offset_of(finding.column), finding.line as usize);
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
    let snippet = (Snippet::source(&line).line_start(number))
        .annotation(AnnotationKind::Primary.span(start..end));
    let title = Group::with_title(
        level
            .primary_title(printable(&finding.message))
            .id(finding.rule),
    );
    let mut groups = vec![match finding.excerpt_column {
        1 => title.element(snippet.path(&*file)),
        // The snippet would count the column from its own start.
        _ => (title.element(
            Origin::path(&*file)
                .line(number)
                .char_column(finding.column as usize),
        ))
        .element(snippet),
    }];
    let fix = finding.fix.as_ref().map(|fix| (fix, offset_of(fix.column)));
    match fix.filter(|(fix, offset)| line[*offset..].starts_with(&fix.old)) {
        Some((fix, offset)) => {
            let patch = Patch::new(offset..offset + fix.old.len(), printable(&fix.new));
            groups.push(
                Level::HELP
                    .secondary_title(help)
                    .element(Snippet::source(&line).line_start(number).patch(patch)),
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
pub(crate) fn sarif(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    #[derive(Serialize)]
    struct Log<'a> {
        version: &'static str,
        runs: [Run<'a>; 1],
    }
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Run<'a> {
        tool: Value,
        invocations: [Value; 1],
        column_kind: &'static str,
        #[serde(serialize_with = "sarif_results")]
        results: &'a [Finding],
    }
    let rule = |rule: &Rule| json!({"id": rule.name, "fullDescription": {"text": rule.about}, "defaultConfiguration": {"level": rule.severity}});
    let driver = json!({"name": "taintgate", "version": env!("CARGO_PKG_VERSION"), "rules": RULES.iter().map(rule).collect::<Vec<_>>()});
    let note = |text: &String| json!({"level": "note", "message": {"text": printable(text)}});
    let notes: Vec<_> = unseen::notes(&report.unseen).iter().map(note).collect();
    let run = Run {
        invocations: [json!({"executionSuccessful": true, "toolExecutionNotifications": notes})],
        tool: json!({"driver": driver}),
        column_kind: "unicodeCodePoints",
        results: &report.findings,
    };
    serde_json::to_writer_pretty(
        &mut *out,
        &Log {
            version: "2.1.0",
            runs: [run],
        },
    )?;
    writeln!(out)
}

fn sarif_results<S: Serializer>(findings: &[Finding], serializer: S) -> Result<S::Ok, S::Error> {
    const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    serializer.collect_seq(findings.iter().map(|finding| {
        let scheme = if finding.file.starts_with('/') { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(&finding.file, IN_PATH));
        let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line, "startColumn": finding.column}});
        json!({"ruleId": finding.rule, "level": finding.severity, "message": {"text": sentence(finding)}, "locations": [{"physicalLocation": place}]})
    }))
}

/// GitHub Actions' workflow commands.
pub(crate) fn annotations(out: &mut dyn Write, report: &Report) -> io::Result<()> {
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
    let notes = unseen::notes(&report.unseen).into_iter();
    let notices = notes.map(|note| format!("::notice::{}\n", printable(&note).replace('%', "%25")));
    (report.findings.iter().map(annotation).chain(notices))
        .try_for_each(|line| out.write_all(line.as_bytes()))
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
