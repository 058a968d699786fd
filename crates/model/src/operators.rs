//! Gives each operator's workload what it has made, so that nothing is counted twice.

use std::{
    collections::{BTreeMap, HashMap},
    iter,
    sync::Arc,
};

use smol_str::format_smolstr;

use crate::{
    labels::Labels,
    object::{
        id::ObjectId,
        kind::Kind,
        operated::{Operated, Scale},
        owner::Owner,
        pod::Pod,
        pod_spec::PodSpec,
        workload::{REVISION_LABELS, Workload},
    },
    selector::Selector,
    snapshot::Snapshot,
    toleration::Toleration,
    well_known::KUBERNETES_PREFIX,
};

fn operated(snapshot: &Snapshot) -> impl Iterator<Item = (usize, &Workload, &Operated)> {
    (snapshot.workloads.iter().enumerate())
        .filter_map(|(index, own)| Some((index, own, own.operated.as_deref()?)))
}

/// A namespace, and a label's key and value.
type Label<'a> = (&'a str, &'a str, &'a str);

/// Finds the workload that a pod or a template is of, without owner references.
#[derive(Default)]
struct Makers<'a> {
    /// Each is under the rarest label that it requires.
    by_label: HashMap<Label<'a>, Vec<(usize, &'a Selector)>>,
    by_stateful_set: HashMap<(&'a str, &'a str), usize>,
}

impl<'a> Makers<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let required = |own: &'a Workload, how: &'a Operated| {
            (how.selector.required_labels())
                .map(|(key, value)| (own.namespace.as_str(), key, value))
        };
        let (mut makers, mut uses) = (Self::default(), HashMap::<Label<'a>, usize>::new());
        let mut all: Vec<_> = operated(snapshot).collect();
        for label in all.iter().flat_map(|(_, own, how)| required(own, how)) {
            *uses.entry(label).or_default() += 1;
        }
        // A RayJob and its RayCluster select the same pods, and the nearer one must be found.
        all.sort_by_key(|(_, own, _)| own.owner.is_none());
        for (index, own, how) in all {
            if let Some(label) = required(own, how).min_by_key(|label| uses[label]) {
                makers
                    .by_label
                    .entry(label)
                    .or_default()
                    .push((index, &how.selector));
            }
            let made = how.stateful_set.as_ref();
            (makers.by_stateful_set).extend(made.map(|name| ((&*own.namespace, &**name), index)));
        }
        makers
    }

    fn find(
        &self,
        namespace: &'a str,
        labels: &'a Labels,
        stateful_set: Option<&'a str>,
    ) -> Option<usize> {
        let named = stateful_set.and_then(|name| self.by_stateful_set.get(&(namespace, name)));
        named.copied().or_else(|| {
            let lists = (labels.iter())
                .filter_map(|(key, value)| self.by_label.get(&(namespace, key, value)));
            let found = lists
                .flatten()
                .find(|(_, selector)| selector.matches(labels));
            found.map(|(index, _)| *index)
        })
    }
}

/// Gives a Rollout the template that it refers to. Without that it cannot be placed, and is left out.
pub(crate) fn resolve_templates(snapshot: &mut Snapshot) {
    let references: Vec<_> = operated(snapshot)
        .filter_map(|(index, _, how)| Some((index, how.template_of.clone()?, how.replaces_it)))
        .collect();
    let id = |own: &Workload| ObjectId {
        kind: own.kind,
        namespace: own.namespace.clone(),
        name: own.name.clone(),
    };
    for (index, Owner { kind, name, .. }, replaces_it) in references {
        let own = &snapshot.workloads[index];
        let Some(source) = snapshot.workload_index(&own.namespace, &name, &kind) else {
            let why =
                format_smolstr!("its workloadRef names {kind} {name}, which is not in the input");
            snapshot.malformed.insert(id(own), why);
            continue;
        };
        let source = &mut snapshot.workloads[source];
        source.idle |= replaces_it && !source.stored;
        let (spec, labels, changed, stored) = (
            source.spec.clone(),
            source.labels.clone(),
            source.changed,
            source.stored,
        );
        let labels = || {
            labels
                .iter()
                .filter(|(key, _)| !REVISION_LABELS.contains(key))
        };
        let own = &mut snapshot.workloads[index];
        (own.spec, own.changed, own.stored) = (spec, own.changed || changed, own.stored && stored);
        let added = own.labels.clone();
        own.labels = Arc::new(added.iter().chain(labels()).collect());
        if let Some(how) = &mut own.operated
            && how.selector.required_labels().next().is_none()
        {
            how.selector.match_labels = labels().collect();
        }
    }
    let malformed = &snapshot.malformed;
    (snapshot.workloads).retain(|own| own.operated.is_none() || !malformed.contains_key(&id(own)));
}

