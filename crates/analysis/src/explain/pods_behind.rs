//! The pods behind a taint, and what let them in. A node may have hundreds of taints and of pods,
//! so their pairs are never stored.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    rc::Rc,
    slice,
};

use serde::{Serialize, Serializer};
use taintgate_model::{
    Str,
    object::{Placed, Pod},
    taint::Taint,
};
use taintgate_scheduler::eviction;

/// One node's pods.
#[derive(Debug)]
pub(super) struct NodePods<'a> {
    all: Vec<&'a Pod>,
    /// The same, in groups that only a taint's `timeAdded` can tell apart.
    alike: Vec<Vec<&'a Pod>>,
}

/// The pods on the nodes that have one taint. It serializes as a list of them.
#[derive(Clone, Debug, Default)]
pub struct PodsBehind<'a>(Vec<(&'a Taint, Rc<NodePods<'a>>)>);

/// Pods of one namespace that got in alike, and fare alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LikePods<'a> {
    /// Their namespace.
    pub namespace: &'a Str,
    /// What let them in.
    pub entry: Entry,
    /// When the taint evicts them, if it does.
    pub evicted_after_seconds: Option<i64>,
}

/// What let a pod past a taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Entry {
    /// A toleration of the key.
    Toleration,
    /// A toleration of every key.
    Wildcard,
    /// It was created with `nodeName`.
    NodeName,
    /// It is a static pod.
    Static,
    /// It was there before the taint.
    First,
    /// One of `NodeName` and `First`; the input does not say which.
    FirstOrNodeName,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Toleration => "a toleration",
            Self::Wildcard => "a wildcard toleration",
            Self::NodeName => "nodeName",
            Self::Static => "being a static pod",
            Self::First => "running there before the taint",
            Self::FirstOrNodeName => "running there before the taint, or nodeName",
        })
    }
}

fn entry(pod: &Pod, taint: &Taint) -> Entry {
    let matching = || {
        pod.spec
            .placement
            .tolerations
            .iter()
            .filter(|t| t.tolerates(taint))
    };
    let older = taint
        .added_at()
        .zip(pod.state.created)
        .map(|(added, created)| created < added);
    match (pod.placed, older) {
        _ if matching().any(|toleration| !toleration.key.is_empty()) => Entry::Toleration,
        _ if matching().next().is_some() => Entry::Wildcard,
        (Placed::Static, _) => Entry::Static,
        (Placed::ByScheduler, _) | (_, Some(true)) => Entry::First,
        (Placed::ByName, _) | (_, Some(false)) => Entry::NodeName,
        (Placed::Unknown, None) => Entry::FirstOrNodeName,
    }
}

impl<'a> LikePods<'a> {
    fn of(pod: &'a Pod, taint: &Taint) -> Self {
        let evicted = eviction(&pod.spec.placement, slice::from_ref(taint));
        Self {
            namespace: &pod.state.namespace,
            entry: entry(pod, taint),
            evicted_after_seconds: evicted.map(|eviction| eviction.after_seconds),
        }
    }
}

impl<'a> NodePods<'a> {
    pub(super) fn new(all: Vec<&'a Pod>) -> Self {
        let mut alike: HashMap<_, Vec<&Pod>> = HashMap::new();
        for pod in &all {
            let key = (
                &pod.state.namespace,
                &pod.spec.placement.tolerations,
                pod.placed,
            );
            alike.entry(key).or_default().push(pod);
        }
        Self {
            alike: alike.into_values().collect(),
            all,
        }
    }
}

impl<'a> PodsBehind<'a> {
    /// `taint` is the node's own copy, with its time.
    pub(super) fn add(&mut self, taint: &'a Taint, pods: &Rc<NodePods<'a>>) {
        self.0.push((taint, Rc::clone(pods)));
    }

    /// Each kind of pod, with how many there are and the names of the first few.
    pub fn summary(&self) -> Vec<(LikePods<'a>, usize, Vec<&'a Str>)> {
        const NAMED: usize = 4;
        let mut groups: BTreeMap<_, (usize, Vec<&Pod>)> = BTreeMap::new();
        for (taint, node) in &self.0 {
            let size = if taint.time_added.is_some() {
                1
            } else {
                usize::MAX
            };
            for pods in node.alike.iter().flat_map(|pods| pods.chunks(size)) {
                let (count, first) = groups.entry(LikePods::of(pods[0], taint)).or_default();
                *count += pods.len();
                first.extend(pods.iter().take(NAMED));
                first.sort_by_key(|pod| (&pod.state.node, &pod.state.name));
                first.truncate(NAMED);
            }
        }
        let names = |pods: Vec<&'a Pod>| pods.into_iter().map(|pod| &pod.state.name).collect();
        (groups
            .into_iter()
            .map(|(like, (count, first))| (like, count, names(first))))
        .collect()
    }
}

impl Serialize for PodsBehind<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct One<'a> {
            name: &'a Str,
            node: &'a Str,
            #[serde(flatten)]
            rest: LikePods<'a>,
        }
        serializer.collect_seq(self.0.iter().flat_map(|(taint, node)| {
            node.all.iter().map(|pod| One {
                name: &pod.state.name,
                node: &pod.state.node,
                rest: LikePods::of(pod, taint),
            })
        }))
    }
}
