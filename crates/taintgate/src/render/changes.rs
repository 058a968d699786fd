//! `simulate --base`, as text and as a comment for a pull request.

use std::collections::BTreeSet;

use taintgate_analysis::{
    changes::{Change, Changes, Regression},
    simulate::Ending,
};
use taintgate_model::{
    Str,
    text::{counted, joined, some_among},
};

use super::{
    markdown::{Section, code, comment},
    simulate::{eviction_row, gate_groups},
    text::Text,
};

/// How many lines of each section are shown as text.
const MOST_LINES: usize = 200;

/// Sets users' text apart from ours.
type Quote = fn(&str) -> String;

pub(crate) fn changes(changes: &Changes) -> String {
    let mut text = Text::default();
    text.line(0, summary(changes));
    for Section { heading, items } in sections(changes, str::to_owned) {
        if !items.is_empty() {
            text.heading(format!("{heading}:"));
        }
        items
            .iter()
            .take(MOST_LINES)
            .for_each(|item| text.line(1, item));
        text.more(items.len(), MOST_LINES);
    }
    text.0
}

pub(crate) fn changes_comment(changes: &Changes) -> String {
    comment(
        format!("### Where pods can run\n\n{}\n", summary(changes)),
        &sections(changes, code),
    )
}

fn summary(changes: &Changes) -> String {
    let worse = changes
        .changes
        .iter()
        .filter(|own| own.worse.is_some())
        .count();
    let deadlocks = changes
        .gates
        .iter()
        .filter(|own| own.outcome == Ending::Deadlock)
        .count();
    let untainted = changes.weakened_pools.iter().filter(|own| own.worse);
    let harms = [
        (worse, "workload", " worse off"),
        (changes.evictions.len(), "new eviction", ""),
        (deadlocks, "new deadlock", ""),
        (untainted.count(), "reserved pool", " without its taint"),
    ];
    let harms = harms
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, rest)| counted(count, noun) + rest);
    let mut summary = match changes.changes.len() {
        _ if changes.worse => format!("This change makes things worse: {}.", joined(harms, ", ")),
        0 if changes.gates.is_empty() && !changes.unchecked.is_empty() => {
            "Nothing changes in what could be checked.".into()
        }
        0 if changes.gates.is_empty() => "This change does not alter where any pod can run.".into(),
        count => format!(
            "Nothing gets worse{}. The change touches {}.",
            if changes.unchecked.is_empty() {
                ""
            } else {
                " in what could be checked"
            },
            counted(count, "workload")
        ),
    };
    let weakened = BTreeSet::from_iter(changes.weakened_pools.iter().map(|own| &own.name));
    if !weakened.is_empty() {
        summary += &format!(
            " It weakens the reservation of {}.",
            counted(weakened.len(), "pool")
        );
    }
    let shorter = changes
        .changes
        .iter()
        .filter(|own| own.worse.is_none() && own.is_shorter())
        .count();
    if shorter > 0 {
        summary += &format!(
            " {} would not get all of the replicas that this change adds.",
            counted(shorter, "workload")
        );
    }
    if changes.old_problems > 0 {
        summary += &format!(
            " {} had nowhere to run already.",
            counted(changes.old_problems, "workload")
        );
    }
    if changes.worse && !changes.unchecked.is_empty() {
        summary += " Not everything was checked.";
    }
    summary
}

fn sections(changes: &Changes, quote: Quote) -> [Section; 6] {
    let workloads = |worse: bool| {
        (changes
            .changes
            .iter()
            .filter(|own| own.worse.is_some() == worse))
        .map(|own| describe(own, quote))
        .collect()
    };
    let evictions = changes
        .evictions
        .iter()
        .map(eviction_row)
        .map(|[pod, node, when, taint]| {
            format!(
                "{} leaves {} {when}, for {}.",
                quote(&pod),
                quote(&node),
                quote(&taint)
            )
        });
    let gates = gate_groups(&changes.gates)
        .into_iter()
        .map(|(headline, reasons)| {
            joined(
                [&headline]
                    .into_iter()
                    .chain(reasons.iter().take(3))
                    .map(|own| quote(own)),
                ": ",
            )
        });
    [
        Section {
            heading: "Worse off",
            items: workloads(true),
        },
        Section {
            heading: "Pools that are less well reserved",
            items: (changes.weakened_pools.iter())
                .map(|own| format!("{}: {}.", quote(&own.name), quote(&own.reason)))
                .collect(),
        },
        Section {
            heading: "New evictions",
            items: evictions.collect(),
        },
        Section {
            heading: "Gates whose outcome changes",
            items: gates.collect(),
        },
        Section {
            heading: "Not checked",
            items: changes.unchecked.iter().map(|own| quote(own)).collect(),
        },
        Section {
            heading: "Other changes",
            items: workloads(false),
        },
    ]
}

fn describe(change: &Change, quote: Quote) -> String {
    let hosts = |verb: &str, names: &[Str]| {
        (!names.is_empty()).then(|| {
            format!(
                "{verb} {}",
                some_among(names.iter().map(|name| quote(name)), names.len())
            )
        })
    };
    let mut parts = Vec::from_iter(change.worse.and_then(|worse| match worse {
        Regression::NowhereToRun => Some("has nowhere to run".to_owned()),
        Regression::EntersReservedPool => {
            Some("gets into a pool that is reserved for others".into())
        }
        Regression::LosesReplicas | Regression::LosesNodes => None,
    }));
    match (change.before, change.after) {
        (_, None) => parts.push("is removed".into()),
        (None, Some(after)) => {
            parts.insert(0, format!("is new, with {after} replicas"));
            parts.extend(hosts("can run on", &change.gained));
        }
        (Some(before), Some(after)) => {
            parts.extend(
                hosts("loses", &change.lost)
                    .into_iter()
                    .chain(hosts("gains", &change.gained)),
            );
            parts.extend(
                (before != after).then(|| format!("goes from {before} to {after} replicas")),
            );
        }
    }
    let title = quote(&format!(
        "{} {}/{}",
        change.kind.to_lowercase(),
        change.namespace,
        change.name
    ));
    let reason = change
        .reason
        .iter()
        .map(|reason| format!(" Why: {}.", quote(reason)));
    format!(
        "{title} {}.{}",
        joined(parts, "; "),
        reason.collect::<String>()
    )
}
