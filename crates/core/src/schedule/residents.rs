//! The pods that are already bound: what they use, and where each set of like pods is.

use std::{collections::HashMap, sync::Arc};

use crate::{
    Str,
    labels::Labels,
    object::{HostPort, Pod, PodSpec},
    selector::Selector,
    snapshot::Host,
};

/// Bound pods with the same namespace, labels and spec.
pub(super) struct Flock<'a> {
    pub(super) namespace: &'a Str,
    pub(super) labels: &'a Labels,
    pub(super) spec: &'a PodSpec,
    /// Topology spread does not count such pods; everything else does.
    pub(super) terminating: bool,
    /// The host of each.
    pub(super) hosts: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Residents<'a> {
    pub(super) flocks: Vec<Flock<'a>>,
    /// The flocks that have each label.
    by_label: HashMap<(&'a str, &'a str), Vec<usize>>,
    /// For each resource, `pods` included, what each host has left.
    free: HashMap<Str, Vec<i64>>,
    ports: Vec<Vec<&'a HostPort>>,
    pub(super) any_resizing: bool,
}

impl<'a> Residents<'a> {
    pub(super) fn new(hosts: &[Host], pods: impl Iterator<Item = &'a Pod>) -> Self {
        let mut residents = Self {
            ports: vec![Vec::new(); hosts.len()],
            ..Self::default()
        };
        let by_name: HashMap<&Str, usize> =
            hosts.iter().map(|host| &host.node.name).zip(0..).collect();
        let mut known = HashMap::new();
        for pod in pods.filter(|pod| !pod.finished) {
            let Some(&host) = pod.node().and_then(|node| by_name.get(node)) else {
                continue;
            };
            let (namespace, terminating) = (&pod.state.namespace, pod.state.terminating);
            let key = (
                namespace,
                Arc::as_ptr(&pod.labels),
                Arc::as_ptr(&pod.spec),
                terminating,
            );
            let flock = *known.entry(key).or_insert_with(|| {
                let (labels, spec) = (&*pod.labels, &*pod.spec);
                residents.flocks.push(Flock {
                    namespace,
                    labels,
                    spec,
                    terminating,
                    hosts: Vec::new(),
                });
                residents.flocks.len() - 1
            });
            residents.flocks[flock].hosts.push(host);
            residents.any_resizing |= pod.resizing;
        }

        for (index, host) in hosts.iter().enumerate() {
            for (name, amount) in host.node.allocatable.iter() {
                let free = residents
                    .free
                    .entry(name.clone())
                    .or_insert_with(|| vec![0; hosts.len()]);
                free[index] = amount.scheduled(name);
            }
        }
        for (index, flock) in residents.flocks.iter().enumerate() {
            for (name, amount) in flock.spec.demand().into_iter().chain([("pods".into(), 1)]) {
                if let Some(free) = residents.free.get_mut(&name) {
                    flock
                        .hosts
                        .iter()
                        .for_each(|host| free[*host] = free[*host].saturating_sub(amount));
                }
            }
            flock
                .hosts
                .iter()
                .for_each(|host| residents.ports[*host].extend(&flock.spec.host_ports));
            flock
                .labels
                .iter()
                .for_each(|label| residents.by_label.entry(label).or_default().push(index));
        }
        residents
    }

    /// What each host has left of a resource, in the scheduler's unit.
    pub(super) fn free(&self, resource: &str) -> impl Fn(usize) -> i64 + use<'_> {
        let free = self.free.get(resource);
        move |host| free.map_or(0, |free| free[host])
    }

    pub(super) fn is_taken(&self, host: usize, port: &HostPort) -> bool {
        self.ports[host]
            .iter()
            .any(|taken| taken.conflicts_with(port))
    }

    /// The flocks that a selector matches, in any namespace.
    pub(super) fn matching(&self, selector: &Selector) -> Vec<&Flock<'a>> {
        let by_label = |label| self.by_label.get(&label).map_or(&[][..], Vec::as_slice);
        let candidates: Vec<usize> = match selector
            .required_labels()
            .map(by_label)
            .min_by_key(|f| f.len())
        {
            Some(flocks) => flocks.to_vec(),
            None => (0..self.flocks.len()).collect(),
        };
        let flocks = candidates.into_iter().map(|index| &self.flocks[index]);
        flocks
            .filter(|flock| selector.matches(flock.labels))
            .collect()
    }
}
