//! `explain` of a pod or a workload.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use serde::Serialize;
use taintgate_model::{
    Snapshot, Str,
    object::{Kind, Placed, Pod, Recorded, Workload},
    taint::Taint,
    text::some_of,
    well_known,
};
use taintgate_scheduler::{FailureReason, OutcomeGroup, Replicas, Subject, eviction, when};

use crate::{
    dedicated,
    explain::{
        examination::Examination,
        fix::{Fix, Opening, harmless, helpful, rivals},
        headline::Headline,
        remedy::{Remedy, draw_to_dedicated_nodes, remove_obstacle},
    },
    forecast::{self, Obstacle, Preempts, ReplicaCount},
    gated::GatedSnapshot,
    near_miss::{missing_labels, near_miss},
    repairs::latches_first,
    simulate::{open_gates, with_open_pools},
};

/// How many groups of hosts remedies are sought for.
const OBSTACLES_TRIED: usize = 3;

/// Where a pod may run, and why not elsewhere.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadReport {
    /// The subject's kind.
    pub kind: &'static str,
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// The answer, in one line.
    pub verdict: String,
    /// Whether it has, or would get, a node; `None` if the nodes could not be read.
    pub schedulable: Option<bool>,
    /// Whether it wants a pod that has nowhere to run, or Kubernetes holds back one that should.
    #[serde(skip)]
    pub is_finding: bool,
    /// How many pods it wants, and gets.
    pub replicas: ReplicaCount,
    /// What those preempt.
    pub preempts: Vec<Preempts>,
    /// What Kubernetes itself says of its pods that do not run.
    pub recorded: Vec<Recorded>,
    /// Whether Kubernetes holds back a pod that should get a node.
    pub disagrees: bool,
    /// The hosts that would take one such pod.
    pub feasible: Vec<Str>,
    /// Every failing filter, with its hosts.
    pub rejected: Vec<Rejected>,
    /// The plugins whose verdict is not known.
    pub unchecked: BTreeSet<&'static str>,
    /// Why not, for people.
    pub unchecked_reasons: Vec<String>,
    /// The hosts by outcome, from the best to the worst.
    pub groups: Vec<Group>,
    /// The same for its first pod that is left over once all others are placed, if that is another story.
    pub left_over: Vec<Group>,
    /// What else is worth knowing.
    pub notes: Vec<String>,
    /// The smallest change that would help.
    pub fix: Option<Fix>,
    /// Others that would.
    pub other_fixes: Vec<Fix>,
}

/// The hosts that one filter refuses for one reason.
#[derive(Clone, Debug, Serialize)]
pub struct Rejected {
    /// The scheduler's plugin.
    pub filter: &'static str,
    /// The reason.
    pub message: String,
    /// The hosts.
    pub nodes: Vec<Str>,
}

/// Hosts with the same outcome.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// The hosts.
    pub nodes: Vec<Str>,
    /// Whether the pod's own selectors accept them.
    pub wanted: bool,
    /// Whether this is what really keeps the pod from running.
    pub obstacle: bool,
    /// Why they refuse it; empty if they do not.
    pub reasons: Vec<Reason>,
    /// The PreferNoSchedule taints that make them a last choice.
    pub avoids: Vec<Taint>,
}

/// One failure, with what we know about it.
#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    /// The scheduler's plugin.
    pub filter: &'static str,
    /// The failure.
    pub message: String,
    /// A near miss, the taint's gate, its owner.
    pub notes: Vec<String>,
}

/// One pod's outcome on every host, and what might be done about it.
struct Findings {
    groups: Vec<Group>,
    obstacle: Option<Obstacle>,
    remedies: Vec<Remedy>,
}

/// Explains a workload or a pod.
pub fn workload(snapshot: &GatedSnapshot, subject: Subject<'_>) -> WorkloadReport {
    report(snapshot, with_open_pools, subject)
}

/// What would get more of its pods placed in a simulation, where the gates have opened.
pub fn fixes(snapshot: &GatedSnapshot, subject: Subject<'_>) -> Vec<Fix> {
    let report = report(snapshot, |snapshot| open_gates(snapshot).state, subject);
    report.fix.into_iter().chain(report.other_fixes).collect()
}

