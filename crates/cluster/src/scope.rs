//! What a command reads of a cluster, and which of that it can do without.

use std::collections::BTreeSet;

use taintgate_gate::{Source, WatchPlan, gates_of};
use taintgate_model::{
    Builder, Snapshot, Str,
    object::{Event, Kind, Lease},
};

use crate::{ApiError, Collection};

/// How much of a cluster to read. By default: the nodes, the gates, and what those are judged from.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Read the gates alone.
    pub only_gates: bool,
    /// Whether the command goes on when the gates cannot be read, for whatever reason.
    pub gates_optional: bool,
    /// Whether to read node pools.
    pub pools: bool,
    /// Which other pods.
    pub pods: Pods,
    /// Workloads of these kinds, in this namespace or in all. DaemonSets are read from all.
    pub workloads: (Vec<Kind>, Option<Str>),
    /// Whether to read what admission depends on.
    pub admission: bool,
    /// Whether to read what says where volumes and devices are, or can be made.
    pub storage: bool,
    /// Whether to read Services and EndpointSlices. They are also read while a pod is being surged.
    pub services: bool,
    /// Whether to read the events that say why pods were not created.
    pub events: bool,
    /// Whether to read namespaces, whose labels pod affinity may select on.
    pub namespaces: bool,
    /// Whether to read disruption budgets.
    pub budgets: bool,
    /// Whether to read the controller's Lease.
    pub lease: bool,
}

/// Which pods to read, besides the gates' agents.
#[derive(Clone, Debug, Default)]
pub enum Pods {
    /// No others.
    #[default]
    Agents,
    /// Those on this node.
    On(Str),
    /// All or, if that is denied, those of this namespace.
    All(Str),
}

impl Scope {
    /// All that a prediction for these workloads depends on. If not all pods may be listed, those of `namespace` are.
    pub fn for_predictions(namespace: &str, workloads: (Vec<Kind>, Option<Str>)) -> Self {
        Self {
            pods: Pods::All(namespace.into()),
            workloads,
            pools: true,
            admission: true,
            storage: true,
            events: true,
            budgets: true,
            ..Self::default()
        }
    }

    /// Everything to list, as far as can be told from what has been read. The gates show which
    /// DaemonSets matter, and those show which pods do.
    pub(crate) fn collections(&self, so_far: &Snapshot) -> BTreeSet<Collection> {
        let mut lists = BTreeSet::from([Collection::all(Kind::TaintGate)]);
        if self.only_gates {
            return lists;
        }
        let whole = [
            (Kind::Node, true),
            (Kind::NodePool, self.pools),
            (Kind::RuntimeClass, self.admission),
            (Kind::Namespace, self.admission || self.namespaces),
            (Kind::LimitRange, self.admission),
            (Kind::ResourceQuota, self.admission),
            (Kind::PriorityClass, self.admission),
            (Kind::PodDisruptionBudget, self.budgets),
            (Kind::PersistentVolumeClaim, self.storage),
            (Kind::PersistentVolume, self.storage),
            (Kind::StorageClass, self.storage),
            (Kind::CsiNode, self.storage),
            (Kind::CsiDriver, self.storage),
            (Kind::CsiStorageCapacity, self.storage),
        ];
        let devices = Kind::DEVICES.map(|kind| (kind, self.storage));
        let policies = Kind::POLICIES.map(|kind| (kind, self.admission));
        let whole =
            (whole.into_iter().chain(devices).chain(policies)).filter(|(_, wanted)| *wanted);
        lists.extend(whole.map(|(kind, _)| Collection::all(kind)));
        let (kinds, namespace) = &self.workloads;
        lists.extend(kinds.iter().map(|&kind| {
            Collection::all(kind).within(namespace.clone().filter(|_| kind != Kind::DaemonSet))
        }));
        if self.services || self.budgets && so_far.pods.iter().any(|pod| pod.drain.is_some()) {
            lists.extend([Kind::Service, Kind::EndpointSlice].map(Collection::all));
        }
        if self.events {
            lists.insert(
                Collection::all(Kind::Event)
                    .within(namespace.clone())
                    .with_field("reason", Event::FAILED_CREATE),
            );
        }
        if self.lease {
            lists.insert(Collection::all(Kind::Lease).with_field("metadata.name", Lease::NAME));
        }
        for source in WatchPlan::of_snapshot(so_far, &gates_of(so_far)).watched {
            // A DaemonSet says why a pod that a gate selects by its labels is missing, too.
            if matches!(source, Source::Pods(_) | Source::DaemonSets(_)) {
                lists.insert(Collection::all(Kind::DaemonSet));
            }
            match (&source, &self.pods) {
                (Source::DaemonSets(_), _) | (Source::Pods(_), Pods::All(_)) => {}
                // Predictions list them all, and none is to be read twice.
                (Source::ResourceSlices(_), _) => {
                    lists.insert(Collection::all(Kind::ResourceSlice));
                }
                _ => drop(lists.insert(Collection::of(&source))),
            }
        }
        match &self.pods {
            Pods::Agents => {}
            Pods::On(node) => {
                lists.insert(Collection::all(Kind::Pod).with_field("spec.nodeName", node));
            }
            Pods::All(namespace) => {
                lists.insert(Collection::all(Kind::Pod));
                let denied = [Kind::Pod, Kind::DaemonSet]
                    .into_iter()
                    .filter(|kind| so_far.unread.contains_key(kind));
                lists.extend(
                    denied.map(|kind| Collection::all(kind).within(Some(namespace.clone()))),
                );
            }
        }
        lists
    }

    /// Whether this is a custom resource that the command can do without. Its list may depend on a
    /// conversion webhook that is down, and so is not waited for long.
    pub(crate) fn is_an_aside(&self, kind: Kind) -> bool {
        kind == Kind::NodePool || kind == Kind::TaintGate && self.gates_optional
    }

    /// Notes in the snapshot a missing right, or any failure to list what the command can do
    /// without. Other failures are returned.
    pub(crate) fn note_failure(
        &self,
        builder: &mut Builder,
        kind: Kind,
        error: ApiError,
    ) -> Result<(), ApiError> {
        let essential = match kind {
            Kind::Node | Kind::Pod => true,
            Kind::TaintGate => !self.gates_optional,
            _ => self.workloads.0.contains(&kind),
        };
        let resource = kind.resource();
        let reason = match error.code() {
            // Being refused as someone else says nothing about that someone's rights.
            Some(403) if error.to_string().contains("cannot impersonate") => return Err(error),
            Some(403) => format!("this account may not list {resource}"),
            _ if essential => return Err(error),
            _ => format!("{resource} cannot be listed: {error}"),
        };
        builder.unread(kind, reason);
        Ok(())
    }
}
