//! What the watches have reported, and which watches the gates call for.

use std::collections::{BTreeMap, HashMap, HashSet};

use taintgate_cluster::Event;
use taintgate_core::{
    Str,
    decision::{Facts, Health, PodQuery, Source},
    gate::{Gate, StoredGate},
    object::{Agent, CsiNode, DaemonSet, Node, NodeCondition, Resources},
    time::Timestamp,
};
use tracing::debug;

use crate::{
    feed::{Feed, FeedState, Step},
    intern::Interner,
    logging::UNTAINT,
};

/// One event of one watch.
#[derive(Debug)]
pub(crate) enum Update {
    Nodes(Event<Node>),
    Gates(Event<Box<StoredGate>>),
    Pods(PodQuery, Event<Agent>),
    DaemonSets(Option<Str>, Event<DaemonSet>),
    CsiNodes(Event<CsiNode>),
}

/// The nodes whose decision an update may have changed, or which are gone.
#[derive(Debug, PartialEq)]
pub(crate) enum Touched {
    Nothing,
    Node(Str),
    All,
}

#[derive(Default)]
pub(crate) struct Cache {
    pub(crate) nodes: HashMap<Str, Box<Node>>,
    /// The gates in force, oldest first.
    pub(crate) gates: Vec<Gate>,
    pub(crate) stored: BTreeMap<Str, StoredGate>,
    pub(crate) facts: Facts,
    /// The watches that should be running.
    pub(crate) feeds: BTreeMap<Feed, FeedState>,
    pub(crate) built_in: Option<Gate>,
    dry_run: bool,
    conditions: Interner<[NodeCondition]>,
    allocatable: Interner<Resources>,
    /// The names of nodes and the UIDs of DaemonSets, which their pods repeat.
    texts: Interner<str>,
}

impl Cache {
    pub(crate) fn new(built_in: Option<Gate>, dry_run: bool) -> Self {
        let mut cache = Self {
            built_in,
            dry_run,
            feeds: [Feed::Nodes, Feed::Gates]
                .map(|feed| (feed, FeedState::default()))
                .into(),
            ..Self::default()
        };
        cache.collect_gates();
        cache
    }

    pub(crate) fn is_synced(&self, feed: &Feed) -> bool {
        self.feeds
            .get(feed)
            .is_some_and(|state| state.health == Health::Synced)
    }

    /// Whether decisions may be acted on. A node that is out of date cannot be harmed, since the
    /// write asserts its version; a gate that we have not heard of can be.
    pub(crate) fn is_complete(&self) -> bool {
        self.is_synced(&Feed::Gates) && self.feeds.get(&Feed::Nodes).is_some_and(|s| s.has_synced)
    }

    /// Whether start-up is over. A stored gate's failed watch is for its status to report, and
    /// must not stop a rollout of the controller.
    pub(crate) fn is_ready(&self) -> bool {
        let in_force = self
            .built_in
            .iter()
            .filter(|g| !self.stored.contains_key(&g.name));
        let required: Vec<Source> = in_force
            .flat_map(|gate| self.facts.sources_of(gate))
            .collect();
        self.feeds.iter().all(|(feed, state)| match feed {
            Feed::Source(source) if !required.contains(source) => state.health != Health::Syncing,
            _ => state.health == Health::Synced,
        })
    }

    pub(crate) fn apply(&mut self, update: Update, now: Timestamp) -> Touched {
        match update {
            Update::Nodes(event) => {
                self.step(Feed::Nodes, event, now, |n| &n.name, Self::edit_nodes)
            }
            Update::Gates(event) => {
                self.step(Feed::Gates, event, now, |g| &g.gate.name, Self::edit_gates)
            }
            Update::Pods(query, event) => {
                let feed = Feed::Source(Source::Pods(query.clone()));
                self.step(
                    feed,
                    event,
                    now,
                    |p| &p.uid,
                    |cache, step| cache.edit_pods(query, step, now),
                )
            }
            Update::DaemonSets(namespace, event) => {
                let feed = Feed::Source(Source::DaemonSets(namespace.clone()));
                self.step(
                    feed,
                    event,
                    now,
                    |d| &d.id,
                    |cache, step| cache.edit_daemon_sets(namespace, step),
                )
            }
            Update::CsiNodes(event) => self.step(
                Feed::Source(Source::CsiNodes),
                event,
                now,
                |c| &c.name,
                Self::edit_csi_nodes,
            ),
        }
    }

    fn step<T>(
        &mut self,
        feed: Feed,
        event: Event<T>,
        now: Timestamp,
        key: fn(&T) -> &Str,
        edit: impl FnOnce(&mut Self, Step<T>) -> Touched,
    ) -> Touched {
        let Some(state) = self.feeds.get_mut(&feed) else {
            return Touched::Nothing;
        };
        let before = state.health.clone();
        let step = state.advance(&feed, event, key);
        let health = state.health.clone();
        if health == Health::Synced || state.heard.is_none() {
            state.heard = Some(now);
        }
        let touched = step.map_or(Touched::Nothing, |step| edit(self, step));
        match feed {
            Feed::Source(source) if health != before => {
                self.facts.health.insert(source, health);
                Touched::All
            }
            // No decision looks at a source that is not synced.
            Feed::Source(_) if health != Health::Synced => Touched::Nothing,
            _ => touched,
        }
    }

