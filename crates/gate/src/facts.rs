//! What runs on the nodes, filed under the query that found it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use taintgate_model::{
    StoreChange, Str, Touched,
    object::{Agent, CsiNode, DaemonSet, NodeSlice, Pod, SliceCount},
    time::Timestamp,
};

use crate::{
    latch::Latch,
    source::{Health, PodQuery, Source},
};

/// The pods of one query, by node.
pub type PodsByNode = HashMap<Str, Vec<Agent>>;

/// Everything besides the node and its gates that a decision looks at.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// A source that is not listed here is still syncing.
    pub health: BTreeMap<Source, Health>,
    /// The contents of each [`Source::Pods`].
    pub pods: BTreeMap<PodQuery, PodsByNode>,
    /// The contents of each [`Source::DaemonSets`], by `namespace/name`.
    pub daemon_sets: BTreeMap<Option<Str>, BTreeMap<Str, DaemonSet>>,
    /// The DaemonSets whose pods each query would find. The controller does not watch for these;
    /// a snapshot knows them, and so can say why there is no pod.
    pub providers: BTreeMap<PodQuery, Vec<DaemonSet>>,
    /// The contents of [`Source::CsiNodes`], by node.
    pub csi_nodes: BTreeMap<Str, CsiNode>,
    /// The contents of each [`Source::ResourceSlices`], by driver and node.
    pub slices: BTreeMap<Str, HashMap<Str, Vec<SliceCount>>>,
    /// What each gate has replaced, by the gate's name. A gate that has replaced nothing is absent.
    pub latches: BTreeMap<Str, Latch>,
    /// The taint keys whose gates have only just changed. kubectl sends gates one by one, so more
    /// changes may be on their way.
    pub changing_keys: BTreeSet<Str>,
    /// Whether the TaintGate CRD is being deleted, and its gates with it, one by one.
    pub crd_terminating: bool,
}

impl Facts {
    /// Whether what is known of the source can be believed.
    pub fn health(&self, source: &Source) -> &Health {
        self.health.get(source).unwrap_or(&Health::Syncing)
    }

    /// The query's pods on one node.
    pub fn pods_on(&self, query: &PodQuery, node: &str) -> &[Agent] {
        let pods = self.pods.get(query).and_then(|pods| pods.get(node));
        pods.map_or(&[], Vec::as_slice)
    }

    /// Whether a pod that was just read is Ready, although a watch that finds it has not said so.
    pub fn lags_behind(&self, pod: &Pod) -> bool {
        let agent = &pod.state;
        let unaware = |query: &PodQuery| {
            let known = self.pods_on(query, &agent.node);
            query.keeps(agent)
                && query.matcher()(&agent.namespace, &pod.labels)
                && !known
                    .iter()
                    .any(|known| known.uid == agent.uid && known.ready)
        };
        agent.ready
            && (self.health.iter()).any(|(source, health)| {
                matches!((source, health), (Source::Pods(query), Health::Synced) if unaware(query))
            })
    }

    /// The driver's slices on one node.
    pub fn slices_on(&self, driver: &str, node: &str) -> &[SliceCount] {
        let slices = self.slices.get(driver).and_then(|slices| slices.get(node));
        slices.map_or(&[], Vec::as_slice)
    }

    /// The DaemonSet that a `daemonSet` requirement names, as `namespace/name`.
    pub fn daemon_set(&self, id: &str) -> Option<&DaemonSet> {
        let (namespace, _) = id.split_once('/')?;
        self.daemon_sets.get(&Some(namespace.into()))?.get(id)
    }

    /// The contents of a [`Source::DaemonSets`].
    pub fn daemon_sets(
        &self,
        namespace: &Option<Str>,
    ) -> impl Iterator<Item = &DaemonSet> + use<'_> {
        self.daemon_sets
            .get(namespace)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    /// Changes the contents of a [`Source::Pods`]. Returns the nodes that it bears on.
    pub fn change_pods(
        &mut self,
        query: &PodQuery,
        change: StoreChange<Agent>,
        now: Timestamp,
    ) -> Touched {
        let wanted = matches!(&change, StoreChange::Put(pod) if query.keeps(pod));
        let by_node = self.pods.entry(query.clone()).or_default();
        let mut pod = match change {
            StoreChange::Put(pod) | StoreChange::Remove(pod) => pod,
            StoreChange::Retain(listed) => {
                by_node.retain(|_, pods| {
                    pods.retain(|pod| listed.contains(&pod.uid));
                    !pods.is_empty()
                });
                return Touched::All;
            }
        };
        let node = pod.node.clone();
        let mut pods = by_node.remove(&node).unwrap_or_default();
        // A pod in a file has no UID.
        let is_same = |old: &Agent| {
            (&old.uid, &old.name, &old.namespace) == (&pod.uid, &pod.name, &pod.namespace)
        };
        let old = pods.iter().position(is_same).map(|at| pods.remove(at));
        if wanted {
            old.as_ref().inspect(|old| pod.succeed(old, now));
            pods.reserve_exact(1);
            pods.push(pod);
        }
        if !pods.is_empty() {
            by_node.insert(node.clone(), pods);
        }
        if wanted || old.is_some() {
            Touched::One(node)
        } else {
            Touched::Nothing
        }
    }

    /// Changes the contents of a [`Source::ResourceSlices`]. Returns the nodes that it bears on.
    pub fn change_slices(&mut self, driver: &Str, change: StoreChange<NodeSlice>) -> Touched {
        let by_node = self.slices.entry(driver.clone()).or_default();
        let (NodeSlice { node, count }, stays) = match change {
            StoreChange::Put(slice) => (slice, true),
            StoreChange::Remove(slice) => (slice, false),
            StoreChange::Retain(listed) => {
                by_node.retain(|_, slices| {
                    slices.retain(|slice| listed.contains(&slice.key));
                    !slices.is_empty()
                });
                return Touched::All;
            }
        };
        if node.is_empty() {
            return Touched::Nothing;
        }
        let mut slices = by_node.remove(&node).unwrap_or_default();
        slices.retain(|slice| slice.key != count.key);
        if stays {
            slices.reserve_exact(1);
            slices.push(count);
        }
        if !slices.is_empty() {
            by_node.insert(node.clone(), slices);
        }
        Touched::One(node)
    }

    /// Changes the contents of a [`Source::DaemonSets`]. Returns the nodes that it bears on.
    pub fn change_daemon_sets(
        &mut self,
        namespace: Option<Str>,
        change: StoreChange<DaemonSet>,
    ) -> Touched {
        let sets = self.daemon_sets.entry(namespace).or_default();
        if matches!(&change, StoreChange::Put(set) if sets.get(&set.id) == Some(set)) {
            return Touched::Nothing;
        }
        change.apply(sets);
        Touched::All
    }
}
