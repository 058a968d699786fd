//! What a drain is asked to do, what it remembers, and what it can do next.

use std::collections::{BTreeSet, HashMap, HashSet};

use sha2::{Digest, Sha256};
use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    object::{Kind, Node, Pod},
    taint::{Effect, Taint},
    well_known::DRAINING,
};

use crate::{
    drain::{
        filter::{DrainFilter, DrainOptions},
        owners::direct_owner,
        record::{NodeRecord, Phase, RecordError, SurgeRecord},
    },
    gated::GatedSnapshot,
};

/// The command line, as far as it bears on what happens.
#[derive(Clone, Debug, Default)]
pub struct DrainRequest {
    /// The nodes, in order.
    pub nodes: Vec<Str>,
    /// Which pods go.
    pub pods: DrainOptions,
    /// `--batch`.
    pub batch: usize,
    /// `--exec`.
    pub exec: Option<String>,
    /// `--surge`.
    pub surge: bool,
    /// `--allow-pending`.
    pub allow_pending: bool,
    /// `--wait-for-budgets`.
    pub wait_for_budgets: bool,
    /// `--wait-for-jobs`.
    pub wait_for_jobs: bool,
    /// `--wait-for-reboot`.
    pub wait_for_reboot: bool,
}

/// What one process knows that the cluster may not show yet. Losing it loses nothing.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// By UID, the pods whose eviction was accepted, or with `false` may have been.
    pub evicted: HashMap<Str, bool>,
    /// By UID, why a pod's last eviction was turned down for now.
    pub turned_down: HashMap<Str, String>,
    /// By UID, the pods that have been surged.
    pub surged: HashSet<Str>,
    /// By UID, the pods that were on their node before it was emptied.
    pub residents: HashSet<Str>,
    /// The nodes that have been seen with the annotation.
    pub(super) annotated: BTreeSet<Str>,
    /// Those that have been seen to be given back.
    pub(super) finished: BTreeSet<Str>,
}

impl Memory {
    /// Takes note of how far each node has got, since its annotation goes in the end.
    pub fn see(&mut self, drain: &Drain<'_>) {
        let tidying = drain.is_tidying_up();
        for (name, phase) in drain.phases() {
            self.annotated.extend(phase.map(|_| name.clone()));
            self.finished
                .extend((tidying || phase == Some(Phase::Done)).then(|| name.clone()));
        }
    }
}

/// How a node is to be left.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeChange {
    /// All of its taints.
    pub taints: Vec<Taint>,
    /// Whether it is cordoned.
    pub unschedulable: bool,
    /// `None` removes the annotation.
    pub record: Option<NodeRecord>,
}

