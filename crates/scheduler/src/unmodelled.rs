//! What may keep a pod from running, and has no filter here.

use taintgate_model::{
    Str,
    object::{Kind, Operated, Resources},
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
    if let Some(operated) = &candidate.workload.operated {
        of_operator(candidate, operated, &mut found);
    }
    if candidate.placer == Placer::DaemonSetController {
        return found;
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

/// More than operators give a sidecar by default, in the scheduler's units.
const SIDECAR_ALLOWANCE: [(&str, i64); 2] = [("cpu", 250), ("memory", 256 << 20)];

fn of_operator(candidate: &Candidate<'_>, operated: &Operated, found: &mut UncheckedSet) {
    let Candidate {
        state, workload, ..
    } = *candidate;
    (operated.unchecked.iter()).for_each(|reason| found.note("Operator", *reason));
    let Some(sidecar) = operated.sidecar else {
        return;
    };
    // At worst, all the pods that it lacks go to one node.
    let lacking = workload.wanted().saturating_sub(workload.pods.len()).max(1);
    let (mut tight, demand) = (state.no_nodes(), workload.spec.demand());
    let mut full = state.no_nodes();
    for (name, allowance) in SIDECAR_ALLOWANCE {
        let own = demand
            .iter()
            .find(|(own, _)| own == name)
            .map_or(0, |(_, amount)| *amount);
        let all = own
            .saturating_add(allowance)
            .saturating_mul(i64::try_from(lacking).unwrap_or(i64::MAX));
        tight.union_with(&state.free.short_of(name, all));
        if own > 0 {
            full.union_with(&state.free.short_of(name, own));
        }
    }
    tight.difference_with(&full);
    tight.intersect_with(&state.sized);
    tight.intersect_with(&state.labels.accepted_by(candidate.placement));
    let (snapshot, namespace) = (state.snapshot, &workload.namespace);
    let is_limited = snapshot.quotas.within(namespace).next().is_some()
        || snapshot.limit_ranges.within(namespace).next().is_some();
    if is_limited || !tight.is_clear() {
        found.note("Operator", format!("the operator adds the container {sidecar}, whose requests depend on its own settings"));
    }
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
    for reason in snapshot.gaps_in_policies() {
        found.note("AdmissionPolicy", reason);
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
