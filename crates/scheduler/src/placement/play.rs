//! The API server's and the scheduler's part: creating, binding and deleting one pod at a time,
//! in a way that can be undone.

use std::{collections::VecDeque, mem, ptr};

use foldhash::{HashMap, HashSet};
use taintgate_model::{
    Str,
    object::{Kind, Pod, PodSpec, Workload},
};

use crate::{
    filter::{Doubt, Placer},
    node_set::{NodeSet, round_from},
    placement::{
        preemption::{Preemptor, Resident},
        subject::{NextPod, Preemption, Replicas, Subject, needs_others},
    },
    scores::Scores,
    state::{ClusterState, pods::BoundPod, quota::Usage},
    ties::Ties,
};

/// The scheduler scores every feasible node up to this many, and beyond that only some, in rotation.
const SCORED_NODES: usize = 100;
/// How many are scored here when there are more.
const SAMPLED_NODES: usize = 16;
/// Twice what Kubernetes supports in one cluster.
pub(super) const MOST_NEW_PODS: usize = 300_000;

/// What ends a turn early, since a pod that is ahead in the queue could then be bound.
#[derive(Clone, Copy, Default)]
pub(super) struct GivesWay {
    pub(super) after_binding: bool,
    pub(super) after_deletion: bool,
    /// A pod that has preempted keeps the room only from those of no higher a priority.
    pub(super) before_binding_on_victims: bool,
}

/// Where a pod ends up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Landing {
    Nowhere,
    Node,
    /// On a host of no known size, that would take any number like it.
    Unbounded,
}

/// What the filters said of the last pod. It holds for the next if [`NextPod::is_node_local`].
struct Feasible<'a> {
    spec: &'a PodSpec,
    /// The nodes, how many they are, and the pools.
    nodes: NodeSet,
    count: usize,
    pools: NodeSet,
    doubts: Vec<(&'static str, Doubt)>,
    demand: Vec<(Str, i64)>,
}

