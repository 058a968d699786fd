//! The status page. It is filtered here and has a bounded number of rows, so it is as quick with
//! 5,000 held nodes as with five.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use axum::{
    extract::{Query, State},
    http::header,
    response::{Html, IntoResponse},
};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Deserialize;
use taintgate_gate::Gate;
use taintgate_model::{
    Str,
    text::{counted, printable, truncated},
    time::{Timestamp, elapsed, format_duration},
};

use crate::{
    reconciler::{Reconciler, Shared},
    report::releases::KEPT,
    status::{NodeTally, fault, shared_cause},
    verdict::Held,
};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'";
const MOST_CAUSES: usize = 20;
const MOST_ROWS: usize = 10;

#[derive(Deserialize)]
pub(super) struct Asked {
    #[serde(default)]
    filter: String,
}

pub(super) async fn serve(
    State(shared): State<Shared>,
    Query(Asked { filter }): Query<Asked>,
) -> impl IntoResponse {
    let main = View {
        state: &shared.lock(),
        words: filter.to_lowercase().split_whitespace().take(16).collect(),
        now: Timestamp::now(),
    }
    .main();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "taintgate" }
                style { (PreEscaped(include_str!("status.css"))) }
            }
            body {
                header {
                    h1 { "taintgate " small { (env!("CARGO_PKG_VERSION")) } }
                    form {
                        input #filter type="search" name="filter" value=(filter)
                            aria-label="Filter" placeholder="Filter by node, gate or cause";
                    }
                }
                p #offline .bad role="alert" hidden {
                    "The controller does not answer, so this is out of date. Is the port-forward still running?"
                }
                (main)
                script type="module" { (PreEscaped(include_str!("status.js"))) }
            }
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, Html(page.into_string()))
}

struct View<'a> {
    state: &'a Reconciler,
    /// The filter, in lower case.
    words: Vec<&'a str>,
    now: Timestamp,
}

