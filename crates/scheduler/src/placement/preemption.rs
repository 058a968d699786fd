//! `DefaultPreemption`: which pods of a lower priority go, and from which node.

use std::{cmp::Reverse, ptr};

use foldhash::HashMap;
use taintgate_model::{
    Snapshot,
    object::{Budget, Pod},
    time::Timestamp,
};

use crate::{
    failure::FailureReason,
    node_set::round_from,
    placement::subject::{NextPod, Subject},
    state::{ClusterState, pods::BoundPod},
    ties::Ties,
};

/// The scheduler compares every node of a cluster up to this size, and of a larger one a random part.
const ALL_NODES_UP_TO: usize = 100;
/// How many of a larger one's are compared here.
const SOME_NODES: usize = 10;

/// A pod on a node.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resident<'a> {
    pub(super) pod: BoundPod<'a>,
    /// `None` for a new pod.
    pub(super) existing: Option<&'a Pod>,
    /// The subject that counts it, if one does.
    pub(super) owner: Option<usize>,
}

impl Resident<'_> {
    /// A pod that has not started counts as starting now.
    fn started(&self) -> Timestamp {
        self.existing
            .and_then(|pod| pod.start_time)
            .unwrap_or(Timestamp::MAX)
    }

    /// `MoreImportantPod`: the most important sorts first.
    fn importance(&self) -> (Reverse<i32>, Timestamp) {
        (Reverse(self.pod.priority()), self.started())
    }

    pub(super) fn is(&self, pod: BoundPod<'_>) -> bool {
        ptr::eq(self.pod.name, pod.name) && self.pod.ordinal == pod.ordinal
    }
}

/// The pods that one node would lose.
pub(super) struct Victims<'a> {
    pub(super) node: usize,
    pub(super) pods: Vec<Resident<'a>>,
    pub(super) over_budget: usize,
}

impl Victims<'_> {
    /// `pickOneNodeForPreemption`: the least is chosen.
    fn cost(&self) -> impl Ord + use<> {
        let first = self.pods.iter().map(Resident::importance).min();
        let priorities: i64 = (self
            .pods
            .iter()
            .map(|own| i64::from(own.pod.priority()) - i64::from(i32::MIN)))
        .sum();
        (
            self.over_budget,
            first.map(|(priority, _)| priority.0),
            priorities,
            self.pods.len(),
            Reverse(first.map(|(_, started)| started)),
        )
    }
}

/// What preemption knows besides the state.
pub(super) struct Preemptor<'a> {
    /// By host.
    pub(super) residents: Vec<Vec<Resident<'a>>>,
    /// The least priority of any pod.
    lowest: i32,
    /// How many pods each budget has lost in this play.
    disrupted: HashMap<*const Budget, usize>,
    /// Where the search of a large cluster goes on.
    cursor: usize,
}