pub(super) struct Play<'s, 'a> {
    pub(super) state: &'s mut ClusterState<'a>,
    pub(super) ties: Ties,
    preemptor: Option<Preemptor<'a>>,
    /// Each pod that was put on a node, or with `false` taken off.
    journal: Vec<(Resident<'a>, usize, bool)>,
    /// The pods of the snapshot's that have gone.
    deleted: HashSet<*const Pod>,
    /// The subject whose turn it is, and what has come of that so far.
    turn: Option<(usize, Subject<'a>)>,
    pub(super) report: Replicas<'a>,
    /// The pods that have been preempted in this turn, and their hosts.
    pub(super) victims: Vec<(Resident<'a>, usize)>,
    /// `None` if this turn is played to its end.
    pub(super) gives_way: Option<GivesWay>,
    /// Whether it has been cut short, so that no more pods are scheduled in it.
    pub(super) is_giving_way: bool,
    /// By subject, the node where its next pod has preempted before it gave way.
    pub(super) nominations: HashMap<usize, usize>,
    feasible: Option<Feasible<'a>>,
    scores: Option<Scores>,
    pub(super) cursor: usize,
    /// How many more pods may be bound.
    pub(super) allowance: usize,
    /// How many pods have been deleted, which may have made room for any other.
    pub(super) deletions: usize,
    /// A measure of the time taken, over all plays.
    pub(super) work: usize,
    /// Whether a pod had more nodes than were scored.
    pub(super) sampled: bool,
    /// Whether all feasible nodes count as tied.
    pub(super) ignores_scores: bool,
}

impl<'s, 'a> Play<'s, 'a> {
    pub(super) fn new(state: &'s mut ClusterState<'a>, subjects: &[Subject<'a>]) -> Self {
        Self {
            preemptor: Preemptor::new(state.snapshot, subjects),
            state,
            ties: Ties::default(),
            journal: Vec::new(),
            deleted: HashSet::default(),
            turn: None,
            report: Replicas::default(),
            victims: Vec::new(),
            gives_way: None,
            is_giving_way: false,
            nominations: HashMap::default(),
            feasible: None,
            scores: None,
            cursor: 0,
            allowance: MOST_NEW_PODS,
            deletions: 0,
            work: 0,
            sampled: false,
            ignores_scores: false,
        }
    }

    pub(super) fn turn_to(&mut self, index: usize, subject: Subject<'a>) {
        (self.turn, self.feasible, self.scores) = (Some((index, subject)), None, None);
        self.ties.turn_to(index);
    }

    /// Leaves the state as it was found.
    pub(super) fn undo(&mut self) {
        self.state.reset_reservations();
        for (resident, node, added) in mem::take(&mut self.journal).into_iter().rev() {
            self.apply(resident, node, !added);
        }
        (self.deleted, self.nominations) = (HashSet::default(), HashMap::default());
        self.preemptor.iter_mut().for_each(Preemptor::reset);
        (self.cursor, self.allowance, self.deletions) = (0, MOST_NEW_PODS, 0);
    }

    /// `None` if there was no such pod to take off.
    fn apply(&mut self, resident: Resident<'a>, node: usize, add: bool) -> Option<Resident<'a>> {
        let residents = self.preemptor.as_mut().map(|own| &mut own.residents[node]);
        if add {
            self.state.add_pod(resident.pod, node);
            residents.into_iter().for_each(|all| all.push(resident));
            return Some(resident);
        }
        let removed = match residents {
            Some(all) => all.swap_remove(all.iter().rposition(|own| own.is(resident.pod))?),
            None => resident,
        };
        self.state.remove_pod(resident.pod, node).then_some(removed)
    }

    fn record(&mut self, resident: Resident<'a>, node: usize, add: bool) -> bool {
        let done = self.apply(resident, node, add);
        self.journal
            .extend(done.map(|resident| (resident, node, add)));
        // Only a pod with claims of its own differs from its siblings.
        let ordinal = resident
            .pod
            .ordinal
            .filter(|_| !resident.pod.spec.volumes.is_empty());
        self.ties
            .note((ptr::from_ref(resident.pod.name).addr(), ordinal, node, add));
        done.is_some()
    }

    pub(super) fn evict(&mut self, resident: Resident<'a>, node: Option<usize>) {
        let pod = resident.pod;
        if resident
            .existing
            .is_some_and(|own| !self.deleted.insert(own))
        {
            return;
        }
        if node.is_none_or(|node| self.record(resident, node, false)) {
            self.state
                .quotas
                .charge(pod.namespace, || Usage::of_pod(pod.spec), -1);
            if self.state.resource_claims.concern(pod.spec) {
                self.state.delete_resource_claims(pod, node);
            }
        }
        (self.feasible, self.scores) = (None, None);
        self.deletions += 1;
    }

    /// Deletes a pod of the snapshot's, bound or not.
    pub(super) fn delete(&mut self, pod: &'a Pod) {
        let node = pod
            .node()
            .and_then(|name| self.state.snapshot.host_index(name));
        self.evict(
            Resident {
                pod: pod.into(),
                existing: Some(pod),
                owner: None,
            },
            node,
        );
        self.is_giving_way |= self.gives_way.is_some_and(|own| own.after_deletion);
    }

    /// Asks the API server for so many such pods, and returns how many it accepts.
    pub(super) fn create(&mut self, pod: BoundPod<'a>, count: usize) -> usize {
        #[cfg(feature = "leave-out-filters")]
        if crate::left_out::is_left_out("Admission") {
            return count;
        }
        let usage = || Usage::of_pod(pod.spec);
        let room = match self.state.quotas.tightest(pod.namespace, usage) {
            Ok(limit) if pod.spec.inadmissible.is_none() => {
                limit.map_or(count, |limit| limit.room().min(count))
            }
            _ => 0,
        };
        self.state.quotas.charge(pod.namespace, usage, room as i64);
        room
    }

    pub(super) fn create_claims(&mut self, pod: BoundPod<'a>) -> bool {
        pod.spec.volumes.is_empty() || self.state.create_claims(pod, &mut self.ties)
    }

    /// Makes the claims of these new pods, which use quota even if the pods get no node.
    pub(super) fn create_own_claims(
        &mut self,
        workload: &'a Workload,
        ordinals: impl Iterator<Item = usize>,
    ) {
        let spec = &workload.spec;
        if spec.volumes.is_empty() && spec.resource_claims.is_empty()
            || !self.state.quotas.has_any(&workload.namespace)
        {
            return;
        }
        let mut left: VecDeque<_> = ordinals.take(self.allowance).collect();
        // A DaemonSet's pods are not alike, so it matters which of them comes too late.
        let rivals = |left: usize| {
            if workload.daemon_set.is_some() {
                left
            } else {
                1
            }
        };
        while let Some(ordinal) = left.swap_remove_front(self.ties.choose(rivals(left.len()))) {
            let pod = NextPod::new(workload, ordinal, true).pod;
            self.create_claims(pod);
            self.state.create_resource_claims(pod);
        }
    }

    /// One scheduling cycle. A node with room is preferred to preemption, and that to a pool's new node.
    pub(super) fn schedule(&mut self, next: &NextPod<'a>) -> Landing {
        if self.is_giving_way {
            return Landing::Nowhere;
        }
        if self.allowance == 0 {
            self.report.unchecked.note(
                "Limit",
                format!("no more than {MOST_NEW_PODS} new pods are placed"),
            );
            return Landing::Nowhere;
        }
        self.work += 1;
        self.create_claims(next.pod);
        self.state.create_resource_claims(next.pod);
        let (turn, deletions) = (self.turn.map_or(0, |(index, _)| index), self.deletions);
        let nominated = (self.nominations.remove(&turn))
            .or_else(|| self.state.snapshot.host_index(next.nominated?));
        nominated
            .into_iter()
            .for_each(|node| self.await_victims(next, node));
        let mut feasible = self.filter(next);
        let wanted = (next.pinned).or(nominated.filter(|node| feasible.nodes.contains(*node)));
        let found = match wanted {
            Some(node) => feasible.nodes.contains(node).then_some(node),
            None => self.best(next, &feasible.nodes, feasible.count),
        };
        let found =
            (found.or_else(|| self.preempt(next, &mut feasible))).or_else(|| match wanted {
                Some(pool) => feasible.pools.contains(pool).then_some(pool),
                None => self.best(next, &feasible.pools, feasible.pools.count_ones(..)),
            });
        // A DaemonSet's pod needs no pool to grow; it only comes with each node that does.
        if next.pinned.is_some() && found.is_some_and(|node| self.state.pools.contains(node)) {
            self.feasible = Some(feasible);
            self.allowance -= 1;
            return Landing::Node;
        }
        for (plugin, Doubt { on, reason }) in &feasible.doubts {
            if on
                .as_ref()
                .is_none_or(|on| found.is_some_and(|node| on.contains(node)))
            {
                self.report.unchecked.note(plugin, reason.clone());
            }
        }
        let Some(node) = found else {
            // It is ahead of its workload's other pods.
            if let Some(own) = &mut self.gives_way {
                own.after_binding |= needs_others(next.pod.spec);
                own.after_deletion |= !next.is_node_local(self.state);
            }
            self.feasible = Some(feasible);
            return Landing::Nowhere;
        };
        let (gives_way, has_victims) = (
            self.gives_way.unwrap_or_default(),
            deletions < self.deletions,
        );
        self.is_giving_way = gives_way.after_binding || has_victims && gives_way.after_deletion;
        if has_victims && gives_way.before_binding_on_victims {
            self.nominations.insert(turn, node);
            return Landing::Nowhere;
        }
        self.allowance -= 1;
        self.report.nodes.insert(node);
        if self.state.pools.contains(node) {
            self.report.unchecked.note(
                "NodePool",
                format!("{} would have to grow", self.state.name(node)),
            );
            return if next.pod.spec.volumes.is_empty() {
                Landing::Unbounded
            } else {
                Landing::Node
            };
        }
        self.bind(next, node);
        let has_ports = !next.pod.spec.host_ports.is_empty();
        if feasible.nodes.contains(node)
            && (has_ports || !self.state.has_room(node, &feasible.demand))
        {
            feasible.nodes.remove(node);
            feasible.count -= 1;
        }
        self.feasible = Some(feasible);
        match self.state.sized.contains(node) || has_ports || !next.is_node_local(self.state) {
            true => Landing::Node,
            false => Landing::Unbounded,
        }
    }

    fn filter(&mut self, next: &NextPod<'a>) -> Feasible<'a> {
        let kept = self
            .feasible
            .take()
            .filter(|own| ptr::eq(own.spec, next.pod.spec) && next.is_node_local(self.state));
        kept.unwrap_or_else(|| {
            let mut candidate = next.candidate(self.state);
            // One answer serves all of a DaemonSet's nodes, unless its spread is over just its own.
            let is_spread = |node: &usize| {
                !next.pod.spec.spread.is_empty() && !self.state.pools.contains(*node)
            };
            candidate.pinned = next.pinned.filter(is_spread);
            let fit = candidate.fit();
            let nodes = self.state.without_pools(fit.feasible().clone());
            Feasible {
                spec: next.pod.spec,
                count: nodes.count_ones(..),
                nodes,
                pools: fit.feasible() & &self.state.pools,
                doubts: fit.doubts,
                demand: next.pod.spec.demand(),
            }
        })
    }

    fn best(&mut self, next: &NextPod<'a>, nodes: &NodeSet, count: usize) -> Option<usize> {
        self.report.is_tight = count <= 1;
        if count <= 1 {
            return nodes.minimum();
        }
        if self.ignores_scores {
            return nodes.ones().nth(self.ties.choose(count));
        }
        let sampled = count > SCORED_NODES;
        let scored: Vec<_> = round_from(nodes, self.cursor)
            .take(if sampled { SAMPLED_NODES } else { count })
            .collect();
        if sampled {
            (self.cursor, self.sampled) = (scored[SAMPLED_NODES - 1] + 1, true);
        }
        // A Pending pod is spread as its workload's new ones are.
        let template: &Workload = match self.turn {
            Some((_, Subject::Workload(workload))) => workload,
            _ => &next.workload,
        };
        let scores = self.scores.get_or_insert_with(|| {
            let mut candidate = next.candidate(self.state);
            candidate.workload = template;
            Scores::new(&candidate)
        });
        let best = scores.best(self.state, scored);
        best.get(self.ties.choose(best.len())).copied()
    }

    fn bind(&mut self, next: &NextPod<'a>, node: usize) {
        if !next.pod.spec.volumes.is_empty() {
            self.ties.turn_to(node);
            (self.state).bind_claims(next.pod, node, &mut self.ties, &mut self.report.unchecked);
        }
        let is_scheduled = next.pod.spec.placement.node_name.is_empty();
        if is_scheduled && self.state.resource_claims.concern(next.pod.spec) {
            self.ties.turn_to(node);
            (self.state).allocate_devices(
                next.pod,
                node,
                &mut self.ties,
                &mut self.report.unchecked,
            );
        }
        let owner = self.turn.map(|(index, _)| index);
        self.record(
            Resident {
                pod: next.pod,
                existing: None,
                owner,
            },
            node,
            true,
        );
        self.scores
            .iter_mut()
            .for_each(|scores| scores.add_pod(node));
    }

    /// A pod that has preempted waits for its victims to finish terminating.
    fn await_victims(&mut self, next: &NextPod<'a>, node: usize) {
        let residents = self.preemptor.iter().flat_map(|own| &own.residents[node]);
        let leaving =
            residents.filter(|own| own.pod.terminating && own.pod.priority() < next.pod.priority());
        let leaving: Vec<_> = leaving.copied().collect();
        if !leaving.is_empty() {
            self.remove_victims(node, leaving, 0);
        }
    }

    fn preempt(&mut self, next: &NextPod<'a>, feasible: &mut Feasible<'a>) -> Option<usize> {
        let preemptor = self
            .preemptor
            .as_mut()
            .filter(|_| next.candidate(self.state).placer == Placer::Scheduler)?;
        let victims = preemptor.choose(self.state, next, &mut self.ties, &mut self.work)?;
        for why in self
            .state
            .snapshot
            .gaps(Kind::PodDisruptionBudget, next.pod.namespace)
        {
            self.report.unchecked.note("DefaultPreemption", why);
        }
        let node = victims.node;
        self.remove_victims(node, victims.pods, victims.over_budget);
        // A victim may have kept the pod off other nodes too.
        *feasible = self.filter(next);
        Some(node)
    }

    fn remove_victims(&mut self, node: usize, pods: Vec<Resident<'a>>, over_budget: usize) {
        let mut victims: Vec<_> = (pods
            .iter()
            .map(|own| format!("{}/{}", own.pod.namespace, own.pod.pod_name())))
        .collect();
        victims.sort();
        self.report.preempts.push(Preemption {
            node,
            victims,
            over_budget,
        });
        for victim in pods {
            self.evict(victim, Some(node));
            self.victims.push((victim, node));
        }
    }
}
