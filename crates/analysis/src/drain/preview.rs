//! The plan's warnings, for the preview of `taint`.

use std::collections::BTreeSet;

use taintgate_model::{object::Pod, text::some_of};
use taintgate_scheduler::ClusterState;

use crate::drain::{
    budgets::Budgets,
    forecast::{Forecast, forecast},
    movers::{Movers, serves},
    rehearse::{Ending, Stage},
};

/// What a drain's plan would say of pods that a taint displaces.
#[derive(Debug, Default)]
pub(crate) struct Foresight<'a> {
    /// The pods that get no node once all compete.
    pub(crate) stranded: Vec<&'a Pod>,
    pub(crate) warnings: Vec<String>,
}

/// `state` has the taints already. With `drained`, the pods leave through the Eviction API.
pub(crate) fn foresee<'a>(
    state: &mut ClusterState<'a>,
    pods: &[&'a Pod],
    drained: impl Fn(&Pod) -> bool,
) -> Foresight<'a> {
    let snapshot = state.snapshot();
    let (movers, mut budgets) = (Movers::new(snapshot, pods), Budgets::new(snapshot));
    let nodes: BTreeSet<_> = pods
        .iter()
        .filter_map(|pod| snapshot.host_index(&pod.state.node))
        .collect();
    let stages = [Stage {
        nodes: nodes.into_iter().collect(),
        before: Vec::new(),
    }];
    let Forecast {
        likely,
        unlucky,
        pools,
        ..
    } = forecast(state, &movers, &stages, true);
    let ids = |ending: &Ending<'_>| {
        some_of(
            &ending
                .stranded
                .iter()
                .map(|(pod, _)| pod.id())
                .collect::<Vec<_>>(),
        )
    };

    let mut warnings = BTreeSet::new();
    warnings.extend(likely.stranded.first().map(|(first, why)| {
        format!(
            "The displaced pods do not all fit elsewhere, which leaves {} Pending. For {}, {why}",
            ids(&likely),
            first.id()
        )
    }));
    warnings.extend(unlucky.filter(|own| !own.stranded.is_empty()).map(|own| {
        format!(
            "Whether every pod finds a node depends on their order: {} may be left Pending.",
            ids(&own)
        )
    }));
    warnings.extend(
        pools
            .iter()
            .map(|pool| format!("Some pods find a node only if {pool} grows.")),
    );
    let mut losses = vec![0; movers.workloads.len()];
    for mover in &movers.list {
        let guarding = if drained(mover.pod) {
            budgets.guarding(mover.pod)
        } else {
            Vec::new()
        };
        let never = guarding
            .iter()
            .filter_map(|own| Some(budgets.blocker(*own, budgets.never_allows(*own)?)));
        warnings.extend(
            (budgets.overlap(&guarding).into_iter().chain(never))
                .map(|own| format!("{} will hold the drain up: {}.", own.title(), own.reason)),
        );
        losses[mover.workload] +=
            usize::from(mover.serves && guarding.is_empty() && mover.replacement.is_some());
    }
    let down = movers
        .workloads
        .iter()
        .zip(losses)
        .filter(|((_, siblings), lost)| *lost > 0 && *lost >= siblings.count(serves));
    let down: Vec<_> = down.map(|((id, _), _)| id).collect();
    warnings.extend((!down.is_empty()).then(|| format!("{} may have no Ready pod for a while; `taintgate drain --surge` avoids that where it can.", some_of(&down))));
    Foresight {
        stranded: likely.stranded.iter().map(|(pod, _)| *pod).collect(),
        warnings: warnings.into_iter().collect(),
    }
}
