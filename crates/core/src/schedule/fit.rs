//! One pod's outcome on every host, with like outcomes stored once.

use std::collections::{BTreeMap, BTreeSet};

use super::{Refusal, Unchecked};
use crate::{Str, taint::Taint, well_known::is_reserved_for_the_cluster};

/// What the scheduler makes of one pod on some hosts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outcome {
    /// Every filter that fails, and not only the first. Empty if the host is feasible.
    pub refusals: Vec<Refusal>,
    /// The PreferNoSchedule taints that the pod does not tolerate.
    pub avoids: Vec<Taint>,
    /// Whether the pod selects on a label that the host does not have yet.
    pub(super) labels_unknown: bool,
}

impl Outcome {
    /// Whether the pod may run there.
    pub fn is_feasible(&self) -> bool {
        self.refusals.is_empty()
    }

    /// Whether the pod's own selectors accept the host, so that a refusal there is an obstacle.
    pub fn is_wanted(&self) -> bool {
        !self.refusals.iter().any(Refusal::is_by_choice)
    }

    /// The refusals that matter. On a host that the pod never wanted, only that does.
    pub fn chief_refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.refusals
            .iter()
            .filter(|refusal| self.is_wanted() || refusal.is_by_choice())
    }
}

/// Hosts that share an outcome.
pub type Group = (Outcome, Vec<usize>);

/// One pod's outcome on every host. Hosts are given by their index.
#[derive(Clone, Debug, Default)]
pub struct Fit {
    pub(super) outcomes: Vec<Outcome>,
    pub(super) by_host: Vec<u32>,
    /// What could keep the pod off a feasible host all the same.
    pub unchecked: BTreeSet<Unchecked>,
}

impl Fit {
    /// The outcome on one host.
    pub fn on(&self, host: usize) -> &Outcome {
        &self.outcomes[self.by_host[host] as usize]
    }

    /// The hosts that would take the pod.
    pub fn feasible(&self) -> impl Iterator<Item = usize> {
        (0..self.by_host.len()).filter(|host| self.on(*host).is_feasible())
    }

    /// The hosts by outcome: feasible ones first, then from the nearest miss to the furthest.
    pub fn groups(&self) -> Vec<Group> {
        self.groups_among(0..self.by_host.len())
    }

    /// [`Self::groups`], of only these hosts.
    pub fn groups_among(&self, hosts: impl IntoIterator<Item = usize>) -> Vec<Group> {
        let mut by_index: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for host in hosts {
            by_index.entry(self.by_host[host]).or_default().push(host);
        }
        let mut merged: BTreeMap<Outcome, Vec<usize>> = BTreeMap::new();
        for (index, hosts) in by_index {
            let mut outcome = Outcome {
                labels_unknown: false,
                ..self.outcomes[index as usize].clone()
            };
            if !outcome.is_feasible() {
                outcome.avoids.clear();
            }
            merged.entry(outcome).or_default().extend(hosts);
        }
        let mut groups: Vec<_> = merged.into_iter().collect();
        groups
            .iter_mut()
            .for_each(|(_, hosts)| hosts.sort_unstable());
        groups.sort_by_key(|(o, hosts)| {
            (
                !o.is_wanted(),
                o.refusals.len(),
                o.avoids.len(),
                std::cmp::Reverse(hosts.len()),
            )
        });
        groups
    }

    /// Of [`Self::groups`], the one that is nearest to taking the pod and does not. Nodes that the
    /// cluster keeps for itself come last, since few pods are meant for them.
    pub fn obstacle(groups: &[Group]) -> Option<&Group> {
        let reserved = |refusal: &Refusal| matches!(refusal, Refusal::Taint(t) if is_reserved_for_the_cluster(&t.key));
        let refusing = groups.iter().filter(|(outcome, _)| !outcome.is_feasible());
        refusing.min_by_key(|(outcome, _)| {
            (!outcome.is_wanted(), outcome.refusals.iter().any(reserved))
        })
    }

    /// Whether the pod's own selectors accept any host.
    pub fn wants_any(&self) -> bool {
        (0..self.by_host.len()).any(|host| self.on(host).is_wanted())
    }

    /// The plugins whose verdict is not known.
    pub fn unchecked_plugins(&self) -> BTreeSet<&'static str> {
        self.unchecked
            .iter()
            .map(|unchecked| unchecked.plugin)
            .collect()
    }

    /// Each reason for that, with its plugins.
    pub fn unchecked_reasons(&self) -> Vec<String> {
        let mut by_reason: BTreeMap<&Str, Vec<&str>> = BTreeMap::new();
        self.unchecked
            .iter()
            .for_each(|u| by_reason.entry(&u.reason).or_default().push(u.plugin));
        by_reason
            .iter()
            .map(|(reason, plugins)| format!("{reason} ({})", plugins.join(", ")))
            .collect()
    }

    /// The hosts by refusal. A host is under each of its refusals.
    pub fn refusals(&self) -> BTreeMap<&Refusal, Vec<usize>> {
        let mut by_refusal: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for host in 0..self.by_host.len() {
            for refusal in &self.on(host).refusals {
                by_refusal.entry(refusal).or_default().push(host);
            }
        }
        by_refusal
    }

    /// Adds a refusal on the hosts where `fails`, splitting their outcomes from the others'.
    pub(super) fn refuse(&mut self, refusal: &Refusal, fails: impl Fn(usize) -> bool) {
        let mut successors = vec![None; self.outcomes.len()];
        for (_, index) in self
            .by_host
            .iter_mut()
            .enumerate()
            .filter(|(host, _)| fails(*host))
        {
            *index = *successors[*index as usize].get_or_insert_with(|| {
                let mut outcome = self.outcomes[*index as usize].clone();
                if !outcome.refusals.contains(refusal) {
                    outcome.refusals.push(refusal.clone());
                }
                self.outcomes.push(outcome);
                self.outcomes.len() as u32 - 1
            });
        }
    }

    pub(super) fn leave_unchecked(&mut self, plugins: &[&'static str], reason: impl Into<Str>) {
        let reason = reason.into();
        self.unchecked
            .extend(plugins.iter().map(|plugin| Unchecked {
                plugin,
                reason: reason.clone(),
            }));
    }
}
