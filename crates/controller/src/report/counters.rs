//! What the metrics cannot compute from the present state.

use std::{collections::BTreeMap, time::Duration};

use prometheus_client::metrics::{counter::Counter, family::Family, histogram::Histogram};
use taintgate_cluster::{ApiError, Reason};
use taintgate_gate::Gate;
use taintgate_model::Str;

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
    pub(crate) const ALL: [Self; 6] = [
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
    pub(crate) time_to_release: Family<Labels, Histogram>,
    pub(crate) joined_open: Family<Labels, Counter>,
    pub(crate) replaced: Family<Labels, Counter>,
    gates: Vec<Str>,
}

impl Default for ByGate {
    fn default() -> Self {
        Self {
            time_to_release: Family::new_with_constructor(|| Histogram::new(RELEASE_BUCKETS)),
            joined_open: Family::default(),
            replaced: Family::default(),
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

    pub(crate) fn replaced(&self, gate: &str) {
        if let Some(counter) = self.replaced.get(&gate_label(gate)) {
            counter.inc();
        }
    }

    pub(crate) fn set_gates(&mut self, gates: &[Gate]) {
        let names: Vec<Str> = gates.iter().map(|gate| gate.name.clone()).collect();
        for gone in self.gates.iter().filter(|name| !names.contains(name)) {
            self.time_to_release.remove(&gate_label(gone));
            self.joined_open.remove(&gate_label(gone));
            self.replaced.remove(&gate_label(gone));
        }
        for name in &names {
            drop(self.time_to_release.get_or_create(&gate_label(name)));
            drop(self.joined_open.get_or_create(&gate_label(name)));
            drop(self.replaced.get_or_create(&gate_label(name)));
        }
        self.gates = names;
    }
}

pub(crate) fn gate_label(gate: &str) -> Labels {
    vec![("gate", gate.to_owned())]
}

pub(crate) type Labels = Vec<(&'static str, String)>;
