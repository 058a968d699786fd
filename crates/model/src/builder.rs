//! Collects objects into a snapshot.

use std::collections::HashMap;

use crate::{
    Str,
    dedicated::Policies,
    host::{Host, join_pool_parts},
    interner::Interner,
    labels::{LabelInterner, Labels},
    namespaced::Namespaced,
    object::{
        decode::Object, id::ObjectId, kind::Kind, lease::Lease, metadata::ObjectMeta, owner::Owner,
        pod::PreviousPod, pod_spec::PodSpec, recorded::Event,
    },
    operators::{adopt_children, gather_pods, resolve_templates},
    ownership::{link_events, link_pods, succeed},
    snapshot::Snapshot,
    unseen::Unseen,
};

/// Collects objects. Of two with the same name the later wins, as with `kubectl apply`.
#[derive(Clone, Debug)]
pub struct Builder {
    snapshot: Snapshot,
    namespace: Str,
    /// How many objects have had each `generateName`.
    generated: HashMap<Str, usize>,
    previous: PreviousPod,
    labels: Interner<Labels>,
    specs: Interner<PodSpec>,
    owners: Interner<Owner>,
    /// It also has the names of nodes, which their pods repeat.
    of_nodes: LabelInterner,
    events: Vec<Event>,
    policies: Policies,
}

