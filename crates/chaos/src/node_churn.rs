//! Plays kubelets, agents and rival writers of taints.
//!
//! A request that fails is not repeated. The checker goes by what was stored, not by what was meant.

use std::{collections::BTreeSet, thread};

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};
use taintgate_testkit::{Api, kubelet};

use crate::{
    objects::{KARPENTER, STAMP},
    random::{ShuffledCycle, millis, pick},
    stop::StopSignal,
};

const NODES: usize = 40;
const AGENTS: [&str; 2] = ["mesh", "gpu"];
const STARTUP: [&str; 3] = [
    "gate.test/mesh:NoSchedule",
    "gate.test/gpu:NoSchedule",
    "gate.test/pair:NoSchedule",
];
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
];

pub(crate) struct NodeChurn {
    api: Api,
    rng: Rng,
    daemon_set: Value,
    /// The nodes whose pods have outlived a kubelet.
    interrupted: BTreeSet<String>,
}

impl NodeChurn {
    /// Stores nodes, of which two in three are ready.
    pub(crate) fn new(api: Api, rng: Rng) -> Self {
        let set = kubelet::daemon_set("gpu", &json!({"tolerations": [{"operator": "Exists"}]}));
        let set = api.create("/apis/apps/v1/namespaces/default/daemonsets", &set);
        let mut nodes = Self {
            api,
            rng,
            daemon_set: set["metadata"]["uid"].clone(),
            interrupted: BTreeSet::new(),
        };
        for index in 0..NODES {
            let name = format!("node-{index}");
            nodes.join(&name);
            for agent in AGENTS {
                nodes.run_agent(&name, agent, index % 3 > 0);
            }
        }
        nodes
    }

    /// Acts, with short pauses, until the end.
    pub(crate) fn churn(&mut self, end: &StopSignal) {
        let acts = ACTS.iter().flat_map(|(act, count)| vec![*act; *count]);
        let mut cycle = ShuffledCycle::new(&acts.collect::<Vec<_>>());
        while let Some(act) = cycle.next(&mut self.rng, end) {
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
    pub(crate) fn restart_stale_agents(&self, node: &str) {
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
        let [burnt_in, left, right] = [(); 3].map(|()| (self.rng.u8(..4) > 0).then_some("passed"));
        json!({"pool": pick(&mut self.rng, &["gpu", "web"]), "burn-in": burnt_in, "left": left, "right": right})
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
            STARTUP[2],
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
}

fn is_ready(pod: &Value) -> bool {
    pod["status"]["conditions"][0]["status"] == "True"
}

pub(crate) fn stamped(mut node: Value) -> Value {
    node["metadata"]["annotations"] = json!({STAMP: Timestamp::now()});
    node
}

fn conditions(ready: &str, driver: &str) -> Value {
    let condition = |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": kubelet::now()});
    json!([condition("Ready", ready), condition("DriverReady", driver)])
}
