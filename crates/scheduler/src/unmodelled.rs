//! What may keep a pod off a node, and has no filter here.

use taintgate_model::object::Kind;

use crate::{
    failure::Unchecked,
    filter::{Candidate, Placer},
};

const VOLUME_PLUGINS: [&str; 4] = [
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
];

/// Those that bear on this pod.
pub(crate) fn unmodelled(candidate: &Candidate<'_>) -> Vec<Unchecked> {
    let (snapshot, workload) = (candidate.state.snapshot, candidate.workload);
    let (spec, mut found) = (&*workload.spec, Vec::new());
    let mut note = |plugin, reason: &str| {
        found.push(Unchecked {
            plugin,
            reason: reason.into(),
        })
    };
    if let Some(reason) = snapshot.unread.get(&Kind::NodePool) {
        note("NodePool", reason);
    }
    if candidate.placer == Placer::DaemonSetController {
        return found;
    }
    for plugin in VOLUME_PLUGINS.into_iter().filter(|_| spec.has_disks) {
        note(plugin, "volumes are not modelled");
    }
    if spec.has_claims {
        note("DynamicResources", "resource claims are not modelled");
    }
    if spec.gated {
        note(
            "SchedulingGates",
            "no scheduler looks at the pod until its schedulingGates are removed",
        );
    }
    if !spec.scheduler.is_empty() {
        let name = &spec.scheduler;
        note(
            "SchedulerName",
            &format!("{name} may have other rules than the default scheduler"),
        );
    }
    let class = &spec.runtime_class;
    if !class.is_empty() && !snapshot.runtime_classes.contains_key(class) {
        note(
            "RuntimeClass",
            &format!(
                "RuntimeClass {class} is not known, and may add tolerations, a selector or overhead"
            ),
        );
    }
    if ["cpu", "memory"]
        .iter()
        .any(|name| spec.requests.get(name).is_none())
    {
        if snapshot.limited.contains(&workload.namespace) {
            note("LimitRanger", "a LimitRange may add requests");
        }
        if let Some(reason) = snapshot.unread.get(&Kind::LimitRange) {
            note("LimitRanger", reason);
        }
    }
    found
}
