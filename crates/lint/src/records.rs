//! What is kept of an object for the rules that span objects.

use taintgate_gate::Gate;
use taintgate_manifest::{Manifest, Position, Problem, Record, pools::Role};
use taintgate_model::{
    Str,
    object::{Kind, Object, ObjectId},
    taint::Taint,
    toleration::Toleration,
    unseen::Cause,
};

use crate::{
    draft::Place,
    object::{ObjectContext, Span},
};

/// A pod's spec, of a pod, a workload or an operator's resource.
pub(crate) struct PodSpecRecord {
    /// Its object, if that is of a built-in kind.
    pub(crate) owner: Option<ObjectId>,
    /// The key that it stands under.
    pub(crate) place: Place,
    tolerations: Box<[(Position, Toleration)]>,
}

/// A node pool.
pub(crate) struct PoolRecord {
    pub(crate) name: Str,
    pub(crate) place: Place,
    pub(crate) taints: Vec<TaintRecord>,
}

/// One taint of a pool.
pub(crate) struct TaintRecord {
    pub(crate) taint: Taint,
    pub(crate) role: Role,
    pub(crate) place: Place,
    pub(crate) effect_place: Place,
}

/// A TaintGate.
pub(crate) struct GateRecord {
    pub(crate) gate: Gate,
    /// Whether it has a taint key, which a patch for Kustomize may not.
    pub(crate) has_key: bool,
    pub(crate) requires_place: Place,
    pub(crate) retaint_place: Place,
    /// If it is invalid: the field at fault, or the nearest thing that is written.
    pub(crate) fault_place: Place,
}

/// All that is kept of one object.
#[derive(Default)]
pub(crate) struct Records {
    /// The names that it takes, and where.
    pub(crate) ids: Vec<(ObjectId, Position)>,
    pub(crate) objects: Vec<Object>,
    pub(crate) pods: Vec<PodSpecRecord>,
    pub(crate) pools: Vec<PoolRecord>,
    pub(crate) gates: Vec<GateRecord>,
    pub(crate) problem: Option<Problem>,
    /// Why it has pods that cannot be seen, if it does.
    pub(crate) unseen: Option<Cause>,
}

impl PodSpecRecord {
    pub(crate) fn tolerations(&self) -> impl Iterator<Item = (Place, &Toleration)> {
        (self.tolerations.iter()).map(|(at, toleration)| {
            (
                Place {
                    at: *at,
                    ..self.place.clone()
                },
                toleration,
            )
        })
    }
}

impl GateRecord {
    fn new(root: Span<'_>, gate: Gate) -> Self {
        let field = gate.policy.as_ref().err().map(|error| error.field.as_str());
        let mut paths = std::iter::successors(field, |path| Some(path.rsplit_once('.')?.0));
        let fault = paths.find_map(|path| root.tree.select(path).first().copied());
        Self {
            has_key: root.tree.text("spec.taint.key").is_some(),
            requires_place: root.or_at("spec.requires").key().place(),
            retaint_place: root.or_at("spec.retaint").key().place(),
            fault_place: root.to(fault.unwrap_or(root.tree)).place(),
            gate,
        }
    }
}

impl Records {
    pub(crate) fn of(manifest: &Manifest, object: ObjectContext<'_>) -> Self {
        let ObjectContext {
            root,
            kind,
            pods,
            declared,
            loose_tolerations,
            placeholders,
            ..
        } = object;
        let text = |path| Str::from(root.tree.text(path).unwrap_or_default());
        let id = kind.map(|kind| ObjectId {
            kind,
            namespace: text("metadata.namespace"),
            name: text("metadata.name"),
        });
        let mut records = Self::default();
        // A patch for Kustomize may have no template, and is no mistake.
        let is_patch = pods.is_empty() && kind.is_some_and(|kind| Kind::WORKLOADS.contains(&kind));
        let reading = manifest.records_to_lint();
        records.unseen = reading.as_ref().ok().and_then(|(_, cause)| *cause);
        let is_whole =
            !manifest.is_patch() && !matches!(records.unseen, Some(Cause::Template | Cause::Patch));
        match reading {
            _ if !is_whole => {}
            _ if is_patch => records.ids.extend(id.clone().map(|id| (id, manifest.at))),
            Ok((found, _)) => {
                for Record { at, object } in found {
                    if let Object::Gate(stored) = &object {
                        records
                            .gates
                            .push(GateRecord::new(root, Gate::from(&**stored)));
                    }
                    records.ids.push((object.id(), at));
                    records.objects.push(object);
                }
            }
            // Without an apiVersion it is more likely some tool's settings than a manifest.
            Err(problem) => records.problem = manifest.type_meta().0.map(|_| problem),
        }
        let owner = id.filter(|_| is_whole);
        let lists = (pods.into_iter().chain(loose_tolerations)).filter(|_| placeholders.is_empty());
        records.pods.extend(lists.map(|pod| {
            PodSpecRecord {
                owner: owner.clone(),
                place: pod.span.key().place(),
                tolerations: (pod
                    .tolerations
                    .into_iter()
                    .map(|(span, toleration)| (span.at, toleration)))
                .collect(),
            }
        }));
        let pools = declared
            .into_iter()
            .filter(|_| is_whole && kind != Some(Kind::Node));
        records.pools.extend(pools.map(|(span, pool)| {
            PoolRecord {
                name: pool.name,
                place: span.key().place(),
                taints: (pool.entries.into_iter())
                    .map(|entry| TaintRecord {
                        place: span.to(entry.tree).place(),
                        effect_place: span.to(entry.tree).or_at("effect").place(),
                        taint: entry.taint,
                        role: entry.role,
                    })
                    .collect(),
            }
        }));
        records
    }
}
