//! What all the objects add up to: what the rules that span objects look at.

use taintgate_analysis::{
    GatedSnapshot,
    simulate::{SimulatedWorkload, Simulation},
};
use taintgate_gate::Gate;
use taintgate_manifest::Problem;
use taintgate_model::{Host, Str, object::Workload, taint::Taint};
use taintgate_scheduler::Fit;

use crate::records::{GateRecord, PodSpecRecord, PoolRecord, TaintRecord};

pub(crate) struct InputContext<'a> {
    pub(crate) pods: &'a [PodSpecRecord],
    pub(crate) pools: &'a [PoolRecord],
    pub(crate) gates: &'a [GateRecord],
    /// Files and values that cannot be read, by file.
    pub(crate) problems: &'a [(usize, Problem)],
    pub(crate) snapshot: &'a GatedSnapshot,
    pub(crate) simulation: &'a Simulation<'a>,
    /// The namespace of objects that name none.
    pub(crate) namespace: &'a Str,
    pub(crate) live: bool,
    /// Whether nothing that was given has been left out of the snapshot.
    pub(crate) intact: bool,
    /// Whether a template or a patch may give the nodes other taints than the snapshot has.
    pub(crate) hides_nodes: bool,
}

impl<'a> InputContext<'a> {
    /// Every taint of a pool in the files, with the pool and the host that stands for it.
    pub(crate) fn pool_taints(
        &self,
    ) -> impl Iterator<Item = (&'a TaintRecord, &'a PoolRecord, &'a Host)> {
        let pools = self
            .pools
            .iter()
            .filter_map(|pool| Some((pool, self.host_of(pool)?)));
        pools.flat_map(|(pool, host)| pool.taints.iter().map(move |taint| (taint, pool, host)))
    }

    /// The built-in workloads in the files. [`Self::fit`] tells where each may run.
    pub(crate) fn workloads(
        &self,
    ) -> impl Iterator<Item = (&'a PodSpecRecord, &'a SimulatedWorkload<'a>)> {
        let all = &self.simulation.workloads;
        self.pods.iter().filter_map(move |pod| {
            let id = pod.owner.as_ref()?;
            let namespace = if id.namespace.is_empty() {
                self.namespace
            } else {
                &id.namespace
            };
            let order = |SimulatedWorkload { workload: own, .. }: &SimulatedWorkload<'_>| {
                (&own.namespace, &own.name, own.kind).cmp(&(namespace, &id.name, id.kind))
            };
            Some((pod, &all[all.binary_search_by(order).ok()?]))
        })
    }

    /// Where the workload may run once the gates have opened.
    pub(crate) fn fit(&self, workload: &'a Workload) -> Fit<'a> {
        self.simulation.state.fit(workload)
    }

    /// The host that the snapshot has made of a pool.
    pub(crate) fn host_of(&self, pool: &PoolRecord) -> Option<&'a Host> {
        let hosts = &self.snapshot.hosts;
        let has_it = |host: &&Host| {
            let mut parts = host.pool.iter().flat_map(|whole| &whole.parts);
            parts.any(|part| part.name == pool.name)
        };
        match self.snapshot.host_index(&format!("pool/{}", pool.name)) {
            Some(index) => Some(&hosts[index]),
            None if pool.taints.is_empty() => None,
            None => hosts.iter().find(has_it),
        }
    }

    /// Whether a gate in force lifts this taint from this host.
    pub(crate) fn is_lifted(&self, host: &Host, taint: &Taint) -> bool {
        let lifts = |gate: &Gate| {
            gate.is_startup_taint(taint) && gate.node_selector.matches(&host.node.labels)
        };
        self.snapshot.gates.iter().any(lifts)
    }
}
