//! A pod's ResourceClaims: how they are made, allocated and deleted.

use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    object::{DeviceClaim, DeviceRequest, ExactRequest, Kind, ObjectId, ObjectMeta, PodSpec},
    taint::Effect,
};

use crate::{
    admission::is_extended,
    failure::UncheckedSet,
    node_set::{NodeSet, SparseNodeSet, without},
    state::{
        ClusterState,
        dra::allocator::{Pick, Verdict},
        pods::BoundPod,
        quota::Usage,
        resource_claims::{ClaimId, ClaimStatus},
    },
    ties::Ties,
};

pub(crate) const PLUGIN: &str = "DynamicResources";
/// A namespace must have this label for its claims to have admin access.
const ADMIN_ACCESS: &str = "resource.kubernetes.io/admin-access";

/// One claim of one pod.
pub(crate) struct PodClaim<'a> {
    pub(crate) id: ClaimId,
    /// The claim or, if it is not in the snapshot, its template.
    pub(crate) kind: Kind,
    pub(crate) metadata: &'a ObjectMeta,
    pub(crate) devices: &'a DeviceClaim,
}

impl PodClaim<'_> {
    pub(crate) fn object(&self) -> ObjectId {
        let ObjectMeta {
            namespace, name, ..
        } = self.metadata.clone();
        ObjectId {
            kind: self.kind,
            namespace,
            name,
        }
    }
}

/// Why a pod cannot be given a claim, as a whole clause.
pub(crate) enum Lack {
    Certain(Str),
    Unknown(Str),
}

impl<'a> ClusterState<'a> {
    /// What the absence of an object means.
    pub(crate) fn lack_of(&self, kind: Kind, namespace: &str, name: &str) -> Lack {
        match self.snapshot.why_unknown(kind, namespace, name) {
            Some(why) => Lack::Unknown(why),
            None => Lack::Certain(format_smolstr!("{} {name} does not exist", kind.name())),
        }
    }

