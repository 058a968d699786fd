//! `status`, as text.

use std::{collections::BTreeMap, time::Duration};

use taintgate_analysis::{
    Hold,
    drain::Phase,
    explain::{Draining, Failing, StatusReport},
};
use taintgate_model::{
    text::{counted, some_of},
    time::{Timestamp, elapsed, format_duration},
};

use super::text::Text;

pub(crate) fn status(report: &StatusReport, now: Timestamp) -> String {
    let mut text = Text::default();
    for limit in &report.replace_limited {
        text.line(0, &limit.message);
        text.line(1, format!("It deleted {}.", some_of(&limit.replaced)));
        text.line(
            1,
            "Repair what those nodes were waiting for. The gate resumes replacing nodes once a new node passes it, or once the gate's spec changes.",
        );
        text.line(0, "");
    }
    text.line(0, format!("Controller: {}.", report.controller));
    if report.gates.is_empty() {
        text.heading(if report.gates_unread {
            "The gates cannot be read."
        } else {
            "There are no gates."
        });
    } else {
        let rows = report.gates.iter().map(|gate| {
            let key = gate.key.as_deref().unwrap_or("?");
            [
                gate.name.to_string(),
                key.into(),
                gate.open.to_string(),
                gate.held.to_string(),
                gate.notes.join("; "),
            ]
        });
        text.table(["GATE", "TAINT", "OPEN", "HELD", ""], rows);
    }
    text.heading(if report.held.is_empty() {
        "No node is held."
    } else {
        "Held:"
    });
    holds(&mut text, 1, &report.held.iter().collect::<Vec<_>>(), now);
    failing(&mut text, &report.failing);
    drains(&mut text, &report.drains);
    text.unchecked(&report.unchecked);
    text.0
}

fn drains(text: &mut Text, drains: &[Draining]) {
    let mut by_phase: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Draining { node, phase } in drains {
        let state = match phase {
            Some(Phase::Queued) => "waiting for its batch",
            Some(Phase::Emptying) => "being emptied",
            Some(Phase::Empty) => "empty and cordoned",
            Some(Phase::Running) => "running the command of --exec",
            Some(Phase::Returning) => "waiting to be Ready with its gates open",
            Some(Phase::Done) => "back in service",
            None => "with an annotation that cannot be read",
        };
        by_phase.entry(state).or_default().push(node);
    }
    if !by_phase.is_empty() {
        text.heading(
            "Drains, which the same command carries on and `taintgate drain --undo` takes back:",
        );
    }
    (by_phase.iter())
        .for_each(|(state, nodes)| text.line(1, format!("{state}: {}", some_of(nodes))));
}

/// Open nodes by the gate that they fail and why.
pub(super) fn failing(text: &mut Text, failing: &[Failing]) {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in failing {
        let group = groups.entry((&node.gate, &node.shared_cause, &node.reason));
        group.or_default().push(&node.node);
    }
    if !groups.is_empty() {
        text.heading("Open, but failing:");
    }
    for ((gate, cause, reason), nodes) in groups {
        text.line(
            1,
            format!("{} on gate {gate}: {cause}", counted(nodes.len(), "node")),
        );
        text.line(2, format!("not tainted, since {reason}"));
        text.line(2, some_of(&nodes));
    }
}

/// Holds by gate and cause, the commonest first, each with a few of its nodes.
pub(super) fn holds(text: &mut Text, indent: usize, holds: &[&Hold], now: Timestamp) {
    const NAMED: usize = 3;
    let mut groups: BTreeMap<_, Vec<&Hold>> = BTreeMap::new();
    for hold in holds {
        groups
            .entry((&hold.gate, &hold.shared_cause, &hold.deadlock))
            .or_default()
            .push(hold);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|((.., deadlock), holds)| {
        (deadlock.is_empty(), std::cmp::Reverse(holds.len()))
    });
    for ((gate, cause, deadlock), holds) in groups {
        let nodes = counted(holds.len(), "node");
        match gate {
            Some(gate) if deadlock.is_empty() => {
                text.line(indent, format!("{nodes} by gate {gate}: {cause}"))
            }
            Some(gate) => text.line(indent, format!("{nodes} by gate {gate}, in a deadlock:")),
            None => text.line(indent, format!("{nodes}: {cause}")),
        }
        deadlock.iter().for_each(|link| text.line(indent + 1, link));
        for hold in holds.iter().take(NAMED) {
            let age = hold
                .since
                .map(|since| Duration::from_secs(elapsed(since, now).as_secs()));
            let age = age
                .map(|age| format!(", for {}", format_duration(age)))
                .unwrap_or_default();
            let late = if hold.timed_out {
                ", past the timeout"
            } else {
                ""
            };
            let own = if hold.cause == *cause {
                String::new()
            } else {
                format!(": {}", hold.cause)
            };
            text.line(indent + 1, format!("{}{age}{late}{own}", hold.node));
            if let Some(why) = &hold.not_replaced {
                text.line(indent + 2, format!("not replaced: {why}"));
            }
        }
        if holds.len() > NAMED {
            let rest: Vec<_> = holds[NAMED..].iter().map(|hold| &hold.node).collect();
            text.line(indent + 1, some_of(&rest));
        }
    }
}
