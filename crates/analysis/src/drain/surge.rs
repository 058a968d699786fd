//! Whether a pod's replacement can be started while the pod still runs.

use taintgate_model::{
    Snapshot,
    object::{Kind, Volume},
};
use taintgate_scheduler::ClusterState;

use crate::{
    drain::{movers::Mover, owners::WorkloadId},
    forecast::Obstacle,
};

/// The label by which a ReplicaSet holds its pods.
pub(super) const HASH: &str = "pod-template-hash";

/// Why not, if it cannot. `state` has the pod's node shut.
pub(super) fn why_not(
    state: &ClusterState<'_>,
    workload: &WorkloadId,
    mover: &Mover<'_>,
) -> Option<String> {
    let (snapshot, pod) = (state.snapshot(), mover.pod);
    let Some(replacement) = &mover.replacement else {
        return None;
    };
    let deployment = match workload.find(snapshot) {
        _ if workload.kind != Kind::Deployment.name() || pod.labels.get(HASH).is_none() => {
            return Some("it is not a Deployment".into());
        }
        None => return Some("its Deployment is not known".into()),
        Some(deployment) => deployment,
    };
    if deployment.strategy.is_recreate() {
        return Some("its strategy is Recreate".into());
    }
    let fit = replacement.pod().fit(state);
    let no_room = || {
        let obstacle = Obstacle::of(&fit).filter(|_| fit.feasible().is_clear())?;
        Some(format!(
            "a second pod does not fit beside the first: {}",
            obstacle.reasons()
        ))
    };
    single_writer(snapshot, mover)
        .or_else(|| selects_on_the_hash(snapshot, mover))
        .or_else(no_room)
}

fn single_writer(snapshot: &Snapshot, Mover { pod, .. }: &Mover<'_>) -> Option<String> {
    pod.spec
        .volumes
        .iter()
        .find_map(|(name, volume)| match volume {
            Volume::Claim(claim) => {
                let spec = snapshot
                    .claims
                    .get(&pod.state.namespace, claim)
                    .map(|own| &own.spec);
                let shared = spec.is_some_and(|spec| {
                    spec.has_mode("ReadWriteMany") || spec.has_mode("ReadOnlyMany")
                });
                (!shared).then(|| format!("claim {claim} is not known to allow two nodes at once"))
            }
            Volume::Disk(disk) => {
                (!disk.shareable).then(|| format!("its volume {name} allows one writer"))
            }
            Volume::Ephemeral(_) | Volume::Template(_) => None,
        })
}

fn selects_on_the_hash(snapshot: &Snapshot, Mover { pod, .. }: &Mover<'_>) -> Option<String> {
    let namespace = &pod.state.namespace;
    let unknown = [Kind::Service, Kind::EndpointSlice]
        .into_iter()
        .find_map(|kind| snapshot.gaps(kind, namespace).next());
    let service = (snapshot.services.within(namespace)).find(|own| {
        own.selecting(&pod.labels)
            .is_some_and(|by| by.get(HASH).is_some())
    });
    let without = pod.labels.iter().filter(|(key, _)| *key != HASH).collect();
    let budget = (snapshot.budgets.within(namespace))
        .find(|own| own.covers(pod) && own.selector().is_some_and(|by| !by.matches(&without)));
    let named = service
        .map(|own| ("Service", &own.metadata.name))
        .or(budget.map(|own| ("budget", &own.metadata.name)));
    (unknown.map(String::from))
        .or(named.map(|(kind, name)| format!("the {kind} {name} selects on {HASH}")))
}