    fn edit_nodes(&mut self, step: Step<Node>) -> Touched {
        match step {
            Step::Put(mut node) => {
                self.conditions.share(&mut node.conditions);
                self.allocatable.share(&mut node.allocatable);
                self.texts.share_text(&mut node.name);
                // Timers and waiting events still hold the last version's copies.
                if let Some(old) = self.nodes.get(&node.name)
                    && (&old.uid, &old.boot_id) == (&node.uid, &node.boot_id)
                {
                    (node.uid, node.boot_id) = (old.uid.clone(), old.boot_id.clone());
                }
                let name = node.name.clone();
                self.nodes.insert(name.clone(), Box::new(node));
                Touched::Node(name)
            }
            Step::Remove(node) => {
                self.nodes.remove(&node.name);
                Touched::Node(node.name)
            }
            Step::Keep(listed) => {
                self.nodes.retain(|name, _| listed.contains(name));
                Touched::All
            }
        }
    }

    fn edit_gates(&mut self, step: Step<Box<StoredGate>>) -> Touched {
        match step {
            Step::Put(stored) => drop(self.stored.insert(stored.gate.name.clone(), *stored)),
            Step::Remove(stored) => drop(self.stored.remove(&stored.gate.name)),
            Step::Keep(listed) => self.stored.retain(|name, _| listed.contains(name)),
        }
        self.collect_gates()
    }

    fn edit_pods(&mut self, query: PodQuery, step: Step<Agent>, now: Timestamp) -> Touched {
        let wanted = matches!(&step, Step::Put(pod) if query.keeps(pod));
        let by_node = self.facts.pods.entry(query).or_default();
        let mut pod = match step {
            Step::Put(pod) | Step::Remove(pod) => pod,
            Step::Keep(listed) => {
                by_node.retain(|_, pods| keep_listed(pods, &listed));
                return Touched::All;
            }
        };
        for text in pod.daemon_set.iter_mut().chain([&mut pod.node]) {
            self.texts.share_text(text);
        }
        let node = pod.node.clone();
        let mut pods = by_node.remove(&node).unwrap_or_default();
        let old = (pods.iter().position(|old| old.uid == pod.uid)).map(|at| pods.remove(at));
        if wanted {
            old.as_ref().inspect(|old| pod.succeed(old, now));
            debug!(target: UNTAINT, "cniPods event: {}", pod.name);
            if pod.ready && !old.as_ref().is_some_and(|old| old.ready) {
                debug!(target: UNTAINT, "pod {} on node {node} ready!", pod.name);
            }
            pods.reserve_exact(1);
            pods.push(pod);
        }
        if !pods.is_empty() {
            by_node.insert(node.clone(), pods);
        }
        if wanted || old.is_some() {
            Touched::Node(node)
        } else {
            Touched::Nothing
        }
    }

    fn edit_daemon_sets(&mut self, namespace: Option<Str>, step: Step<DaemonSet>) -> Touched {
        let sets = self.facts.daemon_sets.entry(namespace).or_default();
        match step {
            Step::Put(set) if sets.get(&set.id) == Some(&set) => return Touched::Nothing,
            Step::Put(set) => drop(sets.insert(set.id.clone(), set)),
            Step::Remove(set) => drop(sets.remove(&set.id)),
            Step::Keep(listed) => sets.retain(|id, _| listed.contains(id)),
        }
        self.plan_feeds();
        Touched::All
    }

    fn edit_csi_nodes(&mut self, step: Step<CsiNode>) -> Touched {
        let csi_nodes = &mut self.facts.csi_nodes;
        match step {
            Step::Put(csi) => {
                let name = csi.name.clone();
                csi_nodes.insert(name.clone(), csi);
                Touched::Node(name)
            }
            Step::Remove(csi) => {
                csi_nodes.remove(&csi.name);
                Touched::Node(csi.name)
            }
            Step::Keep(listed) => {
                csi_nodes.retain(|name, _| listed.contains(name));
                Touched::All
            }
        }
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
        if gates == self.gates {
            return Touched::Nothing;
        }
        self.gates = gates;
        self.plan_feeds();
        Touched::All
    }

    /// Starts what the gates need and drops the rest.
    fn plan_feeds(&mut self) {
        let plan = self.facts.plan_watches(&self.gates);
        self.facts.health = plan.failures().collect();
        let wanted = plan.watched;
        self.feeds
            .retain(|feed, _| feed.source().is_none_or(|source| wanted.contains(source)));
        let facts = &mut self.facts;
        facts
            .pods
            .retain(|query, _| wanted.contains(&Source::Pods(query.clone())));
        facts
            .daemon_sets
            .retain(|space, _| wanted.contains(&Source::DaemonSets(space.clone())));
        if !wanted.contains(&Source::CsiNodes) {
            facts.csi_nodes = HashMap::new();
        }
        for source in wanted {
            let state = self.feeds.entry(Feed::Source(source.clone())).or_default();
            facts.health.insert(source, state.health.clone());
        }
    }
}

fn keep_listed(pods: &mut Vec<Agent>, listed: &HashSet<Str>) -> bool {
    pods.retain(|pod| listed.contains(&pod.uid));
    !pods.is_empty()
}
