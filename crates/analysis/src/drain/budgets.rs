//! What the Eviction API would make of each pod's disruption budgets.

use std::{collections::HashMap, ptr, sync::Arc};

use taintgate_model::{
    Snapshot, Str,
    labels::Labels,
    object::{Budget, Kind, Pod},
    text::all_of,
};

use crate::drain::{owners::is_ready, report::Blocker};

/// The budgets of the pods that have been asked about, by their index here.
pub(super) struct Budgets<'a> {
    snapshot: &'a Snapshot,
    /// By namespace, each set of labels that its living pods have, and how many have it.
    labels: HashMap<&'a Str, Vec<(&'a Labels, usize)>>,
    by_labels: HashMap<(&'a Str, *const Labels), Vec<usize>>,
    /// Each with how many of its pods may go once all are healthy.
    pub(super) list: Vec<(&'a Budget, usize)>,
    indices: HashMap<*const Budget, usize>,
}

impl<'a> Budgets<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let mut labels: HashMap<_, Vec<(&Labels, usize)>> = HashMap::new();
        let same = |a: &Arc<Pod>, b: &Arc<Pod>| {
            ptr::eq(&*a.labels, &*b.labels) && a.state.namespace == b.state.namespace
        };
        for run in snapshot.pods.chunk_by(same) {
            let living = run
                .iter()
                .filter(|pod| !pod.finished && !pod.state.terminating)
                .count();
            labels
                .entry(&run[0].state.namespace)
                .or_default()
                .push((&run[0].labels, living));
        }
        Self {
            snapshot,
            labels,
            by_labels: HashMap::new(),
            list: Vec::new(),
            indices: HashMap::new(),
        }
    }

    /// Those that stand between the pod and its eviction.
    pub(super) fn guarding(&mut self, pod: &'a Pod) -> Vec<usize> {
        let namespace = &pod.state.namespace;
        // `canIgnorePDB`.
        if pod.starting || pod.finished || pod.state.terminating {
            return Vec::new();
        }
        let mut found = (self
            .by_labels
            .entry((namespace, ptr::from_ref(&*pod.labels)))
            .or_insert_with(|| {
                let covering = self
                    .snapshot
                    .budgets
                    .within(namespace)
                    .filter(|budget| budget.covers(pod));
                let index = |budget: &'a Budget| {
                    *self
                        .indices
                        .entry(ptr::from_ref(budget))
                        .or_insert_with(|| {
                            let all = self.labels.get(namespace).into_iter().flatten();
                            let selected = all.filter(|(labels, _)| {
                                budget.selector().is_some_and(|own| own.matches(labels))
                            });
                            let allowed =
                                budget.allowed_when_healthy(selected.map(|(_, count)| count).sum());
                            self.list.push((
                                budget,
                                if budget.sync_failure().is_some() {
                                    0
                                } else {
                                    allowed
                                },
                            ));
                            self.list.len() - 1
                        })
                };
                covering.map(index).collect()
            }))
        .clone();
        if matches!(found[..], [only] if !is_ready(pod) && self.list[only].0.always_allows_unhealthy())
        {
            found.clear();
        }
        found
    }

    pub(super) fn blocker(&self, index: usize, reason: String) -> Blocker {
        let metadata = &self.list[index].0.metadata;
        Blocker {
            kind: Kind::PodDisruptionBudget.name().into(),
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
            reason,
        }
    }

    /// The Eviction API refuses a pod that has more than one, whatever they allow.
    pub(super) fn overlap(&self, indices: &[usize]) -> Vec<Blocker> {
        let names: Vec<_> = indices
            .iter()
            .map(|index| &self.list[*index].0.metadata.name)
            .collect();
        let reason = format!(
            "the budgets {} select the same pods, and the Eviction API refuses such a pod; delete or narrow all but one",
            all_of(&names)
        );
        (indices
            .iter()
            .filter(|_| indices.len() > 1)
            .map(|index| self.blocker(*index, reason.clone())))
        .collect()
    }

    /// Why it allows no eviction even when all of its pods are healthy, if that is so.
    pub(super) fn never_allows(&self, index: usize) -> Option<String> {
        let (budget, 0) = self.list[index] else {
            return None;
        };
        let why = match budget.sync_failure() {
            Some(message) => format!(
                "it allows no eviction, since its controller cannot count its pods: {message}"
            ),
            None => "it allows no eviction even with every pod healthy".into(),
        };
        Some(match budget.metadata.owners.first() {
            Some(owner) => format!(
                "{why}. It belongs to {} {}, whose operator may lift it once the node is cordoned or emptied",
                owner.kind, owner.name
            ),
            None => why,
        })
    }
}
