//! What a change of taints would do, before it is made.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Edit;
use crate::{
    Str,
    eviction::eviction,
    gate::Gate,
    object::{Kind, Node, Placed, Pod, Workload},
    schedule::Scheduler,
    simulate::{Evicted, open_pools},
    snapshot::Snapshot,
    taint::{Effect, Taint},
    time::Timestamp,
    well_known,
};

/// The preview of a change.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    /// The pods that would go, and are not going already.
    pub evictions: Vec<Displaced>,
    /// The disruption budgets that NoExecute would break.
    pub broken_budgets: Vec<BrokenBudget>,
    /// What could not be looked at.
    pub unchecked: Vec<Str>,
    /// Whether so much could not be read that pods may go which are not listed.
    #[serde(skip)]
    pub is_blind: bool,
}

/// A pod that would go.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Displaced {
    /// Which, when and why.
    #[serde(flatten)]
    pub pod: Evicted,
    /// Whether it leaves through the Eviction API, within its budget.
    pub drained: bool,
    /// Whether no controller would bring it back.
    pub unowned: bool,
    /// Whether no node would keep its replacement.
    pub nowhere_else: bool,
    /// Whether data in an emptyDir would be lost.
    pub empty_dir: bool,
}

/// A PodDisruptionBudget that would be exceeded.
#[derive(Clone, Debug, Serialize)]
pub struct BrokenBudget {
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// How many of its Ready pods would go.
    pub evicted: usize,
    /// How many it allows to go now.
    pub allowed: usize,
}

fn is_tied_to_its_node(pod: &Pod) -> bool {
    pod.state.daemon_set.is_some() || pod.placed == Placed::Static
}

/// The added taint for which a drain moves the pod. Like `kubectl drain`, it leaves DaemonSets' pods
/// and mirror pods.
pub fn must_drain<'a>(pod: &Pod, added: &'a [Taint]) -> Option<&'a Taint> {
    let placement = &pod.spec.placement;
    let unwelcome = |taint: &&Taint| {
        placement.is_blocked_by(taint) || eviction(placement, std::slice::from_ref(taint)).is_some()
    };
    added
        .iter()
        .find(unwelcome)
        .filter(|_| !is_tied_to_its_node(pod) && !pod.finished)
}

/// The effect of giving nodes these taints. With `draining`, pods first leave for those taints.
pub fn impact(
    mut snapshot: Snapshot,
    changes: &BTreeMap<Str, Vec<Taint>>,
    draining: &[Taint],
    now: Timestamp,
) -> Impact {
    let mut before = BTreeMap::new();
    for (name, taints) in changes {
        if let Some(host) = snapshot.host_index(name) {
            before.insert(
                name,
                std::mem::replace(&mut snapshot.hosts[host].node.taints, taints.clone()),
            );
        }
    }
    let fate = |pod: &Pod| {
        let node = pod.node().filter(|_| !pod.state.terminating)?;
        let (old, new) = (before.get(node)?, &changes[node]);
        if let Some(taint) = must_drain(pod, draining) {
            return Some((0, taint.clone(), true));
        }
        let found = eviction(&pod.spec.placement, new)?;
        // A timer that is running is never shortened, except by a taint that is not tolerated at all.
        let sooner = |earlier: crate::eviction::Eviction| {
            earlier.after_seconds > 0 && pod.spec.placement.is_blocked_by(&found.taint)
        };
        eviction(&pod.spec.placement, old)
            .is_none_or(sooner)
            .then_some((found.after_seconds, found.taint, false))
    };
    let going: Vec<Pod> = snapshot
        .pods
        .extract_if(.., |pod| fate(pod).is_some())
        .collect();

    let replacement = |pod: &Pod| Workload {
        spec: pod.spec.clone(),
        ..Workload::of_pod(pod)
    };
    let (hosts, replacements): (_, Vec<_>) = (
        open_pools(&snapshot, now),
        going.iter().map(replacement).collect(),
    );
    let scheduler = Scheduler::new(&snapshot, &hosts, &replacements);
    let displaced = going
        .iter()
        .zip(&replacements)
        .filter_map(|(pod, replacement)| {
            let (after_seconds, taint, drained) = fate(pod)?;
            let keeps =
                |host: usize| eviction(&pod.spec.placement, &hosts[host].node.taints).is_none();
            let movable = !is_tied_to_its_node(pod) && !pod.finished;
            Some(Displaced {
                pod: Evicted::of(pod, after_seconds, taint),
                drained,
                unowned: movable && !pod.owned,
                nowhere_else: movable && !scheduler.fit(replacement).feasible().any(keeps),
                empty_dir: movable && pod.spec.has_empty_dir,
            })
        });
    let evictions: Vec<Displaced> = displaced.collect();

    let budgets = snapshot.budgets.iter().filter_map(|budget| {
        let forced = going
            .iter()
            .zip(&evictions)
            .filter(|(pod, displaced)| pod.state.ready && !displaced.drained);
        let evicted = forced.filter(|(pod, _)| budget.covers(pod)).count();
        let (namespace, name) = (
            budget.metadata.namespace.clone(),
            budget.metadata.name.clone(),
        );
        (evicted > budget.allowed()).then(|| BrokenBudget {
            namespace,
            name,
            evicted,
            allowed: budget.allowed(),
        })
    });
    let unchecked = [Kind::Node, Kind::Pod, Kind::PodDisruptionBudget]
        .map(|kind| snapshot.unread.get(&kind).cloned());
    Impact {
        is_blind: unchecked[..2].iter().any(Option::is_some),
        broken_budgets: budgets.collect(),
        unchecked: unchecked.into_iter().flatten().collect(),
        evictions,
    }
}

/// Who will undo the edit on these nodes, or was relying on what it removes.
pub fn warnings(edit: &Edit, nodes: &[Node], gates: &[Gate]) -> BTreeSet<String> {
    let mut warnings = BTreeSet::new();
    for node in nodes {
        let removed = node
            .taints
            .iter()
            .filter(|taint| edit.remove.iter().any(|spec| spec.names(taint)));
        for (taint, adding) in edit
            .add
            .iter()
            .map(|taint| (taint, true))
            .chain(removed.map(|taint| (taint, false)))
        {
            let in_force = gates
                .iter()
                .filter(|gate| !gate.dry_run && gate.node_selector.matches(&node.labels));
            warnings.extend(in_force.filter(|gate| gate.is_startup_taint(taint)).map(|Gate { name, .. }| match adding {
                true => format!("gate {name} will remove {taint} again as soon as its requirements hold"),
                false => format!("gate {name} holds nodes with {taint}; `taintgate release {name}` opens them on the record"),
            }));
            let by_condition = well_known::is_managed_by_kubernetes(&taint.key)
                && !taint.key.ends_with("/out-of-service");
            if let Some(lore) = well_known::lore(&taint.key)
                .filter(|_| by_condition && taint.effect != Effect::PreferNoSchedule)
            {
                warnings.insert(format!("Kubernetes manages {}, and will undo a change that the node's state does not bear out: {lore}", taint.key));
            }
        }
    }
    warnings
}