impl<'a> Preemptor<'a> {
    /// `None` if no subject outranks any pod.
    pub(super) fn new(snapshot: &'a Snapshot, subjects: &[Subject<'a>]) -> Option<Self> {
        let (pods, wanting) = (
            snapshot.pods().map(BoundPod::from),
            subjects.iter().map(|own| own.pod()),
        );
        let lowest = pods
            .chain(wanting.clone())
            .map(|pod| pod.priority())
            .min()?;
        wanting
            .map(|pod| pod.priority())
            .max()
            .filter(|highest| *highest > lowest)?;
        let mut owners = vec![None; snapshot.pods.len()];
        for (index, subject) in subjects.iter().enumerate() {
            if let Subject::Workload(workload) = subject {
                (workload.pods.iter().chain(&workload.old_pods))
                    .for_each(|pod| owners[*pod] = Some(index));
            }
        }
        let by_name: HashMap<_, usize> = snapshot
            .hosts
            .iter()
            .map(|host| &host.node.name)
            .zip(0..)
            .collect();
        let mut residents = vec![Vec::new(); snapshot.hosts.len()];
        for (pod, owner) in snapshot.pods().zip(owners).filter(|(pod, _)| !pod.finished) {
            if let Some(node) = pod.node().and_then(|name| by_name.get(name).copied()) {
                residents[node].push(Resident {
                    pod: pod.into(),
                    existing: Some(pod),
                    owner,
                });
            }
        }
        Some(Self {
            residents,
            lowest,
            disrupted: HashMap::default(),
            cursor: 0,
        })
    }

    pub(super) fn reset(&mut self) {
        (self.disrupted, self.cursor) = (HashMap::default(), 0);
    }

    /// The best node's victims, which the caller must then remove. `work` counts the nodes tried.
    pub(super) fn choose(
        &mut self,
        state: &mut ClusterState<'a>,
        next: &NextPod<'a>,
        ties: &mut Ties,
        work: &mut usize,
    ) -> Option<Victims<'a>> {
        if next.pod.spec.never_preempts || next.pod.priority() <= self.lowest {
            return None;
        }
        let fit = next.fit(state);
        let hopeful = fit.without(|reason| !reason.is_resolvable());
        // Where only room is lacking, only room need be looked at again.
        let for_room = fit.without(|reason| {
            !matches!(
                reason,
                FailureReason::Insufficient(..) | FailureReason::TooManyPods
            )
        });
        drop(fit);
        let enough = if hopeful.count_ones(..) <= ALL_NODES_UP_TO {
            ALL_NODES_UP_TO
        } else {
            SOME_NODES
        };
        let (mut found, demand): (Vec<Victims<'a>>, _) = (Vec::new(), next.pod.spec.demand());
        for node in round_from(&hopeful, self.cursor) {
            let fits = |state: &ClusterState<'a>| {
                state.has_room(node, &demand)
                    && (for_room.contains(node) && next.is_node_local(state)
                        || next.fit(state).feasible().contains(node))
            };
            found.extend(self.victims_on(state, node, next.pod.priority(), &fits, ties));
            *work += 1;
            if found.len() >= enough && found.iter().any(|own| own.over_budget == 0)
                || found.len() >= ALL_NODES_UP_TO
            {
                self.cursor = node + 1;
                break;
            }
        }
        let least = found.iter().map(Victims::cost).min()?;
        found.retain(|own| own.cost() == least);
        let chosen = found.swap_remove(ties.choose(found.len()));
        for budget in chosen
            .pods
            .iter()
            .flat_map(|victim| budgets_of(state.snapshot, victim.pod))
        {
            *self.disrupted.entry(budget).or_default() += 1;
        }
        Some(chosen)
    }

    /// `SelectVictimsOnNode`: takes all of a lower priority away, and gives back as many as can stay.
    fn victims_on(
        &self,
        state: &mut ClusterState<'a>,
        node: usize,
        priority: i32,
        fits: &dyn Fn(&ClusterState<'a>) -> bool,
        ties: &mut Ties,
    ) -> Option<Victims<'a>> {
        let mut lower: Vec<_> = (self.residents[node].iter().copied())
            .filter(|own| own.pod.priority() < priority)
            .collect();
        lower
            .iter()
            .for_each(|own| _ = state.remove_pod(own.pod, node));
        if lower.is_empty() || !fits(state) {
            lower.iter().for_each(|own| state.add_pod(own.pod, node));
            return None;
        }
        lower.sort_by_key(|own| {
            (
                own.importance(),
                own.pod.namespace,
                own.pod.name,
                own.pod.ordinal,
            )
        });
        for equals in lower.chunk_by_mut(|a, b| a.importance() == b.importance()) {
            if equals
                .iter()
                .any(|own| !ptr::eq(own.pod.spec, equals[0].pod.spec))
            {
                (1..equals.len()).for_each(|at| equals.swap(at, at - ties.choose(at + 1)));
            }
        }
        let mut taken = HashMap::default();
        let (protected, others): (Vec<_>, Vec<_>) = lower.into_iter().partition(|own| {
            let over = budgets_of(state.snapshot, own.pod).filter(|budget| {
                let key = ptr::from_ref(*budget);
                let count = taken
                    .entry(key)
                    .or_insert_with(|| self.disrupted.get(&key).copied().unwrap_or(0));
                *count += 1;
                *count > budget.allowed()
            });
            over.count() > 0
        });
        let mut victims = Victims {
            node,
            pods: Vec::new(),
            over_budget: 0,
        };
        for (index, own) in protected.iter().chain(&others).enumerate() {
            state.add_pod(own.pod, node);
            if !fits(state) {
                state.remove_pod(own.pod, node);
                victims.pods.push(*own);
                victims.over_budget += usize::from(index < protected.len());
            }
        }
        victims
            .pods
            .iter()
            .for_each(|own| state.add_pod(own.pod, node));
        Some(victims)
    }
}

/// Unlike the Eviction API, preemption takes an empty selector to match no pod.
fn budgets_of<'a>(snapshot: &'a Snapshot, pod: BoundPod<'a>) -> impl Iterator<Item = &'a Budget> {
    let covers = move |budget: &&Budget| {
        budget
            .selector()
            .is_some_and(|own| !own.is_empty() && own.matches(pod.labels))
    };
    snapshot.budgets.within(pod.namespace).filter(covers)
}
