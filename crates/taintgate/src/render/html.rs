//! `simulate -o html`: one page that needs nothing from outside.

use std::{collections::HashMap, rc::Rc};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use taintgate_core::{
    explain::near_miss,
    object::Workload,
    schedule::{Fit, Refusal, placement_of},
    simulate::{Simulation, is_unschedulable},
    text::{counted, printable, some_of},
    well_known,
};

use super::simulate::{EVICTIONS, eviction_row, gate_groups, summary, unchecked};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// One workload on one group of nodes.
#[derive(Clone)]
struct Cell {
    class: &'static str,
    label: String,
    /// Which explanation; many cells share one.
    why: usize,
}

pub(crate) fn page(simulation: &Simulation) -> String {
    let (mut explanations, mut known) = (HashMap::<String, usize>::new(), HashMap::new());
    let rows: Vec<Rc<[Cell]>> = (simulation.workloads.iter())
        .map(|(workload, fit)| {
            let cells = simulation.classes.members.iter().map(|members| {
                let next = explanations.len();
                let why = *explanations
                    .entry(explanation(simulation, workload, fit, members).0)
                    .or_insert(next);
                cell(fit, members, why)
            });
            Rc::clone(
                known
                    .entry(Rc::as_ptr(fit))
                    .or_insert_with(|| cells.collect()),
            )
        })
        .collect();
    let mut explanations: Vec<_> = explanations.into_iter().collect();
    explanations.sort_by_key(|(_, index)| *index);

    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "taintgate simulate" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "taintgate simulate" }
                p #summary { (summary(simulation)) }
                (gates(simulation))
                h2 { "Where each workload may run" }
                (matrix(simulation, &rows))
                (evictions(simulation))
                @let unchecked = unchecked(simulation);
                @if !unchecked.is_empty() {
                    h2 { "Not checked" }
                    ul { @for line in unchecked { li { (printable(&line)) } } }
                }
                @for (markup, index) in explanations {
                    template #{ "why-" (index) } { (PreEscaped(markup)) }
                }
                script type="module" { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn matrix(simulation: &Simulation, rows: &[Rc<[Cell]>]) -> Markup {
    html! {
        p .controls {
            label { "Workload " input #workloads type="search" placeholder="name, namespace or kind"; }
            label { "Nodes " input #nodes type="search" placeholder="name, label or taint"; }
            label { input #stuck type="checkbox"; " Only those with nowhere to run" }
            output #shown {}
        }
        div .layout {
            div .scroll {
                table #matrix {
                    thead { tr {
                        th scope="col" { "Workload" }
                        @for members in &simulation.classes.members { (column(simulation, members)) }
                    } }
                    tbody {
                        @for ((workload, fit), cells) in simulation.workloads.iter().zip(rows) {
                            tr .stuck[is_unschedulable(workload, fit)] {
                                th scope="row" { (printable(&workload.title())) }
                                @for cell in cells.iter() {
                                    td { button .(cell.class) type="button" data-why=(cell.why) { (cell.label) } }
                                }
                            }
                        }
                    }
                }
            }
            aside #detail aria-live="polite" {
                "Each column is a group of nodes that no workload tells apart by label or taint. "
                "Choose a cell to see why."
            }
        }
    }
}

fn column(simulation: &Simulation, members: &[usize]) -> Markup {
    let nodes = || members.iter().map(|host| &simulation.hosts[*host].node);
    let first = &simulation.hosts[members[0]].node;
    let shared = first.labels.iter().filter(|(key, value)| {
        simulation.classes.keys.iter().any(|own| own == key)
            && nodes().all(|node| node.labels.get(key) == Some(value))
    });
    let names: Vec<&str> = nodes().map(|node| node.name.as_str()).collect();
    html! {
        th scope="col" data-nodes=(names.join(" ")) {
            strong { (printable(&first.name)) @if members.len() > 1 { " +" (members.len() - 1) } }
            @if first.unschedulable { span .taint { "cordoned" } }
            @for taint in &first.taints { span .taint {
                    (printable(&taint.key)) @if !taint.value.is_empty() { wbr; "=" (printable(&taint.value)) }
                    wbr; ":" (taint.effect)
                } }
            @for (key, value) in shared { span { (printable(key)) "=" (printable(value)) } }
        }
    }
}

fn cell(fit: &Fit, members: &[usize], why: usize) -> Cell {
    let feasible = members
        .iter()
        .filter(|host| fit.on(**host).is_feasible())
        .count();
    let first = fit.on(members[0]);
    let (class, label) = match first.refusals.first() {
        _ if feasible > 0 && feasible < members.len() => {
            ("some", format!("{feasible} of {}", members.len()))
        }
        None if first.avoids.is_empty() => ("yes", "yes".into()),
        None => ("some", "last choice".into()),
        Some(_) if !first.is_wanted() => ("unwanted", "not selected".into()),
        Some(Refusal::Taint(_)) => ("no", "taint".into()),
        Some(Refusal::Cordoned) => ("no", "cordoned".into()),
        Some(Refusal::Port(_) | Refusal::TooManyPods | Refusal::Insufficient(..)) => {
            ("no", "no room".into())
        }
        Some(_) => ("no", "no".into()),
    };
    Cell { class, label, why }
}

fn explanation(
    simulation: &Simulation,
    workload: &Workload,
    fit: &Fit,
    members: &[usize],
) -> Markup {
    let placement = placement_of(workload);
    let name = |host: &usize| &simulation.hosts[*host].node.name;
    html! {
        @for (outcome, hosts) in fit.groups_among(members.iter().copied()) {
            p {
                strong { @if outcome.is_feasible() { "May run on " } @else { "Kept off " } }
                (printable(&some_of(&hosts.iter().map(name).collect::<Vec<_>>())))
            }
            ul {
                @for refusal in &outcome.refusals {
                    li {
                        code { (refusal.filter()) } " " (printable(&refusal.to_string()))
                        @if let Refusal::Taint(taint) = refusal {
                            @if let Some(miss) = near_miss(placement, taint) { p { "Near miss: " (printable(&miss)) } }
                            @if let Some(lore) = well_known::lore(&taint.key) { p { (lore) "." } }
                        }
                    }
                }
                @for taint in &outcome.avoids {
                    li { "Only when nothing else fits: it does not tolerate " (printable(&taint.to_string())) }
                }
                @for taint in simulation.hosts[hosts[0]].node.taints.iter().filter(|_| outcome.is_feasible()) {
                    @if placement.toleration_of(taint).is_some() { li { "It tolerates " (printable(&taint.to_string())) } }
                }
            }
        }
        @for reason in fit.unchecked_reasons() { p .faint { "Not checked: " (printable(&reason)) } }
    }
}

fn gates(simulation: &Simulation) -> Markup {
    let groups = gate_groups(simulation);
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

fn evictions(simulation: &Simulation) -> Markup {
    let evictions = &simulation.evictions;
    html! {
        @if !evictions.is_empty() {
            h2 { (counted(evictions.len(), "eviction")) }
            table #evictions {
                thead { tr { th { "Pod" } th { "Node" } th { "When" } th { "By" } } }
                tbody {
                    @for pod in evictions.iter().take(EVICTIONS) {
                        tr { @for cell in eviction_row(pod) { td { (printable(&cell)) } } }
                    }
                }
            }
            @if evictions.len() > EVICTIONS { p { "These are the first " (EVICTIONS) "; -o json has all." } }
        }
    }
}
