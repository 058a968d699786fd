//! Plays a drain in many orders, and says what that comes to.

use std::{
    collections::{BTreeSet, HashMap},
    ops::ControlFlow,
    ptr,
};

use taintgate_model::{Str, object::Pod};
use taintgate_scheduler::{ClusterState, Rehearsal, Replacement, Search};

use crate::drain::{
    bounds::{has_room_to_spare, lacking_in_all},
    movers::Movers,
    rehearse::{Ending, Order, Stage, rehearse},
    report::Verdict,
};

/// The most pods for which it is tried whether the verdict rests on the scheduler's scores.
const MOST_WITHOUT_SCORES: usize = 200;
const RESTS_ON_SCORES: &str = "every pod is placed only if the scheduler scores nodes as predicted; images on the nodes, Services and a custom scheduler profile are not modelled, and could strand one";

/// What all the plays of a drain add up to.
pub(super) struct Forecast<'a> {
    pub(super) verdict: Verdict,
    pub(super) basis: String,
    /// The first play that places every pod, or else the first of all.
    pub(super) likely: Ending<'a>,
    /// One that does not, if `likely` does.
    pub(super) unlucky: Option<Ending<'a>>,
    /// The workloads that have downtime in any play.
    pub(super) down: BTreeSet<usize>,
    pub(super) pools: BTreeSet<Str>,
    pub(super) unchecked: Vec<String>,
}

impl Ending<'_> {
    fn is_good(&self) -> bool {
        self.stranded.is_empty() && self.used_up.is_empty()
    }
}

/// The Pending pods that would have a node once the movers have gone.
fn rivals<'a>(
    rehearsal: &mut Rehearsal<'_, 'a>,
    movers: &Movers<'a>,
    stages: &[Stage],
) -> Vec<&'a Pod> {
    let snapshot = rehearsal.state().snapshot();
    let mut pending: Vec<_> = snapshot
        .pods()
        .filter(|pod| pod.is_pending() && !pod.spec.gated)
        .collect();
    if !pending.is_empty() {
        shut_first(rehearsal, stages);
        movers.list.iter().for_each(|own| rehearsal.evict(own.pod));
        let (state, mut known) = (rehearsal.state(), HashMap::new());
        pending.retain(|pod| {
            *known
                .entry((
                    &pod.state.namespace,
                    ptr::from_ref(&*pod.spec),
                    ptr::from_ref(&*pod.labels),
                ))
                .or_insert_with(|| {
                    let own = Replacement::pending(pod);
                    own.pod()
                        .fit(state)
                        .feasible()
                        .ones()
                        .any(|node| state.host(node).pool.is_none())
                })
        });
        rehearsal.undo();
    }
    pending
}

fn shut_first(rehearsal: &mut Rehearsal<'_, '_>, stages: &[Stage]) {
    for (node, taints, cordoned) in stages.iter().take(1).flat_map(|own| own.before.clone()) {
        rehearsal.set_node(node, taints, cordoned);
    }
}

/// `shut_at_once` says that the first stage shuts every node, so that bounds hold for all stages.
pub(super) fn forecast<'a>(
    state: &mut ClusterState<'a>,
    movers: &Movers<'a>,
    stages: &[Stage],
    shut_at_once: bool,
) -> Forecast<'a> {
    let mut rehearsal = Rehearsal::new(state, movers.list.iter().map(|own| own.pod));
    let replacements: Vec<_> = movers
        .list
        .iter()
        .filter_map(|own| own.replacement.as_ref())
        .collect();
    let rivals = rivals(&mut rehearsal, movers, stages);
    shut_first(&mut rehearsal, stages);
    let shut_at_once = shut_at_once && rivals.is_empty();
    let is_roomy = shut_at_once && has_room_to_spare(rehearsal.state(), &replacements);
    let lacking = (shut_at_once && !is_roomy)
        .then(|| lacking_in_all(rehearsal.state(), &replacements))
        .flatten();
    rehearsal.undo();

    let (mut good, mut bad): (Option<Ending<'a>>, Option<Ending<'a>>) = (None, None);
    let (mut down, mut pools, mut always_blocked) = (BTreeSet::new(), BTreeSet::new(), true);
    let mut play = |rehearsal: &mut Rehearsal<'_, 'a>, order| {
        let ending = rehearse(rehearsal, movers, &rivals, stages, order, bad.is_none());
        let grown = ending
            .moves
            .iter()
            .map(|(_, node, _)| rehearsal.state().host(*node));
        pools.extend(
            grown
                .filter(|host| host.pool.is_some())
                .map(|host| host.node.name.clone()),
        );
        down.extend(&ending.down);
        always_blocked &= !ending.used_up.is_empty();
        if ending.is_good() {
            &mut good
        } else {
            &mut bad
        }
        .get_or_insert(ending);
        if good.is_some() && bad.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let _ = play(&mut rehearsal, Order::Listed);
    rehearsal.undo();
    let basis = match lacking {
        _ if replacements.is_empty() => "no pod needs a new place".into(),
        _ if is_roomy => "each pod has room wherever the others are placed".into(),
        Some(resource) => format!("the other nodes have too little {resource} in all"),
        None => {
            let is_open = play(&mut rehearsal, Order::Reversed).is_continue();
            rehearsal.undo();
            let search = if is_open {
                rehearsal.search(|own| play(own, Order::Any))
            } else {
                Search::default()
            };
            match search.exhaustive {
                true => "every order and tie was tried".into(),
                false => format!(
                    "only {} of the possible scheduling orders and tie-breaks were tried",
                    search.plays + 2
                ),
            }
        }
    };
    let mut unchecked = rehearsal.unchecked().clone();
    unchecked
        .0
        .retain(|own| own.plugin != "NodePool" || pools.is_empty());
    let mut unchecked = unchecked.reasons();
    if bad.is_none() && !is_roomy && replacements.len() > 1 {
        let mut strands = false;
        if replacements.len() <= MOST_WITHOUT_SCORES {
            rehearsal.ignore_scores();
            rehearsal.search(|own| {
                strands = !rehearse(own, movers, &rivals, stages, Order::Any, false).is_good();
                if strands {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
        } else {
            unchecked.push("with so many pods, only the nodes that the default scheduler would prefer were tried".into());
        }
        unchecked.extend(strands.then(|| RESTS_ON_SCORES.into()));
    }
    let (verdict, likely, unlucky) = match (good, bad) {
        (Some(good), None) if pools.is_empty() => (Verdict::Fits, good, None),
        (Some(good), bad) => (Verdict::Tight, good, bad),
        (None, bad) => (
            if always_blocked {
                Verdict::Blocked
            } else {
                Verdict::Short
            },
            bad.unwrap_or_default(),
            None,
        ),
    };
    let basis = if unlucky.is_some() {
        "some orders and ties place every pod, and others do not".into()
    } else {
        basis
    };
    Forecast {
        verdict,
        basis,
        likely,
        unlucky,
        down,
        pools,
        unchecked,
    }
}
