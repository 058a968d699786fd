//! `/metrics`. Gauges are computed at each scrape, so no series outlives its gate or watch.

use std::{collections::BTreeMap, fmt, time::Duration};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::Histogram,
    },
    registry::Registry,
};
use taintgate_cluster::{ApiError, Reason};
use taintgate_core::{
    Str,
    decision::Health,
    gate::Gate,
    time::{Timestamp, elapsed},
};

use super::status::{Headcount, fault};
use crate::reconciler::Reconciler;

const RELEASE_BUCKETS: [f64; 14] = [
    0.05, 0.25, 1., 2.5, 5., 10., 20., 30., 60., 120., 300., 600., 1800., 3600.,
];

/// How a write to a node ended. In lower case, the label `result`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum WriteResult {
    Ok,
    Conflict,
    Gone,
    Denied,
    Throttled,
    Error,
}

impl WriteResult {
    const ALL: [Self; 6] = [
        Self::Ok,
        Self::Conflict,
        Self::Gone,
        Self::Denied,
        Self::Throttled,
        Self::Error,
    ];

    pub(crate) fn of(result: &Result<(), ApiError>) -> Self {
        let Err(error) = result else { return Self::Ok };
        match error.code() {
            Some(404) => Self::Gone,
            Some(409) => Self::Conflict,
            Some(429) => Self::Throttled,
            _ if error.is_denial() => Self::Denied,
            _ => Self::Error,
        }
    }
}

/// What cannot be computed from the present state.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) writes: BTreeMap<WriteResult, u64>,
    pub(crate) events: BTreeMap<Reason, u64>,
    pub(crate) events_dropped: u64,
    pub(crate) by_gate: ByGate,
}

/// Has series for exactly the gates in force.
#[derive(Debug)]
pub(crate) struct ByGate {
    time_to_release: Family<Labels, Histogram>,
    joined_open: Family<Labels, Counter>,
    gates: Vec<Str>,
}

impl Default for ByGate {
    fn default() -> Self {
        Self {
            time_to_release: Family::new_with_constructor(|| Histogram::new(RELEASE_BUCKETS)),
            joined_open: Family::default(),
            gates: Vec::new(),
        }
    }
}

impl ByGate {
    pub(crate) fn released(&self, gate: &str, held: Duration) {
        if let Some(histogram) = self.time_to_release.get(&gate_label(gate)) {
            histogram.observe(held.as_secs_f64());
        }
    }

    pub(crate) fn joined_open(&self, gate: &str) {
        if let Some(counter) = self.joined_open.get(&gate_label(gate)) {
            counter.inc();
        }
    }

    pub(crate) fn set_gates(&mut self, gates: &[Gate]) {
        let names: Vec<Str> = gates.iter().map(|gate| gate.name.clone()).collect();
        for gone in self.gates.iter().filter(|name| !names.contains(name)) {
            self.time_to_release.remove(&gate_label(gone));
            self.joined_open.remove(&gate_label(gone));
        }
        for name in &names {
            drop(self.time_to_release.get_or_create(&gate_label(name)));
            drop(self.joined_open.get_or_create(&gate_label(name)));
        }
        self.gates = names;
    }
}

fn gate_label(gate: &str) -> Labels {
    vec![("gate", gate.to_owned())]
}

