//! What a change of taints would do, before it is made.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smol_str::format_smolstr;
use taintgate_gate::Gate;
use taintgate_model::{
    Str,
    object::{Kind, Node, Placed, Pod, Workload},
    taint::{Effect, Taint},
    taint_spec::TaintEdit,
    text::some_of,
    well_known,
};
use taintgate_scheduler::{Eviction, eviction};

use crate::{
    drain::{DrainFilter, Foresight, foresee},
    edit::agents::lost_agents,
    gated::GatedSnapshot,
    simulate::{Evicted, with_open_pools},
};

/// The preview of a change.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    /// The pods that would go, and are not going already.
    pub evictions: Vec<Displaced>,
    /// The disruption budgets that NoExecute would break.
    pub broken_budgets: Vec<BrokenBudget>,
    /// What else a drain's plan would say, in whole sentences.
    pub warnings: Vec<String>,
    /// What could not be looked at.
    pub unchecked: Vec<Str>,
    /// The pods that a drain may not take without a further flag, under the reason.
    #[serde(skip)]
    pub objections: BTreeMap<&'static str, Vec<String>>,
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
    /// Whether it has somewhere to go only as far as could be checked.
    pub place_unchecked: bool,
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

/// The effect of giving nodes these taints. With `draining`, pods first leave for those taints.
pub fn impact(
    snapshot: &GatedSnapshot,
    changes: &BTreeMap<Str, Vec<Taint>>,
    draining: &[Taint],
    filter: &DrainFilter,
) -> Impact {
    let (mut state, mut before, now) = (with_open_pools(snapshot), BTreeMap::new(), snapshot.now);
    for (name, taints) in changes {
        if let Some(host) = snapshot.host_index(name) {
            before.insert(name, state.set_taints(host, taints.clone()));
        }
    }
    let fate = |pod: &Pod| {
        let node = pod.node().filter(|_| !pod.state.terminating)?;
        let (old, new) = (before.get(node)?, &changes[node]);
        if let Some(taint) = filter.evicts(pod, draining, now) {
            return Some((0, taint.clone(), true));
        }
        let found = eviction(&pod.spec.placement, new)?;
        // A timer that is running is never shortened, except by a taint that is not tolerated at all.
        let sooner = |earlier: Eviction| {
            earlier.after_seconds > 0 && pod.spec.placement.is_blocked_by(&found.taint)
        };
        eviction(&pod.spec.placement, old)
            .is_none_or(sooner)
            .then_some((found.after_seconds, found.taint, false))
    };
    let mut objections: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for pod in snapshot.pods() {
        let drained = pod.node().is_some_and(|node| before.contains_key(node))
            && filter.evicts(pod, draining, now).is_some();
        if let Some(objection) = filter.objection(pod).filter(|_| drained) {
            objections.entry(objection).or_default().push(pod.id());
        }
    }
    let going: Vec<&Pod> = snapshot.pods().filter(|pod| fate(pod).is_some()).collect();
    let is_drained = |pod: &Pod| filter.evicts(pod, draining, now).is_some();
    let moving: Vec<&Pod> = going
        .iter()
        .copied()
        .filter(|pod| pod.placed != Placed::Static)
        .collect();
    let Foresight {
        stranded,
        mut warnings,
    } = foresee(&mut state, &moving, is_drained);
    let stranded: BTreeSet<_> = stranded.into_iter().map(Pod::id).collect();
    warnings.extend(lost_agents(snapshot, &moving));
    going.iter().for_each(|pod| _ = state.unbind(pod));

    let mut unchecked: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut has_a_place = |pod: &Pod| {
        let replacement = Workload {
            spec: pod.spec.clone(),
            ..Workload::of_pod(pod)
        };
        let fit = state.fit(&replacement);
        let keeps = |host| eviction(&pod.spec.placement, &state.host(host).node.taints).is_none();
        let found = fit.feasible().ones().any(keeps);
        // What could not be listed is said once, for all pods.
        let mut doubts: BTreeSet<_> = fit
            .unchecked()
            .0
            .into_iter()
            .map(|unchecked| unchecked.reason)
            .collect();
        doubts.retain(|reason| found && snapshot.unread.values().all(|unread| unread != reason));
        for reason in &doubts {
            unchecked
                .entry(reason.to_string())
                .or_default()
                .push(pod.id());
        }
        (found, !doubts.is_empty())
    };
    let displaced = going.iter().filter_map(|pod| {
        let (after_seconds, taint, drained) = fate(pod)?;
        let movable = !filter.is_tied_to_its_node(pod) && !pod.finished;
        let (placed, place_unchecked) = if movable {
            has_a_place(pod)
        } else {
            (true, false)
        };
        Some(Displaced {
            pod: Evicted::of(pod, after_seconds, taint),
            drained,
            unowned: filter.is_unmanaged(pod),
            nowhere_else: !placed || stranded.contains(&pod.id()),
            place_unchecked,
            empty_dir: pod.spec.has_empty_dir && !pod.finished && pod.placed != Placed::Static,
        })
    });
    let evictions: Vec<Displaced> = displaced.collect();
    let unchecked = (unchecked.iter()).map(|(reason, pods)| {
        format_smolstr!("whether {} can run elsewhere: {reason}", some_of(pods))
    });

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
    Impact {
        is_blind: [Kind::Node, Kind::Pod]
            .iter()
            .any(|kind| snapshot.unread.contains_key(kind)),
        broken_budgets: budgets.collect(),
        unchecked: snapshot.unchecked().into_iter().chain(unchecked).collect(),
        objections,
        warnings,
        evictions,
    }
}

/// Who will undo the edit on these nodes, or was relying on what it removes.
pub fn warnings(edit: &TaintEdit, nodes: &[Node], gates: &[Gate]) -> BTreeSet<String> {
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
            if let Some(owner) = well_known::describe(&taint.key)
                .filter(|_| by_condition && taint.effect != Effect::PreferNoSchedule)
            {
                warnings.insert(format!("Kubernetes manages {}, and will undo a change that the node's state does not bear out: {owner}", taint.key));
            }
        }
    }
    warnings
}
