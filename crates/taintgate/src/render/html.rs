//! `simulate -o html`: one page that needs nothing from outside.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use taintgate_analysis::simulate::Simulation;
use taintgate_model::text::{counted, printable, some_of};

use super::{
    matrix::matrix,
    simulate::{EVICTIONS, eviction_row, gate_groups, summary, unchecked},
};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(crate) fn page(simulation: &Simulation<'_>) -> String {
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
                (matrix(simulation))
                (evictions(simulation))
                @let unchecked = unchecked(simulation);
                @if !unchecked.is_empty() {
                    h2 { "Not checked" }
                    ul { @for line in unchecked { li { (printable(&line)) } } }
                }
                script type="module" { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn gates(simulation: &Simulation<'_>) -> Markup {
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

fn evictions(simulation: &Simulation<'_>) -> Markup {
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