type Labels = Vec<(&'static str, String)>;

pub(crate) fn render(state: &Reconciler, now: Timestamp) -> Result<String, fmt::Error> {
    let mut registry = Registry::default();
    if let Some(bytes) = resident_bytes() {
        let help = "Resident memory in bytes";
        registry.register(
            "process_resident_memory_bytes",
            help,
            ConstGauge::new(bytes),
        );
    }
    let ours = registry.sub_registry_with_prefix("taintgate");
    let leader = ConstGauge::new(i64::from(state.is_leading()));
    ours.register("leader", "1 on the replica that writes", leader);
    register_gates(ours, state, now);
    register_watches(ours, state, now);
    register_counters(ours, &state.reporter.counters);
    let mut text = String::new();
    encode(&mut text, &registry).map(|()| text)
}

fn register_gates(registry: &mut Registry, state: &Reconciler, now: Timestamp) {
    let gates = &state.cache.gates;
    let counts: Vec<Headcount> = gates
        .iter()
        .map(|gate| Headcount::of(state, &gate.name))
        .collect();
    let mut gauge = |name: &str, help: &str, value: &dyn Fn(&Gate, &Headcount) -> usize| {
        let values = gates
            .iter()
            .zip(&counts)
            .map(|(gate, count)| (gate_label(&gate.name), value(gate, count)));
        registry.register(name, help, gauges(values));
    };
    gauge(
        "nodes_held",
        "Selected nodes with the gate's taint",
        &|_, c| c.nodes.held,
    );
    gauge(
        "nodes_open",
        "Selected nodes without the gate's taint",
        &|_, c| c.nodes.open,
    );
    gauge("nodes_timed_out", "Held nodes past the timeout", &|_, c| {
        c.nodes.timed_out
    });
    gauge(
        "nodes_retainted",
        "Held nodes that the gate tainted again",
        &|_, c| c.nodes.retainted,
    );
    gauge(
        "nodes_deadlocked",
        "Held nodes on which an agent can never start",
        &|_, c| c.deadlocked,
    );
    gauge(
        "nodes_retaint_limited",
        "Nodes left open by retaint.maxNodes",
        &|_, c| c.limited,
    );
    gauge(
        "longest_hold_seconds",
        "Age of the oldest hold under way",
        &|gate, _| {
            let standings = state.standings(&gate.name);
            let starts = standings.filter_map(|(_, standing)| Some(standing.held.as_ref()?.since));
            age(starts.min(), now)
        },
    );
    gauge(
        "gate_ready",
        "1 if the gate is valid and can see all that it needs",
        &|gate, _| fault(state, gate).is_none().into(),
    );
    gauge("gate_dry_run", "1 if the gate only reports", &|gate, _| {
        gate.dry_run.into()
    });
    gauge(
        "gate_released",
        "1 while taintgate.dev/release-until is in force",
        &|gate, _| gate.released_until(now).is_some().into(),
    );
}

fn register_watches(registry: &mut Registry, state: &Reconciler, now: Timestamp) {
    let watches = || {
        state.cache.feeds.iter().map(|(feed, state)| {
            let resource = feed.collection().kind.resource().to_owned();
            (
                vec![("resource", resource), ("watch", feed.to_string())],
                state,
            )
        })
    };
    let healthy =
        watches().map(|(labels, state)| (labels, (state.health == Health::Synced).into()));
    registry.register(
        "watch_healthy",
        "1 while the watch is synced and open",
        gauges(healthy),
    );
    let silences = watches().map(|(labels, state)| (labels, age(state.heard, now)));
    registry.register(
        "watch_silence_seconds",
        "Time since the watch, while synced, last heard from the API server",
        gauges(silences),
    );
    let failures = watches().map(|(labels, state)| (labels, state.failures));
    registry.register(
        "watch_errors",
        "Lists and watches that failed",
        counters(failures),
    );
}

fn register_counters(registry: &mut Registry, counted: &Counters) {
    let help = "Time from a node's taint to its removal";
    registry.register(
        "time_to_release_seconds",
        help,
        counted.by_gate.time_to_release.clone(),
    );
    let help = "Selected nodes that registered without the gate's taint";
    registry.register(
        "nodes_joined_open",
        help,
        counted.by_gate.joined_open.clone(),
    );
    let writes = WriteResult::ALL.map(|result| {
        let label = format!("{result:?}").to_lowercase();
        (
            vec![("result", label)],
            counted.writes.get(&result).copied().unwrap_or(0),
        )
    });
    registry.register(
        "node_writes",
        "Writes to nodes, by result",
        counters(writes),
    );
    let events = Reason::ALL.map(|reason| {
        (
            vec![("reason", format!("{reason:?}"))],
            counted.events.get(&reason).copied().unwrap_or(0),
        )
    });
    registry.register("events", "Node events raised, by reason", counters(events));
    let dropped = ConstCounter::new(counted.events_dropped);
    registry.register(
        "events_dropped",
        "Events that did not reach the API server",
        dropped,
    );
}

fn age(since: Option<Timestamp>, now: Timestamp) -> usize {
    since.map_or(0, |since| elapsed(since, now).as_secs() as usize)
}

fn gauges(values: impl Iterator<Item = (Labels, usize)>) -> Family<Labels, Gauge> {
    let family = Family::<Labels, Gauge>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).set(value as i64);
    }
    family
}

fn counters(values: impl IntoIterator<Item = (Labels, u64)>) -> Family<Labels, Counter> {
    let family = Family::<Labels, Counter>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).inc_by(value);
    }
    family
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<i64>().ok()? * 1024)
}
