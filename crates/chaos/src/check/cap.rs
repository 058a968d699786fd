//! Promise 3: no taint is added beyond the cap.

use super::view::{View, is_controller_write};
use crate::{
    history::{Version, all_at, states},
    objects::{GateSpec, Node, Taint},
};

/// Says why not, unless some gate that the controller may have seen had room for the taint.
pub(super) fn may_add(view: &View<'_>, node: &Node, taint: &Taint) -> Result<(), String> {
    let window = view.window("taintgates");
    let versions = (view.history.gates.values()).flat_map(|gate| gate.during(&window));
    let mut objection = "no gate adds it there".to_owned();
    for gate in versions.filter_map(|version| Some(&version.object.as_ref()?.spec)) {
        if gate.adds(taint) && gate.selects(node) && !gate.dry_run {
            let (count, cap, changes) = (count(view, gate), cap(view, gate), leader_changes(view));
            if count <= cap + changes {
                return Ok(());
            }
            objection =
                format!("that makes {count}, with a cap of {cap} and {changes} changes of leader");
        }
    }
    Err(objection)
}

/// The nodes that carry the gate's taint after the write. One that has only just been relabelled
/// into the gate's selection, taint and all, is left out.
fn count(view: &View<'_>, gate: &GateSpec) -> usize {
    let window = view.window("nodes");
    let carries = |node: &Node| node.spec.taints.iter().any(|taint| gate.adds(taint));
    let counts = |name: &String| {
        let versions = view.history.nodes[name].during(&window).iter();
        let mut tainted = versions
            .filter_map(|v| v.object.as_ref())
            .filter(|node| carries(node));
        tainted.all(|node| gate.selects(node))
    };
    all_at(&view.history.nodes, view.revision)
        .filter(|(name, node)| carries(node) && counts(name))
        .count()
}

/// A percentage is of the most nodes that the controller may have seen selected.
fn cap(view: &View<'_>, gate: &GateSpec) -> usize {
    let nodes = &view.history.nodes;
    let selected = |revision| {
        all_at(nodes, revision)
            .filter(|(_, node)| gate.selects(node))
            .count()
    };
    let most = states(nodes, &view.window("nodes"))
        .into_iter()
        .map(selected)
        .max();
    gate.retaint
        .as_ref()
        .map_or(0, |retaint| retaint.cap(most.unwrap_or_default()))
}

/// The changes of leader that can matter: those since this write, or a re-taint that the controller
/// may not have seen yet, was decided on.
fn leader_changes(view: &View<'_>) -> usize {
    let (history, window) = (view.history, view.window("nodes"));
    let is_unseen_retaint = |version: &&Version<Node>| {
        let taints = version.object.iter().flat_map(|node| &node.spec.taints);
        version.revision > window.start && taints.into_iter().any(Taint::is_retaint)
    };
    let rivals = history.nodes.iter().flat_map(|(name, node)| {
        (node.during(&window).iter().filter(is_unseen_retaint))
            .filter(|version| is_controller_write(node, version))
            .flat_map(|version| View::behind(history, name, version))
    });
    let since = rivals.fold(view.decided(), |since, rival| since.min(rival.decided()));
    let leases = history.lease.until(view.revision);
    let transitions = |count: usize| {
        let lease = leases[..count]
            .last()
            .and_then(|version| version.object.as_ref());
        lease.map_or(0, |lease| lease.spec.lease_transitions)
    };
    transitions(leases.len()) - transitions(leases.partition_point(|lease| lease.at < since))
}
