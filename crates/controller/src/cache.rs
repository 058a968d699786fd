//! What the watches have reported, and which watches the gates call for.

use std::collections::BTreeMap;

use taintgate_cluster::WatchEvent;
use taintgate_gate::{Facts, Gate, GateStatus, Health, Latch, PodQuery, Source, WatchPlan};
use taintgate_model::{
    Interner, StoreChange, Str, Touched, Watched,
    labels::LabelInterner,
    object::{Agent, CsiNode, DaemonSet, Node, NodeCondition, NodeSlice, Resources, TaintGate},
    time::Timestamp,
};
use tracing::debug;

use crate::{
    logging::UNTAINT,
    watch::{Watch, WatchStatus},
};

/// One event of one watch.
#[derive(Debug)]
pub(crate) enum Update {
    Nodes(WatchEvent<Node>),
    Gates(WatchEvent<Box<TaintGate>>),
    Pods(PodQuery, WatchEvent<Agent>),
    DaemonSets(Option<Str>, WatchEvent<DaemonSet>),
    CsiNodes(WatchEvent<CsiNode>),
    ResourceSlices(Str, WatchEvent<NodeSlice>),
}

#[derive(Default)]
pub(crate) struct Cache {
    pub(crate) nodes: BTreeMap<Str, Box<Node>>,
    /// The gates in force, oldest first.
    pub(crate) gates: Vec<Gate>,
    pub(crate) stored: BTreeMap<Str, StoredGate>,
    pub(crate) facts: Facts,
    /// The watches that should be running.
    pub(crate) watches: BTreeMap<Watch, WatchStatus>,
    pub(crate) built_in: Option<Gate>,
    dry_run: bool,
    conditions: Interner<[NodeCondition]>,
    allocatable: Interner<Resources>,
    /// It also has the names of nodes and the UIDs of DaemonSets, which their pods repeat.
    labels: LabelInterner,
}

impl Cache {
    pub(crate) fn new(built_in: Option<Gate>, dry_run: bool) -> Self {
        let mut cache = Self {
            built_in,
            dry_run,
            watches: [Watch::Nodes, Watch::Gates]
                .map(|watch| (watch, WatchStatus::default()))
                .into(),
            ..Self::default()
        };
        cache.collect_gates();
        cache
    }

    pub(crate) fn gate(&self, name: &str) -> Option<&Gate> {
        self.gates.iter().find(|gate| gate.name == name)
    }

    pub(crate) fn is_synced(&self, watch: &Watch) -> bool {
        self.watches
            .get(watch)
            .is_some_and(|state| state.health == Health::Synced)
    }

    /// Whether decisions may be acted on. A node that is out of date cannot be harmed, since the
    /// write asserts its version; a gate that we have not heard of can be.
    pub(crate) fn is_complete(&self) -> bool {
        self.is_synced(&Watch::Gates)
            && self
                .watches
                .get(&Watch::Nodes)
                .is_some_and(|s| s.store.has_synced)
    }

    /// Whether start-up is over. A stored gate's failed watch is for its status to report, and
    /// must not stop a rollout of the controller.
    pub(crate) fn is_ready(&self) -> bool {
        let in_force = self
            .built_in
            .iter()
            .filter(|g| !self.stored.contains_key(&g.name));
        let required: Vec<Source> = in_force
            .flat_map(|gate| gate.sources(&self.facts))
            .collect();
        self.watches.iter().all(|(watch, state)| match watch {
            Watch::Source(source) if !required.contains(source) => state.health != Health::Syncing,
            _ => state.health == Health::Synced,
        })
    }

    /// Returns the nodes whose decision the update may have changed, or which are gone.
    pub(crate) fn apply(&mut self, update: Update, now: Timestamp) -> Touched {
        match update {
            Update::Nodes(event) => self.step(Watch::Nodes, event, now, Self::change_nodes),
            Update::Gates(event) => self.step(Watch::Gates, event, now, |cache, change| {
                change.apply(&mut cache.stored);
                cache.collect_gates()
            }),
            Update::Pods(query, event) => {
                let watch = Watch::Source(Source::Pods(query.clone()));
                self.step(watch, event, now, |cache, change| {
                    cache.change_pods(&query, change, now)
                })
            }
            Update::DaemonSets(namespace, event) => {
                let watch = Watch::Source(Source::DaemonSets(namespace.clone()));
                self.step(watch, event, now, |cache, change| {
                    let touched = cache.facts.change_daemon_sets(namespace, change);
                    if touched != Touched::Nothing {
                        cache.plan_watches();
                    }
                    touched
                })
            }
            Update::CsiNodes(event) => self.step(
                Watch::Source(Source::CsiNodes),
                event,
                now,
                |cache, change| change.apply(&mut cache.facts.csi_nodes),
            ),
            Update::ResourceSlices(driver, event) => {
                let watch = Watch::Source(Source::ResourceSlices(driver.clone()));
                self.step(watch, event, now, |cache, mut change| {
                    if let StoreChange::Put(slice) = &mut change {
                        cache.labels.texts.share_text(&mut slice.node);
                    }
                    cache.facts.change_slices(&driver, change)
                })
            }
        }
    }

