//! `simulate -o json`. The other commands' reports are their own JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};
use taintgate_analysis::{
    forecast::{Preempts, ReplicaCount},
    simulate::{Evicted, GateOutcome, Simulation},
};
use taintgate_model::{Str, object::Recorded, unseen::Unseen};
use taintgate_scheduler::NodeSet;

#[derive(Serialize)]
pub(crate) struct SimulationJson<'a> {
    #[serde(serialize_with = "workloads")]
    workloads: &'a Simulation<'a>,
    evictions: &'a [Evicted],
    gates: &'a [GateOutcome],
    unlifted: &'a BTreeMap<String, Vec<Str>>,
    unseen: &'a [Unseen],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadJson<'a> {
    kind: &'static str,
    namespace: &'a Str,
    name: &'a Str,
    feasible: Vec<&'a Str>,
    last_choice: Vec<&'a Str>,
    unschedulable: bool,
    replicas: ReplicaCount,
    preempts: &'a [Preempts],
    recorded: &'a [Recorded],
    unchecked: BTreeSet<&'static str>,
}

/// Thousands of workloads may each fit thousands of nodes, so each is worked out as it is written.
fn workloads<S: Serializer>(simulation: &Simulation<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    let state = &simulation.state;
    let names = |nodes: &NodeSet| nodes.ones().map(|node| state.name(node)).collect();
    serializer.collect_seq(simulation.workloads.iter().map(|simulated| {
        let (workload, fit) = (&simulated.workload, state.fit(&simulated.workload));
        WorkloadJson {
            kind: workload.kind.name(),
            namespace: &workload.namespace,
            name: &workload.name,
            feasible: names(fit.feasible()),
            last_choice: names(&fit.last_choice()),
            unschedulable: simulated.unschedulable,
            replicas: simulated.replicas,
            preempts: &simulated.preempts,
            recorded: &simulated.recorded,
            unchecked: simulated.unchecked.plugins(),
        }
    }))
}

impl<'a> SimulationJson<'a> {
    pub(crate) fn of(simulation: &'a Simulation<'a>) -> Self {
        Self {
            workloads: simulation,
            evictions: &simulation.evictions,
            gates: &simulation.gates,
            unlifted: &simulation.unlifted,
            unseen: &simulation.state.snapshot().unseen,
        }
    }
}
