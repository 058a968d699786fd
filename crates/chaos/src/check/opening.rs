//! Promises 1 and 4: a taint goes only if its gates pass, and in the end it does go.

use jiff::{SignedDuration, Timestamp};

use super::view::View;
use crate::{
    history::{History, Revision, Timeline, Version, all_at, states},
    objects::{Gate, KARPENTER, Node, Pod, RELEASE_UNTIL, Requirement, STAMP, Taint},
};

/// This long after a break in a node's life, the status of any pod on it is believed.
const SETTLE: SignedDuration = SignedDuration::from_secs(60);

/// The states of the gates that the controller may have seen, and that let the taint go.
pub(super) fn grounds(view: &View<'_>, name: &str, node: &Node, taint: &Taint) -> Vec<Revision> {
    let gates = &view.history.gates;
    let lifts = |revision| {
        let guards = all_at(gates, revision).filter(|(_, gate)| gate.spec.guards(node, taint));
        let mut guards = guards.peekable();
        match guards.peek() {
            Some(_) => guards.all(|(_, gate)| passes(view, name, node, gate)),
            // A gate that was deleted, or has left the node, takes only what it added.
            None => taint.is_retaint(),
        }
    };
    let mut grounds = states(gates, &view.window("taintgates"));
    grounds.retain(|revision| !awaits_karpenter(node) && lifts(*revision));
    grounds
}

/// The taints that should be gone from the node, as things stand at the end of the history.
pub(super) fn overdue<'a>(history: &History, name: &str, node: &'a Node) -> Vec<&'a Taint> {
    let now = history.revision;
    let has_agent = |requirement: &Requirement, _: &str| {
        all_at(&history.pods, now).any(|(_, pod)| serves(history, pod, name, requirement))
    };
    let is_due = |taint: &&Taint| {
        let gates = || all_at(&history.gates, now).map(|(_, gate)| gate);
        let mut guards = gates()
            .filter(|gate| gate.spec.guards(node, taint))
            .peekable();
        let is_its_own = |gate: &Gate| gate.spec.adds(taint) && gate.spec.selects(node);
        match guards.peek() {
            Some(_) => guards.all(|gate| is_met(gate, node, has_agent)),
            None => taint.is_retaint() && !gates().any(is_its_own),
        }
    };
    let taints = node.spec.taints.iter().filter(|_| !awaits_karpenter(node));
    taints.filter(is_due).collect()
}

fn awaits_karpenter(node: &Node) -> bool {
    node.spec.taints.iter().any(|taint| taint.key == KARPENTER)
}

fn passes(view: &View<'_>, name: &str, node: &Node, gate: &Gate) -> bool {
    let released = gate.metadata.time(RELEASE_UNTIL) > Some(view.decided());
    // A controller that missed a taint's going and coming back sees one long hold, so only the
    // node's age bounds a timeout.
    let timed_out = gate.spec.timeout.as_ref().is_some_and(|timeout| {
        timeout.action == "Release"
            && node.metadata.creation_timestamp + timeout.after <= view.stored
    });
    let has_agent = |requirement: &Requirement, watch: &str| {
        let (window, epoch) = (view.window(watch), epoch(view, &view.history.nodes[name]));
        let mut versions = (view.history.pods.values()).flat_map(|pod| pod.during(&window));
        versions.any(|version| {
            version.object.as_ref().is_some_and(|pod| {
                serves(view.history, pod, name, requirement)
                    && !is_stale(view, watch, pod, version.revision, epoch)
            })
        })
    };
    released || timed_out || is_met(gate, node, has_agent)
}

/// `has_agent` is given each requirement for a pod, and the agent's name.
fn is_met(gate: &Gate, node: &Node, has_agent: impl Fn(&Requirement, &str) -> bool) -> bool {
    let live = !node.status.is("Ready", "Unknown");
    gate.spec
        .requires
        .iter()
        .all(|requirement| match requirement {
            Requirement::Pod { selector } => {
                live && has_agent(requirement, &selector.match_labels["app"])
            }
            Requirement::DaemonSet { name } => live && has_agent(requirement, name),
            Requirement::Condition { r#type } => node.status.is(r#type, "True"),
            Requirement::Label { key } => node.metadata.labels.contains_key(key),
        })
}

/// Whether the pod is the required one, on this node, Ready and not terminating.
fn serves(history: &History, pod: &Pod, node: &str, requirement: &Requirement) -> bool {
    let is_required = || match requirement {
        Requirement::Pod { selector } => selector.matches(&pod.metadata.labels),
        Requirement::DaemonSet { name } => {
            let set = history.daemon_sets[name].at(history.revision);
            let mut owners = pod.metadata.owner_references.iter();
            pod.metadata.labels.get("app") == Some(name)
                && set.is_some_and(|set| owners.any(|owner| owner.uid == set.metadata.uid))
        }
        Requirement::Condition { .. } | Requirement::Label { .. } => false,
    };
    pod.spec.node_name == node
        && pod.status.is("Ready", "True")
        && pod.metadata.deletion_timestamp.is_none()
        && is_required()
}

/// When the world began the node's latest creation, reboot or return from silence, leaving out any
/// that this controller cannot have noticed, because it never saw how the node was before.
fn epoch(view: &View<'_>, node: &Timeline<Node>) -> Timestamp {
    fn life(version: &Version<Node>) -> Option<(Option<&String>, bool)> {
        let status = &version.object.as_ref()?.status;
        Some((
            status.node_info.get("bootID"),
            status.is("Ready", "Unknown"),
        ))
    }
    let began = |version: &Version<Node>| {
        let stamp = version
            .object
            .as_ref()
            .and_then(|node| node.metadata.time(STAMP));
        stamp.expect("node churn stamps its writes")
    };
    let versions = node.until(view.revision - 1);
    let born = versions
        .iter()
        .rposition(|version| version.object.is_none());
    let versions = &versions[born.map_or(0, |deletion| deletion + 1)..];
    let spells: Vec<_> = (versions
        .chunk_by(|a, b| life(a) == life(b))
        .map(|spell| &spell[0]))
    .collect();
    let noticed = spells.windows(2).rev().find(|pair| {
        let boot = |version| life(version).map(|(boot, _)| boot);
        let was_silent = life(pair[0]).is_some_and(|(_, silent)| silent);
        (was_silent || boot(pair[0]) != boot(pair[1]))
            && view.knew("nodes", began(pair[1])) >= pair[0].revision
    });
    began(noticed.map_or(spells[0], |pair| pair[1]))
}

/// Whether the pod's status is from before the epoch, and the controller knew it to be.
fn is_stale(view: &View<'_>, watch: &str, pod: &Pod, revision: Revision, epoch: Timestamp) -> bool {
    let changes = pod
        .status
        .conditions
        .iter()
        .filter_map(|c| c.last_transition_time);
    let latest = changes.fold(pod.metadata.creation_timestamp, Timestamp::max);
    latest.as_second() < epoch.as_second()
        && revision <= view.knew(watch, epoch)
        // A node's creation is stored in whole seconds.
        && view.stored + SignedDuration::from_secs(1) < epoch + SETTLE
}
