//! Plays everyone but the controller: kubelets, agents, operators and rival writers of taints.
//!
//! A request that fails is not repeated. The checker goes by what was stored, not by what was meant.

use std::{collections::BTreeSet, thread};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use taintgate_testkit::{Api, kubelet};

use crate::{
    dice::{Deck, End, millis, pick},
    objects::{GATE_PREFIX, KARPENTER, RELEASE_UNTIL, STAMP},
};

const NODES: usize = 40;
const AGENTS: [&str; 2] = ["mesh", "gpu"];
const GATE_NAMES: [&str; 3] = ["mesh", "gpu", "burn-in"];
const STARTUP: [&str; 2] = ["gate.test/mesh:NoSchedule", "gate.test/gpu:NoSchedule"];
const GATES: &str = "/apis/taintgate.dev/v1alpha1/taintgates";
const PODS: &str = "/api/v1/namespaces/default/pods";

#[derive(Clone, Copy, Debug)]
enum Act {
    /// Half of the time its pods stay, and look Ready to the next node of that name.
    Leave,
    /// Its pods go on looking Ready.
    Reboot,
    FallSilent,
    /// The node joins, if it is away, and all that it needs turns ready.
    Recover,
    FailAgent,
    /// The agent turns Ready and fails again at once.
    FlapAgent,
    TerminateAgent,
    /// A pod with the agent's labels, of a DaemonSet that is no more.
    PlantImpostor,
    FailDriver,
    /// One agent fails on every node, which is more than any cap, and then comes back.
    Outage,
    Relabel,
    EditTaints,
    /// A rival edits the taints just as the node becomes ready.
    Race,
    ChangeGate,
    RestoreGate,
}

/// Each act, and how often it comes in a round.
const ACTS: &[(Act, usize)] = &[
    (Act::Leave, 4),
    (Act::Reboot, 8),
    (Act::FallSilent, 3),
    (Act::Recover, 20),
    (Act::FailAgent, 4),
    (Act::FlapAgent, 6),
    (Act::TerminateAgent, 3),
    (Act::PlantImpostor, 3),
    (Act::FailDriver, 3),
    (Act::Outage, 1),
    (Act::Relabel, 4),
    (Act::EditTaints, 25),
    (Act::Race, 25),
    (Act::ChangeGate, 3),
    (Act::RestoreGate, 3),
];

pub(crate) struct World {
    api: Api,
    rng: Rng,
    daemon_set: Value,
    /// The gate that was last deleted, made a dry run or released.
    changed: &'static str,
    /// The nodes whose pods have outlived a kubelet.
    interrupted: BTreeSet<String>,
}

impl World {
    /// Stores the gates, and nodes of which two in three are ready.
    pub(crate) fn new(api: Api, rng: Rng) -> Self {
        let set = kubelet::daemon_set("gpu", &json!({"tolerations": [{"operator": "Exists"}]}));
        let set = api.create("/apis/apps/v1/namespaces/default/daemonsets", &set);
        let mut world = Self {
            api,
            rng,
            daemon_set: set["metadata"]["uid"].clone(),
            changed: GATE_NAMES[0],
            interrupted: BTreeSet::new(),
        };
        for name in GATE_NAMES {
            let gate = world.gate(name);
            world.api.create(GATES, &gate);
        }
        for index in 0..NODES {
            let name = format!("node-{index}");
            world.join(&name);
            for agent in AGENTS {
                world.run_agent(&name, agent, index % 3 > 0);
            }
        }
        world
    }

    /// Acts, with short pauses, until the end.
    pub(crate) fn churn(&mut self, end: &End) {
        let acts = ACTS.iter().flat_map(|(act, count)| vec![*act; *count]);
        let mut deck = Deck::new(&acts.collect::<Vec<_>>());
        while let Some(act) = deck.deal(&mut self.rng, end) {
            // However many numbers an act draws, the seed alone decides the acts and their nodes.
            let (node, agent) = (self.any_node(), pick(&mut self.rng, &AGENTS));
            let (own, pause) = (self.rng.fork(), millis(&mut self.rng, 0..40));
            let main = std::mem::replace(&mut self.rng, own);
            self.act(act, &node, agent);
            self.rng = main;
            thread::sleep(pause);
        }
    }

    /// Restarts the node's agents, if the controller has reason to doubt their status.
    pub(crate) fn dispel_doubt(&self, node: &str) {
        for agent in AGENTS.iter().filter(|_| self.interrupted.contains(node)) {
            let pod = self.send("GET", &format!("{PODS}/{agent}-{node}"), Value::Null);
            if is_ready(&pod) {
                self.report_agent(node, agent, true);
            }
        }
    }

