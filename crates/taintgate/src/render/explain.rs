//! `explain`, as text.

use std::collections::BTreeMap;

use taintgate_analysis::explain::{
    Group, LikePods, NodeReport, StuckMember, StuckPodsReport, TaintReport, WorkloadReport,
};
use taintgate_model::{
    object::Recorded,
    text::{counted, joined, some_among, some_of},
    time::Timestamp,
};
use taintgate_scheduler::when;

use super::{
    status::{failing, holds},
    text::Text,
};

/// More groups than this under one heading are summed up; `-o json` has them all.
const GROUPS: usize = 8;

type Belongs = fn(&Group) -> bool;

pub(crate) fn workload(report: &WorkloadReport) -> String {
    let mut text = Text::default();
    text.line(0, &report.verdict);
    let sections: [(&str, Belongs); 5] = [
        ("It may run on:", |g| {
            g.reasons.is_empty() && g.avoids.is_empty()
        }),
        ("Only when nothing else fits:", |g| {
            g.reasons.is_empty() && !g.avoids.is_empty()
        }),
        ("The real obstacle:", |g| g.obstacle),
        ("Nodes that it asks for, but that refuse it:", |g| {
            !g.reasons.is_empty() && g.wanted && !g.obstacle
        }),
        ("Nodes that it does not select:", |g| {
            !g.wanted && !g.obstacle
        }),
    ];
    let shown = if report.left_over.is_empty() {
        &report.groups
    } else {
        &report.left_over
    };
    if !report.left_over.is_empty() {
        text.heading("The reasons below are for the first replica that does not fit, once the others are placed.");
    }
    for (heading, belongs) in sections {
        let groups: Vec<&Group> = shown.iter().filter(|group| belongs(group)).collect();
        if !groups.is_empty() {
            text.heading(heading);
        }
        for group in groups.iter().take(GROUPS) {
            text.line(1, some_of(&group.nodes));
            group
                .avoids
                .iter()
                .for_each(|taint| text.line(2, format!("it does not tolerate {taint}")));
            for reason in &group.reasons {
                text.line(2, format!("{}: {}", reason.filter, reason.message));
                reason.notes.iter().for_each(|note| text.line(3, note));
            }
        }
        let rest = groups
            .iter()
            .skip(GROUPS)
            .map(|group| group.nodes.len())
            .sum();
        if rest > 0 {
            text.line(
                1,
                format!(
                    "and {} for other reasons; see -o json",
                    counted(rest, "node")
                ),
            );
        }
    }
    report.notes.iter().for_each(|note| text.heading(note));
    if !report.recorded.is_empty() {
        text.heading("Kubernetes recorded:");
    }
    (report.recorded.iter().take(GROUPS)).for_each(|recorded| text.line(1, quote(recorded)));
    for (index, fix) in report.fix.iter().chain(&report.other_fixes).enumerate() {
        text.heading(if index == 0 { "Fix:" } else { "Or:" });
        fix.steps.iter().for_each(|step| text.line(1, step));
        (fix.yaml.iter().flat_map(|yaml| yaml.lines())).for_each(|line| text.line(2, line));
        text.line(1, &fix.gain);
    }
    text.unchecked(&report.unchecked_reasons);
    text.0
}

fn quote(Recorded { reason, message }: &Recorded) -> String {
    format!("{reason}: \"{message}\"")
}