/// Makes each role the owner of the built-in workloads that the operator has made for it.
pub(crate) fn adopt_children(snapshot: &mut Snapshot) {
    if operated(snapshot).next().is_none() {
        return;
    }
    let (makers, all) = (Makers::new(snapshot), &snapshot.workloads);
    let is_free = |own: &Workload| {
        own.operated.is_none()
            && snapshot
                .owner_of(own)
                .is_none_or(|owner| all[owner].operated.is_some())
    };
    let adopted: Vec<_> = (all.iter().enumerate().filter(|(_, own)| is_free(own)))
        .filter_map(|(index, own)| {
            let name = (own.kind == Kind::StatefulSet).then_some(own.name.as_str());
            let maker = &all[makers.find(&own.namespace, &own.labels, name)?];
            let owner = Owner {
                kind: maker.kind.name().into(),
                name: maker.name.clone(),
                ..Owner::default()
            };
            Some((index, owner))
        })
        .collect();
    for (index, owner) in adopted {
        snapshot.workloads[index].owner = Some(owner);
    }
}

/// What one role has.
#[derive(Default)]
struct Made {
    /// Each with whether its controller takes it for one of an earlier template.
    pods: BTreeMap<usize, bool>,
    children: Vec<usize>,
}

/// Gives each role its pods, through however many workloads lie between, and settles its count.
pub(crate) fn gather_pods(snapshot: &mut Snapshot) {
    let mut all: BTreeMap<_, _> = operated(snapshot)
        .map(|(index, ..)| (index, Made::default()))
        .collect();
    if all.is_empty() {
        return;
    }
    // Owner references may go round in a circle, and no operator has more layers than this.
    let lineage = |first| {
        iter::successors(Some(first), |index| {
            snapshot.owner_of(&snapshot.workloads[*index])
        })
        .take(4)
    };
    let mut is_taken = vec![false; snapshot.pods.len()];
    for (index, own) in snapshot.workloads.iter().enumerate() {
        if let Some(made) = snapshot.owner_of(own).and_then(|owner| all.get_mut(&owner)) {
            made.children.push(index);
        }
        for (pods, is_old) in [(&own.pods, false), (&own.old_pods, true)] {
            pods.iter().for_each(|pod| is_taken[*pod] = true);
            for above in lineage(index) {
                if let Some(made) = all.get_mut(&above) {
                    pods.iter()
                        .for_each(|pod| *made.pods.entry(*pod).or_default() |= is_old);
                }
            }
        }
    }
    let makers = Makers::new(snapshot);
    for (index, pod) in snapshot.pods().enumerate() {
        if is_taken[index] || pod.finished {
            continue;
        }
        let set = (pod.controller.as_ref()).filter(|own| own.kind == Kind::StatefulSet.name());
        let maker = makers.find(&pod.state.namespace, &pod.labels, set.map(|own| &*own.name));
        for above in maker.into_iter().flat_map(lineage) {
            all.entry(above)
                .and_modify(|made| made.pods.extend([(index, false)]));
        }
    }
    for (index, made) in all {
        settle(snapshot, index, made);
    }
}

