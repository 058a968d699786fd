//! Plays a snapshot forward: which gates open, what may then run where, and what is evicted.

mod gates;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    rc::Rc,
};

pub use gates::{Ending, GateOutcome};
use serde::Serialize;

use self::gates::Player;
use crate::{
    Str,
    eviction::eviction,
    explain::unlifted,
    object::{Kind, Placed, Pod, Workload},
    schedule::{Classes, Fit, Scheduler},
    snapshot::{Host, Snapshot},
    taint::{Effect, Taint},
    taint_spec::{self, TaintSpec, TaintSpecError},
    time::Timestamp,
};

/// A pod that a NoExecute taint deletes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evicted {
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// Its node.
    pub node: Str,
    /// 0 for at once.
    pub after_seconds: i64,
    /// The taint that does it.
    pub taint: Taint,
    /// Whether it mirrors a static pod, whose containers keep running while the mirror comes back.
    #[serde(rename = "static")]
    pub is_static: bool,
}

impl Evicted {
    pub(crate) fn of(pod: &Pod, after_seconds: i64, taint: Taint) -> Self {
        Self {
            namespace: pod.state.namespace.clone(),
            name: pod.state.name.clone(),
            node: pod.state.node.clone(),
            after_seconds,
            taint,
            is_static: pod.placed == Placed::Static,
        }
    }
}

/// Where things end up.
#[derive(Debug)]
pub struct Simulation {
    /// The hosts, with the taints that are left.
    pub hosts: Vec<Host>,
    /// The hosts that no workload can tell apart.
    pub classes: Classes,
    /// Every workload and every unbound pod that has no controller. Like ones share their [`Fit`].
    pub workloads: Vec<(Workload, Rc<Fit>)>,
    /// By pod.
    pub evictions: Vec<Evicted>,
    /// By host.
    pub gates: Vec<GateOutcome>,
    /// The hosts that keep a startup taint, under the reason why.
    pub unlifted: BTreeMap<String, Vec<Str>>,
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

/// Applies the edits to their hosts, all at once.
pub fn edit_taints(snapshot: &mut Snapshot, edits: &[(Str, TaintSpec)]) -> Result<(), EditError> {
    let mut by_host: BTreeMap<&Str, Vec<TaintSpec>> = BTreeMap::new();
    edits
        .iter()
        .for_each(|(host, spec)| by_host.entry(host).or_default().push(spec.clone()));
    for (name, specs) in by_host {
        let host = snapshot
            .host_index(name)
            .ok_or_else(|| EditError::NoHost(name.clone()))?;
        let taints = &mut snapshot.hosts[host].node.taints;
        *taints = taint_spec::apply(&specs, taints)
            .map_err(|error| EditError::Spec(name.clone(), error))?;
    }
    Ok(())
}

/// Simulates the snapshot. With `namespace`, only that namespace's workloads are placed.
pub fn simulate(snapshot: &Snapshot, namespace: Option<&str>, now: Timestamp) -> Simulation {
    let (mut player, mut hosts) = (Player::new(snapshot, now), snapshot.hosts.clone());
    let (mut gates, mut kept) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for host in &mut hosts {
        let verdicts = player.verdicts(&host.node);
        for (_, why) in unlifted(snapshot, host, &verdicts) {
            kept.entry(why).or_default().push(host.node.name.clone());
        }
        gates.extend(player.play(host, &verdicts));
    }

    let mut subjects = subjects(snapshot);
    subjects.retain(|subject| namespace.is_none_or(|namespace| subject.namespace == namespace));
    let scheduler = Scheduler::new(snapshot, &hosts, &subjects);
    let fits: Vec<_> = subjects
        .iter()
        .map(|subject| scheduler.fit(subject))
        .collect();
    Simulation {
        classes: scheduler.classes().clone(),
        workloads: subjects.into_iter().zip(fits).collect(),
        // Eviction does not wait for a gate, so it goes by the taints at the start.
        evictions: evictions(snapshot),
        hosts,
        gates,
        unlifted: kept,
    }
}

/// The hosts as they are, except that pools have been through their gates, as their nodes will be.
pub(crate) fn open_pools(snapshot: &Snapshot, now: Timestamp) -> Vec<Host> {
    let (mut player, mut hosts) = (None, snapshot.hosts.clone());
    for host in hosts.iter_mut().filter(|host| host.pool.is_some()) {
        let player = player.get_or_insert_with(|| Player::new(snapshot, now));
        let verdicts = player.verdicts(&host.node);
        player.play(host, &verdicts);
    }
    hosts
}

/// A ReplicaSet or a Job is left to the Deployment or CronJob that speaks for it.
fn subjects(snapshot: &Snapshot) -> Vec<Workload> {
    let known: HashSet<_> = snapshot
        .workloads
        .iter()
        .map(|w| (w.kind.name(), &w.namespace, &w.name))
        .collect();
    let spoken_for = |w: &Workload| {
        w.owner
            .as_ref()
            .is_some_and(|o| known.contains(&(o.kind.as_str(), &w.namespace, &o.name)))
    };
    let workloads = snapshot
        .workloads
        .iter()
        .filter(|workload| !spoken_for(workload))
        .cloned();
    let loose = snapshot
        .pods
        .iter()
        .filter(|pod| pod.controller.is_none() && !pod.state.bound)
        .map(Workload::of_pod);
    let mut subjects: Vec<Workload> = workloads.chain(loose).collect();
    subjects.sort_by(|a, b| (&a.namespace, &a.name, a.kind).cmp(&(&b.namespace, &b.name, b.kind)));
    subjects
}

/// The pods that the nodes' NoExecute taints delete.
pub fn evictions(snapshot: &Snapshot) -> Vec<Evicted> {
    let nodes = snapshot.hosts.iter().map(|host| &host.node);
    let evicting: HashMap<&Str, &[Taint]> = (nodes
        .filter(|node| node.taints.iter().any(|t| t.effect == Effect::NoExecute)))
    .map(|node| (&node.name, node.taints.as_slice()))
    .collect();
    let evicted = snapshot
        .pods
        .iter()
        .filter(|pod| !pod.state.terminating)
        .filter_map(|pod| {
            let found = eviction(&pod.spec.placement, evicting.get(pod.node()?)?)?;
            Some(Evicted::of(pod, found.after_seconds, found.taint))
        });
    evicted.collect()
}

/// Whether a workload that wants pods has nowhere for them. A DaemonSet that selects no node has
/// simply nothing to do, and one that has pods keeps them.
pub fn is_unschedulable(workload: &Workload, fit: &Fit) -> bool {
    !workload.idle
        && !workload.keeps_pods
        && fit.feasible().next().is_none()
        && (workload.kind != Kind::DaemonSet || fit.wants_any())
}

impl Simulation {
    /// Whether a workload is unschedulable or a gate is deadlocked.
    pub fn has_findings(&self) -> bool {
        self.gates
            .iter()
            .any(|gate| gate.outcome == Ending::Deadlock)
            || self
                .workloads
                .iter()
                .any(|(workload, fit)| is_unschedulable(workload, fit))
    }
}
