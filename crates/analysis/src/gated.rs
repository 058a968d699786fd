//! A snapshot together with what its gates make of it.

use std::{cell::LazyCell, collections::BTreeMap, ops::Deref, sync::OnceLock};

use taintgate_gate::{Facts, Gate, NotReplaced, Verdict, gates_of};
use taintgate_model::{
    Snapshot, Str,
    object::{Node, Workload},
    taint_spec::{self, TaintSpec, TaintSpecError},
    time::Timestamp,
    well_known::ISTIO_NOT_READY,
};

use taintgate_scheduler::{Admission, ClusterState, FailureReason, admit};

/// A snapshot, its gates, and what a controller's watches would show them.
#[derive(Debug)]
pub struct GatedSnapshot {
    snapshot: Snapshot,
    /// The gates in force, by name.
    pub gates: Vec<Gate>,
    /// What they are judged from.
    pub facts: Facts,
    /// The time at which they are judged.
    pub now: Timestamp,
    admission: Admission,
    refused_agents: OnceLock<BTreeMap<Str, (usize, FailureReason)>>,
    workloads_by_node: OnceLock<BTreeMap<Str, NotReplaced>>,
}

/// A `--taint` cannot be applied.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    /// No such node or pool.
    #[error("there is no node {0:?} to taint; name a node of the input, or a pool as pool/NAME")]
    NoHost(Str),
    /// The changes do not fit the node.
    #[error("on {0}: {1}")]
    Spec(Str, TaintSpecError),
}

impl GatedSnapshot {
    /// Applies admission, and then judges the gates.
    pub fn new(snapshot: Snapshot, admission: Admission, now: Timestamp) -> Self {
        let snapshot = admit(snapshot, admission);
        let gates = gates_of(&snapshot);
        let facts = Facts::of_snapshot(&snapshot, &gates, now);
        Self {
            snapshot,
            gates,
            facts,
            now,
            admission,
            refused_agents: OnceLock::new(),
            workloads_by_node: OnceLock::new(),
        }
    }

    /// The same, after a change to its objects.
    pub(crate) fn changed(&self, change: impl FnOnce(&mut Snapshot)) -> Self {
        let mut snapshot = self.snapshot.clone();
        change(&mut snapshot);
        Self::new(snapshot, self.admission, self.now)
    }

    /// If admission would ever refuse this DaemonSet's pods: how many more it takes first, and the reason.
    pub(crate) fn admission_limit(&self, daemon_set: &Str) -> Option<&(usize, FailureReason)> {
        let find = || {
            let at_risk = |own: &&Workload| {
                own.spec.inadmissible.is_some()
                    || self.quotas.within(&own.namespace).next().is_some()
            };
            let state = LazyCell::new(|| ClusterState::new(self));
            (self.workloads.iter().filter(at_risk))
                .filter_map(|own| {
                    Some((
                        own.daemon_set.as_ref()?.id.clone(),
                        state.admission_limit(own)?,
                    ))
                })
                .collect()
        };
        self.refused_agents.get_or_init(find).get(daemon_set)
    }

    /// The pod that keeps the node from being replaced, if the snapshot has one.
    pub(crate) fn workload_on(&self, node: &str) -> Option<&NotReplaced> {
        let find = || {
            let pods = self.pods().rev();
            pods.filter_map(|pod| Some((pod.node()?.clone(), NotReplaced::workload_among([pod])?)))
                .collect()
        };
        self.workloads_by_node.get_or_init(find).get(node)
    }

    /// Applies the edits to their hosts, all at once.
    pub fn edit_taints(&mut self, edits: &[(Str, TaintSpec)]) -> Result<(), EditError> {
        let mut by_host: BTreeMap<&Str, Vec<TaintSpec>> = BTreeMap::new();
        edits
            .iter()
            .for_each(|(host, spec)| by_host.entry(host).or_default().push(spec.clone()));
        for (name, specs) in by_host {
            let host = self
                .host_index(name)
                .ok_or_else(|| EditError::NoHost(name.clone()))?;
            let taints = &mut self.snapshot.hosts[host].node.taints;
            *taints = taint_spec::apply(&specs, taints)
                .map_err(|error| EditError::Spec(name.clone(), error))?;
        }
        Ok(())
    }

    /// What each gate that selects the node makes of it.
    pub fn verdicts(&self, node: &Node) -> Vec<Verdict> {
        self.facts
            .first_decision(node, &self.gates, self.now)
            .verdicts
    }

    /// The gate of this name.
    pub fn gate(&self, name: &str) -> Option<&Gate> {
        let found = self
            .gates
            .binary_search_by(|gate| gate.name.as_str().cmp(name));
        self.gates.get(found.ok()?)
    }

    /// Whether some pool declares the key as a startup taint, or some gate lifts it.
    pub fn is_startup_key(&self, key: &Str) -> bool {
        self.startup_keys.contains(key)
            || self.gates.iter().any(|gate| gate.key.as_ref() == Some(key))
    }

    /// Whether a node has Istio's taint and no gate has its key, so that `--istio` may have been meant.
    pub fn lacks_istio_gate(&self) -> bool {
        let mut taints = self.hosts.iter().flat_map(|host| &host.node.taints);
        taints.any(|taint| taint.key == ISTIO_NOT_READY)
            && (self.gates.iter()).all(|gate| gate.key.as_deref() != Some(ISTIO_NOT_READY))
    }
}

impl Deref for GatedSnapshot {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}
