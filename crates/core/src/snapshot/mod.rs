//! A cluster at one moment, as a plain value. Files and a live cluster both produce one.

mod admission;
mod facts;
mod host;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    hash::Hash,
    sync::Arc,
};

pub use admission::Admission;
pub(crate) use admission::add_own_values;
pub use host::Host;

use crate::{
    Str,
    gate::Gate,
    labels::Labels,
    object::{
        Budget, CsiNode, Kind, Lease, Namespace, Object, Pod, PodSpec, RuntimeClass, Workload,
    },
};

/// Everything that the commands know. Lists are sorted by name.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Nodes, and pools standing for their future nodes.
    pub hosts: Vec<Host>,
    /// Pods, as admission leaves them.
    pub pods: Vec<Pod>,
    /// Workloads, with their templates as admission would leave their pods.
    pub workloads: Vec<Workload>,
    /// The gates in force.
    pub gates: Vec<Gate>,
    /// Every Lease with the controller's name.
    pub leases: Vec<Lease>,
    /// The kinds that could not be listed, and why.
    pub unread: BTreeMap<Kind, Str>,
    pub(crate) budgets: Vec<Budget>,
    pub(crate) csi_nodes: HashMap<Str, CsiNode>,
    pub(crate) namespaces: BTreeMap<Str, Namespace>,
    pub(crate) runtime_classes: BTreeMap<Str, RuntimeClass>,
    /// The namespaces that have a LimitRange.
    pub(crate) limited: BTreeSet<Str>,
    /// The keys that some pool declares as startup taints.
    pub(crate) startup_keys: BTreeSet<Str>,
}

impl Snapshot {
    /// Whether some pool declares the key as a startup taint, or some gate lifts it.
    pub fn is_startup_key(&self, key: &Str) -> bool {
        self.startup_keys.contains(key)
            || self.gates.iter().any(|gate| gate.key.as_ref() == Some(key))
    }

    /// Why each kind that could not be listed was not.
    pub fn unchecked(&self) -> Vec<Str> {
        self.unread.values().cloned().collect()
    }

    /// The pod of this name.
    pub fn pod(&self, namespace: &str, name: &str) -> Option<&Pod> {
        let order = |pod: &Pod| {
            (pod.state.namespace.as_str(), pod.state.name.as_str()).cmp(&(namespace, name))
        };
        self.pods.get(self.pods.binary_search_by(order).ok()?)
    }

    /// The node of this name, or with `pool/NAME` the pool.
    pub fn host_index(&self, name: &str) -> Option<usize> {
        self.hosts
            .binary_search_by(|host| host.node.name.as_str().cmp(name))
            .ok()
    }
}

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

    /// What has been collected so far: unsorted, and before admission.
    pub fn peek(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Notes that a kind could not be listed.
    pub fn unread(&mut self, kind: Kind, reason: String) {
        self.snapshot.unread.insert(kind, reason.into());
    }

    /// Adds a gate, as `--istio` does, unless a later one takes its name.
    pub fn add_gate(&mut self, gate: Gate) {
        self.snapshot.gates.retain(|other| other.name != gate.name);
        self.snapshot.gates.push(gate);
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
            Object::Gate(stored) => self.add_gate(stored.gate),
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
            Object::LimitRange(space) => {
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

    /// Sorts, and applies admission to whatever has not been through an API server.
    pub fn finish(mut self, admission: Admission) -> Snapshot {
        let mut snapshot = self.snapshot;
        keep_last(&mut snapshot.hosts, |a, b| a.node.name.cmp(&b.node.name));
        keep_last(&mut snapshot.gates, |a, b| a.name.cmp(&b.name));
        keep_last(
            &mut snapshot.pods,
            |Pod { state: a, .. }, Pod { state: b, .. }| {
                (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name))
            },
        );
        keep_last(&mut snapshot.workloads, |a, b| {
            (&a.namespace, &a.name, a.kind).cmp(&(&b.namespace, &b.name, b.kind))
        });

        let (mut pods, mut workloads) = (
            std::mem::take(&mut snapshot.pods),
            std::mem::take(&mut snapshot.workloads),
        );
        for pod in &mut pods {
            if !pod.admitted {
                let spec = Arc::make_mut(&mut pod.spec);
                if pod.state.daemon_set.is_some() {
                    spec.placement.add_daemon_set_tolerations();
                }
                admission.admit(spec, &pod.state.namespace, &pod.labels, &snapshot);
            }
            if admission.must_disarm(&pod.spec.placement) {
                admission.disarm(&mut Arc::make_mut(&mut pod.spec).placement);
            }
            if Arc::strong_count(&pod.spec) == 1 {
                self.specs.share(&mut pod.spec);
            }
        }
        let owners: HashSet<&Str> = pods
            .iter()
            .filter(|pod| pod.state.bound)
            .filter_map(|pod| pod.state.daemon_set.as_ref())
            .collect();
        for workload in &mut workloads {
            workload.keeps_pods = workload
                .daemon_set
                .as_ref()
                .is_some_and(|set| owners.contains(&set.uid));
            let spec = Arc::make_mut(&mut workload.spec);
            admission.admit(spec, &workload.namespace, &workload.labels, &snapshot);
            admission.disarm(&mut spec.placement);
            workload
                .daemon_set
                .iter_mut()
                .for_each(|set| admission.disarm(&mut set.placement));
        }
        Snapshot {
            pods,
            workloads,
            ..snapshot
        }
    }
}

fn keep_last<T>(items: &mut Vec<T>, order: impl Fn(&T, &T) -> std::cmp::Ordering) {
    if !items.is_sorted_by(|a, b| order(a, b).is_lt()) {
        items.reverse();
        items.sort_by(&order);
        items.dedup_by(|a, b| order(a, b).is_eq());
    }
}

/// Makes equal values share one allocation.
#[derive(Clone, Debug, Default)]
struct Interner<T> {
    known: HashSet<Arc<T>>,
    /// Replicas are listed together, so most values equal the one before and need no hashing.
    last: Option<Arc<T>>,
}

impl<T: Eq + Hash> Interner<T> {
    fn share(&mut self, value: &mut Arc<T>) {
        match self
            .last
            .as_ref()
            .filter(|last| *last == value)
            .or_else(|| self.known.get(value))
        {
            Some(known) => *value = known.clone(),
            None => drop(self.known.insert(value.clone())),
        }
        self.last = Some(value.clone());
    }
}
