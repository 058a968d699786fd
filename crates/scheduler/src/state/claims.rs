//! What each claim is bound to, or could be: the persistent volume controller's part.

use std::collections::{HashMap, HashSet};

use smol_str::format_smolstr;
use taintgate_model::{
    Snapshot, Str,
    object::{
        ClaimSpec, Kind, PersistentVolume, StorageCapacity, StorageClass, Volume, csi_driver_for,
    },
    quantity::Quantity,
};

use crate::{
    node_set::SparseNodeSet,
    state::{attachments::ClaimKey, labels::LabelIndex, pods::BoundPod},
};

/// One claim of one pod.
pub(crate) struct PodClaim<'a> {
    pub(crate) key: ClaimKey,
    /// `None` if it does not exist, or is not known.
    pub(crate) spec: Option<&'a ClaimSpec>,
    /// Its class's name, with the default filled in.
    pub(crate) class: &'a str,
    /// Whether it has yet to be made from its template.
    pub(crate) is_new: bool,
    pub(crate) binding: Binding<'a>,
}

/// Where a claim's volume comes from.
#[derive(Clone, Debug)]
pub(crate) enum Binding<'a> {
    /// The input does not tell, for this reason.
    Unknown(Str),
    /// It can never have one, for this reason.
    Unusable(Str),
    /// It has this one, or gets it whichever node its pod has.
    Volume(&'a PersistentVolume),
    /// One is made at once, wherever the provisioner likes.
    Immediate(&'a StorageClass),
    /// One is chosen or made once its pod has a node.
    Waiting(&'a StorageClass),
    /// One is being made for the node of this name, and the scheduler accepts no other.
    Selected(&'a StorageClass, &'a Str),
    /// One has been made for this node.
    Provisioned(&'a StorageClass, usize),
}

impl<'a> Binding<'a> {
    /// The CSI driver whose limit it counts against; empty for none.
    pub(crate) fn driver(&self) -> &'a str {
        match *self {
            Self::Unknown(_) | Self::Unusable(_) => "",
            Self::Volume(volume) => &volume.driver,
            Self::Immediate(class)
            | Self::Waiting(class)
            | Self::Selected(class, _)
            | Self::Provisioned(class, _) => csi_driver_for(&class.provisioner),
        }
    }
}

/// A volume that no claim has, and the nodes that can reach it.
#[derive(Clone, Debug)]
pub(crate) struct SpareVolume<'a> {
    pub(crate) volume: &'a PersistentVolume,
    pub(crate) nodes: SparseNodeSet,
}

/// Bindings that the snapshot does not have.
#[derive(Clone, Debug, Default)]
struct Ledger<'a> {
    bindings: HashMap<ClaimKey, Binding<'a>>,
    taken: HashSet<&'a Str>,
    /// How much has been made out of each CSIStorageCapacity.
    provisioned: HashMap<(&'a Str, &'a Str), Quantity>,
}

#[derive(Clone, Debug)]
pub(crate) struct Claims<'a> {
    snapshot: &'a Snapshot,
    /// By class, the smallest first. Each class that has any volume at all is here.
    spare: HashMap<&'a str, Vec<SpareVolume<'a>>>,
    /// The volumes that name their claim.
    kept: HashMap<(&'a str, &'a str), &'a PersistentVolume>,
    pub(super) default_class: Option<&'a str>,
    /// What the controller binds with no pod to wait for; and what has been bound since.
    at_first: Ledger<'a>,
    since: Ledger<'a>,
}

