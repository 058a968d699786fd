//! `explain` of a pod or a workload.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use taintgate_model::{
    Snapshot, Str,
    object::{Kind, Placed, Pod, Workload},
    taint::Taint,
    text::{counted, joined, some_of},
    well_known,
};
use taintgate_scheduler::{FailureReason, Outcome, OutcomeGroup, eviction, when};

use crate::{
    explain::{
        examination::Examination,
        fix::{Fix, draw_to_dedicated_nodes, remove_obstacle},
    },
    gated::GatedSnapshot,
    near_miss::{missing_labels, near_miss},
    simulate::{is_unschedulable, with_open_pools},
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

/// Explains a workload, or a pod seen as one.
pub fn workload(snapshot: &GatedSnapshot, subject: &Workload) -> WorkloadReport {
    let mut state = with_open_pools(snapshot);
    let bound = bound_pod(snapshot, subject);
    // It is not in its own way.
    bound.inspect(|pod| _ = state.unbind(pod));
    let (state, fit) = (&state, &state.fit(subject));
    let case = Examination {
        snapshot,
        subject,
        state,
        fit,
    };

    let runs = bound.is_some_and(|pod| pod.admitted || pod.placed == Placed::Static);
    let feasible = case.names(fit.feasible().ones());
    let (groups, nearest) = (fit.groups(0..state.host_count()), fit.nearest_misses());
    // A DaemonSet is missed on every node that it selects; anything else needs just one.
    let in_trouble = !runs && (feasible.is_empty() || subject.daemon_set.is_some());
    let obstacle = (groups
        .iter()
        .find(|(outcome, members)| case.was_meant_for(outcome, members[0])))
    .or_else(|| {
        groups
            .iter()
            .find(|(_, members)| nearest.contains(members[0]))
    })
    .filter(|(outcome, _)| in_trouble && (outcome.is_wanted() || feasible.is_empty()));
    let (fix, undrawn) = match obstacle {
        Some((outcome, members)) => (remove_obstacle(&case, outcome, members), None),
        _ => draw_to_dedicated_nodes(&case).map_or((None, None), |(note, fix)| (fix, Some(note))),
    };
    let missing_labels = missing_labels(subject.placement(), &snapshot.hosts);
    let group = |own @ (outcome, members): &OutcomeGroup| Group {
        nodes: case.names(members.iter().copied()),
        wanted: outcome.is_wanted(),
        obstacle: obstacle == Some(own),
        reasons: (outcome.failures.iter())
            .map(|failure| Reason {
                filter: failure.filter,
                message: failure.to_string(),
                notes: match &failure.reason {
                    FailureReason::NotSelected(_) => missing_labels.clone(),
                    // On a node that the pod never wanted, the rest is noise.
                    _ if !outcome.is_wanted() => Vec::new(),
                    reason => case.notes(reason, members),
                },
            })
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
        rejected: case.rejected(&groups),
        unchecked: fit.unchecked_plugins(),
        unchecked_reasons: fit.unchecked_reasons(),
        groups: groups.iter().map(group).collect(),
        notes: (case
            .evictions()
            .into_iter()
            .chain(case.pending_daemons())
            .chain(undrawn))
        .collect(),
        feasible,
        fix,
    }
}

fn bound_pod<'a>(snapshot: &'a Snapshot, subject: &Workload) -> Option<&'a Pod> {
    let pod = snapshot.pod(&subject.namespace, &subject.name);
    pod.filter(|pod| subject.kind == Kind::Pod && pod.state.bound)
}

impl Examination<'_> {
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

    /// Whether something shows that the subject was meant to get past a taint that refuses it here.
    fn was_meant_for(&self, outcome: &Outcome, host: usize) -> bool {
        let meant = |taint| {
            near_miss(self.subject.placement(), taint).is_some() || self.is_awaited(host, taint)
        };
        outcome.is_wanted()
            && (outcome.reasons())
                .any(|reason| matches!(reason, FailureReason::Taint(taint) if meant(taint)))
    }

    fn verdict(&self, feasible: &[Str], obstacle: Option<&OutcomeGroup>, runs: bool) -> String {
        let (subject, total) = (self.subject, self.state.host_count());
        let (title, nodes) = (subject.title(), counted(total, "node"));
        let why = obstacle.map(|(outcome, members)| {
            let shown = outcome.chief_reasons();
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
