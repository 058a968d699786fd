//! Small clusters for the filters' table tests.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use serde_json::{Value, json};
use taintgate_model::{Builder, Snapshot, object::Kind, taint_spec::TaintSpec, text::joined};

use crate::{
    admission::{Admission, admit},
    state::ClusterState,
};

/// A node of 4 CPUs, with taints as kubectl writes them.
pub(crate) fn node(name: &str, labels: Value, taints: &[&str]) -> Value {
    let taints = taints.iter().map(|text| match text.parse().unwrap() {
        TaintSpec::Add(taint) => taint,
        removal => panic!("{removal} is no taint"),
    });
    json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints.collect::<Vec<_>>()},
        "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}},
    })
}

/// A pod on a node.
pub(crate) fn bound(node: &str, labels: Value, mut spec: Value) -> Value {
    spec["nodeName"] = node.into();
    json!({"kind": "Pod", "metadata": {"generateName": "p-", "labels": labels}, "spec": spec})
}

/// Objects, each with a `kind`.
pub(crate) struct TestCluster(Vec<Value>);

impl TestCluster {
    pub(crate) fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        Self(objects.into_iter().collect())
    }

    /// With a Deployment of this pod spec, whose pods are labelled `app=web`.
    fn snapshot(&self, spec: Value) -> Snapshot {
        let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": spec});
        let subject = json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}});
        let mut builder = Builder::new("default");
        for object in self.0.iter().chain([&subject]) {
            let kind = Kind::from_word(object["kind"].as_str().unwrap()).unwrap();
            builder.add(kind.decode(object).unwrap());
        }
        admit(
            builder.finish(),
            Admission {
                comparison_operators: true,
                ..Admission::default()
            },
        )
    }

    /// The names of the hosts, sorted and with spaces between, where a filter passes such a pod.
    pub(crate) fn passing(&self, filter: &str, spec: Value) -> String {
        let snapshot = self.snapshot(spec);
        let state = ClusterState::new(&snapshot);
        let fit = state.fit(&snapshot.workloads[0]);
        let passes = |node: &usize| {
            fit.on(*node)
                .failures
                .iter()
                .all(|failure| failure.filter != filter)
        };
        joined(
            (0..state.host_count())
                .filter(passes)
                .map(|node| state.name(node)),
            " ",
        )
    }
}
