//! `audit`, as text and as a page.

use maud::{Markup, html};
use taintgate_analysis::audit::{Audit, Breakage, Finding, PoolDefinition, Problem};
use taintgate_model::{
    Str,
    dedicated::{Membership, PolicyAction},
    text::{counted, joined, printable, some_of},
};

use super::{
    html::{document, not_checked},
    text::Text,
};

/// How many of each list are shown. `-o json` has all.
const IN_TEXT: usize = 50;
const ON_A_PAGE: usize = 5000;

pub(crate) fn audit(audit: &Audit) -> String {
    let mut text = Text::default();
    text.line(0, summary(audit));
    text.heading("The pool:");
    for (label, value) in definition(&audit.pool) {
        text.line(1, format!("{label}: {value}"));
    }
    text.line(1, format!("Nodes: {}", some_of(&audit.pool.nodes)));
    if !audit.occupants.is_empty() {
        let rows = audit.occupants.iter().take(IN_TEXT);
        text.table(
            ["ON THE POOL", "PODS", "AS"],
            rows.map(|own| {
                [
                    own.namespace.to_string(),
                    own.pods.to_string(),
                    role(own.membership).into(),
                ]
            }),
        );
        text.more(audit.occupants.len(), IN_TEXT);
    }
    for problem in Problem::ALL {
        let findings = audit.of(problem);
        if !findings.is_empty() {
            text.heading(format!(
                "{problem:?}: {}. {}",
                problem.meaning(),
                problem.advice()
            ));
        }
        for finding in findings.iter().take(IN_TEXT) {
            text.line(1, format!("{}: {}", object(finding), finding.reason));
        }
        text.more(findings.len(), IN_TEXT);
    }
    for (_, heading, list) in breakages(audit) {
        text.heading(format!("{heading}:"));
        for own in list.iter().take(IN_TEXT) {
            let title = title(&own.kind, Some(&own.namespace), &own.name);
            text.line(1, format!("{title}: {}", own.reason));
        }
        text.more(list.len(), IN_TEXT);
    }
    text.unchecked(&audit.unchecked);
    text.0
}

/// The page has no script, so that it prints and can be filed as it is.
pub(crate) fn audit_page(audit: &Audit, origin: &str) -> String {
    let body = html! {
        main .report {
            p #summary .alarm[!audit.findings.is_empty()] { (printable(&summary(audit))) }
            p .faint { "Made at " time { (audit.time) } " from " (printable(origin)) ", by taintgate " (env!("CARGO_PKG_VERSION")) "." }
            h2 { "The pool" }
            table #pool { tbody {
                @for (label, value) in definition(&audit.pool) { tr { th scope="row" { (label) } td { (printable(&value)) } } }
                tr { th scope="row" { "Nodes" } td { (printable(&joined(&audit.pool.nodes, ", "))) } }
            } }
            h2 { "What was checked" }
            table #checks {
                thead { tr { th { "Problem" } th { "Meaning" } th { "Found" } } }
                tbody {
                    @for problem in Problem::ALL {
                        @let (name, count) = (format!("{problem:?}"), audit.of(problem).len());
                        tr {
                            td { @if count > 0 { a href={ "#" (name) } { (name) } } @else { (name) } }
                            td { (problem.meaning()) }
                            td .alarm[count > 0] { @if audit.not_judged.contains(&problem) { "not checked" } @else { (count) } }
                        }
                    }
                }
            }
            (not_checked(&audit.unchecked))
            @if !audit.occupants.is_empty() {
                h2 { "Who is on the pool" }
                (table("occupants", ["Namespace", "Pods", "As"], audit.occupants.iter().map(|own| [own.namespace.to_string(), own.pods.to_string(), role(own.membership).into()])))
            }
            @for problem in Problem::ALL.into_iter().filter(|problem| !audit.of(*problem).is_empty()) {
                h2 { (format!("{problem:?}: {}", problem.meaning())) }
                p { (problem.advice()) }
                (table(&format!("{problem:?}"), ["Object", "Finding"], audit.of(problem).iter().map(|own| [object(own), own.reason.clone()])))
            }
            @for (id, heading, list) in breakages(audit) {
                h2 { (heading) }
                (table(id, ["Workload", "Why"], list.iter().map(|own| [title(&own.kind, Some(&own.namespace), &own.name), own.reason.clone()])))
            }
        }
    };
    document(&format!("Audit of the pool {}", audit.pool.name), &body)
}

