//! `simulate -o html`: one page that needs nothing from outside.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use taintgate_analysis::{
    GatedSnapshot,
    explain::fixes,
    simulate::{SimulatedWorkload, Simulation},
};
use taintgate_model::text::{counted, printable, some_of};

use super::{
    matrix::matrix,
    simulate::{EVICTIONS, eviction_row, explain_command, gate_groups, summary, unchecked},
};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// How many workloads in trouble are listed, and for how many of those fixes are tried.
const MOST_TROUBLED: usize = 200;
const MOST_FIXED: usize = 50;
/// Trying one workload's fixes plays the cluster several times, so a large one gets fewer.
const OBJECTS_PLAYED: usize = 50_000;

/// A whole page, with this title and body.
pub(super) fn document(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (printable(title)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (printable(title)) }
                (body)
            }
        }
    };
    page.into_string() + "\n"
}

pub(crate) fn page(snapshot: &GatedSnapshot, simulation: &Simulation<'_>) -> String {
    let body = html! {
        p #summary { (summary(simulation)) }
        (troubled(snapshot, simulation))
        (gates(simulation))
        h2 { "Where each workload may run" }
        (matrix(simulation))
        (evictions(simulation))
        (not_checked(&unchecked(simulation)))
        script type="module" { (PreEscaped(include_str!("page.js"))) }
    };
    document("taintgate simulate", &body)
}

pub(super) fn not_checked(reasons: &[impl AsRef<str>]) -> Markup {
    html! {
        @if !reasons.is_empty() {
            h2 { "Not checked" }
            ul #unchecked { @for line in reasons { li { (printable(line.as_ref())) } } }
        }
    }
}

fn troubled(snapshot: &GatedSnapshot, simulation: &Simulation<'_>) -> Markup {
    let is_listed = |own: &&SimulatedWorkload<'_>| own.is_troubled() || !own.preempts.is_empty();
    let mut all: Vec<_> = simulation.workloads.iter().filter(is_listed).collect();
    all.sort_by_key(|own| !own.unschedulable);
    let new_pods: usize = (simulation
        .workloads
        .iter()
        .map(|own| own.replicas.placed.saturating_sub(own.bound)))
    .sum();
    let size = snapshot.hosts.len() + snapshot.pods.len() + simulation.workloads.len() + new_pods;
    let fixed = (OBJECTS_PLAYED / size.max(1)).clamp(1, MOST_FIXED);
    html! {
        @if !all.is_empty() { h2 { "What needs attention" } }
        @for (index, own) in all.iter().take(MOST_TROUBLED).enumerate() {
            article .trouble {
                h3 { (printable(&own.workload.title())) ": " (own.replicas) " replicas" }
                @if let Some(obstacle) = &own.obstacle { p { (printable(&obstacle.sentence(&simulation.state))) } }
                @for node in &own.preempts { p { "It preempts " (printable(&some_of(&node.victims))) " on " (printable(&node.node)) "." } }
                @for recorded in own.recorded.iter().take(3) {
                    p { @if own.disagrees { "But " } "Kubernetes recorded " (printable(&recorded.reason)) ": " q { (printable(&recorded.message)) } }
                }
                @if own.is_troubled() && index < fixed {
                    @for (index, fix) in fixes(snapshot, own.subject).iter().enumerate() {
                        div .fix {
                            strong { @if index == 0 { "Fix" } @else { "Or" } }
                            @for step in &fix.steps { p { (printable(step)) } }
                            @if let Some(yaml) = &fix.yaml { pre { @for line in yaml.lines() { (printable(line)) "\n" } } }
                            p .faint { (fix.gain) }
                        }
                    }
                } @else if own.is_troubled() {
                    p .faint { "For a fix, run " code { (printable(&explain_command(&own.workload))) } " with the same input." }
                }
            }
        }
        @if all.len() > MOST_TROUBLED { p { "These are the first " (MOST_TROUBLED) " of " (all.len()) "; -o json has all." } }
    }
}

fn gates(simulation: &Simulation<'_>) -> Markup {
    let groups = gate_groups(&simulation.gates);
    html! {
        @if !groups.is_empty() || !simulation.unlifted.is_empty() {
            h2 { "Gates" }
            ul #gates {
                @for (headline, reasons) in groups {
                    li { (printable(&headline)) ul { @for reason in reasons { li { (printable(reason)) } } } }
                }
                @for (why, hosts) in &simulation.unlifted {
                    li { (printable(why)) ", so it stays on " (printable(&some_of(hosts))) }
                }
            }
        }
    }
}

fn evictions(simulation: &Simulation<'_>) -> Markup {
    let evictions = &simulation.evictions;
    html! {
        @if !evictions.is_empty() {
            h2 { (counted(evictions.len(), "eviction")) }
            div .wide { table #evictions {
                thead { tr { th { "Pod" } th { "Node" } th { "When" } th { "By" } } }
                tbody {
                    @for pod in evictions.iter().take(EVICTIONS) {
                        tr { @for cell in eviction_row(pod) { td { (printable(&cell)) } } }
                    }
                }
            }
            }
            @if evictions.len() > EVICTIONS { p { "These are the first " (EVICTIONS) "; -o json has all." } }
        }
    }
}
