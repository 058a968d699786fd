//! Which nodes can reach a volume, or have one made; and the binding of a pod's claims.

use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    object::{
        ClaimSpec, Kind, NodeTerm, PersistentVolume, StorageCapacity, StorageClass, Volume,
        csi_driver_for,
    },
    quantity::Quantity,
    selector::Expression,
};

use crate::{
    admission::limit_ranger::refusal_of_claim,
    failure::UncheckedSet,
    node_set::{NodeSet, union_of},
    state::{
        ClusterState,
        claims::{Binding, PodClaim},
        pods::BoundPod,
        quota::Usage,
    },
    ties::Ties,
};

impl<'a> ClusterState<'a> {
    /// The hosts that match any of the terms. A label that a pool does not have may yet match.
    pub(crate) fn reaching(&self, terms: &[NodeTerm]) -> NodeSet {
        let mut nodes = self.without_pools(self.labels.matching_any(terms));
        nodes.extend(self.pools.ones().filter(|pool| {
            let labels = &self.host(*pool).node.labels;
            let may_match = |e: &Expression| {
                labels
                    .get(&e.key)
                    .is_none_or(|value| e.matches(Some(value)))
            };
            (terms.iter()).any(|term| {
                term.match_fields.is_empty() && term.match_expressions.iter().all(may_match)
            })
        }));
        nodes
    }

    /// The hosts within the class's `allowedTopologies`.
    pub(crate) fn allowed_by(&self, class: &StorageClass) -> NodeSet {
        let terms = class.allowed_topologies.iter().map(|term| NodeTerm {
            match_expressions: (term.match_label_expressions.iter())
                .map(|label| Expression {
                    key: label.key.clone(),
                    operator: "In".into(),
                    values: label.values.clone(),
                })
                .collect(),
            match_fields: Vec::new(),
        });
        match class.allowed_topologies.is_empty() {
            true => self.all_nodes(),
            false => self.reaching(&terms.collect::<Vec<_>>()),
        }
    }

