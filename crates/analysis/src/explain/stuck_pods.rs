//! `explain pods`: every pod that is Pending or missing, by cause.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    ptr,
};

use serde::Serialize;
use taintgate_model::{
    Str,
    labels::Labels,
    object::{Kind, Pod, Recorded, Workload},
    selector::Selector,
    text::{counted, joined},
};
use taintgate_scheduler::{
    ClusterState, FailureReason, Subject, UncheckedSet, unready_predecessor,
};

use crate::{
    forecast::{self, Obstacle},
    gated::GatedSnapshot,
    repairs::latches_first,
    simulate::with_open_pools,
};

/// How many of Kubernetes' own messages a group quotes.
const MOST_RECORDED: usize = 3;

/// Everything that is stuck.
#[derive(Clone, Debug, Serialize)]
pub struct StuckPodsReport {
    /// The answer, in one line.
    pub verdict: String,
    /// The largest first.
    pub groups: Vec<StuckGroup>,
    /// What was not checked, for people.
    pub unchecked: Vec<String>,
}

/// What is stuck for one cause.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StuckGroup {
    /// The cause.
    pub cause: String,
    /// Whether it will stay so; false for pods that are merely on their way.
    pub stuck: bool,
    /// How many pods are Pending or missing.
    pub count: usize,
    /// The Pending pods.
    pub pods: Vec<StuckMember>,
    /// The workloads that cannot create their pods.
    pub workloads: Vec<StuckMember>,
    /// Some of what Kubernetes itself says.
    pub recorded: BTreeSet<Recorded>,
}

/// A pod or a workload.
#[derive(Clone, Debug, Serialize)]
pub struct StuckMember {
    /// Its kind.
    pub kind: &'static str,
    /// Its namespace.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
    /// How many pods a workload lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<usize>,
}

/// A cause, and whether it lasts.
type Cause = (String, bool);

const DISAGREEMENT: &str = "taintgate finds nothing in the way, so Kubernetes and this prediction disagree; see the events in `kubectl describe`";

/// Looks at the pods with these labels, in one namespace or in all.
pub fn stuck_pods(
    snapshot: &GatedSnapshot,
    namespace: Option<&str>,
    selector: &Selector,
) -> StuckPodsReport {
    let chosen = |own: &Str, labels: &Labels| {
        namespace.is_none_or(|namespace| own == namespace) && selector.matches(labels)
    };
    let (mut state, mut unchecked) = (with_open_pools(snapshot), UncheckedSet::default());
    let mut groups: BTreeMap<Cause, StuckGroup> = BTreeMap::new();
    let mut add =
        |cause: Cause, subject: Subject<'_>, missing: Option<usize>, recorded: &[Recorded]| {
            let (group, (namespace, name, kind)) =
                (groups.entry(cause).or_default(), subject.key());
            let member = StuckMember {
                kind: kind.name(),
                namespace: namespace.clone(),
                name: name.clone(),
                missing,
            };
            group.count += missing.unwrap_or(1);
            if missing.is_some() {
                &mut group.workloads
            } else {
                &mut group.pods
            }
            .push(member);
            let room = MOST_RECORDED - group.recorded.len();
            group.recorded.extend(recorded.iter().take(room).cloned());
        };

    let mut known = HashMap::new();
    let waiting = snapshot
        .pods()
        .filter(|pod| pod.is_pending() || pod.starting && !pod.state.terminating);
    for pod in waiting.filter(|pod| chosen(&pod.state.namespace, &pod.labels)) {
        // Replicas share their spec and their labels, and so their answer, unless each has claims of its own.
        let own_name = Some(&pod.state.name)
            .filter(|_| !pod.spec.volumes.is_empty() || !pod.spec.resource_claims.is_empty());
        let key = (
            &pod.state.namespace,
            ptr::from_ref(&*pod.spec),
            ptr::from_ref(&*pod.labels),
            own_name,
        );
        let outlook = || {
            known
                .entry(key)
                .or_insert_with(|| outlook(&state, pod, &mut unchecked))
                .clone()
        };
        add(
            cause_of(pod, outlook),
            Subject::Pod(pod),
            None,
            pod.recorded().cloned().as_slice(),
        );
    }

    let (subjects, mut refusals) = (forecast::subjects(snapshot), HashMap::new());
    let all = state.place(&subjects, &[], |state, index, replicas| {
        let refused = replicas
            .stuck
            .as_ref()
            .filter(|next| !next.created && replicas.placed == replicas.bound);
        refusals.extend(
            refused.and_then(|next| Some((index, Obstacle::of(&next.fit(state))?.reasons()))),
        );
    });
    for (index, (subject, replicas)) in subjects.into_iter().zip(all).enumerate() {
        let Subject::Workload(workload) = subject else {
            continue;
        };
        let missing = replicas
            .wanted
            .saturating_sub(forecast::pods_of(snapshot, subject).len());
        if missing == 0
            || matches!(workload.acts_as(), Kind::CronJob | Kind::PodTemplate)
            || !chosen(&workload.namespace, &workload.labels)
        {
            continue;
        }
        let refusal = state
            .admission_limit(workload)
            .filter(|(room, _)| *room < missing)
            .map(|(_, why)| why.to_string());
        let in_order = unready_predecessor(snapshot, workload, None).filter(|pod| pod.state.bound);
        let cause = (refusal.or(refusals.remove(&index)))
            .or(in_order
                .map(|pod| format!("a StatefulSet waits for pod {} to be Ready", pod.state.name)))
            .map(|why| format!("in {}, {why}", workload.namespace));
        if let Some(cause) = cause.or((!workload.recorded.is_empty()).then(|| DISAGREEMENT.into()))
        {
            add((cause, true), subject, Some(missing), &workload.recorded);
        }
    }

    let mut groups: Vec<_> = groups
        .into_iter()
        .map(|((cause, stuck), group)| StuckGroup {
            cause,
            stuck,
            ..group
        })
        .collect();
    groups.sort_by_key(|group| (Reverse(group.count), !group.stuck));
    let unread = snapshot.unchecked().into_iter().map(String::from);
    unchecked
        .0
        .retain(|own| snapshot.unread.values().all(|unread| *unread != own.reason));
    let unchecked: Vec<String> = unread.chain(unchecked.reasons()).collect();
    let hosts = snapshot.hosts.iter().filter(|_| !groups.is_empty());
    StuckPodsReport {
        verdict: latches_first(
            snapshot,
            hosts.map(|host| &host.node.name),
            verdict(&groups, namespace, unchecked.is_empty()),
        ),
        groups,
        unchecked,
    }
}

