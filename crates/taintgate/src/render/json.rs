//! `simulate -o json`. The other commands' reports are their own JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};
use taintgate_core::{
    Str,
    schedule::Fit,
    simulate::{Evicted, GateOutcome, Simulation, is_unschedulable},
    snapshot::Host,
};

#[derive(Serialize)]
pub(crate) struct SimulationJson<'a> {
    workloads: Vec<Placed<'a>>,
    evictions: &'a [Evicted],
    gates: &'a [GateOutcome],
    unlifted: &'a BTreeMap<String, Vec<Str>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Placed<'a> {
    kind: &'static str,
    namespace: &'a Str,
    name: &'a Str,
    feasible: Feasible<'a>,
    last_choice: Feasible<'a>,
    unschedulable: bool,
    unchecked: BTreeSet<&'static str>,
}

/// Thousands of workloads may each fit thousands of nodes, so the names are never collected.
struct Feasible<'a> {
    hosts: &'a [Host],
    fit: &'a Fit,
    only_avoided: bool,
}

impl Serialize for Feasible<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let hosts = self
            .fit
            .feasible()
            .filter(|host| !self.only_avoided || !self.fit.on(*host).avoids.is_empty());
        serializer.collect_seq(hosts.map(|host| &self.hosts[host].node.name))
    }
}

impl<'a> SimulationJson<'a> {
    pub(crate) fn of(simulation: &'a Simulation) -> Self {
        let hosts = &simulation.hosts;
        let workloads = simulation.workloads.iter().map(|(workload, fit)| Placed {
            kind: workload.kind.name(),
            namespace: &workload.namespace,
            name: &workload.name,
            feasible: Feasible {
                hosts,
                fit,
                only_avoided: false,
            },
            last_choice: Feasible {
                hosts,
                fit,
                only_avoided: true,
            },
            unschedulable: is_unschedulable(workload, fit),
            unchecked: fit.unchecked_plugins(),
        });
        Self {
            workloads: workloads.collect(),
            evictions: &simulation.evictions,
            gates: &simulation.gates,
            unlifted: &simulation.unlifted,
        }
    }
}