fn report(snapshot: &GatedSnapshot, open: Opening, subject: Subject<'_>) -> WorkloadReport {
    let (mut state, workload, (all, own)) = (
        open(snapshot),
        &*subject.workload(),
        rivals(snapshot, subject),
    );
    let mut left_over = None;
    let mut replicas = (state.place(&all, &[], |state, index, replicas| {
        if let Some(next) = replicas.stuck.as_ref().filter(|_| index == own) {
            let case = Examination {
                snapshot,
                subject: workload,
                state,
                fit: &next.fit(state),
            };
            left_over = Some(case.findings(&case.all_groups(), true, replicas));
        }
    }))
    .swap_remove(own);

    let bound = bound_pod(snapshot, workload);
    // It is not in its own way.
    bound.inspect(|pod| _ = state.unbind(pod));
    let (state, fit) = (&state, &state.fit(workload));
    let case = Examination {
        snapshot,
        subject: workload,
        state,
        fit,
    };
    let runs = bound.is_some_and(|pod| pod.admitted || pod.placed == Placed::Static);
    let nowhere = fit.feasible().is_clear();
    if bound.is_some() && !runs && nowhere {
        // A pod of a file's names a node whose kubelet would refuse it.
        replicas = Replicas::refused();
    }
    let is_served = replicas.wanted > 0 && replicas.placed == replicas.wanted;
    // A DaemonSet is missed on every node that it selects; anything else needs just enough.
    let in_trouble = workload.daemon_set.is_some() || nowhere && !is_served;
    let groups = case.all_groups();
    let mut first = case.findings(&groups, in_trouble, &replicas);
    let same_story = nowhere
        && replicas.placed == replicas.bound
        && workload.old_pods.is_empty()
        && first.obstacle.is_some();
    let mut left_over = left_over.filter(|_| !same_story);

    let undrawn = (first.obstacle.is_none() && left_over.is_none())
        .then(|| draw_to_dedicated_nodes(&case))
        .flatten();
    let (undrawn, drawing) = undrawn.unzip();
    let mut remedies = left_over
        .as_mut()
        .map(|own| mem::take(&mut own.remedies))
        .unwrap_or_default();
    remedies.append(&mut first.remedies);
    let mut fixes = helpful(snapshot, open, subject, &replicas, remedies);
    fixes.extend(
        drawing
            .flatten()
            .and_then(|remedy| harmless(snapshot, open, subject, &replicas, remedy)),
    );

    let recorded = forecast::recorded(snapshot, subject, replicas.wanted);
    let disagrees = forecast::disagrees(state, subject, &replicas, &recorded);
    let (preempts, mut unchecked) = (forecast::preempts(state, &replicas), fit.unchecked());
    unchecked.extend(&replicas.unchecked);
    let headline = Headline {
        case: &case,
        pods: forecast::pods_of(snapshot, subject),
        replicas: &replicas,
        obstacle: first.obstacle.as_ref(),
        left_over: left_over.as_ref().and_then(|own| own.obstacle.as_ref()),
        preempts: &preempts,
        disagreement: recorded.first().filter(|_| disagrees),
    };
    let no_more = Obstacle::of(fit).filter(|_| {
        nowhere && !runs && is_served && replicas.bound == replicas.wanted && !in_trouble
    });
    let obstacles = first.groups.iter().filter(|group| group.obstacle);
    WorkloadReport {
        kind: workload.kind.name(),
        namespace: workload.namespace.clone(),
        name: workload.name.clone(),
        verdict: latches_first(
            snapshot,
            obstacles.flat_map(|group| &group.nodes),
            headline.text(),
        ),
        schedulable: (!snapshot.unread.contains_key(&Kind::Node))
            .then_some(runs || is_served || !nowhere && !replicas.hopeless),
        is_finding: disagrees || forecast::is_unschedulable(snapshot, workload, fit, &replicas),
        replicas: ReplicaCount::of(&replicas),
        preempts,
        recorded,
        disagrees,
        feasible: case.names(fit.feasible().ones()),
        rejected: case.rejected(&groups),
        unchecked: unchecked.plugins(),
        unchecked_reasons: unchecked.reasons(),
        groups: first.groups,
        left_over: left_over.map(|own| own.groups).unwrap_or_default(),
        notes: (case
            .evictions()
            .into_iter()
            .chain(case.pending_daemons())
            .chain(dedicated::notes(snapshot, workload))
            .chain(undrawn))
        .chain(no_more.map(|why| {
            format!(
                "One more pod would not fit, which can stall a rollout or a drain. {}",
                why.sentence(state)
            )
        }))
        .collect(),
        other_fixes: fixes.split_off(fixes.len().min(1)),
        fix: fixes.pop(),
    }
}

fn bound_pod<'a>(snapshot: &'a Snapshot, subject: &Workload) -> Option<&'a Pod> {
    let pod = snapshot.pod(&subject.namespace, &subject.name);
    pod.filter(|pod| subject.kind == Kind::Pod && pod.state.bound)
}

