//! The page's `<main>`. Each part has an ID, by which the script keeps it in place through a refresh.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use maud::{Markup, html};
use taintgate_gate::{Gate, Latch, Replacement};
use taintgate_model::{
    Str,
    text::{counted, joined, printable, truncated},
    time::{Timestamp, elapsed, format_duration},
};

use crate::{
    reconciler::Reconciler,
    report::releases::KEPT,
    status::{NodeTally, fault, not_replaced, shared_cause},
    verdict::Held,
};

const MOST_CAUSES: usize = 20;
const MOST_ROWS: usize = 10;

/// A node, its hold, and the states that it is in, such as "timed out".
type HeldRow<'a> = (&'a Str, &'a Held, Vec<String>);

pub(super) struct View<'a> {
    pub(super) state: &'a Reconciler,
    /// The filter, in lower case.
    pub(super) words: Vec<&'a str>,
    pub(super) now: Timestamp,
}

impl View<'_> {
    pub(super) fn main(&self) -> Markup {
        let cache = &self.state.cache;
        let verdicts = cache
            .gates
            .iter()
            .flat_map(|gate| self.state.node_verdicts(&gate.name));
        // Several gates may hold one node.
        let (mut held, mut timed_out) = (HashSet::new(), HashSet::new());
        for (node, hold) in verdicts.filter_map(|(node, kept)| Some((node, kept.held.as_ref()?))) {
            held.insert(node);
            timed_out.extend(hold.timed_out.then_some(node));
        }
        html! {
            main {
                div #latches { @for gate in &cache.gates { @for pool in gate.tripped(&cache.facts) {
                    p .bad { "Gate " (text(&gate.name)) " " (text(&pool.to_string())) "." }
                } } }
                p #total .bad[!timed_out.is_empty()] {
                    (held.len()) " of " (counted(cache.nodes.len(), "node")) " held"
                    @if !timed_out.is_empty() { ", " (timed_out.len()) " timed out" }
                }
                p #summary .faint {
                    @if self.state.is_leading() { "Leader" } @else { "Standby" } " · "
                    (self.now.strftime("%H:%M:%S UTC")) " · "
                    a href="metrics" { "metrics" } " · " a href="debug/krtz?pretty" { "debug" }
                }
                @if !cache.is_complete() {
                    p #incomplete .bad { "The nodes or the gates cannot be read yet, so no taint is changed. The log says why." }
                }
                section #gate-list { h2 { "Gates" } (self.gates()) }
                section #held { h2 { "Held nodes" } (self.held()) }
                @if !cache.facts.latches.is_empty() || cache.gates.iter().any(|gate| gate.max_replaced().is_some()) {
                    section #replaced { h2 { "Replaced nodes" } (self.replacements()) }
                }
                section #released { h2 { "Recent releases" } (self.releases()) }
            }
        }
    }

    fn shows(&self, texts: impl FnOnce() -> String) -> bool {
        self.words.is_empty() || {
            let texts = texts().to_lowercase();
            self.words.iter().all(|word| texts.contains(word))
        }
    }

    /// The words by which the filter finds a gate: its name and its keys.
    fn words_for(&self, gate: &str) -> String {
        let keys = self.state.cache.gate(gate).into_iter().flat_map(|gate| {
            gate.key
                .iter()
                .chain(gate.retaint().map(|retaint| &retaint.taint.key))
        });
        format!("{gate} {}", joined(keys, " "))
    }

    fn nothing(&self, without_filter: &str) -> Markup {
        let matched = "Nothing matches the filter.";
        html! { p .faint { (if self.words.is_empty() { without_filter } else { matched }) } }
    }

    fn gates(&self) -> Markup {
        if self.state.cache.gates.is_empty() {
            return html! { p { "There are none, so no taint is lifted. Apply a TaintGate, or pass --istio." } };
        }
        scrolling(
            "Gates",
            html! {
                table #gates {
                    thead { tr {
                        th { "Gate" } th { "State" } th { "Taint" }
                        @for name in ["Open", "Held", "Timed out", "Re-tainted"] { th .number { (name) } }
                        th title={ "Among the last " (KEPT) " releases that this replica saw" } { "Time to release" }
                    } }
                    tbody { @for gate in &self.state.cache.gates {
                        @let count = NodeTally::of(self.state, &gate.name);
                        @let nodes = &count.nodes;
                        tr {
                            th { (text(&gate.name)) }
                            @match self.trouble(gate, &count) {
                                Some(trouble) => td .state .bad { (text(&trouble)) },
                                None if gate.dry_run => td .state { "dry run" },
                                None => td .state .good { "working" },
                            }
                            td { code { (text(gate.key.as_deref().unwrap_or_default())) } }
                            @for number in [nodes.open, nodes.held, nodes.timed_out, nodes.retainted] {
                                td .number .faint[number == 0] { (number) }
                            }
                            td { (self.time_to_release(gate)) }
                        }
                    } }
                }
            },
        )
    }

    fn trouble(&self, gate: &Gate, count: &NodeTally) -> Option<String> {
        let nodes = |count, what| (count > 0).then(|| format!("{} {what}", counted(count, "node")));
        let released = |until| format!("emergency release until {until}");
        let tripped = !gate.tripped(&self.state.cache.facts).is_empty();
        (tripped.then(|| "at timeout.maxReplaced".into()))
            .or_else(|| fault(self.state, gate).map(|(_, cause)| cause.to_string()))
            .or_else(|| gate.released_until(self.now).map(released))
            .or_else(|| nodes(count.deadlocked, "deadlocked"))
            .or_else(|| nodes(count.limited, "left open by retaint.maxNodes"))
            .or_else(|| nodes(count.nodes.timed_out, "timed out"))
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
        let mut groups: BTreeMap<(&Str, String), Vec<HeldRow<'_>>> = BTreeMap::new();
        for gate in &self.state.cache.gates {
            let of_gate = self.words_for(&gate.name);
            for (node, kept) in self.state.node_verdicts(&gate.name) {
                let Some(held) = &kept.held else { continue };
                let cause = shared_cause(self.state, node, held);
                let states = [
                    (held.deadlocked, "deadlocked"),
                    (held.timed_out, "timed out"),
                    (kept.retainted, "re-tainted"),
                ];
                let states = (states
                    .into_iter()
                    .filter(|(applies, _)| *applies)
                    .map(|(_, state)| state.to_owned()))
                .chain(
                    not_replaced(self.state, node, gate, held)
                        .map(|why| format!("not replaced: {why}")),
                );
                let states: Vec<String> = states.collect();
                if self.shows(|| {
                    format!(
                        "{node} {of_gate} {cause} {} {}",
                        held.cause,
                        states.join(" ")
                    )
                }) {
                    let group = groups.entry((&gate.name, cause)).or_default();
                    group.push((node, held, states));
                }
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, nodes)| Reverse(nodes.len()));
        for (_, nodes) in groups.iter_mut().take(MOST_CAUSES) {
            nodes.sort_unstable_by_key(|(node, held, _)| (held.since, *node));
        }
        html! {
            @if groups.is_empty() { (self.nothing("No node is held.")) }
            @for ((gate, cause), nodes) in groups.iter().take(MOST_CAUSES) {
                section .cause {
                    h3 { (counted(nodes.len(), "node")) " · " (text(gate)) ": " (text(cause)) }
                    table { tbody { @for (node, held, states) in nodes.iter().take(MOST_ROWS) {
                        tr {
                            th { (text(node)) }
                            td .number { (span(elapsed(held.since, self.now))) }
                            td {
                                @if !states.is_empty() { span .bad { (text(&states.join(", "))) } " " }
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

    /// From the gates' status, so every replica shows the same, also after a restart.
    fn replacements(&self) -> Markup {
        let mut rows: Vec<(&Str, &Replacement, &str)> = Vec::new();
        for (gate, latch) in &self.state.cache.facts.latches {
            let of_gate = self.words_for(gate);
            for entry in latch.entries() {
                let (
                    Replacement {
                        node,
                        node_pool,
                        cause,
                        ..
                    },
                    state,
                ) = (entry, state_of(latch, entry));
                if self.shows(|| format!("{node} {of_gate} {node_pool} {cause} {state} replaced")) {
                    rows.push((gate, entry, state));
                }
            }
        }
        if rows.is_empty() {
            return self.nothing("None.");
        }
        rows.sort_by_key(|(_, entry, _)| Reverse(&entry.time));
        let table = scrolling(
            "Replaced nodes",
            html! {
                table #replacements {
                    thead { tr { th { "Node" } th { "Gate" } th { "NodePool" } th { "When" } th { "State" } th { "Cause" } } }
                    tbody { @for (gate, entry, state) in rows.iter().take(MOST_ROWS) {
                        tr {
                            th { (text(&entry.node)) }
                            td { (text(gate)) }
                            td { (text(&entry.node_pool)) }
                            td .number { @if let Ok(time) = entry.time.parse() { (span(elapsed(time, self.now))) " ago" } }
                            td .state { (state) }
                            td .state { (text(&entry.cause)) }
                        }
                    } }
                }
            },
        );
        html! { (table) (more(rows.len(), MOST_ROWS, "older one")) }
    }

    fn releases(&self) -> Markup {
        let all = self.state.reporter.releases.newest_first();
        let shown = all.filter(|release| {
            let state = if release.timed_out { "timed out" } else { "" };
            self.shows(|| format!("{} {} {state}", release.node, self.words_for(&release.gate)))
        });
        let shown: Vec<_> = shown.take(MOST_ROWS).collect();
        if shown.is_empty() {
            return self.nothing("None since this replica started.");
        }
        scrolling(
            "Recent releases",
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
                                @if release.timed_out { span .bad { ", after it had timed out" } }
                            }
                        }
                    } }
                }
            },
        )
    }
}

fn state_of(latch: &Latch, entry: &Replacement) -> &'static str {
    match (entry.deleted, latch.counts(entry)) {
        (false, _) => "being deleted",
        (true, true) => "deleted, and counts towards maxReplaced",
        (true, false) => "deleted",
    }
}

/// A table that may be wider than a phone. The arrow keys scroll it.
fn scrolling(label: &str, table: Markup) -> Markup {
    html! { div .scroll tabindex="0" role="region" aria-label=(label) { (table) } }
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