    /// The claims in the pod's `resourceClaims`, each once.
    pub(crate) fn resource_claims_of(&self, pod: BoundPod<'_>) -> Vec<Result<PodClaim<'a>, Lack>> {
        let mut all: Vec<Result<PodClaim<'a>, Lack>> = Vec::new();
        for (index, entry) in pod.spec.resource_claims.iter().enumerate() {
            let stored = self.resource_claims.stored(pod, entry);
            let found = match (
                stored,
                &entry.resource_claim_name,
                &entry.resource_claim_template_name,
            ) {
                (Some(claim), ..) => Ok(PodClaim {
                    id: ClaimId::stored(claim),
                    kind: Kind::ResourceClaim,
                    metadata: &claim.metadata,
                    devices: &claim.devices,
                }),
                (_, Some(name), _) => Err(self.lack_of(Kind::ResourceClaim, pod.namespace, name)),
                (_, _, Some(name)) => {
                    let kind = Kind::ResourceClaimTemplate;
                    let template = self
                        .snapshot
                        .resource_claim_templates
                        .get(pod.namespace, name);
                    let id = ClaimId::made(pod, Some(index));
                    (template.map(|own| PodClaim {
                        id,
                        kind,
                        metadata: &own.metadata,
                        devices: &own.devices,
                    }))
                    .ok_or_else(|| self.lack_of(kind, pod.namespace, name))
                }
                _ => Err(Lack::Unknown(format_smolstr!(
                    "the pod's resource claim {} names neither a claim nor a template",
                    entry.name
                ))),
            };
            let is_again =
                |own: &PodClaim<'_>| all.iter().flatten().any(|other| other.id == own.id);
            if !found.as_ref().is_ok_and(is_again) {
                all.push(found);
            }
        }
        all
    }

    /// The claim that the scheduler makes for the pod's extended resources, with the nodes that get each form of it.
    pub(crate) fn extended_claims(&self, spec: &PodSpec) -> Vec<(NodeSet, DeviceClaim)> {
        let mut forms = vec![(self.all_nodes(), Vec::new())];
        for (name, _) in spec.demand() {
            let providing = self.resource_claims.providing(&name);
            let split = forms
                .into_iter()
                .flat_map(|(nodes, names): (NodeSet, Vec<Str>)| {
                    let more = [&names[..], std::slice::from_ref(&name)].concat();
                    [
                        (&nodes & &providing, more),
                        (without(nodes, &providing), names),
                    ]
                });
            forms = split.filter(|(nodes, _)| !nodes.is_clear()).collect();
        }
        (forms
            .into_iter()
            .map(|(nodes, names)| (nodes, self.extended_claim(spec, &names))))
        .collect()
    }

    /// `createDeviceRequests`. Even an init container keeps its devices for as long as the pod runs.
    fn extended_claim(&self, spec: &PodSpec, resources: &[Str]) -> DeviceClaim {
        let requested = (spec.containers.list.iter()).flat_map(|own| own.resources.requests.iter());
        let requests = requested
            .filter(|(name, _)| resources.contains(name) && is_extended(name))
            .filter_map(|(name, amount)| {
                let exactly = ExactRequest {
                    name: name.clone(),
                    class: self.resource_claims.class_for(name)?.into(),
                    count: Some(
                        usize::try_from(amount.scheduled(name))
                            .ok()
                            .filter(|count| *count > 0)?,
                    ),
                    ..ExactRequest::default()
                };
                Some(DeviceRequest {
                    name: name.clone(),
                    alternatives: vec![exactly],
                })
            });
        DeviceClaim {
            requests: requests.collect(),
            constraints: Vec::new(),
        }
    }

    fn extended_claim_on(&self, spec: &PodSpec, node: usize) -> DeviceClaim {
        let names = spec.demand().into_iter().map(|(name, _)| name);
        let provided: Vec<_> = names
            .filter(|name| self.resource_claims.provide(name, node))
            .collect();
        self.extended_claim(spec, &provided)
    }

    /// Why the API server would refuse these claims, if they were made one after another.
    pub(crate) fn refusal_of_resource_claims(
        &self,
        namespace: &Str,
        claims: &[&DeviceClaim],
    ) -> Option<Lack> {
        let refused = |why| {
            Lack::Certain(format_smolstr!(
                "the API server would refuse its ResourceClaim: {why}"
            ))
        };
        let usage = || Usage::of_resource_claims(claims.iter().copied());
        if let Ok(Some(limit)) = self.quotas.tightest(namespace, usage)
            && limit.room() == 0
        {
            return Some(refused(limit.to_string()));
        }
        (claims.iter().flat_map(|claim| claim.alternatives())).find(|own| own.admin_access)?;
        match self.snapshot.namespaces.get(namespace) {
            Some(own) if own.metadata.labels.get(ADMIN_ACCESS) == Some("true") => None,
            Some(_) => Some(refused(format!(
                "adminAccess needs the label {ADMIN_ACCESS}=true on the namespace"
            ))),
            None => Some(Lack::Unknown(format_smolstr!(
                "whether the namespace {namespace} allows adminAccess is not known"
            ))),
        }
    }

    /// The resourceclaim controller: makes the pod's claims from their templates, up to the first that is refused.
    pub(crate) fn create_resource_claims(&mut self, pod: BoundPod<'a>) {
        for claim in self.resource_claims_of(pod) {
            let Ok(claim) = claim else { continue };
            if self.resource_claims.status(claim.id).is_some() {
                continue;
            }
            if let Some(Lack::Certain(_)) =
                self.refusal_of_resource_claims(pod.namespace, &[claim.devices])
            {
                return;
            }
            (self.quotas).charge(
                pod.namespace,
                || Usage::of_resource_claims([claim.devices]),
                1,
            );
            self.resource_claims
                .set(claim.id, Some(ClaimStatus::default()));
        }
    }

    /// `Reserve` and `PreBind`: the pod's claims get their devices on this node, and are reserved for it.
    pub(crate) fn allocate_devices(
        &mut self,
        pod: BoundPod<'a>,
        node: usize,
        ties: &mut Ties,
        unchecked: &mut UncheckedSet,
    ) {
        let (mut ids, mut claims) = (Vec::new(), Vec::new());
        for claim in self.resource_claims_of(pod).into_iter().flatten() {
            match self
                .resource_claims
                .status(claim.id)
                .filter(|own| own.is_allocated)
            {
                Some(status) => {
                    let status = ClaimStatus {
                        users: status.users + 1,
                        ..status.clone()
                    };
                    self.resource_claims.set(claim.id, Some(status));
                }
                None => {
                    ids.push(claim.id);
                    claims.push(claim.devices.clone());
                }
            }
        }
        let extended = self.extended_claim_on(pod.spec, node);
        if !extended.requests.is_empty() {
            (self.quotas).charge(pod.namespace, || Usage::of_resource_claims([&extended]), 1);
            ids.push(ClaimId::made(pod, None));
            claims.push(extended);
        }
        if claims.is_empty() {
            return;
        }
        let allocator = self.resource_claims.allocator(&claims);
        // The scheduler has its pools and its slices from maps, in no order.
        let mut pools = self.resource_claims.verdicts.pools_on(&allocator, node);
        shuffle(&mut pools, ties);
        (pools.iter_mut()).for_each(|pool| shuffle(&mut pool.slices, ties));
        let (verdict, mut picks) = allocator.allocate(&pools.iter().collect::<Vec<_>>());
        if picks.is_empty() {
            // An error that only this order comes to ends one attempt, and the next has another order.
            let pools = self.resource_claims.verdicts.pools_on(&allocator, node);
            picks = allocator.allocate(&pools.iter().collect::<Vec<_>>()).1;
        }
        for pick in &picks {
            ties.note((PLUGIN, pod.namespace, pod.name, pick.claim, pick.device));
            let mut taints = allocator.inventory.devices[pick.device].taints.iter();
            if let Some(taint) = taints.find(|taint| taint.effect == Effect::NoExecute) {
                unchecked.note(
                    PLUGIN,
                    format!(
                        "a new pod gets a device with the taint {taint}, and may be evicted again"
                    ),
                );
            }
        }
        let statuses: Vec<_> = (0..ids.len())
            .map(|claim| self.allocated(picks.iter().filter(|pick| pick.claim == claim)))
            .collect();
        self.resource_claims.has_guessed |= matches!(verdict, Verdict::Unchecked(_));
        (ids.into_iter().zip(statuses))
            .for_each(|(id, status)| self.resource_claims.set(id, Some(status)));
    }

    /// A claim that one pod uses, with these devices. As in `createNodeSelector`, a node must reach them all.
    fn allocated<'p>(&self, picks: impl Iterator<Item = &'p Pick<'p>>) -> ClaimStatus {
        let (mut nodes, mut devices) = (self.all_nodes(), Vec::new());
        for pick in picks {
            let mut reaching = self.no_nodes();
            (self.resource_claims.inventory.slice_of(pick.device).nodes).add_to(&mut reaching);
            nodes.intersect_with(&reaching);
            devices.extend((!pick.request.admin_access).then_some(pick.device));
        }
        let nodes = (!nodes.is_full()).then(|| SparseNodeSet::from(&nodes));
        ClaimStatus {
            is_allocated: true,
            devices,
            nodes,
            users: 1,
        }
    }

    /// The pod, which had this node, is gone: its devices are free, and its own claims are deleted.
    pub(crate) fn delete_resource_claims(&mut self, pod: BoundPod<'a>, node: Option<usize>) {
        self.resource_claims.release(pod, node.is_some());
        let extended = node.map(|node| self.extended_claim_on(pod.spec, node));
        let stored = (self.resource_claims.owned_by(pod).into_iter())
            .map(|claim| (ClaimId::stored(claim), &claim.devices));
        let made = (self.resource_claims_of(pod).into_iter().flatten())
            .filter(|claim| claim.kind == Kind::ResourceClaimTemplate)
            .map(|claim| (claim.id, claim.devices));
        let extended = extended.iter().map(|own| (ClaimId::made(pod, None), own));
        for (id, devices) in stored.chain(made).chain(extended) {
            if self.resource_claims.status(id).is_some() {
                self.resource_claims.set(id, None);
                (self.quotas).charge(pod.namespace, || Usage::of_resource_claims([devices]), -1);
            }
        }
    }
}

fn shuffle<T>(items: &mut [T], ties: &mut Ties) {
    (1..items.len()).for_each(|at| items.swap(at, at - ties.choose(at + 1)));
}
