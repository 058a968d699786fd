//! Compares two simulations.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use taintgate_model::{
    Str,
    dedicated::{DedicatedPool, Membership},
    object::{Kind, ObjectId, Placed, Workload},
    text::{some_among, some_of},
    unseen,
};
use taintgate_scheduler::{FailureReason, Fit, NodeSet};

use crate::{
    changes::{
        report::{Change, Changes, Regression},
        reservation::weakened_pools,
        successor::Succession,
    },
    dedicated::{hosts_of, reach},
    forecast::{Obstacle, ReplicaCount, pods_of_no_workload},
    gated::GatedSnapshot,
    simulate::{Ending, SimulatedWorkload, Simulation, simulate, simulate_without},
};

/// One revision, played forward.
struct Side<'a> {
    snapshot: &'a GatedSnapshot,
    simulation: Simulation<'a>,
    /// For each host, the other side's of the same name.
    twins: Vec<Option<usize>>,
}

struct Comparison<'a> {
    old: Side<'a>,
    new: Side<'a>,
    /// Each dedicated pool, with its hosts before and now.
    pools: Vec<(&'a DedicatedPool, NodeSet, NodeSet)>,
}

/// What becomes different. With `namespace`, only that namespace's workloads are reported.
pub fn compare(
    old: &GatedSnapshot,
    new: &GatedSnapshot,
    succession: Succession,
    namespace: Option<&str>,
) -> Changes {
    let twins = |of: &GatedSnapshot, other: &GatedSnapshot| {
        of.hosts
            .iter()
            .map(|host| other.host_index(&host.node.name))
            .collect()
    };
    let (before, after) = (
        Side {
            snapshot: old,
            simulation: simulate(old, namespace),
            twins: twins(old, new),
        },
        Side {
            snapshot: new,
            simulation: simulate_without(new, namespace, &succession.displaced),
            twins: twins(new, old),
        },
    );
    // A pool whose policies the change deletes is still meant for its team.
    let pools: BTreeMap<_, _> = (old.dedicated_pools.iter().chain(&new.dedicated_pools))
        .map(|pool| (&pool.name, pool))
        .collect();
    let pools = pools.into_values().map(|pool| {
        (
            pool,
            hosts_of(pool, &before.simulation.state),
            hosts_of(pool, &after.simulation.state),
        )
    });
    let comparison = Comparison {
        pools: pools.collect(),
        old: before,
        new: after,
    };

    let mut pairs: BTreeMap<_, [Option<&SimulatedWorkload<'_>>; 2]> = BTreeMap::new();
    for (index, side) in [&comparison.old, &comparison.new].into_iter().enumerate() {
        for simulated in &side.simulation.workloads {
            let (namespace, name, kind) = simulated.workload.key();
            let id = ObjectId {
                kind,
                namespace: namespace.clone(),
                name: name.clone(),
            };
            pairs.entry((namespace, name, kind)).or_default()[index] =
                Some(simulated).filter(|_| index == 0 || !succession.deleted.contains(&id));
        }
    }
    let (mut changes, mut doubts) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for [before, after] in pairs.values() {
        let change = comparison.of_workload(*before, *after);
        // What was not checked matters where something has changed.
        let is_touched = |own: &&SimulatedWorkload<'_>| {
            change.is_some()
                || before.is_none_or(|before| before.workload.spec != own.workload.spec)
        };
        if let Some(own) = after.filter(is_touched) {
            (own.unchecked.reasons().into_iter())
                .for_each(|reason| doubts.entry(reason).or_default().push(&own.workload.name));
        }
        changes.extend(change);
    }
    changes.extend(comparison.displaced_orphans(&succession.displaced, namespace));
    changes.sort_by_key(|change| change.worse.is_none());

    let (was, is) = (&comparison.old.simulation, &comparison.new.simulation);
    let evicted: HashSet<_> = was
        .evictions
        .iter()
        .map(|pod| (&pod.namespace, &pod.name))
        .collect();
    let evictions: Vec<_> = (is
        .evictions
        .iter()
        .filter(|pod| !evicted.contains(&(&pod.namespace, &pod.name))))
    .cloned()
    .collect();
    let endings: HashMap<_, _> = was
        .gates
        .iter()
        .map(|own| ((&own.gate, &own.node), own.outcome))
        .collect();
    let mut gates: Vec<_> = (is.gates.iter().filter(|own| {
        *endings
            .get(&(&own.gate, &own.node))
            .unwrap_or(&Ending::Opens)
            != own.outcome
    }))
    .cloned()
    .collect();
    gates.sort_by_key(|own| own.outcome);

    let mut unchecked = succession.unchecked;
    unchecked.extend(unseen::notes(&new.unseen));
    unchecked.extend(new.unchecked().iter().map(ToString::to_string));
    unchecked.extend(
        doubts
            .into_iter()
            .map(|(reason, names)| format!("{reason}, for {}", some_of(&names))),
    );
    let weakened_pools = weakened_pools(old, new);
    Changes {
        worse: changes.iter().any(|own| own.worse.is_some())
            || weakened_pools.iter().any(|own| own.worse)
            || !evictions.is_empty()
            || gates.iter().any(|own| own.outcome == Ending::Deadlock),
        old_problems: (pairs.values())
            .filter(|pair| {
                pair.iter()
                    .all(|own| own.is_some_and(|own| own.unschedulable))
            })
            .count(),
        changes,
        evictions,
        gates,
        weakened_pools,
        unchecked,
    }
}

