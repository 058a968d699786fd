//! `explain` of a pod or a workload.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    fix::{self, Fix},
    near_miss::{missing_labels, near_miss},
};
use crate::{
    Str,
    decision::{Cause, Facts, Verdict},
    eviction::{eviction, when},
    object::{Kind, Placed, Pod, Workload},
    schedule::{Fit, Outcome, Refusal, Scheduler, placement_of},
    simulate::{is_unschedulable, open_pools},
    snapshot::{Host, Snapshot},
    taint::Taint,
    text::{counted, joined, some_of},
    time::Timestamp,
    well_known,
};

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
    /// Whether it wants pods and has nowhere for them.
    #[serde(skip)]
    pub is_finding: bool,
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
    /// What else is worth knowing.
    pub notes: Vec<String>,
    /// The smallest change that would help.
    pub fix: Option<Fix>,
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

/// One refusal, with what we know about it.
#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    /// The scheduler's plugin.
    pub filter: &'static str,
    /// The refusal.
    pub message: String,
    /// A near miss, the taint's gate, its owner.
    pub notes: Vec<String>,
}

/// One subject under examination.
pub(super) struct Case<'a> {
    pub(super) subject: &'a Workload,
    pub(super) hosts: &'a [Host],
    pub(super) scheduler: &'a Scheduler<'a>,
    pub(super) fit: &'a Fit,
    snapshot: &'a Snapshot,
    missing_labels: Vec<String>,
    facts: Facts,
    now: Timestamp,
}

/// Explains a workload, or a pod seen as one.
pub fn workload(snapshot: &Snapshot, subject: &Workload, now: Timestamp) -> WorkloadReport {
    let hosts = &open_pools(snapshot, now);
    let scheduler = &Scheduler::new(snapshot, hosts, std::slice::from_ref(subject));
    let fit = &*scheduler.fit(subject);
    let case = Case {
        subject,
        hosts,
        scheduler,
        fit,
        snapshot,
        missing_labels: missing_labels(placement_of(subject), hosts),
        facts: snapshot.facts(),
        now,
    };

    let runs = case
        .bound_pod()
        .is_some_and(|pod| pod.admitted || pod.placed == Placed::Static);
    let feasible = case.names(fit.feasible());
    let groups = fit.groups();
    // A DaemonSet is missed on every node that it selects; anything else needs just one.
    let in_trouble = !runs && (feasible.is_empty() || subject.daemon_set.is_some());
    let meant = groups
        .iter()
        .find(|(outcome, members)| case.was_meant_for(outcome, members[0]));
    let obstacle = meant
        .or(Fit::obstacle(&groups))
        .filter(|(outcome, _)| in_trouble && (outcome.is_wanted() || feasible.is_empty()));
    let (fix, undrawn) = match obstacle {
        Some((outcome, members)) => (fix::remove(&case, outcome, members), None),
        _ => fix::draw(&case).map_or((None, None), |(note, fix)| (fix, Some(note))),
    };
    let rejected = fit.refusals().into_iter().map(|(refusal, hosts)| Rejected {
        filter: refusal.filter(),
        message: refusal.to_string(),
        nodes: case.names(hosts),
    });
    let group = |own @ (outcome, members): &(Outcome, Vec<usize>)| Group {
        nodes: case.names(members.iter().copied()),
        wanted: outcome.is_wanted(),
        obstacle: obstacle == Some(own),
        reasons: outcome
            .refusals
            .iter()
            .map(|refusal| case.reason(refusal, outcome, members))
            .collect(),
        avoids: outcome.avoids.clone(),
    };
    WorkloadReport {
        kind: subject.kind.name(),
        namespace: subject.namespace.clone(),
        name: subject.name.clone(),
        verdict: case.verdict(&feasible, obstacle, runs),
        schedulable: (!snapshot.unread.contains_key(&Kind::Node))
            .then_some(runs || !feasible.is_empty()),
        is_finding: !runs && is_unschedulable(subject, fit),
        rejected: rejected.collect(),
        unchecked: fit.unchecked_plugins(),
        unchecked_reasons: fit.unchecked_reasons(),
        groups: groups.iter().map(group).collect(),
        notes: case
            .evictions()
            .into_iter()
            .chain(case.pending_daemons())
            .chain(undrawn)
            .collect(),
        feasible,
        fix,
    }
}

