//! Plays Karpenter: launches nodes into two pools, initializes those that open, and ends those that
//! are deleted. As in `node_churn`, a request that fails is not repeated.

use std::{collections::VecDeque, thread, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use taintgate_testkit::{Api, eventually_within, karpenter, kubelet};

use crate::{
    node_churn::stamped,
    objects::{INITIALIZED, REPLACE_KEY, REPLACE_LABEL},
    random::{ShuffledCycle, millis, pick},
    stop::StopSignal,
};

/// With more nodes than this, the oldest is scaled away.
const MOST: usize = 12;
const NODES: &str = "/api/v1/nodes";
const PODS: &str = "/api/v1/namespaces/default/pods";

#[derive(Clone, Copy, Debug)]
enum Act {
    /// It never becomes ready, and runs a DaemonSet's pod.
    LaunchDead,
    /// It never becomes ready, and runs a workload that tolerates its taint.
    LaunchBusy,
    LaunchReady,
    /// Some node becomes ready, perhaps just as it is being deleted.
    Recover,
    /// Some node gets a workload, likewise.
    BindWorkload,
    Initialize,
    /// An open node fails, and has its startup taint put back.
    Relapse,
}

const ACTS: &[Act] = &[
    Act::LaunchDead,
    Act::LaunchDead,
    Act::LaunchDead,
    Act::LaunchDead,
    Act::LaunchBusy,
    Act::LaunchReady,
    Act::Recover,
    Act::BindWorkload,
    Act::Initialize,
    Act::Relapse,
];

pub(crate) struct PoolChurn {
    api: Api,
    rng: Rng,
    launched: usize,
    /// Oldest first.
    nodes: VecDeque<String>,
}

impl PoolChurn {
    pub(crate) fn new(api: Api, rng: Rng) -> Self {
        Self {
            api,
            rng,
            launched: 0,
            nodes: VecDeque::new(),
        }
    }

    /// Acts, with pauses, until the end.
    pub(crate) fn churn(&mut self, end: &StopSignal) {
        let mut cycle = ShuffledCycle::new(ACTS);
        while let Some(act) = cycle.next(&mut self.rng, end) {
            let listed = self.send(
                "GET",
                &format!("{NODES}?labelSelector=karpenter.sh/nodepool"),
                Value::Null,
            );
            let all = listed["items"].as_array().into_iter().flatten();
            let (deleted, live): (Vec<&Value>, _) =
                all.partition(|node| node["metadata"]["deletionTimestamp"].is_string());
            deleted.into_iter().for_each(|node| self.remove(name(node)));
            self.act(act, &live);
            if self.nodes.len() > MOST {
                self.remove(&self.nodes[0].clone());
            }
            thread::sleep(millis(&mut self.rng, 200..700));
        }
    }

    fn act(&mut self, act: Act, live: &[&Value]) {
        let taint = format!("{REPLACE_KEY}:NoSchedule");
        let needs_open = matches!(act, Act::Initialize | Act::Relapse);
        let fitting = live
            .iter()
            .filter(|node| kubelet::taints_of(node).contains(&taint) != needs_open);
        let chosen = self
            .rng
            .fork()
            .choice(fitting.collect::<Vec<_>>())
            .map(|node| name(node));
        let label = |key: &str| json!({"metadata": {"labels": {key: "true"}}});
        match (act, chosen) {
            (Act::LaunchDead | Act::LaunchBusy | Act::LaunchReady, _) => {
                self.launched += 1;
                let name = format!("launched-{}", self.launched);
                self.bind(&name, matches!(act, Act::LaunchBusy));
                let mut node =
                    karpenter::node(&name, pick(&mut self.rng, &["red", "blue"]), &[&taint]);
                if matches!(act, Act::LaunchReady) {
                    node["metadata"]["labels"][REPLACE_LABEL] = "true".into();
                }
                self.send("POST", NODES, stamped(node));
                self.nodes.push_back(name);
            }
            (Act::Recover, Some(node)) => self.patch(node, label(REPLACE_LABEL)),
            (Act::BindWorkload, Some(node)) => self.bind(node, true),
            (Act::Initialize, Some(node)) => self.patch(node, label(INITIALIZED)),
            (Act::Relapse, Some(node)) => {
                let patch = json!({"metadata": {"labels": {REPLACE_LABEL: null}}, "spec": {"taints": [kubelet::taint(&taint)]}});
                self.patch(node, patch);
            }
            (_, None) => {}
        }
    }

    fn send(&self, method: &str, path: &str, body: Value) -> Value {
        self.api.call(method, path, &body).unwrap_or_default()
    }

    fn patch(&self, node: &str, patch: Value) {
        self.send("PATCH", &format!("{NODES}/{node}"), stamped(patch));
    }

    fn bind(&self, node: &str, is_workload: bool) {
        let (prefix, owner) = if is_workload {
            ("job", "Job")
        } else {
            ("logs", "DaemonSet")
        };
        let mut pod = kubelet::pod(
            &format!("{prefix}-{node}"),
            &json!({}),
            &json!({"nodeName": node}),
        );
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": owner, "name": prefix, "uid": prefix, "controller": true}]);
        self.send("POST", PODS, pod);
    }

    /// A node is never deleted while it has the finalizer, so every `deletionTimestamp` is a controller's.
    fn remove(&mut self, node: &str) {
        let (path, patch) = (
            format!("{NODES}/{node}"),
            stamped(json!({"metadata": {"finalizers": null}})),
        );
        match self.api.call("PATCH", &path, &patch) {
            Err(error) if error.0 != 404 => return,
            _ => drop(self.send("DELETE", &path, Value::Null)),
        }
        for prefix in ["job", "logs"] {
            self.send(
                "DELETE",
                &format!("{PODS}/{prefix}-{node}?gracePeriodSeconds=0"),
                Value::Null,
            );
        }
        self.nodes.retain(|own| own != node);
    }
}

/// Shows that the faults have not left the controller unable to delete. The pool is new, so no latch holds it.
pub(crate) fn await_one_more_replacement(api: &Api, patience: Duration) {
    let node = karpenter::node(
        "launched-last",
        "last",
        &[&format!("{REPLACE_KEY}:NoSchedule")],
    );
    api.create(NODES, &stamped(node));
    eventually_within(
        patience,
        "a dead node is deleted once the faults have stopped",
        || api.is_terminating("launched-last"),
    );
}

fn name(node: &Value) -> &str {
    node["metadata"]["name"].as_str().unwrap_or_default()
}
