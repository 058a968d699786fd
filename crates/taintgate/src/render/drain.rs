//! A drain's plan, as text.

use std::collections::BTreeMap;

use taintgate_analysis::drain::{Blocker, DrainPlan, PodNote, Verdict};
use taintgate_model::text::{counted, some_of};

use super::text::Text;

/// More lines than this under one heading are counted; `-o json` has them all.
const LINES: usize = 50;

pub(crate) fn drain_plan(plan: &DrainPlan) -> String {
    let mut text = Text::default();
    text.line(0, headline(plan));
    let titled = |own: &Blocker| format!("{}: {}", own.title(), own.reason);
    section(
        &mut text,
        "Blocked by:",
        plan.blockers.iter().map(titled).collect(),
    );
    section(&mut text, "Stranded:", by_reason(&plan.stranded));
    section(
        &mut text,
        "May be left Pending, depending on the order in which pods are scheduled:",
        by_reason(&plan.at_risk),
    );
    section(
        &mut text,
        "Downtime:",
        plan.downtime.iter().map(titled).collect(),
    );
    section(&mut text, "Interrupted:", by_reason(&plan.interrupted));
    section(&mut text, "It will wait for:", plan.waits.clone());
    let rows = plan.moves.iter().take(LINES).map(|own| {
        let note = if own.surge {
            "surged"
        } else if own.preempted {
            "preempted"
        } else {
            ""
        };
        [
            format!("{}/{}", own.namespace, own.name),
            own.from.to_string(),
            own.to.to_string(),
            note.into(),
        ]
    });
    if !plan.moves.is_empty() {
        text.table(["POD", "FROM", "LIKELY TO", ""], rows);
    }
    more(&mut text, plan.moves.len());
    section(
        &mut text,
        "Evicted, and not replaced:",
        by_reason(&plan.removed),
    );
    section(&mut text, "Staying:", by_reason(&plan.staying));
    if plan.batches.len() > 1 {
        section(
            &mut text,
            "Batches:",
            plan.batches.iter().map(|nodes| some_of(nodes)).collect(),
        );
    }
    text.unchecked(&plan.unchecked);
    text.0
}

fn headline(plan: &DrainPlan) -> String {
    let nodes = match plan.batches.concat().as_slice() {
        [] => return "Fits: no node is left to empty.".into(),
        [only] => only.to_string(),
        all => counted(all.len(), "node"),
    };
    let (moves, basis) = (counted(plan.moves.len(), "pod"), &plan.basis);
    let mut line = match plan.verdict {
        Verdict::Fits => {
            format!("Fits: emptying {nodes} moves {moves}, and strands none ({basis}).")
        }
        Verdict::Tight if !plan.pools.is_empty() => format!(
            "Tight: emptying {nodes} moves {moves}, but only if {} can grow.",
            some_of(&Vec::from_iter(&plan.pools))
        ),
        Verdict::Tight => {
            format!("Tight: emptying {nodes} moves {moves}, but may strand some ({basis}).")
        }
        Verdict::Short => format!(
            "Short: emptying {nodes} strands {} ({basis}).",
            counted(plan.stranded.len(), "pod")
        ),
        Verdict::Blocked => format!(
            "Blocked: {nodes} cannot be emptied, because of {}.",
            some_of(&plan.blockers.iter().map(Blocker::title).collect::<Vec<_>>())
        ),
    };
    if !plan.downtime.is_empty() {
        line += &format!(
            " {} will have downtime.",
            counted(plan.downtime.len(), "workload")
        );
    }
    if !plan.unchecked.is_empty() {
        line += " Not everything could be checked.";
    }
    line
}

fn by_reason(notes: &[PodNote]) -> Vec<String> {
    let mut pods: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    (notes.iter()).for_each(|own| {
        pods.entry(&own.reason)
            .or_default()
            .push(format!("{}/{}", own.namespace, own.name))
    });
    pods.into_iter()
        .map(|(reason, pods)| format!("{}: {reason}", some_of(&pods)))
        .collect()
}

fn section(text: &mut Text, heading: &str, lines: Vec<String>) {
    if !lines.is_empty() {
        text.heading(heading);
    }
    lines.iter().take(LINES).for_each(|line| text.line(1, line));
    more(text, lines.len());
}

fn more(text: &mut Text, count: usize) {
    if count > LINES {
        text.line(1, format!("and {} more; see -o json", count - LINES));
    }
}
