//! The benchmark's cluster: lifelike nodes, an agent on each, and ordinary pods.

use std::{
    collections::HashMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver},
    time::Instant,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use taintgate_testkit::{
    ControlPlane, User, kubelet,
    lifelike::{self, node_name},
};

use super::{
    client::{Call, Client, Watch, field},
    delay, headroom, usage,
};

/// Every peer can be told to lift this key.
pub(super) const KEY: &str = "readiness.k8s.io/bench";
pub(super) const AGENTS: &str = "/api/v1/namespaces/istio-system/pods";
pub(super) const GATES: &str = "/apis/taintgate.dev/v1alpha1/taintgates";
const NODES: &str = "/api/v1/nodes";
/// The first nodes' agents are not Ready at the start, and become so one at a time.
pub(super) const LATE: usize = 50;
const AT_ONCE: usize = 16;

pub(super) struct Fleet {
    pub(super) plane: ControlPlane,
    pub(super) nodes: usize,
    pub(super) client: Client,
    direct: PathBuf,
    delayed: PathBuf,
    owner: Value,
}

/// Each node's release, ready to send, by its name.
pub(super) type Releases = HashMap<String, Call>;

fn new_object(mut object: Value) -> Value {
    for field in ["uid", "resourceVersion", "creationTimestamp"] {
        object["metadata"][field] = Value::Null;
    }
    object
}

fn new_pod(mut pod: Value) -> Value {
    pod["spec"]["serviceAccountName"] = "default".into();
    new_object(pod)
}

fn taints() -> Value {
    json!([{"key": KEY, "effect": "NoSchedule"}])
}

/// What a kubelet sends when the agent on the `n`th node becomes Ready, or stops being so.
pub(super) fn agent_report(n: usize, ready: bool) -> Call {
    let mut status = lifelike::daemon("cni", n)["status"].take();
    for condition in status["conditions"].as_array_mut().into_iter().flatten() {
        if ["Ready", "ContainersReady"]
            .iter()
            .any(|kind| condition["type"] == *kind)
        {
            condition["status"] = if ready { "True" } else { "False" }.into();
            condition["lastTransitionTime"] = kubelet::now().into();
        }
    }
    status["containerStatuses"][0]["ready"] = ready.into();
    (
        "PATCH",
        format!("{AGENTS}/cni-{n}/status"),
        json!({"status": status}),
    )
}

