//! Collects objects into a snapshot.

use std::collections::{HashMap, HashSet};

use crate::{
    Str,
    host::Host,
    interner::Interner,
    labels::Labels,
    object::{
        decode::Object, kind::Kind, lease::Lease, metadata::ObjectMeta, pod::Pod, pod_spec::PodSpec,
    },
    snapshot::Snapshot,
};

/// Collects objects. Of two with the same name the later wins, as with `kubectl apply`.
#[derive(Clone, Debug)]
pub struct Builder {
    snapshot: Snapshot,
    namespace: Str,
    /// How many objects have had each `generateName`.
    generated: HashMap<Str, usize>,
    labels: Interner<Labels>,
    specs: Interner<PodSpec>,
}

impl Builder {
    /// Objects that name no namespace go into `namespace`.
    pub fn new(namespace: &str) -> Self {
        Self {
            snapshot: Snapshot::default(),
            namespace: namespace.into(),
            generated: HashMap::new(),
            labels: Interner::default(),
            specs: Interner::default(),
        }
    }

    /// The namespace of objects that name none.
    pub fn namespace(&self) -> &Str {
        &self.namespace
    }

    /// What has been collected so far: unsorted.
    pub fn peek(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Notes that a kind could not be listed.
    pub fn unread(&mut self, kind: Kind, reason: String) {
        self.snapshot.unread.insert(kind, reason.into());
    }

    /// Adds an object.
    pub fn add(&mut self, mut object: Object) {
        match &mut object {
            Object::Pod(pod) => self.tell_apart(&mut pod.state.name),
            Object::Workload(workload) => self.tell_apart(&mut workload.name),
            _ => {}
        }
        let snapshot = &mut self.snapshot;
        match object {
            Object::Node(node) => snapshot.hosts.push(Host { node, pool: None }),
            Object::Pools(pools) => {
                let startup = pools.iter().flat_map(|pool| &pool.startup_taints);
                snapshot
                    .startup_keys
                    .extend(startup.map(|taint| taint.key.clone()));
                snapshot.hosts.extend(pools.into_iter().map(Host::of_pool));
            }
            Object::Pod(mut pod) => {
                if pod.state.namespace.is_empty() {
                    pod.state.namespace = self.namespace.clone();
                }
                self.labels.share(&mut pod.labels);
                self.specs.share(&mut pod.spec);
                snapshot.pods.push(pod);
            }
            Object::Workload(mut workload) => {
                workload.default_to(&self.namespace);
                snapshot.workloads.push(*workload);
            }
            Object::Gate(gate) => drop(snapshot.taint_gates.insert(gate.name.clone(), *gate)),
            Object::CsiNode(csi) => drop(snapshot.csi_nodes.insert(csi.name.clone(), csi)),
            Object::RuntimeClass(class) => drop(
                snapshot
                    .runtime_classes
                    .insert(class.metadata.name.clone(), class),
            ),
            Object::Namespace(space) => drop(
                snapshot
                    .namespaces
                    .insert(space.metadata.name.clone(), space),
            ),
            Object::LimitRange(ObjectMeta {
                namespace: space, ..
            }) => {
                snapshot.limited.insert(if space.is_empty() {
                    self.namespace.clone()
                } else {
                    space
                });
            }
            Object::Lease(lease) if lease.metadata.name == Lease::NAME => {
                snapshot.leases.push(lease)
            }
            Object::Lease(_) => {}
            Object::Budget(budget) => snapshot.budgets.push(budget),
        }
    }

    /// Only a `generateName` ends in a dash, and two objects with the same one are two objects.
    fn tell_apart(&mut self, name: &mut Str) {
        if name.ends_with('-') {
            let count = self.generated.entry(name.clone()).or_default();
            *count += 1;
            if *count > 1 {
                *name = smol_str::format_smolstr!("{name}{count}");
            }
        }
    }

    /// Sorts what has been collected.
    pub fn finish(self) -> Snapshot {
        let mut snapshot = self.snapshot;
        keep_last(&mut snapshot.hosts, |a, b| a.node.name.cmp(&b.node.name));
        keep_last(
            &mut snapshot.pods,
            |Pod { state: a, .. }, Pod { state: b, .. }| {
                (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name))
            },
        );
        keep_last(&mut snapshot.workloads, |a, b| {
            (&a.namespace, &a.name, a.kind).cmp(&(&b.namespace, &b.name, b.kind))
        });

        let bound = snapshot.pods.iter().filter(|pod| pod.state.bound);
        let owners: HashSet<&Str> = bound
            .filter_map(|pod| pod.state.daemon_set.as_ref())
            .collect();
        for workload in &mut snapshot.workloads {
            let set = workload.daemon_set.as_ref();
            workload.keeps_pods = set.is_some_and(|set| owners.contains(&set.uid));
        }
        snapshot
    }
}

fn keep_last<T>(items: &mut Vec<T>, order: impl Fn(&T, &T) -> std::cmp::Ordering) {
    if !items.is_sorted_by(|a, b| order(a, b).is_lt()) {
        items.reverse();
        items.sort_by(&order);
        items.dedup_by(|a, b| order(a, b).is_eq());
    }
}
