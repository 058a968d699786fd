//! The smallest change that gets a pod where it was meant to go.

use std::fmt::Write;

use serde::Serialize;
use taintgate_model::{
    Host,
    object::{Kind, Workload},
    taint::Taint,
    text::some_of,
    well_known,
};
use taintgate_scheduler::{FailureReason, Outcome};

use crate::explain::examination::Examination;

/// What to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Fix {
    /// In words. If there is YAML, the last step says where it goes.
    pub steps: Vec<String>,
    /// To paste into the pod's spec.
    pub yaml: Option<String>,
}

fn spec_path(subject: &Workload) -> &'static str {
    match subject.kind {
        Kind::Pod => "spec",
        Kind::CronJob => "spec.jobTemplate.spec.template.spec",
        Kind::PodTemplate => "template.spec",
        _ => "spec.template.spec",
    }
}

/// Always quoted, since YAML takes `true`, `no` and `010` for other things.
fn quoted(text: &str) -> serde_json::Value {
    text.into()
}

/// How to remove an obstacle from these hosts.
pub(super) fn remove_obstacle(
    case: &Examination<'_>,
    outcome: &Outcome,
    members: &[usize],
) -> Option<Fix> {
    let node = case.state.name(members[0]);
    let (mut steps, mut yaml) = (Vec::new(), String::new());
    for reason in outcome.reasons() {
        match reason {
            FailureReason::Taint(taint) if outcome.is_wanted() => {
                let holders = case.holders(members[0], taint);
                let awaited = case.is_awaited(members[0], taint);
                if awaited || holders.is_empty() && !well_known::is_transient(&taint.key) {
                    // A gate adds its taint with another value than the node registers with.
                    add_toleration(&mut yaml, taint, awaited);
                } else if outcome.reasons().all(|other| *other != FailureReason::Cordoned) || !taint.key.ends_with("/unschedulable") {
                    let target = if node.starts_with("pool/") { node.to_string() } else { format!("node/{node}") };
                    let unless = if case.subject.daemon_set.is_some() { ", unless this is the agent that it waits for" } else { "" };
                    steps.push(format!("Do not tolerate {taint}{unless}: it marks a node that is not fit for pods. See `taintgate explain {target}`."));
                }
            }
            FailureReason::NotSelected(_) => steps.push("Label a node to match, or correct the pod's nodeSelector or affinity.".into()),
            FailureReason::NodeName(_) => steps.push("Correct the pod's nodeName, or remove it.".into()),
            _ if !outcome.is_wanted() => {}
            FailureReason::Cordoned => steps.push(format!("Once its maintenance is over, run `kubectl uncordon {node}`.")),
            FailureReason::Insufficient(name, _) => {
                let most = case.most_free(members, name);
                steps.push(match most == Default::default() {
                    true => format!("Add a node with {name} to spare, or free some."),
                    false => format!("Request at most {most} of {name} in all, or add a larger node."),
                });
            }
            FailureReason::TooManyPods => steps.push("Add a node, or move pods away.".into()),
            FailureReason::Port(port) => steps.push(format!("Use another host port than {port}, or add a node.")),
            FailureReason::SpreadLabel(key) => steps.push(format!("Label the nodes with {key}.")),
            FailureReason::Skew(key, _) => steps.push(format!(
                "Make room in the emptiest {key}. If that one is empty only because it is tainted, set `nodeTaintsPolicy: Honor` on the constraint."
            )),
            FailureReason::Affinity(_) => steps.push("Start the pod that it must be near first.".into()),
            FailureReason::AntiAffinity(key) | FailureReason::Repelled(key) => {
                steps.push(format!("Add a node with another {key}, or make the anti-affinity a preference."));
            }
            _ => {}
        }
    }
    let yaml = (!yaml.is_empty()).then(|| format!("tolerations:\n{yaml}"));
    if yaml.is_some() {
        let nodes = some_of(&case.names(members.iter().copied()));
        steps.push(format!(
            "If it belongs on {nodes}, add to its {}:",
            spec_path(case.subject)
        ));
    }
    (!steps.is_empty()).then_some(Fix { steps, yaml })
}

fn add_toleration(yaml: &mut String, taint: &Taint, any_value: bool) {
    let _ = writeln!(yaml, "- key: {}", quoted(&taint.key));
    let _ = match any_value || taint.value.is_empty() {
        true => writeln!(yaml, "  operator: Exists"),
        false => writeln!(yaml, "  operator: Equal\n  value: {}", quoted(&taint.value)),
    };
    let _ = writeln!(yaml, "  effect: {}", taint.effect);
}

/// If the pod tolerates a dedicated node and nothing draws it there: a note, and a selector.
pub(super) fn draw_to_dedicated_nodes(case: &Examination<'_>) -> Option<(String, Option<Fix>)> {
    let placement = case.subject.placement();
    let feasible = || {
        case.fit
            .feasible()
            .ones()
            .filter(|_| case.subject.daemon_set.is_none())
    };
    let reserves = |taint: &&Taint| {
        taint.effect.blocks_scheduling()
            && !well_known::is_transient(&taint.key)
            && placement
                .tolerations
                .iter()
                .any(|t| !t.key.is_empty() && t.tolerates(taint))
    };
    let (host, taint) = feasible().find_map(|host| {
        Some((
            host,
            case.state.host(host).node.taints.iter().find(reserves)?,
        ))
    })?;
    let has_it = |host: &Host| {
        host.node
            .taints
            .iter()
            .any(|own| own.same_slot(taint) && own.value == taint.value)
    };
    let (dedicated, others): (Vec<usize>, Vec<usize>) =
        feasible().partition(|host| has_it(case.state.host(*host)));
    let preferred = case.state.preferred_by(placement);
    let preferred = dedicated.iter().any(|host| preferred.contains(*host));
    if others.is_empty() || preferred || !case.holders(host, taint).is_empty() {
        return None;
    }
    let note = format!(
        "It tolerates {taint}, but nothing draws it to {}: a toleration only permits, so it may as well land on {}.",
        some_of(&case.names(dedicated.iter().copied())),
        some_of(&case.names(others.iter().copied())),
    );
    let marks = |(key, value): &(&str, &str)| {
        let has = |host: &usize| case.state.host(*host).node.labels.get(key) == Some(value);
        dedicated.iter().all(has) && !others.iter().any(has)
    };
    let labels = case.state.host(host).node.labels.iter().filter(marks);
    // Best is a label that was made for the purpose; worst is one that names a single machine.
    let label = labels.min_by_key(|(key, value)| {
        (
            *key != taint.key,
            *value != taint.value,
            key.contains('/'),
            *key == "kubernetes.io/hostname",
        )
    });
    let fix = label.map(|(key, value)| Fix {
        steps: vec![format!(
            "To keep it there, add to its {}:",
            spec_path(case.subject)
        )],
        yaml: Some(format!(
            "nodeSelector:\n  {}: {}\n",
            quoted(key),
            quoted(value)
        )),
    });
    Some((note, fix))
}