fn table<const N: usize>(
    id: &str,
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> Markup {
    let count = rows.len();
    html! {
        table id=(id) {
            thead { tr { @for cell in header { th { (cell) } } } }
            tbody { @for row in rows.take(ON_A_PAGE) { tr { @for cell in row { td { (printable(&cell)) } } } } }
        }
        @if count > ON_A_PAGE { p { "These are the first " (ON_A_PAGE) " of " (count) "; -o json has all." } }
    }
}

fn summary(audit: &Audit) -> String {
    let counts = Problem::ALL.map(|problem| (audit.of(problem).len(), problem));
    let found = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, problem)| format!("{count} {problem:?}"));
    let pool = format!(
        "The pool {}, of {},",
        audit.pool.name,
        counted(audit.pool.nodes.len(), "node")
    );
    let mut summary = match audit.findings.len() {
        0 if audit.unchecked.is_empty() => format!("{pool} has no findings."),
        0 => format!("{pool} has no findings in what could be checked."),
        count => format!(
            "{pool} has {}: {}.",
            counted(count, "finding"),
            joined(found, ", ")
        ),
    };
    if !audit.would_break.is_empty() {
        let verb = if is_denying(audit) {
            "refuses"
        } else {
            "would refuse"
        };
        summary += &format!(
            " Deny {verb} the next pod of {}.",
            counted(audit.would_break.len(), "workload")
        );
    }
    if !audit.stranded.is_empty() {
        summary += &format!(
            " Reserving it leaves {} with nowhere to run.",
            counted(audit.stranded.len(), "workload")
        );
    }
    if !audit.unchecked.is_empty() {
        summary += " Not everything was checked.";
    }
    summary
}

fn is_denying(audit: &Audit) -> bool {
    audit.pool.policies.tolerations == Some(PolicyAction::Deny)
}

/// The lists of workloads that are no findings, each with its key and its heading.
fn breakages(audit: &Audit) -> impl Iterator<Item = (&str, &str, &Vec<Breakage>)> {
    let refused = match is_denying(audit) {
        true => "The next pod of these is refused",
        false => "Deny would refuse the next pod of these",
    };
    let stranded = "Once the pool is reserved, the next pod of these stays Pending";
    let all = [
        ("wouldBreak", refused, &audit.would_break),
        ("stranded", stranded, &audit.stranded),
    ];
    all.into_iter().filter(|(.., list)| !list.is_empty())
}

fn definition(pool: &PoolDefinition) -> [(&'static str, String); 5] {
    let list = |names: &[Str]| {
        if names.is_empty() {
            "none".into()
        } else {
            joined(names, ", ")
        }
    };
    let policies = pool.policies;
    let actions = [
        ("tolerations", policies.tolerations),
        ("nodes", policies.nodes),
        ("members", policies.members),
    ];
    let in_force = actions
        .into_iter()
        .filter_map(|(name, action)| Some(format!("{name} ({:?})", action?).into()));
    [
        ("Taint", pool.taint_key.to_string()),
        ("Labels", pool.node_selector.clone()),
        ("Team", list(&pool.namespaces)),
        ("Exempt", list(&pool.exempt_namespaces)),
        (
            "Policies",
            list(
                &in_force
                    .chain(policies.inject.then(|| "inject".into()))
                    .collect::<Vec<_>>(),
            ),
        ),
    ]
}

fn role(membership: Membership) -> &'static str {
    match membership {
        Membership::Outsider => "intruder",
        Membership::Member => "team",
        Membership::Exempt => "exempt",
    }
}

fn object(finding: &Finding) -> String {
    title(&finding.kind, finding.namespace.as_ref(), &finding.name)
}

fn title(kind: &str, namespace: Option<&Str>, name: &str) -> String {
    format!(
        "{} {}",
        kind.to_lowercase(),
        joined(namespace.map(Str::as_str).into_iter().chain([name]), "/")
    )
}