impl<'a> Claims<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, labels: &LabelIndex<'_>) -> Self {
        let defaults = (snapshot
            .storage_classes
            .values()
            .map(|class| &class.metadata))
        .filter(|class| class.annotations.is_default_class.as_deref() == Some("true"));
        // The newest counts, and one that is yet to be stored is newer than any.
        let newest = defaults
            .rev()
            .max_by_key(|class| (class.created.is_none(), class.created));
        let mut claims = Self {
            snapshot,
            spare: HashMap::new(),
            kept: HashMap::new(),
            default_class: newest.map(|class| class.name.as_str()),
            at_first: Ledger::default(),
            since: Ledger::default(),
        };
        let named: HashSet<&Str> = snapshot
            .claims
            .iter()
            .map(|claim| &claim.spec.volume_name)
            .collect();
        for volume in snapshot.volumes.values() {
            let of_class = claims.spare.entry(&volume.class).or_default();
            match &volume.claim {
                _ if volume.released || volume.metadata.deleted.is_some() => {}
                Some((namespace, name)) => drop(claims.kept.insert((namespace, name), volume)),
                None if named.contains(&volume.metadata.name) => {}
                None => {
                    let nodes = match &volume.node_affinity {
                        Some(terms) => labels.matching_any(terms),
                        None => labels.selected_by(&Default::default()),
                    };
                    of_class.push(SpareVolume {
                        volume,
                        nodes: (&nodes).into(),
                    });
                }
            }
        }
        (claims.spare.values_mut()).for_each(|all| all.sort_by_key(|spare| spare.volume.capacity));
        for claim in snapshot
            .claims
            .iter()
            .filter(|claim| claim.spec.volume_name.is_empty())
        {
            let key = (
                claim.metadata.namespace.clone(),
                claim.metadata.name.clone(),
            );
            if let binding @ Binding::Volume(_) = claims.binding(&key, &claim.spec) {
                claims.bind(key, binding);
            }
        }
        claims.at_first = std::mem::take(&mut claims.since);
        claims
    }

    /// The pod's claims, each once.
    pub(crate) fn of_pod<'s>(&self, pod: BoundPod<'s>) -> Vec<PodClaim<'s>>
    where
        'a: 's,
    {
        let mut found: Vec<PodClaim<'s>> = Vec::new();
        for (volume, source) in &pod.spec.volumes {
            let (name, template) = match source {
                Volume::Claim(name) => (name.clone(), None),
                Volume::Ephemeral(spec) => (
                    format_smolstr!("{}-{volume}", pod.pod_name()),
                    Some(&**spec),
                ),
                Volume::Template(spec) => (
                    format_smolstr!("{volume}-{}", pod.pod_name()),
                    Some(&**spec),
                ),
                Volume::Disk(_) => continue,
            };
            if found.iter().all(|claim| claim.key.1 != name) {
                found.push(self.look_up((pod.namespace.clone(), name), template));
            }
        }
        found
    }

    fn look_up<'s>(&self, key: ClaimKey, template: Option<&'s ClaimSpec>) -> PodClaim<'s>
    where
        'a: 's,
    {
        let (namespace, name) = &key;
        let stored = self.snapshot.claims.get(namespace, name);
        let spec = stored.map(|claim| &claim.spec).or(template);
        let bound = [&self.since, &self.at_first]
            .into_iter()
            .find_map(|ledger| ledger.bindings.get(&key));
        let unknown = || {
            self.snapshot
                .why_unknown(Kind::PersistentVolumeClaim, namespace, name)
        };
        let binding = match (stored, spec, bound) {
            (.., Some(binding)) => binding.clone(),
            (Some(claim), ..) if claim.metadata.deleted.is_some() => {
                Binding::Unusable(format_smolstr!("claim {name} is being deleted"))
            }
            (Some(claim), ..) if claim.lost => {
                Binding::Unusable(format_smolstr!("claim {name} has lost its volume"))
            }
            (Some(claim), ..) => match (
                self.binding(&key, &claim.spec),
                &claim.metadata.annotations.selected_node,
            ) {
                (Binding::Waiting(class), Some(node)) => Binding::Selected(class, node),
                (binding, _) => binding,
            },
            (None, Some(spec), _) if spec.malformed => Binding::Unknown(format_smolstr!(
                "the size in the template of claim {name} is not a quantity"
            )),
            // A claim that could not be read may be bound already.
            (None, Some(spec), _) => match self
                .snapshot
                .gaps(Kind::PersistentVolumeClaim, namespace)
                .next()
            {
                Some(why) => Binding::Unknown(why),
                None => self.binding(&key, spec),
            },
            (None, None, _) => unknown().map_or_else(
                || Binding::Unusable(format_smolstr!("claim {name} does not exist")),
                Binding::Unknown,
            ),
        };
        PodClaim {
            class: spec.map_or("", |spec| self.class_of(spec)),
            is_new: stored.is_none() && bound.is_none() && spec.is_some(),
            key,
            spec,
            binding,
        }
    }

    /// Claims that name no class get the default one, if there is one.
    fn class_of<'s>(&self, spec: &'s ClaimSpec) -> &'s str
    where
        'a: 's,
    {
        spec.class
            .as_deref()
            .or(self.default_class)
            .unwrap_or_default()
    }

    /// `syncUnboundClaim`.
    fn binding(&self, (namespace, name): &ClaimKey, spec: &ClaimSpec) -> Binding<'a> {
        let snapshot = self.snapshot;
        let absent =
            |kind, object: &str, otherwise: String| match snapshot.why_unknown(kind, "", object) {
                Some(why) => Binding::Unknown(why),
                None => Binding::Unusable(otherwise.into()),
            };
        if !spec.volume_name.is_empty() {
            let wanted = &spec.volume_name;
            return match snapshot.volumes.get(wanted) {
                Some(volume) => match &volume.claim {
                    Some((space, other))
                        if other != name || !space.is_empty() && space != namespace =>
                    {
                        Binding::Unusable(format_smolstr!(
                            "claim {name} asks for volume {wanted}, which claim {space}/{other} has"
                        ))
                    }
                    _ => Binding::Volume(volume),
                },
                None => absent(
                    Kind::PersistentVolume,
                    wanted,
                    format!("the volume {wanted} of claim {name} does not exist"),
                ),
            };
        }
        let kept = self.kept.get(&(namespace.as_str(), name.as_str()));
        if let Some(volume) =
            kept.filter(|volume| volume.capacity >= spec.storage && volume.block == spec.block)
        {
            return Binding::Volume(volume);
        }
        let class_name = self.class_of(spec);
        let class = snapshot.storage_classes.get(class_name);
        if let Some(class) = class.filter(|class| class.waits_for_first_consumer()) {
            return Binding::Waiting(class);
        }
        match (class, self.best_matches(spec).first()) {
            (_, Some(volume)) => Binding::Volume(volume),
            (Some(class), None) if class.provisions() => Binding::Immediate(class),
            (None, None) if !class_name.is_empty() => absent(
                Kind::StorageClass,
                class_name,
                format!(
                    "claim {name} has no volume, and its StorageClass {class_name} does not exist"
                ),
            ),
            _ if spec.class.is_none()
                && class.is_none()
                && !snapshot.listed.contains(&Kind::StorageClass) =>
            {
                Binding::Unknown("no default StorageClass is known".into())
            }
            _ => match self.why_volumes_unknown(class_name) {
                Some(why) => Binding::Unknown(why),
                None => Binding::Unusable(format_smolstr!(
                    "no volume is left for claim {name}, and it has no StorageClass that makes one"
                )),
            },
        }
    }

    /// Why a class may have volumes that are not here. Files that have some are taken to have all.
    pub(crate) fn why_volumes_unknown(&self, class: &str) -> Option<Str> {
        let known = self.snapshot.listed.contains(&Kind::PersistentVolume)
            || self.spare.contains_key(class);
        let gap = self
            .snapshot
            .gaps(Kind::PersistentVolume, &Str::default())
            .next();
        gap.or_else(|| {
            (!known).then(|| {
                format_smolstr!("no PersistentVolume of the class {class:?} is in the input")
            })
        })
    }

    /// `FindMatchingVolume`: the volumes that would serve the claim, the smallest first.
    pub(crate) fn matches<'s>(
        &'s self,
        spec: &'s ClaimSpec,
    ) -> impl Iterator<Item = &'s SpareVolume<'a>> {
        let of_class = self.spare.get(self.class_of(spec)).into_iter().flatten();
        of_class.filter(|SpareVolume { volume, .. }| {
            volume.capacity >= spec.storage
                && volume.block == spec.block
                && spec
                    .access_modes
                    .iter()
                    .all(|mode| volume.access_modes.contains(mode))
                && spec
                    .selector
                    .as_ref()
                    .is_none_or(|own| own.matches(&volume.metadata.labels))
                && [&self.at_first, &self.since]
                    .iter()
                    .all(|ledger| !ledger.taken.contains(&volume.metadata.name))
        })
    }

    /// `findBestMatchForClaim`: those of which the controller would take any one.
    pub(crate) fn best_matches(&self, spec: &ClaimSpec) -> Vec<&'a PersistentVolume> {
        let rank = |volume: &PersistentVolume| (volume.access_modes.len(), volume.capacity);
        let mut all: Vec<_> = self.matches(spec).map(|spare| spare.volume).collect();
        let best = all.iter().map(|volume| rank(volume)).min();
        all.retain(|volume| Some(rank(volume)) == best);
        all
    }

    pub(crate) fn bind(&mut self, claim: ClaimKey, binding: Binding<'a>) {
        if let Binding::Volume(volume) = binding {
            self.since.taken.insert(&volume.metadata.name);
        }
        self.since.bindings.insert(claim, binding);
    }

    /// Counts a new volume against the room, and returns the sum so far.
    pub(crate) fn provision(&mut self, room: &'a StorageCapacity, size: Quantity) -> Quantity {
        let sum = self
            .since
            .provisioned
            .entry((&room.metadata.namespace, &room.metadata.name))
            .or_default();
        *sum = *sum + size;
        *sum
    }

    /// Forgets every [`Self::bind`] and [`Self::provision`].
    pub(super) fn reset(&mut self) {
        self.since = Ledger::default();
    }
}
