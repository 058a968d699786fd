//! One node, its gates and its pods, with a clock that only the test moves.

use serde::Deserialize;
use serde_json::{Value, json};
use taintgate_gate::{
    CapState, Decision, DecisionInput, Facts, Gate, Health, NodeHistory, PodQuery, Source, Verdict,
    decide,
};
use taintgate_model::{
    object::{Agent, DaemonSet, Node, NodeCondition},
    taint::{Effect, Taint},
    time::Timestamp,
};

pub(crate) const T: &str = "t:NoSchedule";
pub(crate) const OURS: &str = "t=taintgate:NoSchedule";
pub(crate) const OPEN: [&str; 0] = [];

/// `second` seconds after the node was created.
pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_767_225_600 + second).unwrap()
}

pub(crate) fn taint(spec: &str) -> Taint {
    let (rest, effect) = spec.rsplit_once(':').unwrap();
    let (key, value) = rest.split_once('=').unwrap_or((rest, ""));
    Taint::new(key, value, Effect::from(taintgate_model::Str::from(effect)))
}

pub(crate) fn agents() -> PodQuery {
    PodQuery {
        namespace: Some("ns".into()),
        selector: "app=agent".into(),
    }
}

/// A gate on the key `t` that waits for an agent pod, with `overrides` laid over its spec.
pub(crate) fn gate(name: &str, overrides: Value) -> Gate {
    let pod = json!({"namespace": "ns", "selector": {"matchLabels": {"app": "agent"}}});
    let mut spec = json!({"taint": {"key": "t"}, "requires": [{"pod": pod}]});
    spec.as_object_mut()
        .unwrap()
        .extend(overrides.as_object().unwrap().clone());
    Gate {
        uid: format!("uid-{name}").into(),
        ..Gate::from_spec(name, &spec)
    }
}

/// A pod that was created, and turned Ready, in this second.
pub(crate) fn ready_pod(name: &str, second: i64) -> Agent {
    Agent {
        name: name.into(),
        uid: name.into(),
        node: "n".into(),
        bound: true,
        ready: true,
        created: Some(at(second)),
        ready_since: Some(at(second)),
        ..Agent::default()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct World {
    pub(crate) node: Node,
    pub(crate) gates: Vec<Gate>,
    pub(crate) facts: Facts,
    pub(crate) history: NodeHistory,
    pub(crate) room: CapState,
    pub(crate) now: Timestamp,
    pub(crate) writes: usize,
    pub(crate) wake: Option<Timestamp>,
    /// Of the first decision of the latest step: the one made before any write.
    pub(crate) verdicts: Vec<Verdict>,
}

impl World {
    /// A Ready node, created at second 0. Every watch is synced.
    pub(crate) fn new(taints: &[&str], gates: impl IntoIterator<Item = Gate>) -> Self {
        let sources = [
            Source::Pods(agents()),
            Source::Pods(PodQuery::DISCOVERY),
            Source::DaemonSets(None),
            Source::DaemonSets(Some("ns".into())),
            Source::CsiNodes,
        ];
        let mut world = Self {
            node: Node {
                name: "n".into(),
                uid: "uid-n".into(),
                created: Some(at(0)),
                boot_id: "b1".into(),
                ..Node::default()
            },
            gates: gates.into_iter().collect(),
            facts: Facts {
                health: sources.map(|s| (s, Health::Synced)).into(),
                ..Facts::default()
            },
            history: NodeHistory::default(),
            room: CapState::Free,
            now: at(0),
            writes: 0,
            wake: None,
            verdicts: Vec::new(),
        };
        world.set_taints(taints).report("True");
        world
    }

    pub(crate) fn set_taints(&mut self, taints: &[&str]) -> &mut Self {
        self.node.taints = taints.iter().map(|spec| taint(spec)).collect();
        self
    }

    /// Sets the node's Ready condition.
    pub(crate) fn report(&mut self, status: &str) -> &mut Self {
        let (kind, status) = ("Ready".into(), status.into());
        self.node.ready_since = Some(self.now);
        self.node.conditions = [NodeCondition {
            kind,
            status,
            ..NodeCondition::default()
        }]
        .into();
        self
    }

    pub(crate) fn boot(&mut self, id: &str) -> &mut Self {
        self.node.boot_id = id.into();
        self
    }

    pub(crate) fn set_pods(&mut self, pods: impl IntoIterator<Item = Agent>) -> &mut Self {
        let by_node = self.facts.pods.entry(agents()).or_default();
        by_node.insert("n".into(), pods.into_iter().collect());
        self
    }

    pub(crate) fn agent_ready(&mut self, second: i64) -> &mut Self {
        self.set_pods([ready_pod("agent-1", second)])
    }

    pub(crate) fn agent_failing(&mut self) -> &mut Self {
        let reason = "CrashLoopBackOff".into();
        self.set_pods([Agent {
            ready: false,
            reason,
            ..ready_pod("agent-1", 0)
        }])
    }

    pub(crate) fn add_daemon_set(&mut self, name: &str, pod_spec: Value) -> &mut Self {
        let set = DaemonSet::deserialize(json!({
            "metadata": {"namespace": "ns", "name": name, "uid": name, "labels": {"app": name}},
            "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"spec": pod_spec}},
        }));
        let set = set.unwrap();
        self.facts
            .health
            .insert(Source::Pods(PodQuery::of(&set)), Health::Synced);
        for scope in [None, Some("ns".into())] {
            self.facts
                .daemon_sets
                .entry(scope)
                .or_default()
                .insert(set.id.clone(), set.clone());
        }
        self
    }

    /// Adds a Ready pod with the labels of DaemonSet `name`, owned by the UID `owner`.
    pub(crate) fn add_daemon_pod(&mut self, name: &str, owner: &str) -> &mut Self {
        let pod = Agent {
            daemon_set: Some(owner.into()),
            ..ready_pod(&format!("{name}-x"), 0)
        };
        let own = PodQuery {
            selector: format!("app={name}").into(),
            ..agents()
        };
        for query in [own, PodQuery::DISCOVERY] {
            self.facts
                .pods
                .entry(query)
                .or_default()
                .entry("n".into())
                .or_default()
                .push(pod.clone());
        }
        self
    }

    /// The controller's process is replaced.
    pub(crate) fn restart(&mut self) -> &mut Self {
        self.history = NodeHistory::default();
        self
    }

    /// Decides once, and writes the change if there is one.
    pub(crate) fn pass(&mut self) -> Decision {
        let decision = decide(&DecisionInput {
            node: &self.node,
            gates: &self.gates,
            facts: &self.facts,
            history: &self.history,
            cap: &|_| self.room,
            now: self.now,
        });
        (self.history, self.wake) = (decision.history.clone(), decision.wake);
        if let Some(change) = &decision.change {
            (self.node.taints, self.node.state) = (change.taints.clone(), change.state.clone());
            self.writes += 1;
        }
        decision
    }

    /// Moves the clock, and decides until nothing more is written. Returns the node's taints.
    pub(crate) fn step(&mut self, second: i64) -> Vec<String> {
        self.now = at(second);
        let mut decision = self.pass();
        self.verdicts = decision.verdicts.clone();
        for _ in 0..2 {
            if decision.change.is_some() {
                decision = self.pass();
            }
        }
        assert_eq!(decision.change, None, "the decision does not settle");
        self.node.taints.iter().map(Taint::to_string).collect()
    }

    /// Why the first gate holds the node.
    pub(crate) fn cause(&self) -> String {
        self.verdicts[0].cause().unwrap().to_string()
    }
}