/// What the model makes of a Pending pod.
#[derive(Clone)]
enum Outlook {
    Fits,
    OnlyOnANewNode(Str),
    Refused(String),
}

fn outlook(state: &ClusterState<'_>, pod: &Pod, unchecked: &mut UncheckedSet) -> Outlook {
    let workload = Workload::of_pod(pod);
    let fit = state.fit(&workload);
    unchecked.extend(&fit.unchecked());
    match fit.feasible().minimum() {
        Some(_)
            if fit
                .feasible()
                .ones()
                .any(|host| state.host(host).pool.is_none()) =>
        {
            Outlook::Fits
        }
        Some(pool) => Outlook::OnlyOnANewNode(state.name(pool).clone()),
        None => Outlook::Refused(Obstacle::of(&fit).map_or(
            "there are no nodes".into(),
            |obstacle| {
                // How much each one requests would split what is one shortage.
                let reasons = obstacle.outcome.chief_reasons().map(|reason| match reason {
                    FailureReason::Insufficient(name, _) => format!("insufficient {name}"),
                    other => other.to_string(),
                });
                joined(reasons, "; ")
            },
        )),
    }
}

fn cause_of(pod: &Pod, outlook: impl FnOnce() -> Outlook) -> Cause {
    let reason = &pod.state.reason;
    if pod.starting {
        let passes =
            ["", "Pending", "ContainerCreating", "PodInitializing"].contains(&reason.as_str());
        return (
            format!("it has a node, but has not started: {reason}"),
            !passes,
        );
    } else if pod.spec.gated {
        return (
            "it waits for its schedulingGates to be removed".into(),
            true,
        );
    } else if pod
        .scheduling
        .as_ref()
        .is_some_and(|own| !own.nominated_node.is_empty())
    {
        return (
            "it waits for the pods that it has preempted to go".into(),
            false,
        );
    }
    match outlook() {
        Outlook::Refused(why) => (why, true),
        Outlook::OnlyOnANewNode(pool) => (format!("only a new node of {pool} would take it"), true),
        Outlook::Fits if pod.recorded().is_some() => (DISAGREEMENT.into(), true),
        Outlook::Fits => (
            "it fits, and the scheduler has not tried it yet".into(),
            false,
        ),
    }
}

fn verdict(groups: &[StuckGroup], namespace: Option<&str>, checked: bool) -> String {
    let place = namespace
        .map(|namespace| format!(" in namespace {namespace}"))
        .unwrap_or_default();
    let [pods, workloads] = [
        groups.iter().map(|own| own.pods.len()).sum(),
        groups.iter().map(|own| own.workloads.len()).sum(),
    ];
    let caveat = if checked {
        ""
    } else {
        " Not everything could be checked."
    };
    match groups.len() {
        0 => format!(
            "No pod is Pending{place}, and no workload is kept from creating its pods.{caveat}"
        ),
        causes => format!(
            "{} Pending and {} unable to create pods{place}, for {}.{caveat}",
            counted(pods, "pod"),
            counted(workloads, "workload"),
            counted(causes, "cause")
        ),
    }
}