/// One write.
#[derive(Clone, Debug)]
pub enum Action<'a> {
    /// Change the node, provided that it is still as it was seen.
    Write(&'a Node, NodeChange),
    /// Ask for the pod to be evicted.
    Evict(&'a Pod),
    /// Take its `pod-template-hash` off, and record that.
    Surge(&'a Pod, SurgeRecord),
    /// Put that back.
    Unsurge(&'a Pod, SurgeRecord),
    /// Run the command for the node, unless someone else is. The record is what to write on starting.
    Exec(&'a Node, NodeRecord),
}

/// What to do now.
#[derive(Clone, Debug, Default)]
pub struct Step<'a> {
    /// These may be done in any order.
    pub actions: Vec<Action<'a>>,
    /// What else it waits for, in words.
    pub waiting: Vec<String>,
    /// The nodes of a batch that the actions begin. The plan should be made again first.
    pub begins: Vec<Str>,
    /// How many nodes are finished.
    pub finished: usize,
    /// Whether there is nothing left to do.
    pub done: bool,
    /// Why the drain must stop, once the actions are done.
    pub failure: Option<String>,
}

/// A node of the drain's.
pub(super) struct Target<'a> {
    pub(super) host: usize,
    pub(super) node: &'a Node,
    /// `None` also for what an earlier drain with another command has left.
    pub(super) record: Option<NodeRecord>,
}

/// A request, and the cluster as it is now.
pub struct Drain<'a> {
    pub(super) snapshot: &'a GatedSnapshot,
    pub(super) request: &'a DrainRequest,
    pub(super) filter: DrainFilter,
    /// Those that still exist.
    pub(super) targets: Vec<Target<'a>>,
    pods: HashMap<&'a Str, Vec<&'a Pod>>,
}

fn digest(text: &str) -> Str {
    let bytes = Sha256::digest(text);
    format_smolstr!(
        "{:016x}",
        bytes[..8]
            .iter()
            .fold(0, |all: u64, byte| all << 8 | u64::from(*byte))
    )
}

impl DrainRequest {
    pub(super) fn command_digest(&self) -> Option<Str> {
        self.exec.as_deref().map(digest)
    }

    pub(super) fn targets_digest(&self) -> Str {
        digest(
            &Vec::from_iter(self.nodes.iter().map(Str::as_str).collect::<BTreeSet<_>>()).join(" "),
        )
    }
}

impl<'a> Drain<'a> {
    /// Fails if a node or a pod on one has an annotation that cannot be understood.
    pub fn new(
        snapshot: &'a GatedSnapshot,
        request: &'a DrainRequest,
    ) -> Result<Self, RecordError> {
        let (mut targets, command) = (Vec::new(), request.command_digest());
        for host in request
            .nodes
            .iter()
            .filter_map(|name| snapshot.host_index(name))
        {
            let node = &snapshot.hosts[host].node;
            let record = NodeRecord::of(node)?
                .filter(|own| own.phase != Phase::Done || own.command == command);
            targets.push(Target { host, node, record });
        }
        let mut pods: HashMap<_, Vec<_>> = targets
            .iter()
            .map(|target| (&target.node.name, Vec::new()))
            .collect();
        for pod in snapshot.pods() {
            if let Some(list) = pod.node().and_then(|node| pods.get_mut(node)) {
                SurgeRecord::of(pod)?;
                list.push(pod);
            }
        }
        Ok(Self {
            snapshot,
            request,
            filter: DrainFilter::new(request.pods.clone(), snapshot),
            targets,
            pods,
        })
    }

    /// Each of its nodes, and how far that has got.
    pub fn phases(&self) -> impl Iterator<Item = (&'a Str, Option<Phase>)> {
        self.targets.iter().map(|own| (&own.node.name, own.phase()))
    }

    /// Every pod on one of the drain's nodes.
    pub fn pods_on(&self, node: &Str) -> &[&'a Pod] {
        self.pods.get(node).map_or(&[], Vec::as_slice)
    }

    /// Those of them that must go.
    pub(super) fn leaving(&self, node: &Str) -> impl Iterator<Item = &'a Pod> {
        (self.pods_on(node).iter().copied())
            .filter(|pod| self.filter.why_it_stays(pod, self.snapshot.now).is_none())
    }

    /// The annotations are removed only once all nodes are done, so a node that lacks one then is done too.
    pub(super) fn is_tidying_up(&self) -> bool {
        let (mut records, digest) = (
            self.targets
                .iter()
                .filter_map(|own| own.record.as_ref())
                .peekable(),
            self.request.targets_digest(),
        );
        records.peek().is_some()
            && records.all(|own| own.phase == Phase::Done && own.targets.as_ref() == Some(&digest))
    }

    /// Whether an eviction would cut short work that it was asked to spare.
    pub(super) fn is_uninterruptible(pod: &Pod) -> bool {
        let of_a_job = pod
            .controller
            .as_ref()
            .is_some_and(|owner| owner.kind == Kind::Job.name());
        (of_a_job || pod.do_not_disrupt) && !pod.finished && !pod.state.terminating
    }

    /// Whether a shut node does not keep the pod's replacement away.
    pub(super) fn may_come_back(&self, pod: &Pod) -> bool {
        let bars = [DRAINING, "node.kubernetes.io/unschedulable"]
            .map(|key| Taint::new(key, "", Effect::NoSchedule));
        bars.iter()
            .all(|taint| !pod.spec.placement.is_blocked_by(taint))
            || direct_owner(self.snapshot, pod)
                .is_some_and(|owner| !owner.spec.placement.node_name.is_empty())
    }
}

impl Target<'_> {
    pub(super) fn phase(&self) -> Option<Phase> {
        self.record.as_ref().map(|own| own.phase)
    }

    /// The node's taints, with the drain's of this effect or with none.
    pub(super) fn taints(&self, effect: Option<Effect>) -> Vec<Taint> {
        let ours = effect.map(|effect| Taint::new(DRAINING, "", effect));
        let mut taints = self.node.taints.clone();
        taints.retain(|own| own.key != DRAINING || Some(own) == ours.as_ref());
        taints.extend(ours.filter(|ours| !self.node.taints.contains(ours)));
        taints
    }

    /// Whether the cordon is someone else's.
    pub(super) fn was_cordoned(&self) -> bool {
        self.node.unschedulable && !self.record.as_ref().is_some_and(|own| own.cordoned)
    }
}
