//! Gives the gate decision what the controller's watches would have given it.

use super::Snapshot;
use crate::{
    Str,
    decision::{Decision, Facts, Health, Memory, PodQuery, Question, Room, Source, decide},
    gate::{Gate, Requirement},
    labels::Labels,
    object::{Kind, Node, Workload},
    selector::Selector,
    time::Timestamp,
};

impl PodQuery {
    /// Tells, from a pod's namespace and labels, whether the query finds it.
    fn matcher(&self) -> impl Fn(&Str, &Labels) -> bool {
        let selector = self.selector.parse::<Selector>().ok();
        move |namespace, labels| {
            self.namespace.as_ref().is_none_or(|own| own == namespace)
                && selector
                    .as_ref()
                    .is_some_and(|selector| selector.matches(labels))
        }
    }
}

impl Snapshot {
    /// The DaemonSets alone, which is enough to tell which other sources the gates need.
    pub fn daemon_set_facts(&self) -> Facts {
        let mut facts = Facts::default();
        for set in self
            .workloads
            .iter()
            .filter_map(|workload| workload.daemon_set.as_ref())
        {
            for scope in [None, Some(set.namespace.clone())] {
                facts
                    .daemon_sets
                    .entry(scope)
                    .or_default()
                    .insert(set.id.clone(), set.clone());
            }
        }
        facts
    }

    /// What the gates are judged from.
    pub fn facts(&self) -> Facts {
        let mut facts = Facts {
            csi_nodes: self.csi_nodes.clone(),
            ..self.daemon_set_facts()
        };
        let sets = || {
            self.workloads
                .iter()
                .filter_map(|w| Some((w, w.daemon_set.as_ref()?)))
        };
        let plan = facts.plan_watches(&self.gates);
        facts.health.extend(plan.failures());
        for source in plan.watched {
            let kind = match source {
                Source::Pods(_) => Kind::Pod,
                Source::DaemonSets(_) => Kind::DaemonSet,
                Source::CsiNodes => Kind::CsiNode,
            };
            let health = self
                .unread
                .get(&kind)
                .cloned()
                .map_or(Health::Synced, Health::Failed);
            facts.health.insert(source.clone(), health);
            let Source::Pods(query) = source else {
                continue;
            };
            // A pod in a file need not have the label by which the controller narrows discovery.
            let finds = query.matcher();
            let finds = |namespace: &Str, labels: &Labels| {
                query == PodQuery::DISCOVERY || finds(namespace, labels)
            };
            let by_node = facts.pods.entry(query.clone()).or_default();
            for pod in self
                .pods
                .iter()
                .filter(|p| query.keeps(&p.state) && finds(&p.state.namespace, &p.labels))
            {
                by_node
                    .entry(pod.state.node.clone())
                    .or_default()
                    .push(pod.state.clone());
            }
            let providers =
                sets().filter(|(w, set)| !set.terminating && finds(&w.namespace, &w.labels));
            facts.providers.insert(
                query.clone(),
                providers.map(|(_, set)| set.clone()).collect(),
            );
        }
        facts
    }
}

impl Facts {
    /// What a controller that had just started would decide.
    pub fn first_decision(&self, node: &Node, gates: &[Gate], now: Timestamp) -> Decision {
        decide(&Question {
            node,
            gates,
            facts: self,
            memory: &Memory::default(),
            room: &|_| Room::NotYet,
            now,
        })
    }
}

impl Requirement {
    /// Whether this is a DaemonSet whose pod the requirement waits for, on some node.
    pub fn may_await(&self, workload: &Workload) -> bool {
        workload.daemon_set.as_ref().is_some_and(|set| match self {
            Self::Pod(query) => query.matcher()(&workload.namespace, &workload.labels),
            Self::DaemonSet { id, .. } => *id == set.id,
            Self::AllDaemonSets(discovery) => discovery.considers(set),
            _ => false,
        })
    }
}

impl Gate {
    /// [`Requirement::may_await`], for any of its requirements.
    pub fn may_await(&self, workload: &Workload) -> bool {
        self.leaves().any(|leaf| leaf.may_await(workload))
    }
}