    fn act(&mut self, act: Act, node: &str, agent: &str) {
        let pod = format!("{PODS}/{agent}-{node}");
        match act {
            Act::Leave => {
                self.send("DELETE", &format!("/api/v1/nodes/{node}"), Value::Null);
                self.interrupted.insert(node.into());
                if self.rng.bool() {
                    self.join(node);
                } else {
                    AGENTS
                        .iter()
                        .for_each(|agent| self.delete_agent(node, agent));
                }
            }
            Act::Reboot => {
                self.interrupted.insert(node.into());
                let boot = json!({"nodeInfo": {"bootID": format!("{:x}", self.rng.u64(..))}});
                self.patch_node(node, "/status", json!({"status": boot}));
            }
            Act::FallSilent => {
                self.interrupted.insert(node.into());
                self.report_node(node, "Unknown", "True");
            }
            Act::Recover => self.recover(node),
            Act::FailAgent => self.run_agent(node, agent, false),
            Act::FlapAgent => {
                self.run_agent(node, agent, true);
                self.report_agent(node, agent, false);
            }
            Act::TerminateAgent => drop(self.send("DELETE", &pod, Value::Null)),
            Act::PlantImpostor => {
                self.delete_agent(node, "gpu");
                self.create_agent(node, "gpu", &json!("an-earlier-daemon-set"));
                self.report_agent(node, "gpu", true);
            }
            Act::FailDriver => self.report_node(node, "True", "False"),
            Act::Outage => self.outage(agent),
            Act::Relabel => {
                let labels = self.labels();
                self.patch_node(node, "", json!({"metadata": {"labels": labels}}));
            }
            Act::EditTaints => self.edit_taints(node),
            Act::Race => {
                self.recover(node);
                self.edit_taints(node);
            }
            Act::ChangeGate => self.change_gate(),
            Act::RestoreGate => {
                let gate = self.gate(self.changed);
                self.store_gate(gate);
            }
        }
    }

    fn any_node(&mut self) -> String {
        format!("node-{}", self.rng.usize(..NODES))
    }

    /// The answer, or null.
    fn send(&self, method: &str, path: &str, body: Value) -> Value {
        self.api.call(method, path, &body).unwrap_or_default()
    }

    fn patch_node(&self, node: &str, subresource: &str, patch: Value) {
        let path = format!("/api/v1/nodes/{node}{subresource}");
        self.send("PATCH", &path, stamped(patch));
    }

    fn labels(&mut self) -> Value {
        let burnt_in = (self.rng.u8(..4) > 0).then_some("passed");
        json!({"pool": pick(&mut self.rng, &["gpu", "web"]), "burn-in": burnt_in})
    }

    fn join(&mut self, name: &str) {
        let mut labels = self.labels();
        if let Some(labels) = labels.as_object_mut() {
            labels.retain(|_, value| !value.is_null());
        }
        let taints = [
            "rival.test/first=0:NoSchedule",
            STARTUP[0],
            STARTUP[1],
            "rival.test/last:NoExecute",
        ];
        let mut node = kubelet::node(name, &labels, &taints);
        node["status"]["conditions"] = conditions("True", "True");
        self.send("POST", "/api/v1/nodes", stamped(node));
    }

    fn recover(&mut self, node: &str) {
        self.join(node);
        self.report_node(node, "True", "True");
        for agent in AGENTS {
            self.run_agent(node, agent, true);
        }
    }

    fn outage(&mut self, agent: &str) {
        let pods = self.send(
            "GET",
            &format!("{PODS}?labelSelector=app%3D{agent}"),
            Value::Null,
        );
        let pods = pods["items"].as_array().into_iter().flatten();
        let nodes = pods
            .filter(|pod| is_ready(pod))
            .filter_map(|pod| pod["spec"]["nodeName"].as_str());
        nodes
            .clone()
            .for_each(|node| self.report_agent(node, agent, false));
        thread::sleep(millis(&mut self.rng, 500..1000));
        nodes.for_each(|node| self.report_agent(node, agent, true));
    }

    fn report_node(&self, node: &str, ready: &str, driver: &str) {
        let status = json!({"status": {"conditions": conditions(ready, driver)}});
        self.patch_node(node, "/status", status);
    }

    /// Reports on the agent's pod, after replacing it if it is missing, terminating or an impostor.
    fn run_agent(&self, node: &str, agent: &str, ready: bool) {
        let pod = self.send("GET", &format!("{PODS}/{agent}-{node}"), Value::Null);
        let metadata = &pod["metadata"];
        if metadata["ownerReferences"][0]["uid"] != self.daemon_set
            || metadata["deletionTimestamp"].is_string()
        {
            self.delete_agent(node, agent);
            self.create_agent(node, agent, &self.daemon_set);
        }
        self.report_agent(node, agent, ready);
    }

    fn create_agent(&self, node: &str, agent: &str, owner: &Value) {
        let name = format!("{agent}-{node}");
        let mut pod = kubelet::pod(&name, &json!({"app": agent}), &json!({"nodeName": node}));
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": agent, "uid": owner, "controller": true}]);
        self.send("POST", PODS, pod);
    }

    fn delete_agent(&self, node: &str, agent: &str) {
        let path = format!("{PODS}/{agent}-{node}?gracePeriodSeconds=0");
        self.send("DELETE", &path, Value::Null);
    }

