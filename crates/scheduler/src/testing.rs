//! Small clusters for the filters' table tests.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use serde_json::{Value, json};
use taintgate_model::{
    Builder, Snapshot,
    object::{Kind, PodSpec},
    taint_spec::TaintSpec,
    text::joined,
};

use crate::{
    admission::{Admission, admit},
    scores::Scores,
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

/// A StorageClass.
pub(crate) fn storage_class(name: &str, provisioner: &str, waits: bool) -> Value {
    let mode = if waits {
        "WaitForFirstConsumer"
    } else {
        "Immediate"
    };
    json!({"kind": "StorageClass", "metadata": {"name": name}, "provisioner": provisioner, "volumeBindingMode": mode})
}

/// A PersistentVolume for the nodes whose label `zone` has this value.
pub(crate) fn volume(name: &str, class: &str, size: &str, zone: &str) -> Value {
    let terms =
        json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}]);
    let spec = json!({"storageClassName": class, "capacity": {"storage": size}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
    json!({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
}

/// A PersistentVolumeClaim.
pub(crate) fn claim(name: &str, mut spec: Value, size: &str) -> Value {
    spec["resources"] = json!({"requests": {"storage": size}});
    json!({"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}

/// The spec of a pod that has these claims.
pub(crate) fn mounting(claims: &[&str]) -> Value {
    let volumes = claims
        .iter()
        .map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    json!({"volumes": volumes.collect::<Value>()})
}

/// Objects, each with a `kind`.
pub(crate) struct TestCluster {
    objects: Vec<Value>,
    listed: bool,
}

impl TestCluster {
    pub(crate) fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        Self {
            objects: objects.into_iter().collect(),
            listed: false,
        }
    }

    /// The same as a cluster would give it, where what is not there does not exist.
    pub(crate) fn listed(&self) -> Self {
        Self {
            objects: self.objects.clone(),
            listed: true,
        }
    }

    /// What admission makes of a pod spec.
    pub(crate) fn admitted(&self, spec: Value) -> PodSpec {
        PodSpec::clone(&self.snapshot(spec).workloads[0].spec)
    }

    /// With a Deployment of this pod spec, whose pods are labelled `app=web`.
    pub(crate) fn snapshot(&self, spec: Value) -> Snapshot {
        let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": spec});
        let subject = json!({"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}});
        self.snapshot_with(Some(subject))
    }

    /// With admission applied.
    pub(crate) fn snapshot_with(&self, extra: Option<Value>) -> Snapshot {
        let mut builder = Builder::new("default");
        for object in self.objects.iter().chain(&extra) {
            let kind = Kind::from_word(object["kind"].as_str().unwrap()).unwrap();
            builder.add(kind.decode(object).unwrap());
        }
        Kind::all()
            .filter(|_| self.listed)
            .for_each(|kind| builder.listed(kind));
        admit(
            builder.finish(),
            Admission {
                comparison_operators: true,
                ..Admission::default()
            },
        )
    }

    /// The names of the hosts that the scores like best for such a pod.
    pub(crate) fn best(&self, spec: Value) -> String {
        let snapshot = self.snapshot(spec);
        let state = ClusterState::new(&snapshot);
        let scores = Scores::new(&state.one_more(&snapshot.workloads[0]));
        let best = scores.best(&state, (0..state.host_count()).collect());
        joined(best.into_iter().map(|node| state.name(node)), " ")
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
