//! A drain's plan, which is also its JSON.

use std::collections::BTreeSet;

use serde::Serialize;
use taintgate_model::{Str, object::Pod, text::some_of};

use crate::drain::owners::WorkloadId;

/// How a drain would end, from the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Verdict {
    /// Every displaced pod is placed, whatever the order and the ties.
    #[default]
    Fits,
    /// That depends on them, or on a pool that must grow.
    Tight,
    /// Some pod is stranded in any case.
    Short,
    /// As things stand, an eviction cannot succeed.
    Blocked,
}

/// A pod that gets a replacement.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// Its node.
    pub from: Str,
    /// The node or pool that its replacement gets in one play. The scheduler may choose another.
    pub to: Str,
    /// Whether the replacement is started first.
    pub surge: bool,
    /// Whether it goes only because another pod's replacement preempts it.
    pub preempted: bool,
}

/// Something about one pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PodNote {
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// Its node.
    pub node: Str,
    /// What, or why.
    pub reason: String,
}

impl PodNote {
    pub(super) fn of(pod: &Pod, reason: impl Into<String>) -> Self {
        Self {
            namespace: pod.state.namespace.clone(),
            name: pod.state.name.clone(),
            node: pod.state.node.clone(),
            reason: reason.into(),
        }
    }
}

/// Something about an object of any kind: what blocks a drain, or a workload that has downtime.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Blocker {
    /// Its kind.
    pub kind: Str,
    /// Its namespace; empty for a node.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// Why, and what would help.
    pub reason: String,
}

impl Blocker {
    /// About a pod.
    pub fn of_pod(pod: &Pod, reason: impl Into<String>) -> Self {
        Self {
            kind: "Pod".into(),
            namespace: pod.state.namespace.clone(),
            name: pod.state.name.clone(),
            reason: reason.into(),
        }
    }

    pub(super) fn of_workload(
        WorkloadId {
            namespace,
            kind,
            name,
        }: WorkloadId,
        reason: String,
    ) -> Self {
        Self {
            kind,
            namespace,
            name,
            reason,
        }
    }

    /// `PodDisruptionBudget shop/web`.
    pub fn title(&self) -> String {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        format!("{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

/// What a drain would do.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainPlan {
    /// How it would end.
    pub verdict: Verdict,
    /// What the verdict rests on, in words.
    pub basis: String,
    /// The nodes that are left to empty, in the groups that are emptied together.
    pub batches: Vec<Vec<Str>>,
    /// The pods that get a replacement.
    pub moves: Vec<Move>,
    /// Those whose replacement gets no node, if some always fails to. It may be others instead.
    pub stranded: Vec<PodNote>,
    /// The same in an unlucky play, if others place every pod.
    pub at_risk: Vec<PodNote>,
    /// The pools that must grow.
    pub pools: BTreeSet<Str>,
    /// What keeps an eviction from succeeding.
    pub blockers: Vec<Blocker>,
    /// The workloads that will have no Ready pod for a while, or for good.
    pub downtime: Vec<Blocker>,
    /// The pods that go, and that nothing replaces.
    pub removed: Vec<PodNote>,
    /// The pods whose work is cut short.
    pub interrupted: Vec<PodNote>,
    /// The pods that are left on the nodes.
    pub staying: Vec<PodNote>,
    /// What the drain will have to wait for.
    pub waits: Vec<String>,
    /// What was not checked.
    pub unchecked: Vec<String>,
    /// The workloads that `--surge` can be used for.
    #[serde(skip)]
    pub(super) surgeable: BTreeSet<WorkloadId>,
    /// Those with downtime that have several replicas, of which another may yet become Ready.
    #[serde(skip)]
    pub(super) replicated: BTreeSet<WorkloadId>,
    /// The UIDs of the pods to evict, the hardest to place first.
    #[serde(skip)]
    pub(super) order: Vec<Str>,
}

impl DrainPlan {
    /// Adds what the API server has refused.
    pub fn block(&mut self, blocker: Blocker) {
        self.verdict = Verdict::Blocked;
        self.blockers.push(blocker);
    }

    pub(super) fn worsen(&mut self, verdict: Verdict, basis: &str) {
        if verdict > self.verdict {
            (self.verdict, self.basis) = (verdict, basis.into());
        }
    }

    /// Gives up the downtime that was not agreed to, where the drain can wait for another replica instead.
    pub fn keep_to(&mut self, agreed: &Self) {
        let spared = self.replicated.iter().filter(|id| !agreed.has_downtime(id));
        let spared: BTreeSet<_> = spared
            .map(|id| (&id.namespace, &id.kind, &id.name))
            .collect();
        self.downtime
            .retain(|own| !spared.contains(&(&own.namespace, &own.kind, &own.name)));
    }

    pub(super) fn has_downtime(&self, id: &WorkloadId) -> bool {
        self.downtime.iter().any(|own| {
            (&own.namespace, &own.kind, &own.name) == (&id.namespace, &id.kind, &id.name)
        })
    }

    /// In what it is worse than the plan that was agreed to, if it is.
    pub fn worse_than(&self, agreed: &Self) -> Option<String> {
        let known: BTreeSet<_> = agreed.downtime.iter().map(Blocker::title).collect();
        let down: Vec<_> = self
            .downtime
            .iter()
            .map(Blocker::title)
            .filter(|own| !known.contains(own))
            .collect();
        let lost = agreed.stranded.len().max(agreed.at_risk.len());
        match self.verdict {
            verdict if verdict > agreed.verdict => Some(format!(
                "the verdict is now {verdict:?}, where it was {:?}",
                agreed.verdict
            )),
            _ if self.stranded.len() > lost => Some(format!(
                "{} pods would now be stranded, where it was {lost}",
                self.stranded.len()
            )),
            _ => (!down.is_empty())
                .then(|| format!("{} would now have downtime too", some_of(&down))),
        }
    }
}
