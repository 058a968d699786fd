//! Makes a snapshot the successor of another: new templates are rolled out, and a changed pool's nodes replaced.

use std::collections::{BTreeMap, BTreeSet};

use taintgate_model::{
    Host, Snapshot, Str,
    object::{Kind, Node, ObjectId, Pod, Pool},
    well_known::POOL_LABELS,
};

/// What has become of the cluster between two snapshots, besides what the second shows.
#[derive(Debug, Default)]
pub struct Succession {
    /// The pods, by index, whose node is gone or whose node's replacement would not take them.
    pub(super) displaced: Vec<usize>,
    /// The workloads that the change deletes from a cluster that still has them.
    pub(super) deleted: BTreeSet<ObjectId>,
    /// What a comparison of the two rests on without having checked it.
    pub unchecked: Vec<String>,
}

impl Succession {
    /// Changes `new` to suit. Neither has been through admission. `lingering` has what the change
    /// deletes, but could not be taken out of `new`.
    pub fn new(
        old: &Snapshot,
        new: &mut Snapshot,
        lingering: impl IntoIterator<Item = ObjectId>,
    ) -> Self {
        roll_out(old, new);
        let makes_pods = |id: &ObjectId| {
            matches!(id.kind, Kind::Pod | Kind::Operator(_)) || Kind::WORKLOADS.contains(&id.kind)
        };
        let (deleted, others): (BTreeSet<_>, _) = lingering.into_iter().partition(makes_pods);
        let unchecked = others
            .iter()
            .map(|id| {
                format!("the change deletes {id}, but the comparison assumes that it still exists")
            })
            .collect();
        let mut succession = Self {
            displaced: Vec::new(),
            deleted,
            unchecked,
        };
        succession.replace_nodes(old, new);
        succession
    }

    fn replace_nodes(&mut self, old: &Snapshot, new: &mut Snapshot) {
        let pool_in = |snapshot: &Snapshot, name: &str| {
            snapshot
                .host_index(name)
                .map(|index| snapshot.hosts[index].clone())
        };
        // By the pool's name, what it was and what it is. One that is gone takes its nodes along.
        let changed: BTreeMap<Str, (Host, Option<Host>)> = (old.hosts.iter())
            .filter_map(|host| {
                Some((
                    host.pool.as_ref()?.name.clone(),
                    (host.clone(), pool_in(new, &host.node.name)),
                ))
            })
            .filter(|(_, (before, after))| after.as_ref() != Some(before))
            .collect();
        let (mut replaced, mut found) = (BTreeSet::new(), BTreeSet::new());
        new.hosts.retain_mut(|host| {
            let named = POOL_LABELS
                .iter()
                .filter_map(|key| host.node.labels.get(key));
            let pool = named.filter_map(|name| changed.get_key_value(name)).next();
            let Some((name, (before, after))) = pool.filter(|_| host.pool.is_none()) else {
                return true;
            };
            found.insert(name);
            replaced.insert(host.node.name.clone());
            let pools = before
                .pool
                .as_deref()
                .zip(after.as_ref().and_then(|own| own.pool.as_deref()));
            pools.is_some_and(|(before, after)| renew(&mut host.node, before, after))
        });
        if new.hosts.iter().any(|host| host.pool.is_none()) {
            let unfound = changed.keys().filter(|name| !found.contains(name));
            (self.unchecked).extend(unfound.map(|name| format!("no node has a label that names the changed pool {name}; if it has nodes, they are judged as they are now")));
        }
        let is_displaced = |pod: &Pod| {
            let (placement, node) = (&pod.spec.placement, |snapshot: &Snapshot| {
                snapshot.host_index(&pod.state.node)
            });
            let takes_it = |after: &Node| {
                // A taint that the node had already, such as a cordon's, is none of the change's doing.
                let had = node(old).map_or(&[][..], |index| &old.hosts[index].node.taints);
                placement.accepts_labels(after)
                    && !after
                        .taints
                        .iter()
                        .any(|taint| !had.contains(taint) && placement.is_blocked_by(taint))
            };
            pod.node().is_some_and(|name| replaced.contains(name))
                && !pod.finished
                && !node(new).is_some_and(|index| takes_it(&new.hosts[index].node))
        };
        self.displaced = (0..new.pods.len())
            .filter(|pod| is_displaced(&new.pods[*pod]))
            .collect();
    }
}

/// Where a template has changed, the pods that there are become old ones.
fn roll_out(old: &Snapshot, new: &mut Snapshot) {
    for workload in &mut new.workloads {
        let before = old.workload_index(&workload.namespace, &workload.name, workload.kind.name());
        let is_unseen = |index: usize| {
            !old.workloads[index].has_template_of(workload)
                && old.workloads[index].pods.len() == workload.pods.len()
        };
        if workload.owner.is_none() && before.is_some_and(is_unseen) {
            workload.changed = true;
            workload.old_pods.append(&mut workload.pods);
        }
    }
}

/// Gives a node of the pool what its replacement will have. False if the pool no longer makes such a node.
fn renew(node: &mut Node, before: &Pool, after: &Pool) -> bool {
    node.taints.retain(|own| {
        !(before.taints.iter().chain(&after.taints)).any(|taint| taint.same_slot(own))
    });
    node.taints.extend_from_slice(&after.taints);
    // It has yet to get past a startup taint that is new.
    let added = after
        .startup_taints
        .iter()
        .filter(|taint| !before.startup_taints.contains(taint));
    node.taints.extend(added.cloned());
    let kept = node
        .labels
        .iter()
        .filter(|(key, _)| before.labels.get(key).is_none());
    node.labels = kept.chain(after.labels.iter()).collect();
    let mut narrowed = after
        .choices
        .iter()
        .filter(|choice| !before.choices.contains(choice));
    narrowed.all(|choice| choice.matches(node.labels.get(&choice.key)))
}