    fn report_agent(&self, node: &str, agent: &str, ready: bool) {
        let status = if ready { "True" } else { "False" };
        let ready =
            json!({"type": "Ready", "status": status, "lastTransitionTime": kubelet::now()});
        let status = json!({"status": {"phase": "Running", "conditions": [ready]}});
        self.send("PATCH", &format!("{PODS}/{agent}-{node}/status"), status);
    }

    /// A careful rival: it asserts the version that it read.
    fn edit_taints(&mut self, name: &str) {
        let node = self.send("GET", &format!("/api/v1/nodes/{name}"), Value::Null);
        let Some(version) = node["metadata"].get("resourceVersion") else {
            return;
        };
        let mut taints = node["spec"]["taints"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        taints.retain(|taint| taint["key"] != KARPENTER);
        let rng = &mut self.rng;
        let new = match rng.u8(..12) {
            0..5 => Some(pick(rng, &STARTUP).to_owned()),
            5..8 => Some(format!(
                "rival.test/r{}={}:NoExecute",
                rng.u8(..3),
                rng.u16(..)
            )),
            8 => Some(format!("{KARPENTER}:NoExecute")),
            9 => {
                rng.shuffle(&mut taints);
                None
            }
            _ => {
                taints.retain(|_| rng.u8(..3) > 0);
                None
            }
        };
        if let Some(mut new) = new.as_deref().map(kubelet::taint) {
            if new["effect"] == "NoExecute" {
                new["timeAdded"] = kubelet::now().into();
            }
            taints.retain(|taint| taint["key"] != new["key"]);
            taints.insert(rng.usize(..=taints.len()), new);
        }
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}});
        self.patch_node(name, "", patch);
    }

    /// `mesh` and `burn-in` share a key, and `gpu` adds a taint of another key than it lifts.
    fn gate(&mut self, name: &str) -> Value {
        let rng = &mut self.rng;
        let key = |name: &str| format!("{GATE_PREFIX}{name}");
        let gpu_pool = json!({"matchLabels": {"pool": "gpu"}});
        let cap = pick(rng, &[json!(2), json!(4), json!("10%"), json!("20%")]);
        let mut spec = match name {
            "mesh" => json!({
                "taint": {"key": key("mesh")},
                "requires": [{"pod": {"namespace": "default", "selector": {"matchLabels": {"app": "mesh"}}}}],
                "timeout": {"after": "5s", "action": "Hold"},
                "retaint": {"when": ["Reboot", "Failure"], "after": "500ms", "maxNodes": cap},
            }),
            "gpu" => json!({
                "taint": {"key": key("gpu"), "effect": "NoSchedule"},
                "nodeSelector": gpu_pool,
                "requires": [{"daemonSet": {"namespace": "default", "name": "gpu"}}, {"condition": {"type": "DriverReady"}}],
                "timeout": {"after": "10s", "action": pick(rng, &["Hold", "Hold", "Release"])},
                "retaint": {"when": ["Failure"], "after": "0s", "maxNodes": cap, "key": key("degraded")},
            }),
            _ => json!({
                "taint": {"key": key("mesh")},
                "nodeSelector": gpu_pool,
                "requires": [{"label": {"key": "burn-in"}}],
            }),
        };
        spec["stableFor"] = pick(rng, &["0s", "0s", "300ms"]).into();
        spec["dryRun"] = false.into();
        json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": name}, "spec": spec})
    }

    fn change_gate(&mut self) {
        // Only one gate at a time is out of action, so that the others have work to check.
        self.act(Act::RestoreGate, "", "");
        self.changed = pick(&mut self.rng, &GATE_NAMES);
        let mut gate = self.gate(self.changed);
        match self.rng.u8(..6) {
            0 | 1 => {
                return drop(self.send(
                    "DELETE",
                    &format!("{GATES}/{}", self.changed),
                    Value::Null,
                ));
            }
            2 => gate["spec"]["dryRun"] = true.into(),
            3 => {
                let until = Timestamp::now() + SignedDuration::from_secs(1);
                gate["metadata"]["annotations"] = json!({RELEASE_UNTIL: until});
            }
            _ => {}
        }
        self.store_gate(gate);
    }

    fn store_gate(&self, gate: Value) {
        let name = gate["metadata"]["name"].as_str().unwrap_or_default();
        if self
            .send("PATCH", &format!("{GATES}/{name}"), gate.clone())
            .is_null()
        {
            self.send("POST", GATES, gate);
        }
    }
}

fn is_ready(pod: &Value) -> bool {
    pod["status"]["conditions"][0]["status"] == "True"
}

fn stamped(mut node: Value) -> Value {
    node["metadata"]["annotations"] = json!({STAMP: Timestamp::now()});
    node
}

fn conditions(ready: &str, driver: &str) -> Value {
    let condition = |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": kubelet::now()});
    json!([condition("Ready", ready), condition("DriverReady", driver)])
}
