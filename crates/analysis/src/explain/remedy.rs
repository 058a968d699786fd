//! What might get a pod where it was meant to go. Nothing here has been tried yet.

use std::fmt::Write;

use taintgate_model::{
    Host, Str,
    labels::Labels,
    object::{Kind, PodSpec, WeightedPodTerm, Workload},
    quantity::Quantity,
    taint::Taint,
    text::some_of,
    toleration::Toleration,
    well_known,
};
use taintgate_scheduler::{FailureReason, Outcome, QuotaLimit};

use crate::explain::{examination::Examination, trial::Change};

/// Some steps in words, and the same for the model.
#[derive(Clone, Default)]
pub(super) struct Remedy {
    pub(super) steps: Vec<String>,
    pub(super) yaml: Option<String>,
    pub(super) changes: Vec<Change>,
}

fn step(words: impl Into<String>, change: Change) -> Remedy {
    Remedy {
        steps: vec![words.into()],
        yaml: None,
        changes: vec![change],
    }
}

fn spec_path(subject: &Workload) -> &str {
    if let Some(operated) = &subject.operated {
        return &operated.spec_path;
    }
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

/// The ways to remove an obstacle from these hosts, the smallest first, for a subject that lacks so many pods.
pub(super) fn remove_obstacle(
    case: &Examination<'_>,
    outcome: &Outcome,
    members: &[usize],
    missing: usize,
) -> Vec<Remedy> {
    let at_creation = outcome.reasons().any(FailureReason::is_at_creation);
    let creation = outcome.reasons().filter(|reason| reason.is_at_creation());
    let reasons = creation.chain(
        outcome
            .chief_reasons()
            .filter(|reason| !reason.is_at_creation()),
    );
    let options: Vec<Vec<Remedy>> = reasons
        .map(|reason| options(case, outcome, reason, members, missing))
        .filter(|own| !own.is_empty())
        .collect();
    let count = options.iter().map(Vec::len).max().unwrap_or(0);
    let combined = (0..count).map(|choice| {
        let mut all = Remedy::default();
        for Remedy {
            steps,
            yaml,
            changes,
        } in options
            .iter()
            .map(|own| own[choice.min(own.len() - 1)].clone())
        {
            all.steps.extend(
                steps
                    .into_iter()
                    .filter(|step| !all.steps.contains(step))
                    .collect::<Vec<_>>(),
            );
            all.changes.extend(changes);
            yaml.into_iter().for_each(|yaml| {
                all.yaml
                    .get_or_insert_with(|| "tolerations:\n".into())
                    .push_str(&yaml)
            });
        }
        if all.yaml.is_some() {
            let nodes = some_of(&case.names(members.iter().copied()));
            all.steps.push(format!(
                "If it belongs on {nodes}, add to its {}:",
                spec_path(case.subject)
            ));
        }
        all
    });
    // Once the pod is created, some other node may take it as it is.
    let creation_alone = options
        .first()
        .filter(|_| at_creation && options.len() > 1)
        .into_iter()
        .flatten()
        .cloned();
    creation_alone
        .filter(|own| own.yaml.is_none())
        .chain(combined)
        .collect()
}

fn options(
    case: &Examination<'_>,
    outcome: &Outcome,
    reason: &FailureReason,
    members: &[usize],
    missing: usize,
) -> Vec<Remedy> {
    let (first, node) = (members[0], case.state.name(members[0]));
    let add_node = || {
        step(
            format!("Add a node like {node}."),
            Change::AddNode(first, None),
        )
    };
    match reason {
        FailureReason::Taint(taint) => tolerate_or_wait(case, outcome, taint, members)
            .into_iter()
            .collect(),
        FailureReason::OverQuota(limit) => {
            let hard = limit.used
                + limit
                    .requested
                    .times(i64::try_from(missing.max(1)).unwrap_or(i64::MAX));
            let words = format!(
                "Raise {} in ResourceQuota {} from {} to {hard}.",
                limit.resource, limit.quota, limit.hard
            );
            vec![step(
                words,
                Change::SetQuota(
                    QuotaLimit {
                        hard,
                        ..QuotaLimit::clone(limit)
                    }
                    .into(),
                ),
            )]
        }
        FailureReason::NotSelected(_) => {
            let wanted = &case.subject.placement().node_selector;
            let labels = wanted
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect::<Vec<_>>();
            let label = step(
                format!("Label a node such as {node} with {}.", labels.join(" and ")),
                Change::Label(first, wanted.clone()),
            );
            let drop = Change::spec(|spec| {
                spec.placement.node_selector = Labels::default();
                spec.placement.affinity.clear_required_terms();
            });
            vec![
                label,
                step(
                    "Correct the pod's nodeSelector or required node affinity, or remove it.",
                    drop,
                ),
            ]
        }
        FailureReason::NodeName(_) => vec![step(
            "Correct the pod's nodeName, or remove it.",
            Change::spec(|spec| spec.placement.node_name = Str::default()),
        )],
        FailureReason::Cordoned => vec![step(
            format!("Once its maintenance is over, run `kubectl uncordon {node}`."),
            Change::Uncordon(first),
        )],
        FailureReason::Insufficient(name, amount) => {
            let (most, resource, amount) = (case.most_free(members, name), name.clone(), *amount);
            let lower = step(
                format!("Lower the pod's request of {name} from {amount} to {most}."),
                Change::spec(move |spec| lower_request(spec, &resource, amount + most.times(-1))),
            );
            let size = case
                .state
                .host(first)
                .node
                .allocatable
                .get(name)
                .unwrap_or_default();
            let larger = step(
                format!("Add a node like {node}, but with {amount} of {name} to spare."),
                Change::AddNode(first, Some((name.clone(), amount))),
            );
            let lower = Some(lower).filter(|_| most > Quantity::default());
            lower
                .into_iter()
                .chain([if size >= amount { add_node() } else { larger }])
                .collect()
        }
        FailureReason::TooManyPods | FailureReason::Repelled(_) | FailureReason::InUse(_) => {
            vec![add_node()]
        }
        FailureReason::Port(port) => {
            let own = port.clone();
            vec![
                add_node(),
                step(
                    format!("Stop using the host port {port}."),
                    Change::spec(move |spec| spec.host_ports.retain(|port| *port != own)),
                ),
            ]
        }
        FailureReason::SpreadLabel(key) => {
            vec![
                step(
                    format!("Label {node} with {key}."),
                    Change::Label(first, [(key.as_str(), "new")].into_iter().collect()),
                ),
                loosen_spread(key),
            ]
        }
        FailureReason::Skew(key, _) => {
            let words = format!(
                "Set `nodeTaintsPolicy: Honor` on the constraint over {key}, so that tainted nodes do not count as empty."
            );
            let own_key = key.clone();
            let honor = Change::spec(move |spec| {
                let constraints = spec
                    .spread
                    .iter_mut()
                    .filter(|own| own.topology_key == own_key);
                constraints.for_each(|own| own.node_taints_policy = Some("Honor".into()));
            });
            vec![step(words, honor), loosen_spread(key)]
        }
        FailureReason::Affinity(_) => vec![step(
            "Make its required pod affinity a preference.",
            Change::spec(|spec| prefer(spec, true)),
        )],
        FailureReason::AntiAffinity(_) => vec![
            add_node(),
            step(
                "Make its required pod anti-affinity a preference.",
                Change::spec(|spec| prefer(spec, false)),
            ),
        ],
        FailureReason::Inadmissible(_)
        | FailureReason::Reserved(_)
        | FailureReason::VolumeElsewhere(_)
        | FailureReason::Other(_) => Vec::new(),
    }
}

fn tolerate_or_wait(
    case: &Examination<'_>,
    outcome: &Outcome,
    taint: &Taint,
    members: &[usize],
) -> Option<Remedy> {
    let (node, awaited) = (
        case.state.name(members[0]),
        case.is_awaited(members[0], taint),
    );
    if awaited
        || case.holders(members[0], taint).is_empty() && !well_known::is_transient(&taint.key)
    {
        // A gate adds its taint with another value than the node registers with.
        return Some(toleration(taint, awaited));
    }
    let target = if node.starts_with("pool/") {
        node.to_string()
    } else {
        format!("node/{node}")
    };
    let unless = if case.subject.daemon_set.is_some() {
        ", unless this is the agent that it waits for"
    } else {
        ""
    };
    let words = format!(
        "Do not tolerate {taint}{unless}: it marks a node that is not fit for pods. To get it lifted, see `taintgate explain {target}`."
    );
    let is_cordon = taint.key.ends_with("/unschedulable")
        && outcome
            .reasons()
            .any(|other| *other == FailureReason::Cordoned);
    (!is_cordon).then(|| step(words, Change::Untaint(members.to_vec(), taint.clone())))
}

fn toleration(taint: &Taint, any_value: bool) -> Remedy {
    let (mut yaml, mut added) = (
        format!("- key: {}\n", quoted(&taint.key)),
        Toleration::exists(taint.key.clone(), taint.effect.clone()),
    );
    if any_value || taint.value.is_empty() {
        yaml.push_str("  operator: Exists\n");
    } else {
        let _ = writeln!(yaml, "  operator: Equal\n  value: {}", quoted(&taint.value));
        (added.operator, added.value) = ("Equal".into(), taint.value.clone());
    }
    let _ = writeln!(yaml, "  effect: {}", taint.effect);
    let change = Change::spec(move |spec| spec.placement.tolerations.push(added.clone()));
    Remedy {
        steps: Vec::new(),
        yaml: Some(yaml),
        changes: vec![change],
    }
}

/// Brings the pod's request down by `excess`, as far as its containers' own allow.
fn lower_request(spec: &mut PodSpec, resource: &Str, excess: Quantity) {
    let total = |spec: &PodSpec| spec.requests().get(resource).unwrap_or_default();
    let target = total(spec) + excess.times(-1);
    for index in 0..spec.containers.list.len() {
        let excess = total(spec) + target.times(-1);
        let requests = &mut spec.containers.list[index].resources.requests;
        if requests.get(resource).is_some() && excess > Quantity::default() {
            requests.put(resource, excess, |own, excess| {
                (own + excess.times(-1)).max(Quantity::default())
            });
        }
    }
}

fn loosen_spread(key: &Str) -> Remedy {
    let (words, key) = (
        format!("Set `whenUnsatisfiable: ScheduleAnyway` on the constraint over {key}."),
        key.clone(),
    );
    step(
        words,
        Change::spec(move |spec| {
            spec.preferred_spread
                .extend(spec.spread.extract_if(.., |own| own.topology_key == key))
        }),
    )
}

fn prefer(spec: &mut PodSpec, affinity: bool) {
    let all = &mut spec.placement.affinity;
    let terms = if affinity {
        &mut all.pod_affinity
    } else {
        &mut all.pod_anti_affinity
    };
    terms.preferred.extend(
        terms
            .required
            .drain(..)
            .map(|term| WeightedPodTerm { weight: 100, term }),
    );
}

/// If the pod tolerates a dedicated node and nothing draws it there: a note, and a selector.
pub(super) fn draw_to_dedicated_nodes(case: &Examination<'_>) -> Option<(String, Option<Remedy>)> {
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
    let fix = label.map(|(key, value)| Remedy {
        changes: vec![{
            let label = [(Str::from(key), Str::from(value))];
            Change::spec(move |spec| {
                let own = &mut spec.placement.node_selector;
                *own = own
                    .iter()
                    .chain(
                        label
                            .iter()
                            .map(|(key, value)| (key.as_str(), value.as_str())),
                    )
                    .collect();
            })
        }],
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
