//! Gives the decision what the controller's watches would have given it, from a snapshot.

use std::collections::HashMap;

use taintgate_model::{
    Snapshot, StoreChange, Str,
    labels::Labels,
    object::{DaemonSet, Kind, Node, Workload},
    time::Timestamp,
};

use crate::{
    decision::{
        decide::{Decision, decide},
        input::{CapState, DecisionInput, NodeHistory},
    },
    facts::Facts,
    gate::Gate,
    latch::Latch,
    source::{Health, PodQuery, Source},
    watch_plan::WatchPlan,
};

/// The snapshot's gates, by name.
pub fn gates_of(snapshot: &Snapshot) -> Vec<Gate> {
    snapshot.taint_gates.values().map(Gate::from).collect()
}

fn daemon_sets(snapshot: &Snapshot) -> impl Iterator<Item = (&Workload, &DaemonSet)> {
    // The controller watches no operator's kind of DaemonSet.
    (snapshot.workloads.iter())
        .filter(|workload| workload.operated.is_none())
        .filter_map(|workload| Some((workload, workload.daemon_set.as_ref()?)))
}

/// The DaemonSets alone, which is enough to tell which other sources the gates need.
fn daemon_set_facts(snapshot: &Snapshot) -> Facts {
    let mut facts = Facts::default();
    for (_, set) in daemon_sets(snapshot) {
        for scope in [None, Some(set.namespace.clone())] {
            facts.change_daemon_sets(scope, StoreChange::Put(set.clone()));
        }
    }
    facts
}

/// Whether the snapshot is of files that say nothing of devices.
pub fn lacks_slices(snapshot: &Snapshot) -> bool {
    let kind = Kind::ResourceSlice;
    snapshot.resource_slices.is_empty()
        && !snapshot.listed.contains(&kind)
        && !snapshot.unread.contains_key(&kind)
}

fn health(snapshot: &Snapshot, kind: Kind) -> Health {
    match (snapshot.unread.get(&kind), kind) {
        (Some(reason), _) => Health::Failed(reason.clone()),
        (None, Kind::ResourceSlice) if lacks_slices(snapshot) => {
            Health::Failed("the input has none, so the devices are not checked".into())
        }
        (None, Kind::ResourceSlice)
            if snapshot.unserved.contains(&kind) && snapshot.resource_slices.is_empty() =>
        {
            Health::DRA_NOT_SERVED
        }
        (None, _) => Health::Synced,
    }
}

impl WatchPlan {
    /// The watches that a controller of this cluster would run.
    pub fn of_snapshot(snapshot: &Snapshot, gates: &[Gate]) -> Self {
        Self::new(gates, &daemon_set_facts(snapshot))
    }
}

impl Facts {
    /// What those watches would show.
    pub fn of_snapshot(snapshot: &Snapshot, gates: &[Gate], now: Timestamp) -> Self {
        let mut facts = daemon_set_facts(snapshot);
        facts.csi_nodes = snapshot.csi_nodes.clone();
        let latches = (snapshot.taint_gates.values())
            .filter_map(|gate| Some((gate.name.clone(), Latch::of(gate)?)));
        facts.latches = latches.collect();
        let plan = WatchPlan::new(gates, &facts);
        plan.apply(&mut facts, |source| health(snapshot, source.kind()));
        for slice in snapshot.resource_slices.values() {
            let driver = &slice.spec.driver;
            if plan
                .watched
                .contains(&Source::ResourceSlices(driver.clone()))
            {
                facts.change_slices(driver, StoreChange::Put(slice.into()));
            }
        }
        let queries = plan.watched.iter().filter_map(|source| match source {
            Source::Pods(query) => Some((query, query.matcher())),
            _ => None,
        });
        let queries: Vec<_> = queries.collect();
        // A pod in a file need not have the label by which the controller narrows discovery.
        let finding = |namespace: &Str, labels: &Labels| -> Vec<&PodQuery> {
            let found = (queries.iter()).filter(|(query, finds)| {
                **query == PodQuery::DISCOVERY || finds(namespace, labels)
            });
            found.map(|(query, _)| *query).collect()
        };
        let mut known = HashMap::new();
        for pod in snapshot.pods().filter(|_| !queries.is_empty()) {
            let (namespace, labels) = (&pod.state.namespace, &*pod.labels);
            let found = known.entry((namespace, std::ptr::from_ref(labels)));
            for query in found.or_insert_with(|| finding(namespace, labels)) {
                if query.keeps(&pod.state) {
                    facts.change_pods(query, StoreChange::Put(pod.state.clone()), now);
                }
            }
        }
        for (workload, set) in daemon_sets(snapshot).filter(|(_, set)| !set.terminating) {
            for query in finding(&workload.namespace, &workload.labels) {
                facts
                    .providers
                    .entry(query.clone())
                    .or_default()
                    .push(set.clone());
            }
        }
        facts
    }

    /// What a controller that had just started would decide.
    pub fn first_decision(&self, node: &Node, gates: &[Gate], now: Timestamp) -> Decision {
        decide(&DecisionInput {
            node,
            gates,
            facts: self,
            history: &NodeHistory::default(),
            cap: &|_| CapState::NotYet,
            now,
        })
    }
}
