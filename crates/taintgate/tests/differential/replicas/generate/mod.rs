//! Random small cases that can share a control plane: each has its own namespace, nodes and classes.
//!
//! Where two controllers would race, as for quota that a deleted pod frees, a case has only one of them.

mod admission;
mod devices;
mod scheduling;
mod volumes;
mod workloads;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taintgate_testkit::kubelet;

use crate::replicas::object::{name, text};

/// Each adds one subject to some of the cases, and sees what those before it have added.
const INGREDIENTS: &[fn(&mut Draft)] = &[
    workloads::add,
    scheduling::taints,
    scheduling::selectors,
    scheduling::ties,
    scheduling::ports,
    scheduling::pod_affinity,
    scheduling::spread,
    scheduling::priorities,
    volumes::add,
    admission::limit_range,
    admission::quota,
    scheduling::node_name,
    devices::add,
    workloads::change,
];

const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";

/// A small cluster, and the workloads that are applied to it.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Case {
    /// Its namespace. The name of each of its objects that has no namespace begins with this and a dash.
    pub(super) name: String,
    pub(super) nodes: Vec<Value>,
    /// Pods that have their node, and no controller.
    pub(super) residents: Vec<Value>,
    /// All else that is no workload, in the order in which it is created.
    pub(super) objects: Vec<Value>,
    /// The workloads that the cluster runs already, as far as it can.
    pub(super) running: Vec<Value>,
    /// The workloads that are asked about. One may be a later version of a running one.
    pub(super) applied: Vec<Value>,
    /// Whether it turns on something that does not exist, which files cannot show.
    pub(super) turns_on_absence: bool,
    /// Whether no tie bears on which pods are preempted.
    pub(super) has_certain_victims: bool,
}

impl Case {
    pub(super) fn new(seed: u64) -> Self {
        let name = format!("c{seed}");
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let mut draft = Draft {
            rng: fastrand::Rng::with_seed(seed),
            case: Self {
                name,
                objects: vec![namespace],
                ..Self::default()
            },
            has_priorities: false,
        };
        draft.has_priorities = draft.one_in(5);
        draft.case.nodes = (0..draft.pick(&[2, 2, 2, 3, 3, 4]))
            .map(|index| draft.node(index))
            .collect();
        INGREDIENTS.iter().for_each(|add| add(&mut draft));
        draft.case
    }

    /// All but the workloads and the residents.
    pub(super) fn fixtures(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().chain(&self.nodes)
    }

    /// The objects as they were written, if those say all. Residents were there before any LimitRange.
    pub(super) fn as_written(&self) -> Option<Vec<&Value>> {
        let says_all = self.running.is_empty()
            && !self.has("PodDisruptionBudget")
            && (self.residents.is_empty() || !self.has("LimitRange"));
        says_all.then(|| {
            self.fixtures()
                .chain(&self.residents)
                .chain(&self.applied)
                .collect()
        })
    }

    pub(super) fn has(&self, kind: &str) -> bool {
        self.objects.iter().any(|object| object["kind"] == kind)
    }
}

/// A case in the making.
struct Draft {
    rng: fastrand::Rng,
    case: Case,
    /// Whether pods may preempt each other.
    has_priorities: bool,
}

impl Draft {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    /// A name that no other case has.
    fn global(&self, name: impl std::fmt::Display) -> String {
        format!("{}-{name}", self.case.name)
    }

    /// `body`, as an object in the case's namespace.
    fn namespaced(&self, version: &str, kind: &str, name: &str, mut body: Value) -> Value {
        (body["apiVersion"], body["kind"]) = (version.into(), kind.into());
        body["metadata"]["name"] = name.into();
        body["metadata"]["namespace"] = self.case.name.as_str().into();
        body
    }

    fn add_namespaced(&mut self, version: &str, kind: &str, name: &str, body: Value) {
        self.case
            .objects
            .push(self.namespaced(version, kind, name, body));
    }

    /// Adds an object that has no namespace, and returns its whole name.
    fn add_global(&mut self, version: &str, kind: &str, name: &str, mut body: Value) -> String {
        (body["apiVersion"], body["kind"]) = (version.into(), kind.into());
        body["metadata"]["name"] = self.global(name).into();
        self.case.objects.push(body);
        self.global(name)
    }

    fn node(&mut self, index: usize) -> Value {
        let labels = json!({"case": self.case.name, ZONE: self.pick(&["a", "a", "b", "b", "c"])});
        let mut node = kubelet::node(&self.global(format!("n{index}")), &labels, &[]);
        let room = json!({
            "cpu": self.pick(&["2", "2", "3", "4"]),
            "memory": self.pick(&["4Gi", "6Gi", "8Gi"]),
            "pods": self.pick(&["2", "3", "110", "110", "110", "110", "110", "110"]),
        });
        node["status"] = json!({"capacity": room, "allocatable": room});
        node
    }

    /// The value of one of some node's labels.
    fn label_of_a_node(&mut self, key: &str) -> String {
        let index = self.rng.usize(..self.case.nodes.len());
        text(&self.case.nodes[index]["metadata"]["labels"][key]).into()
    }

    fn node_names(&self) -> Vec<String> {
        self.case
            .nodes
            .iter()
            .map(|node| name(node).into())
            .collect()
    }

    fn each(
        &mut self,
        list: fn(&mut Case) -> &mut Vec<Value>,
        mut change: impl FnMut(&mut Self, &mut Value),
    ) {
        for index in 0..list(&mut self.case).len() {
            let mut object = list(&mut self.case)[index].clone();
            change(self, &mut object);
            list(&mut self.case)[index] = object;
        }
    }

    fn each_node(&mut self, change: impl FnMut(&mut Self, &mut Value)) {
        self.each(|case| &mut case.nodes, change);
    }

    fn each_resident(&mut self, change: impl FnMut(&mut Self, &mut Value)) {
        self.each(|case| &mut case.residents, change);
    }

    fn each_workload(&mut self, mut change: impl FnMut(&mut Self, &mut Value)) {
        self.each(|case| &mut case.running, &mut change);
        self.each(|case| &mut case.applied, change);
    }

    /// Changes the pod spec of each workload.
    fn each_spec(&mut self, mut change: impl FnMut(&mut Self, &mut Value)) {
        self.each_workload(|draft, workload| change(draft, spec_of(workload)));
    }
}

/// A workload's pod spec.
fn spec_of(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}
