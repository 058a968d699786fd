//! `/metrics`. Gauges are computed at each scrape, so no series outlives its gate or watch.

use std::fmt;

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use taintgate_cluster::Reason;
use taintgate_gate::{Gate, Health};
use taintgate_model::time::{Timestamp, elapsed};

use crate::{
    reconciler::Reconciler,
    report::counters::{Counters, Labels, WriteResult, gate_label},
    status::{NodeTally, fault},
};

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
    let counts: Vec<NodeTally> = gates
        .iter()
        .map(|gate| NodeTally::of(state, &gate.name))
        .collect();
    let mut gauge = |name: &str, help: &str, value: &dyn Fn(&Gate, &NodeTally) -> usize| {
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
            let node_verdicts = state.node_verdicts(&gate.name);
            let starts = node_verdicts.filter_map(|(_, kept)| Some(kept.held.as_ref()?.since));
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
        "pools_replace_limited",
        "Pools in which the gate has reached timeout.maxReplaced",
        &|gate, _| gate.tripped(&state.cache.facts).len(),
    );
    gauge(
        "gate_released",
        "1 while taintgate.dev/release-until is in force",
        &|gate, _| gate.released_until(now).is_some().into(),
    );
}

fn register_watches(registry: &mut Registry, state: &Reconciler, now: Timestamp) {
    let watches = || {
        state.cache.watches.iter().map(|(watch, state)| {
            let resource = watch.collection().kind.resource().to_owned();
            (
                vec![("resource", resource), ("watch", watch.to_string())],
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
    let help = "Nodes that this replica has deleted for action: Replace";
    registry.register("nodes_replaced", help, counted.by_gate.replaced.clone());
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