impl View<'_> {
    fn main(&self) -> Markup {
        let cache = &self.state.cache;
        html! {
            main {
                p #summary .faint {
                    @if self.state.is_leading() { "Leader" } @else { "Standby" }
                    " · " (counted(cache.nodes.len(), "node")) " · "
                    (self.now.strftime("%H:%M:%S UTC")) " · "
                    a href="metrics" { "metrics" } " · " a href="debug/krtz?pretty" { "debug" }
                }
                @if !cache.is_complete() {
                    p .bad { "The nodes or the gates cannot be read yet, so no taint is changed. The log says why." }
                }
                h2 { "Gates" }
                (self.gates())
                h2 { "Held nodes" }
                (self.held())
                h2 { "Recent releases" }
                (self.releases())
            }
        }
    }

    fn shows(&self, texts: impl FnOnce() -> String) -> bool {
        self.words.is_empty() || {
            let texts = texts().to_lowercase();
            self.words.iter().all(|word| texts.contains(word))
        }
    }

    fn nothing(&self, without_filter: &str) -> Markup {
        let matched = "Nothing matches the filter.";
        html! { p .faint { (if self.words.is_empty() { without_filter } else { matched }) } }
    }

    fn gates(&self) -> Markup {
        if self.state.cache.gates.is_empty() {
            return html! { p { "There are none, so no taint is lifted. Apply a TaintGate, or pass --istio." } };
        }
        html! {
            table #gates {
                thead { tr {
                    th { "Gate" } th { "Taint" }
                    @for name in ["Open", "Held", "Timed out", "Re-tainted"] { th .number { (name) } }
                    th title={ "Among the last " (KEPT) " releases that this replica saw" } { "Time to release" }
                    th { "State" }
                } }
                tbody { @for gate in &self.state.cache.gates {
                    @let count = NodeTally::of(self.state, &gate.name);
                    @let nodes = &count.nodes;
                    tr {
                        th { (text(&gate.name)) }
                        td { code { (text(gate.key.as_deref().unwrap_or_default())) } }
                        @for number in [nodes.open, nodes.held, nodes.timed_out, nodes.retainted] {
                            td .number .faint[number == 0] { (number) }
                        }
                        td { (self.time_to_release(gate)) }
                        @match self.trouble(gate, &count) {
                            Some(trouble) => td .bad { (text(&trouble)) },
                            None if gate.dry_run => td { "dry run" },
                            None => td .good { "working" },
                        }
                    }
                } }
            }
        }
    }

    fn trouble(&self, gate: &Gate, count: &NodeTally) -> Option<String> {
        let nodes = |count, what| (count > 0).then(|| format!("{} {what}", counted(count, "node")));
        let released = |until| format!("emergency release until {until}");
        (fault(self.state, gate).map(|(_, cause)| cause.to_string()))
            .or_else(|| gate.released_until(self.now).map(released))
            .or_else(|| nodes(count.deadlocked, "deadlocked"))
            .or_else(|| nodes(count.limited, "left open by retaint.maxNodes"))
    }

    fn time_to_release(&self, gate: &Gate) -> String {
        let all = self.state.reporter.releases.newest_first();
        let own = all.filter(|release| release.gate == gate.name);
        let mut times: Vec<Duration> = own.map(|release| release.held).collect();
        times.sort();
        times.last().map_or("none yet".into(), |longest| {
            let (median, longest) = (span(times[times.len() / 2]), span(*longest));
            format!("median {median}, longest {longest}")
        })
    }

    fn held(&self) -> Markup {
        let mut groups: BTreeMap<(&Str, String), Vec<(&Str, &Held)>> = BTreeMap::new();
        for gate in &self.state.cache.gates {
            for (node, kept) in self.state.node_verdicts(&gate.name) {
                let Some(held) = &kept.held else { continue };
                let cause = shared_cause(self.state, node, held);
                if self.shows(|| format!("{node} {} {cause} {}", gate.name, held.cause)) {
                    let group = groups.entry((&gate.name, cause)).or_default();
                    group.push((node, held));
                }
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, nodes)| Reverse(nodes.len()));
        for (_, nodes) in groups.iter_mut().take(MOST_CAUSES) {
            nodes.sort_unstable_by_key(|(node, held)| (held.since, *node));
        }
        html! {
            @if groups.is_empty() { (self.nothing("No node is held.")) }
            @for ((gate, cause), nodes) in groups.iter().take(MOST_CAUSES) {
                section .cause {
                    h3 { (counted(nodes.len(), "node")) " · " (text(gate)) ": " (text(cause)) }
                    table { tbody { @for (node, held) in nodes.iter().take(MOST_ROWS) {
                        tr {
                            th { (text(node)) }
                            td .number { (span(elapsed(held.since, self.now))) }
                            td {
                                @if held.deadlocked { span .bad { "deadlocked " } }
                                @if held.timed_out { span .bad { "timed out " } }
                                @let own = held.cause.to_string();
                                @if own != *cause { span .faint { (text(&own)) } }
                            }
                        }
                    } } }
                    (more(nodes.len(), MOST_ROWS, "newer node"))
                }
            }
            (more(groups.len(), MOST_CAUSES, "rarer cause"))
        }
    }

    fn releases(&self) -> Markup {
        let all = self.state.reporter.releases.newest_first();
        let shown =
            all.filter(|release| self.shows(|| format!("{} {}", release.node, release.gate)));
        let shown: Vec<_> = shown.take(MOST_ROWS).collect();
        if shown.is_empty() {
            return self.nothing("None since this replica started.");
        }
        html! {
            table #releases {
                thead { tr { th { "Node" } th { "Gate" } th .number { "Held for" } th { "Opened" } } }
                tbody { @for release in shown {
                    tr {
                        th { (text(&release.node)) }
                        td { (text(&release.gate)) }
                        td .number { (span(release.held)) }
                        td {
                            (span(elapsed(release.at, self.now))) " ago"
                            @if release.timed_out { span .bad { ", past the timeout" } }
                        }
                    }
                } }
            }
        }
    }
}

fn more(count: usize, shown: usize, noun: &str) -> Markup {
    html! { @if count > shown {
        p .faint { "and " (counted(count - shown, noun)) "; use the filter to find one" }
    } }
}

/// Escaping for HTML is maud's part.
fn text(from_cluster: &str) -> String {
    truncated(&printable(from_cluster), 512).into_owned()
}

/// No more precise than is of use.
fn span(duration: Duration) -> String {
    match duration.as_secs() {
        ..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ ..3600 => format_duration(Duration::from_secs(seconds)),
        seconds => format_duration(Duration::from_mins(seconds / 60)),
    }
}