impl Builder {
    /// Objects that name no namespace go into `namespace`.
    pub fn new(namespace: &str) -> Self {
        Self {
            snapshot: Snapshot::default(),
            namespace: namespace.into(),
            generated: HashMap::new(),
            previous: PreviousPod::default(),
            labels: Interner::default(),
            specs: Interner::default(),
            owners: Interner::default(),
            of_nodes: LabelInterner::default(),
            events: Vec::new(),
            policies: Policies::default(),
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

    /// Notes what the files hold whose pods cannot be seen.
    pub fn unseen(&mut self, unseen: Vec<Unseen>) {
        self.snapshot.unseen.extend(unseen);
    }

    /// Notes that every object of a kind has been listed.
    pub fn listed(&mut self, kind: Kind) {
        self.snapshot.listed.insert(kind);
    }

    /// Notes that the cluster serves a kind in no version.
    pub fn unserved(&mut self, kind: Kind) {
        self.snapshot.unserved.insert(kind);
    }

    /// Adds an object.
    pub fn add(&mut self, mut object: Object) {
        match &mut object {
            Object::Pod(pod) => self.tell_apart(&mut pod.state.name),
            Object::Workload(workload) => self.tell_apart(&mut workload.name),
            _ => {}
        }
        let (snapshot, namespace) = (&mut self.snapshot, &self.namespace);
        match object {
            Object::Node(mut node) => {
                self.of_nodes.texts.share_text(&mut node.name);
                self.of_nodes.share(&mut node.labels);
                snapshot.hosts.push(Host { node, pool: None });
            }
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
                self.of_nodes.texts.share_text(&mut pod.state.node);
                self.previous.share(&mut pod);
                self.labels.share(&mut pod.labels);
                self.specs.share(&mut pod.spec);
                pod.controller
                    .iter_mut()
                    .for_each(|owner| self.owners.share(owner));
                snapshot.pods.push(pod.into());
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
            Object::Lease(lease) if lease.metadata.name == Lease::NAME => {
                snapshot.leases.push(lease)
            }
            Object::Lease(_) => {}
            Object::DumpInfo(info) => {
                snapshot.listed.extend(
                    info.listed
                        .iter()
                        .filter_map(|resource| Kind::from_word(resource)),
                );
                let unread = info.unread.into_iter();
                (snapshot.unread).extend(
                    unread.filter_map(|(resource, why)| Some((Kind::from_word(&resource)?, why))),
                );
            }
            Object::Budget(budget) => put(&mut snapshot.budgets, namespace, budget, |own| {
                &mut own.metadata
            }),
            Object::LimitRange(range) => put(&mut snapshot.limit_ranges, namespace, range, |own| {
                &mut own.metadata
            }),
            Object::Service(service) => put(&mut snapshot.services, namespace, service, |own| {
                &mut own.metadata
            }),
            Object::EndpointSlice(slice) => {
                put(&mut snapshot.endpoint_slices, namespace, slice, |own| {
                    &mut own.metadata
                })
            }
            Object::Quota(quota) => put(&mut snapshot.quotas, namespace, quota, |own| {
                &mut own.metadata
            }),
            Object::Claim(mut claim) => {
                // Applying a claim's manifest again leaves it bound.
                let own = Some(&claim.metadata.namespace).filter(|own| !own.is_empty());
                if let Some(earlier) = snapshot
                    .claims
                    .get(own.unwrap_or(namespace), &claim.metadata.name)
                    && claim.metadata.created.is_none()
                    && earlier.metadata.created.is_some()
                {
                    claim = earlier.clone();
                }
                put(&mut snapshot.claims, namespace, claim, |own| {
                    &mut own.metadata
                });
            }
            Object::ResourceClaim(claim) => {
                // Applying a claim's manifest again leaves it allocated.
                let own = Some(&claim.metadata.namespace).filter(|own| !own.is_empty());
                let earlier = snapshot
                    .resource_claims
                    .get(own.unwrap_or(namespace), &claim.metadata.name);
                if claim.metadata.created.is_some()
                    || earlier.is_none_or(|own| own.metadata.created.is_none())
                {
                    put(&mut snapshot.resource_claims, namespace, *claim, |own| {
                        &mut own.metadata
                    });
                }
            }
            Object::ResourceClaimTemplate(template) => put(
                &mut snapshot.resource_claim_templates,
                namespace,
                *template,
                |own| &mut own.metadata,
            ),
            Object::ResourceSlice(own) => drop(
                snapshot
                    .resource_slices
                    .insert(own.metadata.name.clone(), *own),
            ),
            Object::DeviceClass(own) => drop(
                snapshot
                    .device_classes
                    .insert(own.metadata.name.clone(), *own),
            ),
            Object::DeviceTaintRule(own) => drop(
                snapshot
                    .device_taint_rules
                    .insert(own.metadata.name.clone(), *own),
            ),
            Object::StorageCapacity(room) => {
                put(&mut snapshot.storage_capacities, namespace, room, |own| {
                    &mut own.metadata
                })
            }
            Object::Volume(volume) => drop(
                snapshot
                    .volumes
                    .insert(volume.metadata.name.clone(), volume),
            ),
            Object::StorageClass(class) => drop(
                snapshot
                    .storage_classes
                    .insert(class.metadata.name.clone(), class),
            ),
            Object::CsiDriver(driver) => drop(
                snapshot
                    .csi_drivers
                    .insert(driver.metadata.name.clone(), driver),
            ),
            Object::PriorityClass(class) => drop(
                snapshot
                    .priority_classes
                    .insert(class.metadata.name.clone(), class),
            ),
            Object::Event(event) => self
                .events
                .extend(Some(*event).filter(|event| event.reason == Event::FAILED_CREATE)),
            Object::Policy(kind, policy) => self.policies.add(kind, *policy),
            Object::Malformed(id, why) => drop(snapshot.malformed.insert(id.or_in(namespace), why)),
        }
    }

    /// Takes an object out again. False if that cannot be done for its kind, since pods depend on it.
    pub fn remove(&mut self, id: &ObjectId) -> bool {
        let (
            snapshot,
            ObjectId {
                namespace, name, ..
            },
        ) = (&mut self.snapshot, id);
        match id.kind {
            Kind::Node => snapshot.hosts.retain(|host| host.node.name != *name),
            Kind::NodePool => (snapshot.hosts)
                .retain(|host| host.pool.as_ref().is_none_or(|pool| pool.name != *name)),
            Kind::TaintGate => drop(snapshot.taint_gates.remove(name)),
            Kind::RuntimeClass => drop(snapshot.runtime_classes.remove(name)),
            Kind::PriorityClass => drop(snapshot.priority_classes.remove(name)),
            Kind::StorageClass => drop(snapshot.storage_classes.remove(name)),
            Kind::LimitRange => snapshot.limit_ranges.remove(namespace, name),
            Kind::ResourceQuota => snapshot.quotas.remove(namespace, name),
            Kind::PodDisruptionBudget => snapshot.budgets.remove(namespace, name),
            Kind::Service => snapshot.services.remove(namespace, name),
            kind if Kind::POLICIES.contains(&kind) => self.policies.remove(id),
            _ => return false,
        }
        true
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
        join_pool_parts(&mut snapshot.hosts, &self.namespace);
        keep_last(&mut snapshot.hosts, |a, b| a.node.name.cmp(&b.node.name));
        keep_last(&mut snapshot.pods, |a, b| {
            let (a, b) = (&a.state, &b.state);
            (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name))
        });
        snapshot.workloads.sort_by(|a, b| a.key().cmp(&b.key()));
        snapshot.workloads.dedup_by(|later, earlier| {
            let same = later.key() == earlier.key();
            if same {
                succeed(later, earlier);
                std::mem::swap(later, earlier);
            }
            same
        });
        for pool in self.policies.pools() {
            match pool {
                Ok(pool) => snapshot.dedicated_pools.push(pool),
                Err((id, why)) => drop(snapshot.malformed.entry(id).or_insert(why)),
            }
        }
        resolve_templates(&mut snapshot);
        adopt_children(&mut snapshot);
        link_pods(&mut snapshot);
        link_events(&mut snapshot, self.events);
        gather_pods(&mut snapshot);
        snapshot
    }
}

/// Stores a namespaced object, in `default` if it names no namespace.
fn put<T>(
    all: &mut Namespaced<T>,
    default: &Str,
    mut object: T,
    metadata: fn(&mut T) -> &mut ObjectMeta,
) {
    let ObjectMeta {
        namespace, name, ..
    } = metadata(&mut object);
    if namespace.is_empty() {
        namespace.clone_from(default);
    }
    all.insert(namespace.clone(), name.clone(), object);
}

fn keep_last<T>(items: &mut Vec<T>, order: impl Fn(&T, &T) -> std::cmp::Ordering) {
    if !items.is_sorted_by(|a, b| order(a, b).is_lt()) {
        items.reverse();
        items.sort_by(&order);
        items.dedup_by(|a, b| order(a, b).is_eq());
    }
}