impl Examination<'_> {
    fn all_groups(&self) -> Vec<OutcomeGroup> {
        self.fit.groups(0..self.state.host_count())
    }

    fn findings(
        &self,
        groups: &[OutcomeGroup],
        in_trouble: bool,
        replicas: &Replicas<'_>,
    ) -> Findings {
        let mut obstacles = if in_trouble {
            self.obstacles(
                groups,
                &forecast::home(self.state, self.subject, self.fit, replicas),
            )
        } else {
            Vec::new()
        };
        let any_wanted = obstacles.iter().any(|(outcome, _)| outcome.is_wanted());
        obstacles.retain(|(outcome, _)| {
            outcome.is_wanted() || !any_wanted && self.fit.feasible().is_clear()
        });
        let missing_labels = missing_labels(self.subject.placement(), &self.snapshot.hosts);
        let group = |own @ (outcome, members): &OutcomeGroup| Group {
            nodes: self.names(members.iter().copied()),
            wanted: outcome.is_wanted(),
            obstacle: obstacles.first() == Some(&own),
            reasons: (outcome.failures.iter())
                .map(|failure| Reason {
                    filter: failure.filter,
                    message: failure.to_string(),
                    notes: match &failure.reason {
                        FailureReason::NotSelected(_) => missing_labels.clone(),
                        // On a node that the pod never wanted, the rest is noise.
                        _ if !outcome.is_wanted() => Vec::new(),
                        reason => self.notes(reason, members),
                    },
                })
                .collect(),
            avoids: outcome.avoids.clone(),
        };
        let missing = replicas.wanted - replicas.placed;
        Findings {
            groups: groups.iter().map(group).collect(),
            obstacle: (obstacles.first()).map(|(outcome, members)| {
                Obstacle::new(
                    self.fit,
                    outcome.clone(),
                    self.state.set_of(members.iter().copied()),
                )
            }),
            remedies: (obstacles.iter().take(OBSTACLES_TRIED))
                .flat_map(|(outcome, members)| remove_obstacle(self, outcome, members, missing))
                .collect(),
        }
    }

    /// The hosts by failure. A host is under each of its failures.
    fn rejected(&self, groups: &[OutcomeGroup]) -> Vec<Rejected> {
        let mut by_failure: BTreeMap<_, BTreeSet<usize>> = BTreeMap::new();
        for (outcome, members) in groups {
            for failure in &outcome.failures {
                by_failure.entry(failure).or_default().extend(members);
            }
        }
        let rejected = by_failure.into_iter().map(|(failure, hosts)| Rejected {
            filter: failure.filter,
            message: failure.to_string(),
            nodes: self.names(hosts),
        });
        rejected.collect()
    }

    /// What else is known about a failure on these hosts.
    fn notes(&self, reason: &FailureReason, members: &[usize]) -> Vec<String> {
        match reason {
            FailureReason::Taint(taint) => {
                let (node, holders) =
                    (self.state.name(members[0]), self.holders(members[0], taint));
                let gates = (holders.iter()).filter_map(|v| {
                    Some(format!(
                        "gate {} holds it; on {node}, {}",
                        v.gate,
                        v.cause()?
                    ))
                });
                let owner = well_known::describe(&taint.key).filter(|_| holders.is_empty());
                let miss = near_miss(self.subject.placement(), taint)
                    .map(|miss| format!("near miss: {miss}"));
                miss.into_iter()
                    .chain(gates)
                    .chain(owner.map(String::from))
                    .collect()
            }
            FailureReason::Insufficient(name, _) => {
                vec![format!("at most {} is free", self.most_free(members, name))]
            }
            _ => Vec::new(),
        }
    }

    /// A timed toleration gets a pod onto a node that then evicts it.
    fn evictions(&self) -> Vec<String> {
        let placement = &self.subject.spec.placement;
        let landing = (0..self.state.host_count()).filter(|host| {
            self.fit.feasible().contains(*host) || *self.state.name(*host) == placement.node_name
        });
        let mut by_fate: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for host in landing {
            if let Some(found) = eviction(placement, &self.state.host(host).node.taints) {
                by_fate
                    .entry((when(found.after_seconds), found.taint.to_string()))
                    .or_default()
                    .push(host);
            }
        }
        let is_static =
            bound_pod(self.snapshot, self.subject).is_some_and(|pod| pod.placed == Placed::Static);
        let victim = if is_static {
            "only its mirror pod"
        } else {
            "it"
        };
        let note = |((when, taint), hosts)| {
            format!(
                "On {}, {taint} evicts {victim} {when}.",
                some_of(&self.names(hosts))
            )
        };
        by_fate.into_iter().map(note).collect()
    }

    /// The DaemonSet controller ignores room, so its pod can exist and still not run.
    fn pending_daemons(&self) -> Option<String> {
        let set = self.subject.daemon_set.as_ref()?;
        let pending =
            |pod: &&Pod| pod.state.daemon_set.as_ref() == Some(&set.uid) && !pod.state.bound;
        let pods: Vec<_> = self.snapshot.pods().filter(pending).collect();
        let first = &pods.first()?.state;
        let nodes: Vec<Str> = pods.iter().map(|pod| pod.state.node.clone()).collect();
        let command = format!(
            "taintgate explain -n {} pod/{}",
            first.namespace, first.name
        );
        Some(format!(
            "Its pod for {} exists but is not scheduled; see `{command}`.",
            some_of(&nodes)
        ))
    }
}
