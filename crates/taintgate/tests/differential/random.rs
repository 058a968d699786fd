//! Random objects that the API server accepts, drawn from few enough names that they often meet.

use serde_json::{Value, json};
use taintgate_testkit::kubelet;

const KEYS: [&str; 7] = [
    "a",
    "b",
    "example.com/gpu",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/unschedulable",
];
const TOPOLOGY: [&str; 3] = ["zone", "rack", "kubernetes.io/hostname"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub(crate) struct Random {
    rng: fastrand::Rng,
    nodes: usize,
}

impl Random {
    pub(crate) fn new(seed: u64, nodes: usize) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            nodes,
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    /// One time in `n`, what `make` makes; otherwise null.
    fn maybe(&mut self, n: u8, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.one_in(n) {
            make(self)
        } else {
            Value::Null
        }
    }

    fn up_to(&mut self, most: usize, make: impl Fn(&mut Self, usize) -> Value) -> Vec<Value> {
        (0..self.rng.usize(..=most))
            .map(|index| make(self, index))
            .collect()
    }

    fn node_name(&mut self) -> String {
        format!("n{}", self.rng.usize(..self.nodes))
    }

    /// Two namespaces, a RuntimeClass, and nodes whose taints have these effects.
    pub(crate) fn cluster(&mut self, effects: &[&str]) -> Vec<Value> {
        let defaults = json!([{"key": "b", "operator": "Exists"}]).to_string();
        let annotations = json!({"scheduler.alpha.kubernetes.io/defaultTolerations": defaults});
        let mut objects = vec![
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "x", "labels": {"team": "red"}}}),
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "y", "annotations": annotations}}),
            json!({
                "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"}, "handler": "runsc",
                "overhead": {"podFixed": {"cpu": "250m"}},
                "scheduling": {"nodeSelector": {"sandbox": "yes"}, "tolerations": [{"key": "a", "operator": "Exists"}]},
            }),
        ];
        objects.extend((0..self.nodes).map(|n| self.node(&format!("n{n}"), effects)));
        objects
    }

    fn node(&mut self, name: &str, effects: &[&str]) -> Value {
        let mut labels = json!({});
        for (key, values) in [
            ("zone", ["1", "2", "3"]),
            ("rack", ["1", "2", "10"]),
            ("sandbox", ["yes", "yes", "no"]),
        ] {
            if !self.one_in(6) {
                labels[key] = self.pick(&values).into();
            }
        }
        let count = self.pick(&[0, 0, 1, 1, 2]);
        let keys = self.rng.choose_multiple(KEYS, count);
        let taints: Vec<String> = keys
            .iter()
            .map(|key| format!("{key}{}:{}", self.pick(&["", "=1"]), self.pick(effects)))
            .collect();
        let mut node = kubelet::node(
            name,
            &labels,
            &taints.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        node["spec"]["unschedulable"] = (name == "n2" || self.one_in(12)).into();
        node["status"]["allocatable"] = json!({
            "cpu": self.pick(&["1500m", "2", "4", "8"]),
            "memory": self.pick(&["1Gi", "2G", "8Gi"]),
            "pods": self.pick(&["2", "110", "110", "110"]),
            "example.com/gpu": self.pick(&["0", "1", "2"]),
        });
        node
    }

    fn toleration(&mut self) -> Value {
        let (key, effect) = (
            self.pick(&KEYS),
            self.pick(&["", "NoSchedule", "NoExecute", "NoExecute"]),
        );
        let mut toleration = match self.rng.u8(..8) {
            0 => json!({"operator": "Exists", "effect": effect}),
            1..=3 => {
                json!({"key": key, "operator": self.pick(&["", "Equal"]), "value": self.pick(&["", "1"]), "effect": effect})
            }
            _ => json!({"key": key, "operator": "Exists", "effect": effect}),
        };
        if effect == "NoExecute" {
            toleration["tolerationSeconds"] = json!(self.pick(&[
                None,
                Some(-1_i64),
                Some(0),
                Some(200),
                Some(600),
                Some(9_999_999_999)
            ]));
        }
        toleration
    }

    fn container(&mut self, name: String, port: u16) -> Value {
        let amounts = json!({"cpu": self.pick(&["0", "100m", "0.25", "500m", "700m"]), "memory": self.pick(&["0", "100M", "256Mi", "0.5Gi"])});
        let resources = match self.rng.u8(..10) {
            0 | 1 => json!({}),
            2 | 3 => json!({"limits": amounts}),
            4 => json!({"requests": amounts, "limits": {"example.com/gpu": 1}}),
            _ => json!({"requests": amounts}),
        };
        let ports = self.maybe(4, |random| {
            let (protocol, address) = (random.pick(&["TCP", "TCP", "UDP"]), random.pick(&["", "0.0.0.0", "127.0.0.1", "127.0.0.2"]));
            json!([{"containerPort": port, "hostPort": random.pick(&[0, port, port]), "protocol": protocol, "hostIP": address}])
        });
        json!({"name": name, "image": "example.com/main", "resources": resources, "ports": ports})
    }

    fn node_term(&mut self) -> Value {
        let key = self.pick(&["zone", "rack"]);
        match self.rng.u8(..6) {
            0 => {
                json!({"matchFields": [{"key": "metadata.name", "operator": self.pick(&["In", "NotIn"]), "values": [self.node_name()]}]})
            }
            1 => {
                json!({"matchExpressions": [{"key": key, "operator": self.pick(&["Exists", "DoesNotExist"])}]})
            }
            _ => {
                json!({"matchExpressions": [{"key": key, "operator": self.pick(&["In", "NotIn", "Gt", "Lt"]), "values": ["2"]}]})
            }
        }
    }

    fn pod_selector(&mut self) -> Value {
        let app = self.pick(&["p", "q", "r", "rare"]);
        match self.rng.u8(..12) {
            0 => Value::Null,
            1 => json!({}),
            2 | 3 => {
                json!({"matchExpressions": [{"key": "app", "operator": self.pick(&["In", "NotIn"]), "values": [app, "r"]}]})
            }
            _ => json!({"matchLabels": {"app": app}}),
        }
    }

    fn pod_term(&mut self, topology: &[&str]) -> Value {
        let mut term =
            json!({"labelSelector": self.pod_selector(), "topologyKey": self.pick(topology)});
        match self.rng.u8(..8) {
            0 => term["namespaces"] = json!(["y"]),
            1 => term["namespaceSelector"] = json!({}),
            2 => term["namespaceSelector"] = json!({"matchLabels": {"team": "red"}}),
            3 | 4 if !term["labelSelector"].is_null() => {
                term[self.pick(&["matchLabelKeys", "mismatchLabelKeys"])] = json!(["tier"])
            }
            _ => {}
        }
        term
    }

    fn spread(&mut self, key: &str) -> Value {
        let selector = self.pod_selector();
        let binding = !self.one_in(6);
        json!({
            "topologyKey": key,
            "maxSkew": self.pick(&[1, 1, 2]),
            "whenUnsatisfiable": if binding { "DoNotSchedule" } else { "ScheduleAnyway" },
            "matchLabelKeys": (!selector.is_null() && self.one_in(4)).then_some(["tier"]),
            "labelSelector": selector,
            "minDomains": (binding && self.one_in(4)).then_some(4),
            "nodeAffinityPolicy": self.pick(&[None, Some("Ignore"), Some("Honor")]),
            "nodeTaintsPolicy": self.pick(&[None, Some("Ignore"), Some("Honor")]),
        })
    }

    /// Tolerations, node selector and node affinity.
    fn placement(&mut self) -> Value {
        json!({
            "tolerations": self.up_to(4, |random, _| random.toleration()),
            "hostNetwork": self.one_in(6),
            "nodeSelector": self.maybe(6, |random| json!({"zone": random.pick(&["1", "2"])})),
            "affinity": {"nodeAffinity": self.maybe(4, |random| {
                let terms: Vec<_> = (0..random.rng.usize(1..=2)).map(|_| random.node_term()).collect();
                json!({REQUIRED: {"nodeSelectorTerms": terms}})
            })},
        })
    }

    fn finish(&mut self, name: &str, spec: &Value) -> Value {
        let labels =
            json!({"app": self.pick(&["p", "p", "q", "r"]), "tier": self.pick(&["1", "2"])});
        let mut pod = kubelet::pod(name, &labels, spec);
        pod["metadata"]["namespace"] = self.pick(&["x", "x", "y"]).into();
        if !spec["nodeName"].is_string() && self.one_in(6) {
            pod["metadata"]["labels"]["app"] = "rare".into();
        }
        pod
    }

    /// A pod that may use everything that the filters look at.
    pub(crate) fn pod(&mut self, name: &str, bound: bool) -> Value {
        let mut spec = self.placement();
        spec["nodeName"] = json!(bound.then(|| self.node_name()));
        spec["containers"] = (0..self.rng.u16(1..=2))
            .map(|n| self.container(format!("main-{n}"), 80 + n))
            .collect();
        spec["initContainers"] = json!(self.up_to(2, |random, n| {
            let mut container = random.container(format!("init-{n}"), 90 + n as u16);
            container["restartPolicy"] = random.maybe(2, |_| "Always".into());
            container
        }));
        spec["resources"] = self.maybe(
            8,
            |random| json!({random.pick(&["requests", "limits"]): {"cpu": "3"}}),
        );
        spec["runtimeClassName"] = self.maybe(8, |_| "sandbox".into());
        let topology = if bound { &TOPOLOGY[2..] } else { &TOPOLOGY };
        spec["affinity"]["podAffinity"] = self.maybe(
            5,
            |random| json!({REQUIRED: random.up_to(2, |r, _| r.pod_term(&TOPOLOGY))}),
        );
        spec["affinity"]["podAntiAffinity"] = self.maybe(
            4,
            |random| json!({REQUIRED: random.up_to(2, |r, _| r.pod_term(topology))}),
        );
        spec["topologySpreadConstraints"] = self.maybe(3, |random| {
            let count = random.rng.usize(1..=2);
            random
                .rng
                .choose_multiple(TOPOLOGY, count)
                .into_iter()
                .map(|key| random.spread(key))
                .collect()
        });
        self.finish(name, &spec)
    }

    /// A bound pod with many tolerations, which may be a static pod's mirror.
    pub(crate) fn tenant(&mut self, name: &str) -> Value {
        let spec = json!({
            "nodeName": self.node_name(),
            "tolerations": self.up_to(6, |random, _| random.toleration()),
            "runtimeClassName": self.maybe(5, |_| "sandbox".into()),
        });
        let mut pod = self.finish(name, &spec);
        pod["metadata"]["annotations"] =
            self.maybe(10, |_| json!({"kubernetes.io/config.mirror": "hash"}));
        pod
    }

    pub(crate) fn daemon_set(&mut self, name: &str) -> Value {
        let mut set = kubelet::daemon_set(name, &self.placement());
        set["metadata"]["namespace"] = self.pick(&["x", "y"]).into();
        set
    }
}