pub(crate) fn stuck_pods(report: &StuckPodsReport) -> String {
    let mut text = Text::default();
    text.line(0, &report.verdict);
    for group in &report.groups {
        text.heading(format!("{}: {}", counted(group.count, "pod"), group.cause));
        let id = |own: &StuckMember| format!("{}/{}", own.namespace, own.name);
        if !group.pods.is_empty() {
            text.line(
                1,
                format!(
                    "Pending: {}",
                    some_among(group.pods.iter().map(id), group.pods.len())
                ),
            );
        }
        if !group.workloads.is_empty() {
            let each = (group.workloads.iter()).map(|own| {
                format!(
                    "{} of {} {}",
                    own.missing.unwrap_or(0),
                    own.kind.to_lowercase(),
                    id(own)
                )
            });
            text.line(
                1,
                format!("Never created: {}", some_among(each, group.workloads.len())),
            );
        }
        (group.recorded.iter())
            .for_each(|recorded| text.line(1, format!("Kubernetes recorded {}", quote(recorded))));
        if let Some(first) = group
            .workloads
            .iter()
            .chain(&group.pods)
            .next()
            .filter(|_| group.stuck)
        {
            let target = format!(
                "-n {} {}/{}",
                first.namespace,
                first.kind.to_lowercase(),
                first.name
            );
            text.line(1, format!("For more: taintgate explain {target}"));
        }
    }
    text.unchecked(&report.unchecked);
    text.0
}

pub(crate) fn nodes(report: &NodeReport<'_>, now: Timestamp) -> String {
    let (mut text, single) = (Text::default(), report.nodes.len() == 1);
    text.line(0, &report.verdict);
    if !report.cordoned.is_empty() && !single {
        text.heading(format!("Cordoned: {}", some_of(&report.cordoned)));
    }
    let mut by_taint: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for hold in &report.held {
        for taint in &hold.taints {
            by_taint.entry(taint.timeless()).or_default().push(hold);
        }
    }
    for taint in &report.taints {
        let place = if single {
            String::new()
        } else {
            format!(", on {}", some_of(&taint.nodes))
        };
        text.heading(format!("{}{place}", taint.taint));
        taint
            .owner
            .iter()
            .for_each(|owner| text.line(1, format!("{owner}.")));
        let held = by_taint.remove(&taint.taint).unwrap_or_default();
        if held.is_empty() && taint.owner.is_none() {
            text.line(1, "No gate lifts it, so it stays until someone removes it.");
        }
        if !single {
            holds(&mut text, 1, &held, now);
        }
        for hold in held.iter().filter(|_| single) {
            let since = hold
                .since
                .map(|since| format!(" since {since:.0}"))
                .unwrap_or_default();
            let late = if hold.timed_out {
                ", past its timeout"
            } else {
                ""
            };
            match &hold.gate {
                Some(gate) => text.line(1, format!("Gate {gate} holds it{since}{late}:")),
                None => text.line(1, "It looks like a startup taint, but:"),
            }
            let causes = if hold.unmet.is_empty() {
                std::slice::from_ref(&hold.cause)
            } else {
                &hold.unmet
            };
            causes.iter().for_each(|cause| text.line(2, cause));
            hold.deadlock
                .iter()
                .for_each(|link| text.line(2, format!("deadlock: {link}")));
            if let Some(why) = &hold.not_replaced {
                text.line(2, format!("not replaced: {why}"));
            }
            if !hold.behind_gate.is_empty() {
                text.line(
                    2,
                    format!(
                        "not awaited, since they do not tolerate it: {}",
                        joined(&hold.behind_gate, ", ")
                    ),
                );
            }
        }
        pods_behind(&mut text, taint);
    }
    if !single {
        failing(&mut text, &report.failing);
    }
    text.unchecked(&report.unchecked);
    text.0
}

fn pods_behind(text: &mut Text, taint: &TaintReport<'_>) {
    let groups = taint.pods.summary();
    if !groups.is_empty() {
        text.line(1, "The pods behind it, and what let them in:");
    }
    for (
        LikePods {
            namespace,
            entry,
            evicted_after_seconds,
        },
        count,
        names,
    ) in groups
    {
        let fate = evicted_after_seconds
            .map(|seconds| format!(", evicted {}", when(seconds)))
            .unwrap_or_default();
        text.line(
            2,
            format!(
                "{namespace}: {} by {entry}{fate}: {}",
                counted(count, "pod"),
                some_among(names, count)
            ),
        );
    }
}
