//! Tries remedies on the model, and keeps those that help.

use serde::Serialize;
use taintgate_model::{
    Snapshot,
    object::{Kind, Scale},
    text::counted,
};
use taintgate_scheduler::{ClusterState, NewPod, Replicas, Subject};

use crate::{
    explain::{remedy::Remedy, trial},
    forecast::{ReplicaCount, subjects},
    gated::GatedSnapshot,
};

/// Each trial plays the whole cluster again.
const MOST_TRIALS: usize = 6;
const MOST_FIXES: usize = 2;

/// What to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Fix {
    /// In words. If there is YAML, the last step says where it goes.
    pub steps: Vec<String>,
    /// To paste into the pod's spec.
    pub yaml: Option<String>,
    /// What it gains, in words.
    pub gain: String,
    /// The count once it is made.
    pub replicas: ReplicaCount,
}

/// How a snapshot becomes the state in which pods are placed.
pub(super) type Opening = for<'s> fn(&'s GatedSnapshot) -> ClusterState<'s>;

/// The subjects that this one competes with, and its index among them. A pod is asked about alone.
pub(super) fn rivals<'a>(
    snapshot: &'a Snapshot,
    subject: Subject<'a>,
) -> (Vec<Subject<'a>>, usize) {
    let all = if subject.key().2 == Kind::Pod {
        Vec::new()
    } else {
        subjects(snapshot)
    };
    match all.iter().position(|other| other.key() == subject.key()) {
        Some(index) => (all, index),
        None => (vec![subject], 0),
    }
}

fn breaches(snapshot: &Snapshot, subject: Subject<'_>) -> usize {
    let workload = subject.workload();
    let pools = snapshot.dedicated_pools.iter();
    pools
        .map(|pool| NewPod::of(&workload).breaches(pool, snapshot).len())
        .sum()
}

/// The subject's count, and how many hosts would take one more pod, once the remedy is applied.
fn outcome(
    snapshot: &GatedSnapshot,
    open: Opening,
    subject: Subject<'_>,
    remedy: &Remedy,
) -> Option<(ReplicaCount, usize)> {
    let (key @ (namespace, name, kind), before) = (subject.key(), breaches(snapshot, subject));
    let changed = snapshot.changed(|snapshot| trial::apply(snapshot, key, &remedy.changes));
    let subject = match kind {
        Kind::Pod => Subject::Pod(changed.pod(namespace, name)?),
        _ => Subject::Workload(
            &changed.workloads[changed.workload_index(namespace, name, kind.name())?],
        ),
    };
    // What a pool's policy only warns of today is no fix either.
    if breaches(&changed, subject) > before {
        return None;
    }
    let (mut state, (all, index)) = (open(&changed), rivals(&changed, subject));
    let count = ReplicaCount::of(&state.place(&all, &[], |_, _, _| {})[index]);
    Some((
        count,
        state.fit(&subject.workload()).feasible().count_ones(..),
    ))
}

fn fix(remedy: Remedy, replicas: ReplicaCount, gain: String) -> Fix {
    Fix {
        steps: remedy.steps,
        yaml: remedy.yaml,
        gain: format!("Simulated with this change: {gain}."),
        replicas,
    }
}

/// Those of the remedies that place more pods, the best first.
pub(super) fn helpful(
    snapshot: &GatedSnapshot,
    open: Opening,
    subject: Subject<'_>,
    before: &Replicas<'_>,
    mut remedies: Vec<Remedy>,
) -> Vec<Fix> {
    let mut seen = std::collections::HashSet::new();
    remedies.retain(|remedy| seen.insert((remedy.steps.clone(), remedy.yaml.clone())));
    let mut fixes: Vec<Fix> = Vec::new();
    for remedy in remedies.into_iter().take(MOST_TRIALS) {
        let Some((after, feasible)) = outcome(snapshot, open, subject, &remedy) else {
            continue;
        };
        // A DaemonSet wants a pod on each node that is added, so that only a node that was there counts.
        let grows = remedy
            .changes
            .iter()
            .any(|change| matches!(change, trial::Change::AddNode(..)));
        let workload = subject.workload();
        let is_per_node = workload
            .operated
            .as_ref()
            .is_some_and(|own| own.scale == Scale::EachNode);
        let gain = match workload.acts_as() {
            Kind::DaemonSet if grows => continue,
            _ if grows && is_per_node => continue,
            _ if after.wanted == 0 && feasible > 0 => {
                format!("its pods would then fit {}", counted(feasible, "node"))
            }
            _ if after.fewest() <= before.fewest => continue,
            Kind::Pod => "the pod then gets a node".into(),
            _ => format!(
                "{after} replicas are then placed, up from {}",
                before.fewest
            ),
        };
        fixes.push(fix(remedy, after, gain));
        if fixes.iter().filter(|own| !own.replicas.is_short()).count() == MOST_FIXES {
            break;
        }
    }
    fixes.sort_by_key(|own| own.replicas.wanted - own.replicas.fewest());
    fixes.truncate(MOST_FIXES);
    fixes
}

/// A remedy that is not meant to place more pods, unless it places fewer.
pub(super) fn harmless(
    snapshot: &GatedSnapshot,
    open: Opening,
    subject: Subject<'_>,
    before: &Replicas<'_>,
    remedy: Remedy,
) -> Option<Fix> {
    let (after, feasible) = outcome(snapshot, open, subject, &remedy)
        .filter(|(after, _)| after.fewest() >= before.fewest)?;
    Some(fix(
        remedy,
        after,
        format!(
            "it then fits only {}, and {after} replicas are placed",
            counted(feasible, "node")
        ),
    ))
}
