//! Promises 6 to 8: no more nodes are deleted than the cap, and only ones that nobody has used.

use super::view::{View, is_controller_write};
use crate::{
    history::{History, Revision, Timeline, Version},
    objects::{FINALIZER, Gate, INITIALIZED, NODE_POOL, Node, Requirement},
};

/// Whether this write deletes the node. With its finalizer, a node outlives that.
pub(super) fn deletes(old: &Node, new: &Node) -> bool {
    old.metadata.deletion_timestamp.is_none() && new.metadata.deletion_timestamp.is_some()
}

fn is_held(gate: &Gate, node: &Node) -> bool {
    let mut taints = node.spec.taints.iter();
    taints.any(|taint| taint.key == gate.spec.taint.key && !taint.is_retaint())
}

/// The versions of gates that replace such nodes, and that the controller may have seen. Each comes
/// with the revision at which its spec was stored.
fn replacers<'a>(view: &View<'a>, node: &Node) -> Vec<(&'a Gate, Revision)> {
    let window = view.window("taintgates");
    let mut found = Vec::new();
    for timeline in view.history.gates.values() {
        for gate in timeline
            .during(&window)
            .iter()
            .flat_map(|version| &version.object)
        {
            let same_spec = |other: &Gate| {
                (&other.metadata.uid, other.metadata.generation)
                    == (&gate.metadata.uid, gate.metadata.generation)
            };
            let replaces = gate
                .spec
                .timeout
                .as_ref()
                .is_some_and(|own| own.action == "Replace");
            if replaces && gate.spec.selects(node) && !gate.spec.dry_run {
                let first = (timeline.0.iter())
                    .find(|version| version.object.as_ref().is_some_and(same_spec));
                found.extend(first.map(|first| (gate, first.revision)));
            }
        }
    }
    found
}

/// The versions of the node that was deleted, leaving out its namesakes.
fn life<'a>(view: &View<'a>, name: &str, node: &Node) -> impl Iterator<Item = &'a Version<Node>> {
    let versions = view.history.nodes[name].until(view.revision - 1).iter();
    versions.filter(|version| {
        (version.object.as_ref()).is_some_and(|own| own.metadata.uid == node.metadata.uid)
    })
}

/// Promise 7. Says why not, unless the node is Karpenter's, and has failed a gate since it joined.
pub(super) fn never_opened(view: &View<'_>, name: &str, node: &Node) -> Result<(), String> {
    let metadata = &node.metadata;
    if !metadata.finalizers.iter().any(|own| own == FINALIZER) {
        return Err("it lacks Karpenter's finalizer".into());
    } else if metadata
        .labels
        .get(INITIALIZED)
        .is_some_and(|value| value == "true")
    {
        return Err("it is initialized".into());
    }
    let lacks = |requirement: &Requirement| matches!(requirement, Requirement::Label { key } if !metadata.labels.contains_key(key));
    let is_overdue = |gate: &Gate| {
        let timeout = gate.spec.timeout.as_ref();
        timeout.is_some_and(|own| metadata.creation_timestamp + own.after <= view.stored)
            && gate.spec.requires.iter().any(lacks)
    };
    let mut objection = "no gate had timed out on it";
    for (gate, _) in replacers(view, node)
        .into_iter()
        .filter(|(gate, _)| is_overdue(gate))
    {
        if life(view, name, node)
            .flat_map(|version| &version.object)
            .all(|own| is_held(gate, own))
        {
            return Ok(());
        }
        objection = "it had opened";
    }
    Err(objection.into())
}

/// Promise 8. No request can assert that a node has no pod, so one that has only just been bound is excused.
pub(super) fn runs_no_workload(view: &View<'_>, name: &str, node: &Node) -> Result<(), String> {
    let joined = life(view, name, node)
        .next()
        .map_or(0, |version| version.revision);
    for (pod_name, timeline) in &view.history.pods {
        let versions = timeline.until(view.revision).iter().rev();
        let bound = versions.take_while(|version| {
            version.object.as_ref().is_some_and(|pod| {
                pod.spec.node_name == name
                    && pod
                        .metadata
                        .owner_references
                        .iter()
                        .all(|owner| owner.kind != "DaemonSet")
            })
        });
        if bound
            .last()
            .is_some_and(|first| first.revision < joined || first.at < view.decided())
        {
            return Err(format!("it ran {pod_name}"));
        }
    }
    Ok(())
}

/// Promise 6. Says why not, unless some gate that the controller may have seen had room for this deletion.
pub(super) fn within_the_cap(view: &View<'_>, node: &Node) -> Result<(), String> {
    let (history, mut outcome) = (view.history, Ok(()));
    for (gate, stored) in replacers(view, node) {
        let writes = || writes_in_pool(history, node, view.revision);
        let passes = writes().filter(|(_, _, old, new)| is_held(gate, old) && !is_held(gate, new));
        let since = passes
            .map(|(_, version, ..)| version.revision)
            .fold(stored, Revision::max);
        // One that was decided on under an earlier spec may land after this one was stored.
        let under_this_spec = |name: &str, version: &Version<Node>| {
            (View::behind(history, name, version).iter())
                .all(|own| own.window("taintgates").start >= stored)
        };
        let count = writes()
            .filter(|(name, version, old, new)| {
                deletes(old, new) && version.revision > since && under_this_spec(name, version)
            })
            .count();
        let cap = (gate.spec.timeout.as_ref())
            .and_then(|own| own.max_replaced)
            .unwrap_or(3);
        if count <= cap {
            return Ok(());
        }
        outcome = Err(format!(
            "that makes {count} in its pool since a new node passed, with a cap of {cap}"
        ));
    }
    outcome
}

/// A node's name, a version of it, and the node before and after.
type Write<'a> = (&'a str, &'a Version<Node>, &'a Node, &'a Node);

/// The controllers' writes, up to a revision, to the nodes of this node's pool.
fn writes_in_pool<'a>(
    history: &'a History,
    node: &'a Node,
    until: Revision,
) -> impl Iterator<Item = Write<'a>> {
    let pool = node.metadata.labels.get(NODE_POOL);
    let of_one = move |(name, timeline): (&'a String, &'a Timeline<Node>)| {
        timeline.until(until).windows(2).filter_map(move |pair| {
            let (old, new) = (pair[0].object.as_ref()?, pair[1].object.as_ref()?);
            let counts = old.metadata.labels.get(NODE_POOL) == pool
                && is_controller_write(timeline, &pair[1]);
            counts.then_some((name.as_str(), &pair[1], old, new))
        })
    };
    history.nodes.iter().flat_map(of_one)
}
