//! What may keep a pod from running, and has no filter here.

use taintgate_model::{
    Str,
    object::{Kind, Resources},
};

use crate::{
    admission::limit_ranger::defaults,
    failure::UncheckedSet,
    filter::{Candidate, Placer},
};

/// Those that bear on this pod.
pub(crate) fn unmodelled(candidate: &Candidate<'_>) -> UncheckedSet {
    let (snapshot, spec) = (candidate.state.snapshot, candidate.pod.spec);
    let mut found = UncheckedSet::default();
    if let Some(reason) = snapshot.unread.get(&Kind::NodePool) {
        found.note("NodePool", reason.clone());
    }
    if !(candidate.workload.kind == Kind::Pod && candidate.created) {
        of_admission(candidate, &mut found);
    }
    if candidate.placer == Placer::DaemonSetController {
        return found;
    }
    if spec.has_claims {
        found.note("DynamicResources", "resource claims are not modelled");
    }
    if spec.gated {
        found.note(
            "SchedulingGates",
            "no scheduler looks at the pod until its schedulingGates are removed",
        );
    }
    if !spec.scheduler.is_empty() {
        found.note(
            "SchedulerName",
            format!(
                "{} may have other rules than the default scheduler",
                spec.scheduler
            ),
        );
    }
    found
}

fn of_admission(candidate: &Candidate<'_>, found: &mut UncheckedSet) {
    let (snapshot, spec, namespace) = (
        candidate.state.snapshot,
        candidate.pod.spec,
        candidate.pod.namespace,
    );
    let class = &spec.runtime_class;
    if !class.is_empty()
        && !snapshot.runtime_classes.contains_key(class)
        && spec.inadmissible.is_none()
    {
        found.note(
            "RuntimeClass",
            format!(
                "RuntimeClass {class} is not known, and may add tolerations, a selector or overhead"
            ),
        );
    }
    let priority = match spec.priority {
        None => snapshot.why_unknown(Kind::PriorityClass, "", &spec.priority_class),
        // The default class may be among those that are not known.
        Some(_) if spec.priority_class.is_empty() => {
            snapshot.gaps(Kind::PriorityClass, &Str::default()).next()
        }
        Some(_) => None,
    };
    priority
        .into_iter()
        .for_each(|reason| found.note("Priority", reason));
    for (plugin, kind) in [
        ("LimitRanger", Kind::LimitRange),
        ("ResourceQuota", Kind::ResourceQuota),
    ] {
        snapshot
            .gaps(kind, namespace)
            .for_each(|reason| found.note(plugin, reason));
    }
    let all: Vec<_> = snapshot
        .limit_ranges
        .within(namespace)
        .map(defaults)
        .collect();
    let differ = |a: &Resources, b: &Resources| {
        a.iter()
            .any(|(name, amount)| b.get(name).is_some_and(|other| other != amount))
    };
    if (all.iter().flat_map(|a| all.iter().map(move |b| (a, b))))
        .any(|(a, b)| differ(&a.requests, &b.requests) || differ(&a.limits, &b.limits))
    {
        found.note(
            "LimitRanger",
            format!(
                "the LimitRanges of {namespace} have different defaults, and either may be applied"
            ),
        );
    }
}