impl<'a> Side<'a> {
    fn fit<'s>(&'s self, simulated: Option<&'s SimulatedWorkload<'a>>) -> Option<Fit<'s>> {
        simulated.map(|own| self.simulation.state.fit(&own.workload))
    }

    /// The hosts that take the pod here, and not on the other side.
    fn only_here(&self, here: Option<&Fit<'_>>, there: Option<&Fit<'_>>) -> Vec<usize> {
        let is_there = |host: &usize| {
            there
                .zip(self.twins[*host])
                .is_some_and(|(fit, twin)| fit.feasible().contains(twin))
        };
        here.into_iter()
            .flat_map(|fit| fit.feasible().ones())
            .filter(|host| !is_there(host))
            .collect()
    }

    fn names(&self, hosts: &[usize]) -> Vec<Str> {
        hosts
            .iter()
            .map(|host| self.simulation.state.name(*host).clone())
            .collect()
    }

    fn reach(&self, workload: &Workload, pool: &DedicatedPool) -> NodeSet {
        reach(self.snapshot, &self.simulation.state, workload, pool)
    }
}

impl<'a> Comparison<'a> {
    /// `None` if the change does nothing to it.
    fn of_workload(
        &self,
        before: Option<&SimulatedWorkload<'a>>,
        after: Option<&SimulatedWorkload<'a>>,
    ) -> Option<Change> {
        let (old_fit, new_fit) = (self.old.fit(before), self.new.fit(after));
        let (lost, gained) = (
            self.old.only_here(old_fit.as_ref(), new_fit.as_ref()),
            self.new.only_here(new_fit.as_ref(), old_fit.as_ref()),
        );
        let workload = &after.or(before)?.workload;
        let mut change = Change {
            kind: workload.kind.name(),
            namespace: workload.namespace.clone(),
            name: workload.name.clone(),
            gained: self.new.names(&gained),
            lost: self.old.names(&lost),
            before: before.map(|own| own.replicas),
            after: after.map(|own| own.replicas),
            ..Change::default()
        };
        if let Some((after, fit)) = after.zip(new_fit.as_ref()) {
            let still_there: Vec<_> = lost
                .iter()
                .filter_map(|host| self.old.twins[*host])
                .collect();
            let in_the_way = || self.obstacle(after, fit, &still_there);
            (change.worse, change.reason) = match regression(
                before,
                after,
                fit,
                !lost.is_empty(),
                !still_there.is_empty(),
            ) {
                Some(worse) => (Some(worse), in_the_way()),
                None => match self.entry(before, &after.workload) {
                    Some(how) => (Some(Regression::EntersReservedPool), Some(how)),
                    None => (
                        None,
                        (change.is_shorter() || !still_there.is_empty())
                            .then(in_the_way)
                            .flatten(),
                    ),
                },
            };
        }
        (change.worse.is_some()
            || change.before != change.after
            || !lost.is_empty()
            || !gained.is_empty())
        .then_some(change)
    }

    /// What keeps it off the hosts that it has lost or, if it has lost none, what stops its pods.
    fn obstacle(
        &self,
        simulated: &SimulatedWorkload<'_>,
        fit: &Fit<'_>,
        lost: &[usize],
    ) -> Option<String> {
        if let Some(why) = &simulated.workload.spec.inadmissible {
            return Some(FailureReason::Inadmissible(why.clone()).to_string());
        }
        let on_lost = lost.first().map(|host| {
            Obstacle::new(
                fit,
                fit.on(*host),
                &fit.exactly_like(*host) & &self.new.simulation.state.set_of(lost.iter().copied()),
            )
        });
        let obstacle = on_lost
            .or_else(|| simulated.obstacle.clone())
            .or_else(|| Obstacle::of(fit))?;
        let state = &self.new.simulation.state;
        Some(match obstacle.at_creation() {
            Some(_) => obstacle.reasons(),
            None => format!(
                "on {}: {}",
                some_among(
                    obstacle.nodes.ones().map(|host| state.name(host)),
                    obstacle.nodes.count_ones(..)
                ),
                obstacle.reasons()
            ),
        })
    }

