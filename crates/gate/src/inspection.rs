//! What a requirement is shown of a node, and what it answers.

use taintgate_model::{
    Str,
    object::{Agent, DaemonSet, Node},
    taint::{Effect, Taint},
    time::Timestamp,
};

use crate::{
    cause::{AgentId, Cause},
    epoch::Epoch,
    facts::Facts,
    reboot::Reboot,
    source::{Health, PodQuery, Source},
};

/// The answer for one requirement.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    /// Everything that it lacks. Empty when it holds.
    pub unmet: Vec<Cause>,
    /// DaemonSets that discovery does not wait for, since they do not tolerate the gate's taint.
    pub behind_gate: Vec<Str>,
}

impl Check {
    /// The answer of a requirement that can lack only one thing.
    pub(crate) fn of(judge: impl FnOnce() -> Met) -> Self {
        Self {
            unmet: judge().err().map(|cause| *cause).into_iter().collect(),
            behind_gate: Vec::new(),
        }
    }

    /// The same, for what the node itself shows: `None` if it holds, or else what is wrong.
    pub(crate) fn lacking(problem: Option<String>) -> Self {
        Self::of(|| problem.map_or(Ok(()), |text| Err(Cause::Unmet(text.into()).into())))
    }
}

/// One gate's view of one node.
pub struct Inspection<'a> {
    pub(crate) node: &'a Node,
    pub(crate) facts: &'a Facts,
    pub(crate) epoch: &'a Epoch,
    pub(crate) reboot: Option<&'a Reboot>,
    /// The gate's taints on the node or, on an open node, the one that it would add.
    pub(crate) own_taints: &'a [&'a Taint],
    /// Whether a taint will go in the normal course of things.
    pub(crate) is_passing: &'a dyn Fn(&Taint) -> bool,
    pub(crate) now: Timestamp,
}

impl Inspection<'_> {
    /// Fails unless what is known of the source can be believed.
    pub(crate) fn synced(&self, source: Source) -> Met {
        match self.facts.health(&source) {
            Health::Synced => Ok(()),
            Health::Syncing => Err(Cause::Syncing(source).into()),
            Health::Failed(reason) => Err(Cause::Unwatched(source, reason.clone()).into()),
        }
    }

    pub(crate) fn pods(&self, query: &PodQuery) -> Met<&[Agent]> {
        self.synced(Source::Pods(query.clone()))?;
        Ok(self.facts.pods_on(query, &self.node.name))
    }

    /// One live pod is enough. Failing that, the cause is the pod that comes nearest.
    pub(crate) fn one_live<'p>(
        &self,
        pods: impl Iterator<Item = &'p Agent>,
        agent: impl Fn() -> AgentId,
    ) -> Met {
        let problems = pods.map(|pod| (self.epoch.problem(pod, self.now), &pod.name));
        match problems.min() {
            Some((None, _)) => Ok(()),
            Some((Some(problem), name)) => Err(Box::new(Cause::Pod {
                agent: agent(),
                name: name.clone(),
                problem,
            })),
            None => Err(Cause::NoPod(agent()).into()),
        }
    }

    /// Follows the DaemonSet controller's `NodeShouldRunDaemonPod`.
    pub(crate) fn daemon_set(&self, set: &DaemonSet, pods: &[Agent]) -> Met {
        let pods = pods
            .iter()
            .filter(|pod| pod.daemon_set.as_ref() == Some(&set.uid));
        let Err(cause) = self.one_live(pods.clone(), || AgentId::DaemonSet(set.id.clone())) else {
            return Ok(());
        };
        require(set.placement.selects(self.node), || {
            Cause::NotSelected(set.id.clone())
        })?;
        // NoSchedule stops a new pod from being made, but leaves one that is there.
        let has_pod = pods.clone().any(|pod| !pod.terminating && pod.bound);
        let obstacles: Vec<Taint> = (self.node.taints.iter())
            .filter(|taint| set.placement.is_blocked_by(taint))
            .filter(|taint| !has_pod || taint.effect == Effect::NoExecute)
            .cloned()
            .collect();
        require(obstacles.is_empty(), || {
            Cause::Untolerated(set.id.clone(), obstacles)
        })?;
        Err(cause)
    }
}

/// `Ok` if something holds, or else why it does not.
pub(crate) type Met<T = ()> = Result<T, Box<Cause>>;

pub(crate) fn require(holds: bool, otherwise: impl FnOnce() -> Cause) -> Met {
    holds.then_some(()).ok_or_else(|| otherwise().into())
}
