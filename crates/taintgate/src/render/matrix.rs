//! The HTML report's table of workloads and groups of nodes, and what each of its cells says.
//!
//! The page must open in a browser however large the cluster is, so each part has a bound, and the
//! page says where one was reached.

use std::collections::HashMap;

use maud::{Markup, PreEscaped, html};
use taintgate_analysis::{
    near_miss,
    simulate::{NodeGroup, SimulatedWorkload, Simulation, node_groups},
};
use taintgate_model::{object::Placement, taint::Taint, text::printable, well_known};
use taintgate_scheduler::{ClusterState, FailureReason, Fit, NodeSet, Outcome};

use super::simulate::some_names;

const MOST_ROWS: usize = 10_000;
const MOST_COLUMNS: usize = 100;
const MOST_CELLS: usize = 50_000;
const MOST_EXPLANATION_BYTES: usize = 4 << 20;
/// How many different outcomes one cell spells out.
const MOST_OUTCOMES: usize = 4;

/// The cells' explanations. Many cells share one.
#[derive(Default)]
struct Explanations {
    indices: HashMap<String, usize>,
    bytes: usize,
}

impl Explanations {
    fn index_of(&mut self, explain: impl FnOnce() -> Markup) -> usize {
        let markup = match self.bytes {
            ..MOST_EXPLANATION_BYTES => explain(),
            _ => {
                html! { p { "The page has no room for more reasons. " code { "taintgate explain" } " gives them." } }
            }
        };
        let next = self.indices.len();
        *self.indices.entry(markup.0).or_insert_with_key(|text| {
            self.bytes += text.len();
            next
        })
    }
}