    /// The class's reports of room, if its driver makes any and they are known.
    pub(crate) fn capacities(&self, class: &StorageClass) -> Option<Vec<&'a StorageCapacity>> {
        let snapshot = self.snapshot;
        snapshot
            .csi_drivers
            .get(&class.provisioner)
            .filter(|driver| driver.reports_capacity())?;
        let all = snapshot.storage_capacities.iter().map(|room| &**room);
        let own: Vec<_> = all
            .filter(|room| room.storage_class_name == class.metadata.name)
            .collect();
        (!own.is_empty() || snapshot.listed.contains(&Kind::CsiStorageCapacity)).then_some(own)
    }

    /// `hasEnoughCapacity`, for every host.
    pub(crate) fn with_capacity_for(&self, class: &StorageClass, claim: &ClaimSpec) -> NodeSet {
        let Some(capacities) = self.capacities(class) else {
            return self.all_nodes();
        };
        let enough = (capacities.into_iter()).filter(|room| {
            room.maximum_volume_size
                .or(room.capacity)
                .is_some_and(|most| most >= claim.storage)
        });
        (enough.filter_map(|room| room.node_topology.as_ref()))
            .fold(self.pools.clone(), |nodes, selector| {
                &nodes | &self.labels.selected_by(selector)
            })
    }

    /// The node labels that tie the class's volumes to a place, as its driver reports them on this
    /// node or on any. With no report, `Err` has the usual one.
    pub(crate) fn topology_keys(
        &self,
        class: &StorageClass,
        node: Option<usize>,
    ) -> Result<&'a [Str], &'a [Str]> {
        static USUAL: [Str; 1] = [Str::new_static("topology.kubernetes.io/zone")];
        let (all, driver) = (&self.snapshot.csi_nodes, csi_driver_for(&class.provisioner));
        let own = node.and_then(|node| all.get(self.name(node)));
        match own
            .into_iter()
            .chain(all.values())
            .find_map(|csi| csi.driver(driver))
        {
            Some(driver) => Ok(&driver.topology_keys),
            None if self.snapshot.listed.contains(&Kind::CsiNode) => Ok(&[]),
            None => Err(&USUAL),
        }
    }

    /// `findMatchingVolumes`: for each claim, the smallest first, the hosts that have a volume for it.
    pub(crate) fn with_spare_volumes(&self, claims: &[&ClaimSpec]) -> Vec<NodeSet> {
        let mut given: Vec<(&PersistentVolume, NodeSet)> = Vec::new();
        let served = claims.iter().enumerate().map(|(index, claim)| {
            let mut served = self.no_nodes();
            for spare in self.claims.matches(claim) {
                if claims.len() == 1 {
                    spare.nodes.add_to(&mut served);
                    continue;
                }
                // On each node a volume serves one claim, and a claim takes the first that is left.
                let mut nodes = union_of(self.host_count(), [&spare.nodes]);
                nodes.difference_with(&served);
                let earlier = given
                    .iter()
                    .filter(|(volume, _)| std::ptr::eq(*volume, spare.volume));
                earlier.for_each(|(_, taken)| nodes.difference_with(taken));
                served.union_with(&nodes);
                if !nodes.is_clear() && index + 1 < claims.len() {
                    given.push((spare.volume, nodes));
                }
            }
            served
        });
        served.collect()
    }

    /// Why the API server would not create a claim that is yet to be made from its template.
    pub(crate) fn refusal_of(&self, claim: &PodClaim<'_>) -> Option<Str> {
        let (spec, (namespace, name)) = (
            claim.spec.filter(|spec| claim.is_new && !spec.malformed)?,
            &claim.key,
        );
        let why =
            refusal_of_claim(spec, self.snapshot.limit_ranges.within(namespace)).or_else(|| {
                let limit = self
                    .quotas
                    .tightest(namespace, || Usage::of_claim(spec, claim.class))
                    .ok()??;
                (limit.room() == 0).then(|| limit.to_string().into())
            })?;
        Some(format_smolstr!(
            "the API server would refuse its claim {name}: {why}"
        ))
    }

    /// Makes the pod's claims from their templates. False if a StatefulSet would stop at one that is refused.
    pub(crate) fn create_claims(&mut self, pod: BoundPod<'a>, ties: &mut Ties) -> bool {
        let mut refused = false;
        for index in 0..self.claims.of_pod(pod).len() {
            // Each may take the volume or the quota that the next was going to.
            let claim = self.claims.of_pod(pod).swap_remove(index);
            let Some(spec) = claim.spec.filter(|_| claim.is_new) else {
                continue;
            };
            if self.refusal_of(&claim).is_some() {
                refused = true;
                continue;
            }
            self.quotas
                .charge(pod.namespace, || Usage::of_claim(spec, claim.class), 1);
            let binding = match claim.binding {
                Binding::Volume(volume) => {
                    let equals = self.claims.best_matches(spec);
                    let is_free_choice = equals
                        .first()
                        .is_some_and(|first| std::ptr::eq(*first, volume));
                    Binding::Volume(if is_free_choice {
                        pick(equals, &claim.key.1, ties)
                    } else {
                        volume
                    })
                }
                other => other,
            };
            self.claims.bind(claim.key, binding);
        }
        !(refused
            && pod
                .spec
                .volumes
                .iter()
                .any(|(_, volume)| matches!(volume, Volume::Template(_))))
    }

    /// The scheduler goes by a driver's last report of its room. True if new volumes have used that up.
    fn overdraws(&mut self, class: &StorageClass, node: usize, size: Quantity) -> bool {
        let labels = &self.snapshot.hosts[node].node.labels;
        let mut rooms = self.capacities(class).into_iter().flatten();
        let here = rooms.find(|room| {
            room.node_topology
                .as_ref()
                .is_some_and(|own| own.matches(labels))
        });
        here.is_some_and(|room| {
            room.capacity
                .is_some_and(|all| self.claims.provision(room, size) > all)
        })
    }

    /// `AssumePodVolumes`: gives the claims that were waiting for a node their volumes.
    pub(crate) fn bind_claims(
        &mut self,
        pod: BoundPod<'a>,
        node: usize,
        ties: &mut Ties,
        unchecked: &mut UncheckedSet,
    ) {
        let mut claims = self.claims.of_pod(pod);
        claims.sort_by_key(|claim| claim.spec.map(|spec| spec.storage));
        for PodClaim {
            key, spec, binding, ..
        } in claims
        {
            let binding = match (binding, spec) {
                (Binding::Waiting(class), Some(spec)) => {
                    let mut here = (self
                        .claims
                        .matches(spec)
                        .filter(|spare| spare.nodes.contains(node)))
                    .map(|spare| spare.volume)
                    .peekable();
                    match here.peek().map(|smallest| smallest.capacity) {
                        Some(size) => Binding::Volume(pick(
                            here.take_while(|own| own.capacity == size).collect(),
                            &key.1,
                            ties,
                        )),
                        None => Binding::Provisioned(class, node),
                    }
                }
                (Binding::Selected(class, _), _) => Binding::Provisioned(class, node),
                _ => continue,
            };
            if let (Binding::Provisioned(class, _), Some(spec)) = (&binding, spec)
                && self.overdraws(class, node, spec.storage)
            {
                let class = &class.metadata.name;
                unchecked.note("VolumeBinding", format!("each new volume fits the room that StorageClass {class} reports, but not all together"));
            }
            self.claims.bind(key, binding);
        }
    }
}

/// One of some volumes of the same size. Those that differ only in name are one choice.
fn pick<'a>(
    mut volumes: Vec<&'a PersistentVolume>,
    claim: &Str,
    ties: &mut Ties,
) -> &'a PersistentVolume {
    let traits = |own: &&'a PersistentVolume| {
        (
            &own.node_affinity,
            &own.metadata.labels,
            &own.access_modes,
            &own.driver,
        )
    };
    volumes.dedup_by(|a, b| traits(a) == traits(b));
    let chosen = volumes[ties.choose(volumes.len())];
    ties.note((claim, &chosen.metadata.name));
    chosen
}