    fn step<T: Watched>(
        &mut self,
        watch: Watch,
        event: WatchEvent<T>,
        now: Timestamp,
        edit: impl FnOnce(&mut Self, StoreChange<T>) -> Touched,
    ) -> Touched {
        let Some(state) = self.watches.get_mut(&watch) else {
            return Touched::Nothing;
        };
        let before = state.health.clone();
        let step = state.advance(&watch, event);
        let health = state.health.clone();
        if health == Health::Synced || state.heard.is_none() {
            state.heard = Some(now);
        }
        let touched = step.map_or(Touched::Nothing, |step| edit(self, step));
        match watch {
            Watch::Source(source) if health != before => {
                self.facts.health.insert(source, health);
                Touched::All
            }
            // No decision looks at a source that is not synced.
            Watch::Source(_) if health != Health::Synced => Touched::Nothing,
            _ => touched,
        }
    }

    fn change_nodes(&mut self, mut change: StoreChange<Node>) -> Touched {
        if let StoreChange::Put(node) = &mut change {
            self.conditions.share(&mut node.conditions);
            self.allocatable.share(&mut node.allocatable);
            self.labels.texts.share_text(&mut node.name);
            self.labels.share(&mut node.labels);
            // Timers and waiting events still hold the last version's copies.
            if let Some(old) = self.nodes.get(&node.name)
                && (&old.uid, &old.boot_id) == (&node.uid, &node.boot_id)
            {
                (node.uid, node.boot_id) = (old.uid.clone(), old.boot_id.clone());
            }
        }
        change.apply(&mut self.nodes)
    }

    fn change_pods(
        &mut self,
        query: &PodQuery,
        mut change: StoreChange<Agent>,
        now: Timestamp,
    ) -> Touched {
        if let StoreChange::Put(pod) = &mut change
            && query.keeps(pod)
        {
            for text in pod.daemon_set.iter_mut().chain([&mut pod.node]) {
                self.labels.texts.share_text(text);
            }
            debug!(target: UNTAINT, "cniPods event: {}", pod.name);
            let known = self.facts.pods_on(query, &pod.node);
            if pod.ready && !known.iter().any(|old| old.uid == pod.uid && old.ready) {
                debug!(target: UNTAINT, "pod {} on node {} ready!", pod.name, pod.node);
            }
        }
        self.facts.change_pods(query, change, now)
    }

    fn collect_gates(&mut self) -> Touched {
        let built_in = self
            .built_in
            .iter()
            .filter(|gate| !self.stored.contains_key(&gate.name));
        let stored = self.stored.values().map(|stored| &stored.gate);
        let mut gates: Vec<Gate> = built_in.chain(stored).cloned().collect();
        gates.sort_by_key(|gate| gate.created);
        for gate in &mut gates {
            gate.dry_run |= self.dry_run;
        }
        let latches = (self.stored.iter())
            .filter_map(|(name, stored)| Some((name.clone(), stored.latch.clone()?)));
        let latches: BTreeMap<Str, Latch> = latches.collect();
        if gates == self.gates && latches == self.facts.latches {
            return Touched::Nothing;
        }
        (self.gates, self.facts.latches) = (gates, latches);
        self.plan_watches();
        Touched::All
    }

    /// Starts what the gates need and drops the rest.
    fn plan_watches(&mut self) {
        let plan = WatchPlan::new(&self.gates, &self.facts);
        (self.watches).retain(|watch, _| {
            watch
                .source()
                .is_none_or(|source| plan.watched.contains(source))
        });
        plan.apply(&mut self.facts, |source| {
            let status = self
                .watches
                .entry(Watch::Source(source.clone()))
                .or_default();
            status.health.clone()
        });
    }
}

/// A TaintGate of the cluster's, and what it means.
#[derive(Debug)]
pub(crate) struct StoredGate {
    pub(crate) version: Str,
    pub(crate) generation: i64,
    pub(crate) gate: Gate,
    pub(crate) latch: Option<Latch>,
    pub(crate) status: GateStatus,
}

impl From<Box<TaintGate>> for StoredGate {
    fn from(object: Box<TaintGate>) -> Self {
        Self {
            gate: Gate::from(&*object),
            latch: Latch::of(&object),
            version: object.resource_version,
            generation: object.generation,
            // One that cannot be read is written anew.
            status: serde_json::from_value(object.status).unwrap_or_default(),
        }
    }
}
