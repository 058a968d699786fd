//! Gives each workload its pods, and what Kubernetes has recorded of it.

use std::{ptr, slice, sync::Arc};

use foldhash::HashMap;

use crate::{
    object::{
        kind::Kind,
        owner::Owner,
        pod::Pod,
        recorded::{Event, Recorded},
        workload::{NEW_REVISION, REVISION_LABELS, Workload},
    },
    snapshot::Snapshot,
};

/// Makes `later` the successor of an earlier version of itself, as `kubectl apply` would.
pub(crate) fn succeed(later: &mut Workload, earlier: &Workload) {
    if earlier.stored && later.replicas.is_none() {
        (later.replicas, later.idle) =
            (earlier.replicas, later.idle || earlier.replicas == Some(0));
    }
    later.changed = earlier.changed || !later.has_template_of(earlier);
    if !later.changed && !later.stored {
        later.stored = earlier.stored && later.replicas == earlier.replicas;
        (later.revision, later.recorded) = (earlier.revision.clone(), earlier.recorded.clone());
        if let (Some(later), Some(earlier)) = (&mut later.operated, &earlier.operated) {
            // These come from its status, which a manifest lacks.
            (later.selector, later.revision) = (earlier.selector.clone(), earlier.revision.clone());
        }
        if let (Some(later), Some(earlier)) = (&mut later.daemon_set, &earlier.daemon_set) {
            later.uid = earlier.uid.clone();
        }
    }
}

/// The workloads that this owner is or belongs to, each with whether the owner has an old template of it.
fn lineage(snapshot: &Snapshot, namespace: &str, kind: &str, name: &str) -> Vec<(usize, bool)> {
    let Some(direct) = snapshot.workload_index(namespace, name, kind) else {
        // A dump may leave ReplicaSets out. Each is named for its Deployment and a hash.
        let deployment = name
            .rsplit_once('-')
            .filter(|_| kind == Kind::ReplicaSet.name());
        let found = deployment.and_then(|(name, _)| {
            snapshot.workload_index(namespace, name, Kind::Deployment.name())
        });
        return found.map(|index| (index, false)).into_iter().collect();
    };
    let own = &snapshot.workloads[direct];
    let above = snapshot.owner_of(own).map(|index| {
        let owner = &snapshot.workloads[index];
        (
            index,
            owner.kind == Kind::Deployment && !owner.has_template_of(own),
        )
    });
    [(direct, false)].into_iter().chain(above).collect()
}

fn revision_of(pod: &Pod) -> Option<&str> {
    REVISION_LABELS.iter().find_map(|key| pod.labels.get(key))
}

pub(crate) fn link_pods(snapshot: &mut Snapshot) {
    let mut lineages: HashMap<_, Vec<(usize, bool)>> = HashMap::default();
    let daemon_sets: HashMap<_, _> = (snapshot.workloads.iter().enumerate())
        .filter_map(|(index, own)| Some((own.daemon_set.as_ref()?.uid.clone(), (index, false))))
        .collect();
    for index in 0..snapshot.pods.len() {
        let pod = &snapshot.pods[index];
        let namespace = &pod.state.namespace;
        let found = match &pod.controller {
            _ if pod.finished => continue,
            // Replicas share their owner, so its address is enough to know it again.
            Some(owner) => &*(lineages.entry((ptr::from_ref::<Owner>(owner), namespace)))
                .or_insert_with(|| lineage(snapshot, namespace, &owner.kind, &owner.name)),
            None => (pod
                .state
                .daemon_set
                .as_ref()
                .and_then(|uid| daemon_sets.get(uid)))
            .map_or(&[][..], slice::from_ref),
        };
        for (workload, outdated) in found {
            let workload = &mut snapshot.workloads[*workload];
            let superseded = (workload.revision.as_ref().zip(revision_of(pod)))
                .is_some_and(|(wanted, own)| wanted != own);
            match *outdated || workload.changed || superseded {
                true => workload.old_pods.push(index),
                false => workload.pods.push(index),
            }
        }
    }
    for workload in &mut snapshot.workloads {
        let Some(revision) = workload
            .pods
            .first()
            .and_then(|pod| revision_of(&snapshot.pods[*pod]))
        else {
            continue;
        };
        let known = |(key, value)| {
            (
                key,
                if REVISION_LABELS.contains(&key) && value == NEW_REVISION {
                    revision
                } else {
                    value
                },
            )
        };
        workload.labels = Arc::new(workload.labels.iter().map(known).collect());
    }
}

/// Each workload that has no condition to say why it fails gets its latest event.
pub(crate) fn link_events(snapshot: &mut Snapshot, mut events: Vec<Event>) {
    events.sort_by_key(|event| std::cmp::Reverse(event.last_timestamp));
    for Event {
        metadata,
        involved_object: object,
        reason,
        message,
        ..
    } in events
    {
        for (workload, outdated) in
            lineage(snapshot, &metadata.namespace, &object.kind, &object.name)
        {
            let workload = &mut snapshot.workloads[workload];
            if workload.recorded.is_empty() && !outdated && !workload.changed {
                workload.recorded.push(Recorded {
                    reason: reason.clone(),
                    message: message.clone(),
                });
            }
        }
    }
}