pub(super) fn matrix(simulation: &Simulation<'_>) -> Markup {
    let (state, all) = (&simulation.state, &simulation.workloads);
    // Those that lack pods are the last to lose their row or their reasons.
    let mut shown: Vec<usize> = (0..all.len()).collect();
    shown.sort_by_key(|row| !all[*row].is_troubled());
    shown.truncate(MOST_ROWS);
    let most_columns = MOST_COLUMNS.min(MOST_CELLS / shown.len().max(1));
    let groups = node_groups(
        state,
        all.iter().map(|simulated| &*simulated.workload),
        most_columns,
    );

    let mut explanations = Explanations::default();
    let rows = shown
        .iter()
        .map(|index| (*index, row(state, &all[*index], &groups, &mut explanations)));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|(index, _)| *index);
    let mut explanations: Vec<_> = explanations.indices.into_iter().collect();
    explanations.sort_by_key(|(_, index)| *index);
    html! {
        p .controls {
            label { "Workload " input #workloads type="search" placeholder="name, namespace or kind"; }
            label { "Nodes " input #nodes type="search" placeholder="name, label or taint"; }
            label { input #stuck type="checkbox"; " Only those that lack pods" }
            output #shown {}
        }
        @if all.len() > MOST_ROWS {
            p { "These are " (MOST_ROWS) " of " (all.len()) " workloads, with those that lack pods chosen first; -o json has all." }
        }
        div .layout {
            div .scroll {
                table #matrix {
                    thead { tr {
                        th scope="col" { "Workload" }
                        @for group in &groups { (column(state, group)) }
                    } }
                    tbody { @for (_, row) in rows { (row) } }
                }
            }
            aside #detail aria-live="polite" { "Each column is a group of nodes with like labels and taints. A cell says whether they would take one more pod. Choose one, or move with the arrow keys, to see why." }
        }
        @for (markup, index) in explanations {
            template #{ "why-" (index) } { (PreEscaped(markup)) }
        }
    }
}

fn column(state: &ClusterState<'_>, group: &NodeGroup) -> Markup {
    let names: Vec<&str> = group
        .nodes
        .ones()
        .map(|node| state.name(node).as_str())
        .collect();
    html! {
        th scope="col" data-nodes=(names.join(" ")) {
            strong { (printable(names[0])) @if names.len() > 1 { " +" (names.len() - 1) } }
            @if group.cordoned { span .taint { "cordoned" } }
            @for taint in &group.taints {
                span .taint {
                    (printable(&taint.key)) @if !taint.value.is_empty() { wbr; "=" (printable(&taint.value)) }
                    wbr; ":" (taint.effect)
                }
            }
            @for (key, value) in &group.labels { span { (printable(key)) "=" (printable(value)) } }
        }
    }
}

fn row(
    state: &ClusterState<'_>,
    simulated: &SimulatedWorkload,
    groups: &[NodeGroup],
    explanations: &mut Explanations,
) -> Markup {
    let fit = state.fit(&simulated.workload);
    html! {
        tr .stuck[simulated.is_troubled()] {
            th scope="row" data-replicas=(simulated.replicas) { (printable(&simulated.workload.title())) }
            @for group in groups {
                @let (class, label) = cell(&fit, &group.nodes);
                @let why = explanations.index_of(|| explanation(state, simulated, &fit, group));
                td { button .(class) type="button" tabindex="-1" data-why=(why) { (label) } }
            }
        }
    }
}

fn cell(fit: &Fit<'_>, nodes: &NodeSet) -> (&'static str, String) {
    let (feasible, all) = (
        fit.feasible().intersection_count(nodes),
        nodes.count_ones(..),
    );
    let (class, label) = match (feasible, (&fit.wanted() & nodes).minimum()) {
        (0, None)
            if nodes.is_disjoint(
                &fit.without(|reason| matches!(reason, FailureReason::VolumeElsewhere(_))),
            ) =>
        {
            ("unwanted", "no volume")
        }
        (0, None) => ("unwanted", "not selected"),
        (0, Some(wanted)) => match fit.on(wanted).reasons().next() {
            Some(FailureReason::Taint(_)) => ("no", "taint"),
            Some(FailureReason::Cordoned) => ("no", "cordoned"),
            Some(
                FailureReason::Port(_)
                | FailureReason::TooManyPods
                | FailureReason::Insufficient(..),
            ) => ("no", "no room"),
            Some(reason) if reason.is_at_creation() => ("no", "refused"),
            _ => ("no", "no"),
        },
        _ if feasible < all => return ("some", format!("{feasible} of {all}")),
        _ if nodes.is_subset(&fit.last_choice()) => ("some", "last choice"),
        _ => ("yes", "yes"),
    };
    (class, label.into())
}

fn explanation(
    state: &ClusterState<'_>,
    simulated: &SimulatedWorkload,
    fit: &Fit<'_>,
    group: &NodeGroup,
) -> Markup {
    let (mut rest, mut parts, wanted) = (group.nodes.clone(), Vec::new(), fit.wanted());
    let best = |rest: &NodeSet| {
        [fit.feasible(), &wanted, rest]
            .into_iter()
            .find_map(|better| (rest & better).minimum())
    };
    while let Some(first) = best(&rest).filter(|_| parts.len() < MOST_OUTCOMES) {
        let like = &rest & &fit.like(first);
        rest.difference_with(&like);
        parts.push((first, like));
    }
    html! {
        @for (first, nodes) in parts {
            @let outcome = fit.on(first);
            p {
                strong { @if outcome.is_feasible() { "May run on " } @else { "Kept off " } }
                (printable(&some_names(state, &nodes)))
                @if !group.same_taints && nodes.count_ones(..) > 1 { ". Their taints may differ; these are the first one's." }
            }
            (reasons(simulated.workload.placement(), &outcome, &state.host(first).node.taints))
        }
        @if !rest.is_clear() { p { "Kept off for other reasons: " (printable(&some_names(state, &rest))) } }
        @for reason in &simulated.unchecked.reasons() { p .faint { "Not checked: " (printable(reason)) } }
    }
}

fn reasons(placement: &Placement, outcome: &Outcome, taints: &[Taint]) -> Markup {
    let tolerated = (taints.iter())
        .filter(|taint| outcome.is_feasible() && placement.toleration_of(taint).is_some());
    html! {
        ul {
            @for failure in &outcome.failures {
                li {
                    code { (failure.filter) } " " (printable(&failure.to_string()))
                    @if let FailureReason::Taint(taint) = &failure.reason {
                        @if let Some(miss) = near_miss(placement, taint) { p { "Near miss: " (printable(&miss)) } }
                        @if let Some(owner) = well_known::describe(&taint.key) { p { (owner) "." } }
                    }
                }
            }
            @for taint in &outcome.avoids {
                li { "Only when nothing else fits: it does not tolerate " (printable(&taint.to_string())) }
            }
            @for taint in tolerated { li { "It tolerates " (printable(&taint.to_string())) } }
        }
    }
}