impl Fleet {
    pub(super) fn start(taintgate: &Path) -> Result<Self> {
        let mut plane = ControlPlane::start();
        headroom::keep(&mut plane)?;
        plane.install_crd(taintgate);
        plane.api.create_namespace("istio-system");
        plane.api.create_namespace("apps");
        let everywhere = json!({"tolerations": [{"operator": "Exists"}]});
        let set = kubelet::daemon_set("istio-cni-node", &everywhere);
        let set = plane
            .api
            .create("/apis/apps/v1/namespaces/istio-system/daemonsets", &set);
        let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "controller": true, "name": "istio-cni-node", "uid": set["metadata"]["uid"]});

        let direct = plane.kubeconfig(User::Admin);
        let mut config: Value = serde_json::from_slice(&fs::read(&direct)?)?;
        let server = &mut config["clusters"][0]["cluster"]["server"];
        let port = server
            .as_str()
            .and_then(|url| url.rsplit(':').next()?.parse().ok());
        *server = format!(
            "https://127.0.0.1:{}",
            delay::start(port.context("no port")?)?
        )
        .into();
        Ok(Self {
            delayed: plane
                .sandbox
                .write("delayed.kubeconfig", config.to_string()),
            client: Client::new(&direct)?,
            nodes: 0,
            direct,
            owner,
            plane,
        })
    }

    pub(super) fn kubeconfig(&self, delayed: bool) -> &Path {
        if delayed { &self.delayed } else { &self.direct }
    }

    pub(super) fn send(&self, calls: impl Iterator<Item = Call>) -> Result<()> {
        self.client.send(calls, AT_ONCE, |_| ())
    }

    pub(super) fn grow_to(&mut self, nodes: usize) -> Result<()> {
        self.add_nodes(self.nodes..nodes)?;
        self.nodes = nodes;
        Ok(())
    }

    /// Each is tainted, and has an agent.
    pub(super) fn add_nodes(&self, numbers: Range<usize>) -> Result<()> {
        self.send(numbers.clone().map(|n| {
            let mut node = new_object(lifelike::node(n));
            node["metadata"]["labels"]["bench"] = "true".into();
            node["spec"]["taints"] = taints();
            // For peers that read conditions and not pods.
            let status = if n < LATE { "False" } else { "True" };
            let conditions = node["status"]["conditions"].as_array_mut();
            conditions.into_iter().for_each(|all| {
                all.push(json!({"type": "example.com/AgentReady", "status": status}))
            });
            ("POST", NODES.into(), node)
        }))?;
        self.send(numbers.clone().map(|n| {
            let mut agent = lifelike::daemon("cni", n);
            let labels = json!({"app": "istio-cni-node", "k8s-app": "istio-cni-node", "controller-revision-hash": "5d9c7b8f6d"});
            agent["metadata"] = json!({"name": format!("cni-{n}"), "labels": labels, "ownerReferences": [self.owner]});
            ("POST", AGENTS.into(), new_pod(agent))
        }))?;
        self.send(numbers.map(|n| agent_report(n, n >= LATE)))
    }

    pub(super) fn remove_nodes(&self, numbers: Range<usize>) -> Result<()> {
        let paths = numbers.flat_map(|n| {
            [
                format!("{AGENTS}/cni-{n}"),
                format!("{NODES}/{}", node_name(n)),
            ]
        });
        self.send(paths.map(|path| ("DELETE", path, json!({"gracePeriodSeconds": 0}))))
    }

    pub(super) fn add_pods(&self, count: usize) -> Result<()> {
        let pods = (0..count).map(|n| new_pod(lifelike::replica(n, self.nodes)));
        self.send(pods.map(|pod| ("POST", "/api/v1/namespaces/apps/pods".into(), pod)))
    }

    /// Gives those pods the status that a kubelet would.
    pub(super) fn report_pods_running(&self, count: usize) -> Result<()> {
        self.send((0..count).map(|n| {
            let pod = lifelike::replica(n, self.nodes);
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            let path = format!("/api/v1/namespaces/apps/pods/{name}/status");
            ("PATCH", path, json!({"status": pod["status"]}))
        }))
    }

    /// Changes one pod and one node. The API server serves a list's later pages from its cache only
    /// if the kind has changed since etcd was compacted, as it has on any cluster that is in use.
    pub(super) fn stir(&self) -> Result<()> {
        let patch =
            json!({"metadata": {"annotations": {"stirred": fastrand::u64(..).to_string()}}});
        let paths = [
            format!("{AGENTS}/cni-0"),
            format!("{NODES}/{}", node_name(0)),
        ];
        self.send(paths.into_iter().map(|path| ("PATCH", path, patch.clone())))
    }

    /// Has the API server collect its garbage, which one turn in two or three would pay for otherwise.
    pub(super) fn rest(&self) -> Result<()> {
        self.plane.api.get("/debug/pprof/heap?gc=1&debug=1");
        usage::await_rest(self.plane.api_server.id())
    }

    /// Taints every node again, and takes away what any controller has noted on it. Returns the
    /// writes that taintgate would send.
    pub(super) fn reset(&self) -> Result<Releases> {
        self.send((0..LATE).map(|n| agent_report(n, false)))?;
        let patch = json!({"metadata": {"annotations": null}, "spec": {"taints": taints()}});
        let calls =
            (0..self.nodes).map(|n| ("PATCH", format!("{NODES}/{}", node_name(n)), patch.clone()));
        let mut releases = Releases::new();
        self.client.send(calls, AT_ONCE, |node| {
            let [name, uid, version] = ["name", "uid", "resourceVersion"].map(|key| field(node, key));
            let patch = json!({"metadata": {"resourceVersion": version, "uid": uid}, "spec": {"taints": []}});
            let path = format!("{NODES}/{name}?fieldManager=taintgate&fieldValidation=Ignore");
            releases.insert(name.into(), ("PATCH", path, patch));
        })?;
        Ok(releases)
    }

    pub(super) fn version(&self, collection: &str) -> String {
        let list = self.plane.api.get(&format!("{collection}?limit=1"));
        list["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default()
            .into()
    }

    /// From now on, reports each version of a node that lacks the taint, with the time that it came.
    pub(super) fn observe(&self) -> Result<(Watch, Receiver<(String, Instant)>)> {
        let (sender, opened) = mpsc::channel();
        let taint = format!("\"key\":\"{KEY}\"");
        let report = move |event: &str| {
            if event.starts_with(r#"{"type":"MODIFIED""#) && !event.contains(&taint) {
                let _ = sender.send((field(event, "name").into(), Instant::now()));
            }
        };
        let watch = Client::new(&self.direct)?.watch(NODES, &self.version(NODES), report)?;
        Ok((watch, opened))
    }

    /// How many writes to nodes the API server has received.
    pub(super) fn node_writes(&self) -> f64 {
        let metrics = self.plane.api.get("/metrics");
        let wanted = |line: &&str| {
            line.starts_with("apiserver_request_total{")
                && line.contains(r#"resource="nodes""#)
                && (line.contains(r#"verb="PATCH""#) || line.contains(r#"verb="PUT""#))
        };
        let lines = metrics.as_str().unwrap_or_default().lines().filter(wanted);
        lines
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum()
    }
}
