//! Judges one requirement on one node.

use super::{
    Facts, Health, PodQuery, Source,
    cause::{AgentId, Cause},
    epoch::Epoch,
};
use crate::{
    Str,
    gate::{Discovery, Requirement},
    object::{Agent, DaemonSet, Node},
    taint::{Effect, Taint},
    time::Timestamp,
};

/// The answer for one requirement.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    /// Everything that it lacks. Empty when it holds.
    pub unmet: Vec<Cause>,
    /// DaemonSets that discovery does not wait for, since they do not tolerate the gate's taint.
    pub behind_gate: Vec<Str>,
}

/// One gate's view of one node.
pub(super) struct Inspection<'a> {
    pub(super) node: &'a Node,
    pub(super) facts: &'a Facts,
    pub(super) epoch: &'a Epoch,
    /// The gate's taints on the node or, on an open node, the one that it would add.
    pub(super) own_taints: &'a [&'a Taint],
    /// Whether a taint will go in the normal course of things.
    pub(super) is_passing: &'a dyn Fn(&Taint) -> bool,
    pub(super) now: Timestamp,
}

impl Inspection<'_> {
    pub(super) fn check(&self, requirement: &Requirement) -> Check {
        let outcome = match requirement {
            Requirement::AnyOf(alternatives) => return self.any_of(alternatives),
            Requirement::AllDaemonSets(discovery) => match self.discover(discovery) {
                Ok(check) => return check,
                Err(cause) => Err(cause),
            },
            Requirement::Pod(query) => self.pod(query),
            Requirement::DaemonSet { namespace, id } => self.named_daemon_set(namespace, id),
            Requirement::CsiDriver(name) => self.csi_driver(name),
            Requirement::Condition { kind, status } => {
                let found = self.node.condition(kind);
                require(found.is_some_and(|c| c.status == *status), || {
                    Cause::Condition {
                        kind: kind.clone(),
                        wanted: status.clone(),
                        found: found.map(|c| (c.status.clone(), c.reason.clone())),
                    }
                })
            }
            Requirement::Resource { name, at_least } => {
                let found = self.node.allocatable.get(name);
                require(found >= Some(*at_least), || Cause::Resource {
                    name: name.clone(),
                    wanted: *at_least,
                    found,
                })
            }
            Requirement::Label { key, value } => {
                let found = self.node.labels.get(key);
                let holds = found.is_some() && (value.is_none() || value.as_deref() == found);
                require(holds, || Cause::Label {
                    key: key.clone(),
                    wanted: value.clone(),
                    found: found.map(Str::from),
                })
            }
        };
        Check {
            unmet: outcome.err().map(|cause| *cause).into_iter().collect(),
            behind_gate: Vec::new(),
        }
    }

    fn any_of(&self, alternatives: &[Requirement]) -> Check {
        let (mut lacking, mut behind_gate) = (Vec::new(), Vec::new());
        for alternative in alternatives {
            let check = self.check(alternative);
            if check.unmet.is_empty() {
                return check;
            }
            lacking.push(check.unmet);
            behind_gate.extend(check.behind_gate);
        }
        let unmet = vec![Cause::AnyOf(lacking)];
        Check { unmet, behind_gate }
    }

    fn synced(&self, source: Source) -> Outcome {
        match self.facts.health(&source) {
            Health::Synced => Ok(()),
            Health::Syncing => Err(Cause::Syncing(source).into()),
            Health::Failed(reason) => Err(Cause::Unwatched(source, reason.clone()).into()),
        }
    }

    fn pods(&self, query: &PodQuery) -> Outcome<&[Agent]> {
        self.synced(Source::Pods(query.clone()))?;
        Ok(self.facts.pods_on(query, &self.node.name))
    }

    fn pod(&self, query: &PodQuery) -> Outcome {
        let pods = self.pods(query)?;
        let providers = self
            .facts
            .providers
            .get(query)
            .filter(|_| !pods.iter().any(|pod| pod.bound));
        let causes = providers
            .into_iter()
            .flatten()
            .filter_map(|set| self.daemon_set(set, &[]).err());
        // The DaemonSet that comes nearest to having a pod here is the one to blame.
        let nearest = causes.min_by_key(|cause| match **cause {
            Cause::Untolerated(..) => 1,
            Cause::NotSelected(_) => 2,
            _ => 0,
        });
        match nearest {
            Some(cause) if !matches!(*cause, Cause::NoPod(_)) => Err(cause),
            _ => self.one_live(pods.iter(), || AgentId::Labelled(query.clone())),
        }
    }

    /// One live pod is enough. Failing that, the cause is the pod that comes nearest.
    fn one_live<'p>(
        &self,
        pods: impl Iterator<Item = &'p Agent>,
        agent: impl Fn() -> AgentId,
    ) -> Outcome {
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

    fn named_daemon_set(&self, namespace: &Str, id: &Str) -> Outcome {
        self.synced(Source::DaemonSets(Some(namespace.clone())))?;
        let set = self
            .facts
            .daemon_set(namespace, id)
            .filter(|s| !s.terminating);
        let set = set.ok_or_else(|| Cause::NoDaemonSet(id.clone()))?;
        self.daemon_set(set, self.pods(&PodQuery::of(set))?)
    }

    /// Follows the DaemonSet controller's `NodeShouldRunDaemonPod`.
    fn daemon_set(&self, set: &DaemonSet, pods: &[Agent]) -> Outcome {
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

    fn discover(&self, discovery: &Discovery) -> Outcome<Check> {
        self.synced(Source::DaemonSets(None))?;
        let pods = self.pods(&PodQuery::DISCOVERY)?;
        let belongs = |set: &&DaemonSet| {
            let lasting = |taint: &&Taint| !(self.is_passing)(taint);
            discovery.considers(set)
                && set.placement.selects(self.node)
                && !(self.node.taints.iter().filter(lasting))
                    .any(|t| set.placement.is_blocked_by(t))
        };
        let sets = self.facts.daemon_sets.get(&None).into_iter().flatten();
        let (behind, awaited): (Vec<_>, Vec<_>) = (sets.map(|(_, set)| set).filter(belongs))
            .partition(|set| {
                self.own_taints
                    .iter()
                    .any(|t| set.placement.is_blocked_by(t))
            });
        let lacking = awaited
            .iter()
            .filter_map(|set| self.daemon_set(set, pods).err());
        let nothing = awaited.is_empty().then_some(Cause::NothingDiscovered);
        Ok(Check {
            unmet: lacking.map(|cause| *cause).chain(nothing).collect(),
            behind_gate: behind.iter().map(|set| set.id.clone()).collect(),
        })
    }

    fn csi_driver(&self, name: &Str) -> Outcome {
        self.synced(Source::CsiNodes)?;
        let registered = self
            .facts
            .csi_nodes
            .get(&self.node.name)
            .is_some_and(|csi| {
                csi.node_uid
                    .as_ref()
                    .is_none_or(|uid| *uid == self.node.uid)
                    && csi.drivers.contains(name)
            });
        require(registered, || Cause::CsiDriver(name.clone()))
    }
}

type Outcome<T = ()> = Result<T, Box<Cause>>;

fn require(holds: bool, otherwise: impl FnOnce() -> Cause) -> Outcome {
    holds.then_some(()).ok_or_else(|| otherwise().into())
}
