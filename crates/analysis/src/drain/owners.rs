//! The workload that each pod serves for, and how each workload is doing.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
};

use smol_str::{ToSmolStr, format_smolstr};
use taintgate_model::{
    Snapshot, Str,
    object::{Kind, Pod, Workload},
};

use crate::drain::record::{PodCounts, SurgeRecord};

/// A workload of any kind, known or not; or a pod that has none. Displays as `deployment shop/web`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct WorkloadId {
    pub(super) namespace: Str,
    pub(super) kind: Str,
    pub(super) name: Str,
}

/// The pod's own controller, if that is in the snapshot.
pub(super) fn direct_owner<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<&'a Workload> {
    let owner = pod.controller.as_ref()?;
    Some(
        &snapshot.workloads
            [snapshot.workload_index(&pod.state.namespace, &owner.name, &owner.kind)?],
    )
}

impl WorkloadId {
    pub(super) fn of(snapshot: &Snapshot, pod: &Pod) -> Self {
        let id = |kind: &str, name: &str| Self {
            namespace: pod.state.namespace.clone(),
            kind: kind.into(),
            name: name.into(),
        };
        match (SurgeRecord::of(pod), &pod.controller) {
            (Ok(Some(record)), _) => id(Kind::Deployment.name(), &record.deployment),
            (_, None) => id(Kind::Pod.name(), &pod.state.name),
            (_, Some(owner)) if owner.kind != Kind::ReplicaSet.name() => {
                id(&owner.kind, &owner.name)
            }
            (_, Some(owner)) => {
                let by_name = || {
                    owner
                        .name
                        .strip_suffix(pod.labels.get("pod-template-hash")?)?
                        .strip_suffix('-')
                };
                match direct_owner(snapshot, pod).map(|set| &set.owner) {
                    Some(Some(above)) => id(&above.kind, &above.name),
                    None if let Some(name) = by_name() => id(Kind::Deployment.name(), name),
                    _ => id(&owner.kind, &owner.name),
                }
            }
        }
    }

    /// The reverse of [`Self::key`].
    pub(super) fn parse(key: &str) -> Option<Self> {
        let (namespace, rest) = key.split_once('/')?;
        let (kind, name) = rest.split_once('/')?;
        Some(Self {
            namespace: namespace.into(),
            kind: kind.into(),
            name: name.into(),
        })
    }

    /// As an annotation has it.
    pub(super) fn key(&self) -> Str {
        format_smolstr!("{}/{}/{}", self.namespace, self.kind, self.name)
    }

    pub(super) fn find<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Workload> {
        Some(
            &snapshot.workloads
                [snapshot.workload_index(&self.namespace, &self.name, &self.kind)?],
        )
    }

    /// Whether its pods serve, so that one should stay Ready. A Job's do not, and a lone pod cannot.
    pub(super) fn serves(&self) -> bool {
        self.kind != Kind::Job.name() && self.kind != Kind::Pod.name()
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}/{}",
            self.kind.to_lowercase(),
            self.namespace,
            self.name
        )
    }
}

/// Whether a pod that is not Ready is known to be in trouble, and not merely on its way.
pub(super) fn is_failing(pod: &Pod) -> bool {
    match pod.state.bound {
        true => !["", "Pending", "ContainerCreating", "PodInitializing"]
            .contains(&pod.state.reason.as_str()),
        false => pod.recorded().is_some(),
    }
}

/// A pod of a hand-written file has no status, and is taken to run.
pub(super) fn is_ready(pod: &Pod) -> bool {
    pod.state.ready
        || pod.state.bound && !pod.admitted && pod.state.ready_since.is_none() && !pod.starting
}

/// A workload's pods that are neither finished nor on their way out.
#[derive(Clone, Debug, Default)]
pub(super) struct Siblings<'a>(pub(super) Vec<&'a Pod>);

impl Siblings<'_> {
    pub(super) fn count(&self, test: impl Fn(&Pod) -> bool) -> usize {
        self.0.iter().filter(|pod| test(pod)).count()
    }

    pub(super) fn counts(&self) -> PodCounts {
        let ready = self.count(is_ready);
        PodCounts {
            bound: self.count(|pod| pod.state.bound),
            ready,
            unready: self.0.len() - ready,
        }
    }

    /// What the first one that is not Ready waits for.
    pub(super) fn trouble(&self) -> Option<String> {
        let pod = self
            .0
            .iter()
            .filter(|pod| !is_ready(pod))
            .max_by_key(|pod| pod.state.created)?;
        let state = match (pod.recorded(), &pod.state.reason) {
            (Some(recorded), _) => format_smolstr!("is Pending: {}", recorded.message),
            (None, _) if !pod.state.bound => "has no node yet".to_smolstr(),
            (None, reason) if reason.is_empty() => "is not Ready".to_smolstr(),
            (None, reason) => format_smolstr!("is not Ready: {reason}"),
        };
        Some(format!("pod {} {state}", pod.state.name))
    }
}

/// The pods of each workload in these namespaces, less those that `is_going`.
pub(super) fn siblings<'a>(
    snapshot: &'a Snapshot,
    namespaces: &HashSet<&Str>,
    is_going: impl Fn(&Pod) -> bool,
) -> HashMap<WorkloadId, Siblings<'a>> {
    let mut all: HashMap<_, Siblings<'a>> = HashMap::new();
    let same = |a: &Arc<Pod>, b: &Arc<Pod>| {
        a.controller.is_some()
            && a.controller == b.controller
            && a.state.namespace == b.state.namespace
            && a.drain == b.drain
    };
    for run in snapshot
        .pods
        .chunk_by(same)
        .filter(|run| namespaces.contains(&run[0].state.namespace))
    {
        let living = run
            .iter()
            .map(Arc::as_ref)
            .filter(|pod| !pod.finished && !pod.state.terminating && !is_going(pod));
        all.entry(WorkloadId::of(snapshot, &run[0]))
            .or_default()
            .0
            .extend(living);
    }
    all
}