impl Case<'_> {
    pub(super) fn names(&self, hosts: impl IntoIterator<Item = usize>) -> Vec<Str> {
        hosts
            .into_iter()
            .map(|host| self.hosts[host].node.name.clone())
            .collect()
    }

    fn bound_pod(&self) -> Option<&Pod> {
        let pod = self
            .snapshot
            .pod(&self.subject.namespace, &self.subject.name);
        pod.filter(|pod| self.subject.kind == Kind::Pod && pod.state.bound)
    }

    /// The verdicts of the gates that hold this taint on this host.
    pub(super) fn holders(&self, host: usize, taint: &Taint) -> Vec<Verdict> {
        let mut verdicts = self
            .facts
            .first_decision(&self.hosts[host].node, &self.snapshot.gates, self.now)
            .verdicts;
        verdicts.retain(|verdict| verdict.taints.iter().any(|own| own.same_slot(taint)));
        verdicts
    }

    /// Whether a gate on this host is waiting for the subject, and this taint is in its way.
    pub(super) fn is_awaited(&self, host: usize, taint: &Taint) -> bool {
        let Some(set) = &self.subject.daemon_set else {
            return false;
        };
        let holders = self.holders(host, taint);
        let mut causes = holders.iter().flat_map(Verdict::unmet);
        causes.any(|cause| matches!(cause, Cause::Untolerated(id, _) if *id == set.id))
    }

    /// Whether something shows that the subject was meant to get past a taint that refuses it here.
    fn was_meant_for(&self, outcome: &Outcome, host: usize) -> bool {
        let meant = |taint| {
            near_miss(placement_of(self.subject), taint).is_some() || self.is_awaited(host, taint)
        };
        outcome.is_wanted()
            && outcome
                .refusals
                .iter()
                .any(|refusal| matches!(refusal, Refusal::Taint(taint) if meant(taint)))
    }

    fn verdict(
        &self,
        feasible: &[Str],
        obstacle: Option<&(Outcome, Vec<usize>)>,
        runs: bool,
    ) -> String {
        let (subject, total) = (self.subject, self.hosts.len());
        let (title, nodes) = (subject.title(), counted(total, "node"));
        let why = obstacle.map(|(outcome, members)| {
            let shown = outcome.chief_refusals();
            match outcome.is_wanted() {
                true => format!(
                    " On {}: {}.",
                    some_of(&self.names(members.iter().copied())),
                    joined(shown, "; ")
                ),
                false => format!(" None is what it asks for: {}.", joined(shown, "; ")),
            }
        });
        let why = why.unwrap_or_default();
        if self.snapshot.unread.contains_key(&Kind::Node) {
            format!("Cannot tell where {title} may run, because the nodes cannot be listed.")
        } else if runs {
            format!("{title} is bound to {}.", subject.spec.placement.node_name)
        } else if total == 0 {
            format!("{title} cannot run: there are no nodes.")
        } else if subject.daemon_set.is_some() {
            format!("{title} gets a pod on {} of {nodes}.{why}", feasible.len())
        } else if feasible.is_empty() {
            format!("{title} fits none of {nodes}.{why}")
        } else if subject.spec.gated {
            format!(
                "{title} waits for its schedulingGates, and would then fit {} of {nodes}.",
                feasible.len()
            )
        } else {
            format!("{title} fits {} of {nodes}.", feasible.len())
        }
    }

    fn reason(&self, refusal: &Refusal, outcome: &Outcome, members: &[usize]) -> Reason {
        let placement = placement_of(self.subject);
        let notes = match refusal {
            Refusal::NotSelected(_) => self.missing_labels.clone(),
            // On a node that the pod never wanted, the rest is noise.
            _ if !outcome.is_wanted() => Vec::new(),
            Refusal::Taint(taint) => {
                let node = &self.hosts[members[0]].node.name;
                let holders = self.holders(members[0], taint);
                let gates = holders.iter().filter_map(|v| {
                    Some(format!(
                        "gate {} holds it; on {node}, {}",
                        v.gate,
                        v.cause()?
                    ))
                });
                let owner = well_known::lore(&taint.key)
                    .filter(|_| holders.is_empty())
                    .map(String::from);
                let miss = near_miss(placement, taint).map(|miss| format!("near miss: {miss}"));
                miss.into_iter().chain(gates).chain(owner).collect()
            }
            Refusal::Insufficient(name, _) => {
                let most = members
                    .iter()
                    .map(|host| self.scheduler.free(*host, name))
                    .max();
                vec![format!("at most {} is free", most.unwrap_or_default())]
            }
            _ => Vec::new(),
        };
        Reason {
            filter: refusal.filter(),
            message: refusal.to_string(),
            notes,
        }
    }

    /// A timed toleration gets a pod onto a node that then evicts it.
    fn evictions(&self) -> Vec<String> {
        let placement = &self.subject.spec.placement;
        let landing = (0..self.hosts.len()).filter(|host| {
            self.fit.on(*host).is_feasible() || self.hosts[*host].node.name == placement.node_name
        });
        let mut by_fate: std::collections::BTreeMap<_, Vec<usize>> = Default::default();
        for host in landing {
            if let Some(found) = eviction(placement, &self.hosts[host].node.taints) {
                by_fate
                    .entry((when(found.after_seconds), found.taint.to_string()))
                    .or_default()
                    .push(host);
            }
        }
        let is_static = self
            .bound_pod()
            .is_some_and(|pod| pod.placed == Placed::Static);
        let victim = if is_static { "only its mirror" } else { "it" };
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
        let pods: Vec<_> = self.snapshot.pods.iter().filter(pending).collect();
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