    /// The pool that an outsider can reach only now, in words.
    fn entry(&self, before: Option<&SimulatedWorkload<'_>>, workload: &Workload) -> Option<String> {
        let foreign = self
            .pools
            .iter()
            .filter(|(pool, ..)| pool.membership(&workload.namespace) == Membership::Outsider);
        let mut entered = foreign.filter_map(|(pool, old_hosts, new_hosts)| {
            let reached = &self.new.reach(workload, pool) & new_hosts;
            let had = before
                .filter(|_| !reached.is_clear())
                .map(|own| &self.old.reach(&own.workload, pool) & old_hosts);
            had.is_none_or(|had| had.is_clear())
                .then_some((pool, reached))
                .filter(|(_, reached)| !reached.is_clear())
        });
        let (pool, reached) = entered.next()?;
        let names = reached
            .ones()
            .map(|host| self.new.simulation.state.name(host));
        Some(format!(
            "it can now run on {}, and the pool {} is reserved for {}",
            some_among(names, reached.count_ones(..)),
            pool.name,
            some_of(&pool.namespaces)
        ))
    }

    /// The displaced pods that no workload speaks for, and that would not run again.
    fn displaced_orphans(&self, displaced: &[usize], namespace: Option<&str>) -> Vec<Change> {
        let Side {
            snapshot,
            simulation,
            ..
        } = &self.new;
        let displaced: BTreeSet<_> = displaced
            .iter()
            .map(|pod| snapshot.pods[*pod].id())
            .collect();
        let orphans = pods_of_no_workload(snapshot)
            .filter(|pod| !displaced.is_empty() && displaced.contains(&pod.id()));
        let shown = orphans.filter(|pod| {
            pod.placed != Placed::Static
                && !pod.state.terminating
                && namespace.is_none_or(|own| pod.state.namespace == own)
        });
        let stranded = shown.filter_map(|pod| {
            let next = Workload {
                spec: pod.spec.clone(),
                stored: false,
                ..Workload::of_pod(pod)
            };
            let fate = match &pod.controller {
                None => "no controller would recreate it",
                Some(_) if simulation.state.fit(&next).feasible().is_clear() => {
                    "no other node would take a pod like it"
                }
                Some(_) => return None,
            };
            let count = |placed| {
                Some(ReplicaCount {
                    wanted: 1,
                    placed,
                    range: None,
                })
            };
            Some(Change {
                kind: Kind::Pod.name(),
                namespace: pod.state.namespace.clone(),
                name: pod.state.name.clone(),
                gained: Vec::new(),
                lost: vec![pod.state.node.clone()],
                before: count(1),
                after: count(0),
                worse: Some(Regression::NowhereToRun),
                reason: Some(format!(
                    "the change to its node's pool takes {} from it, and {fate}",
                    pod.state.node
                )),
            })
        });
        stranded.collect()
    }
}

fn regression(
    before: Option<&SimulatedWorkload<'_>>,
    after: &SimulatedWorkload<'_>,
    fit: &Fit<'_>,
    lost_any: bool,
    lost_one_that_stays: bool,
) -> Option<Regression> {
    let count = after.replicas;
    let has_fewer =
        before.is_some_and(|own| count.is_short() && count.fewest() < own.replicas.fewest());
    // A rollout that frees the room that it needs has a place, though one more pod has none.
    let rolls_out = !count.is_short() && count.placed > after.bound;
    let is_hopeless = after.unschedulable && before.is_none_or(|own| !own.unschedulable);
    let wants_more =
        before.is_some_and(|own| own.replicas.wanted < count.wanted && count.placed > 0);
    let is_refused = |own: &SimulatedWorkload<'_>| own.workload.spec.inadmissible.is_some();
    if is_refused(after) && !before.is_some_and(is_refused) {
        Some(Regression::NowhereToRun)
    } else if after.workload.acts_as() == Kind::DaemonSet && lost_one_that_stays {
        Some(Regression::LosesNodes)
    } else if fit.feasible().is_clear()
        && !rolls_out
        && (lost_any && after.workload.daemon_set.is_none() || is_hopeless && !wants_more)
    {
        Some(Regression::NowhereToRun)
    } else {
        (has_fewer || is_hopeless && !wants_more).then_some(Regression::LosesReplicas)
    }
}
