//! Made-up clusters, each of which is hard in its own way.

use serde_json::{Value, json};
use taintgate_testkit::lifelike::{self, REPLICAS};

/// A cluster that can be made in any size.
pub(crate) struct Shape {
    pub(crate) name: &'static str,
    /// The size that is measured, beside a tenth of it.
    pub(crate) size: usize,
    pub(crate) indented: bool,
    pub(crate) objects: fn(usize) -> Box<dyn Iterator<Item = Value>>,
    pub(crate) commands: &'static [&'static str],
}

const SIMULATE: &str = "simulate -f";
const HTML: &str = "simulate -o html -f";
const EXPLAIN: &str = "explain pod/pending -f";
const DRAIN: &str = "drain -l tenth=1 --dry-run -f";
const AUDIT: &str = "audit --taint-key dedicated -l tenth=1 --allow apps -f";
const AUDIT_TEAM: &str = "audit --taint-key dedicated -l team=t1 --allow other -f";
const LINT: &str = "lint";

pub(crate) const SHAPES: &[Shape] = &[
    Shape {
        name: "Lifelike, with 150,000 pods",
        size: 5000,
        indented: false,
        objects: lifelike,
        commands: &[EXPLAIN, SIMULATE, LINT, DRAIN, AUDIT],
    },
    Shape {
        name: "The same, indented",
        size: 5000,
        indented: true,
        objects: lifelike,
        commands: &[SIMULATE],
    },
    Shape {
        name: "Lifelike, with 140,000 replicas to place",
        size: 5000,
        indented: false,
        objects: unplaced,
        commands: &[SIMULATE],
    },
    Shape {
        name: "3 in 10 nodes have a taint of their own",
        size: 5000,
        indented: false,
        objects: leaving,
        commands: &[EXPLAIN, SIMULATE, LINT],
    },
    Shape {
        name: "500 teams with tainted pools",
        size: 5000,
        indented: false,
        objects: teams,
        commands: &[SIMULATE, HTML, LINT, AUDIT_TEAM],
    },
    Shape {
        name: "5,000 mistakes on one line",
        size: 5000,
        indented: false,
        objects: mistakes,
        commands: &[LINT],
    },
    Shape {
        name: "200 gates hold 200 nodes",
        size: 200,
        indented: false,
        objects: gates,
        commands: &["explain nodes -f"],
    },
];

/// For each node there are two DaemonSet pods and one Deployment of 28 replicas. The Deployments
/// come in 40 sizes, and every fifth keeps its pods apart or spreads them.
fn lifelike(nodes: usize) -> Box<dyn Iterator<Item = Value>> {
    let daemons = ["cni", "logs"]
        .into_iter()
        .flat_map(move |name| (0..nodes).map(move |node| lifelike::daemon(name, node)));
    let replicas = (0..nodes * REPLICAS).map(move |n| lifelike::replica(n, nodes));
    let pods = replicas.chain(daemons).chain([pending()]);
    Box::new(
        (0..nodes)
            .map(node_of_a_tenth)
            .chain(pods)
            .chain((0..nodes).map(lifelike::deployment)),
    )
}

fn node_of_a_tenth(n: usize) -> Value {
    let mut node = lifelike::node(n);
    node["metadata"]["labels"]["tenth"] = (n % 10).to_string().into();
    node
}

/// The same before any pod exists.
fn unplaced(nodes: usize) -> Box<dyn Iterator<Item = Value>> {
    Box::new(
        (0..nodes)
            .map(lifelike::node)
            .chain((0..nodes).map(lifelike::deployment)),
    )
}

fn leaving(size: usize) -> Box<dyn Iterator<Item = Value>> {
    let nodes = (0..size).map(|n| {
        let leaving = (n % 10 < 3).then(|| {
            taint(
                "ToBeDeletedByClusterAutoscaler",
                &(1_700_000_000 + n).to_string(),
            )
        });
        node(n, "", leaving.into_iter().collect())
    });
    Box::new(
        nodes
            .chain([pending()])
            .chain((0..size).map(|n| workload("Deployment", n, json!({})))),
    )
}

fn teams(size: usize) -> Box<dyn Iterator<Item = Value>> {
    let team = move |n: usize| format!("t{}", n % (size / 10));
    let nodes = (0..size).map(move |n| node(n, &team(n), vec![taint("dedicated", &team(n))]));
    let spec = move |n| json!({"nodeSelector": {"team": team(n)}, "tolerations": [taint("dedicated", &team(n))]});
    Box::new(nodes.chain((0..size).map(move |n| workload("Deployment", n, spec(n)))))
}

fn mistakes(size: usize) -> Box<dyn Iterator<Item = Value>> {
    let spec = json!({"tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoSchedule", "tolerationSeconds": 60}]});
    Box::new((0..size).map(move |n| workload("Deployment", n, spec.clone())))
}

/// Each gate has an agent that is not Ready on any node. Only the nodes grow in number.
fn gates(nodes: usize) -> Box<dyn Iterator<Item = Value>> {
    const GATES: usize = 200;
    let key = |gate| format!("example.com/g{gate}-not-ready");
    let spec = || json!({"tolerations": [{"operator": "Exists"}]});
    let held = (0..nodes).map(move |n| {
        node(
            n,
            "",
            (0..GATES).map(|gate| taint(&key(gate), "")).collect(),
        )
    });
    let per_gate = (0..GATES).flat_map(move |gate| {
        let name = format!("app-{gate}");
        let requires = json!([{"daemonSet": {"namespace": "apps", "name": name}}]);
        let own = json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": name}, "spec": {"taint": {"key": key(gate)}, "requires": requires}});
        let pods = (0..nodes).map(move |n| {
            let owner = json!({"kind": "DaemonSet", "name": name, "uid": name, "controller": true});
            let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": spec(), "status": {"phase": "Running"}});
            pod["metadata"] = json!({"name": format!("{name}-{n}"), "namespace": "apps", "resourceVersion": "1", "labels": {"app": name}, "ownerReferences": [owner]});
            pod["spec"]["nodeName"] = format!("node-{n}").into();
            pod
        });
        pods.chain([own, workload("DaemonSet", gate, spec())])
    });
    Box::new(held.chain(per_gate))
}

fn taint(key: &str, value: &str) -> Value {
    json!({"key": key, "value": value, "effect": "NoSchedule"})
}

fn node(n: usize, team: &str, taints: Vec<Value>) -> Value {
    let name = format!("node-{n}");
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "team": team}},
        "spec": {"taints": taints},
        "status": {"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "250"}, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// No two request the same.
fn workload(kind: &str, n: usize, mut spec: Value) -> Value {
    let (name, requests) = (
        format!("app-{n}"),
        json!({"cpu": format!("{}m", 10 + n % 200), "memory": format!("{}Mi", 64 + n / 200)}),
    );
    spec["containers"] = json!([{"name": "main", "image": "example.com/app:1", "resources": {"requests": requests}}]);
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "apps", "uid": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": {"app": name}}, "spec": spec}},
    })
}

fn pending() -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pending"}, "spec": {"nodeSelector": {"pool": "gpu"}}})
}