fn settle(snapshot: &mut Snapshot, index: usize, Made { pods, children }: Made) {
    let own = &snapshot.workloads[index];
    let Some(how) = &own.operated else { return };
    let is_old = |pod: &Pod| {
        // Some controllers label a pod with only the end of the revision's name.
        let superseded = (how.revision.as_ref()).is_some_and(|(key, wanted)| {
            pod.labels
                .get(key)
                .is_some_and(|own| !wanted.ends_with(own))
        });
        let is_comparable = !own.stored && how.scale != Scale::EachNode;
        own.changed || superseded || is_comparable && is_made_otherwise(&pod.spec, &own.spec)
    };
    let (old, current): (Vec<_>, Vec<_>) =
        (pods.keys().copied()).partition(|pod| pods[pod] || is_old(&snapshot.pods[*pod]));
    let children = || children.iter().map(|child| &snapshot.workloads[*child]);
    let of_children = children()
        .map(Workload::wanted)
        .reduce(usize::saturating_add);
    let replicas = match how.scale {
        Scale::Fixed => None,
        Scale::Children => of_children,
        Scale::AtLeast => {
            let staying = |pods: &[usize]| {
                pods.iter()
                    .filter(|pod| !snapshot.pods[**pod].state.terminating)
                    .count()
            };
            Some(
                own.wanted()
                    .max(of_children.unwrap_or_else(|| staying(&current).max(staying(&old)))),
            )
        }
        Scale::EachNode => Some(
            (snapshot.hosts.iter())
                .filter(|host| !own.idle && own.placement().selects(&host.node))
                .count(),
        ),
    };
    let recorded: Vec<_> = children()
        .filter(|_| old.is_empty())
        .flat_map(|child| child.recorded.clone())
        .collect();

    let own = &mut snapshot.workloads[index];
    (own.pods, own.old_pods) = (current, old);
    if own.recorded.is_empty() {
        own.recorded = recorded;
    }
    if let Some(replicas) = replicas {
        (own.replicas, own.idle) = (Some(replicas), replicas == 0);
    }
}

/// Whether the pod cannot have come from this template. A cluster's own copy of the custom resource
/// is not read, so this is all that shows that a manifest changes it. What the operator or admission
/// is known to add is no difference.
fn is_made_otherwise(pod: &PodSpec, template: &PodSpec) -> bool {
    let (has, wants) = (&pod.placement, &template.placement);
    let is_among = |all: &[Toleration], one: &Toleration| {
        all.iter()
            .any(|own| (&own.key, &own.value, &own.effect) == (&one.key, &one.value, &one.effect))
    };
    let is_admitted = |own: &Toleration| {
        own.key.starts_with(KUBERNETES_PREFIX)
            || !pod.runtime_class.is_empty()
            || pod.requests().get(&own.key).is_some()
    };
    let has_other_requests = template.containers.list.iter().any(|wanted| {
        let namesake = pod
            .containers
            .list
            .iter()
            .find(|own| own.name == wanted.name);
        namesake.is_some_and(|own| {
            (wanted.resources.requests.iter())
                .any(|(name, amount)| own.resources.requests.get(name) != Some(amount))
        })
    });
    let terms = wants
        .affinity
        .required_terms()
        .filter(|_| has.affinity.pinned_node().is_none());
    has_other_requests
        || (has.tolerations.iter())
            .any(|own| !is_among(&wants.tolerations, own) && !is_admitted(own))
        || (wants.node_selector.iter())
            .any(|(key, value)| has.node_selector.get(key) != Some(value))
        || terms.is_some() && terms != has.affinity.required_terms()
        || wants.affinity.pod_affinity.required.len() > has.affinity.pod_affinity.required.len()
        || wants.affinity.pod_anti_affinity.required.len()
            > has.affinity.pod_anti_affinity.required.len()
        || template.spread.len() > pod.spread.len()
        || !template.priority_class.is_empty() && template.priority_class != pod.priority_class
}
