//! A control plane in which pods come and go by themselves, and one test's part of it.

use std::{
    process::Command,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use taintgate_testkit::{
    Api, ControlPlane, Kubelets, Process, User, eventually, eventually_within, kubelet,
};

pub(crate) const ANNOTATION: &str = "taintgate.dev/drain";

pub(crate) struct Cluster {
    _kubelets: Kubelets,
    pub(crate) plane: ControlPlane,
}

impl Cluster {
    pub(crate) fn start() -> Arc<Self> {
        let mut plane = ControlPlane::start_for_bulk(&[
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
        ]);
        let kubelets = Kubelets::start(&plane.api, Duration::from_millis(200));
        plane.start_scheduler();
        plane.start_controllers(&[
            "deployment-controller",
            "disruption-controller",
            "endpointslice-controller",
            "job-controller",
            "replicaset-controller",
            "resourcequota-controller",
            "statefulset-controller",
        ]);
        plane.install_crd(env!("CARGO_BIN_EXE_taintgate").as_ref());
        Arc::new(Self {
            _kubelets: kubelets,
            plane,
        })
    }
}

pub(crate) struct Case {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) api: Api,
    pub(crate) name: String,
}

pub(crate) fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|own| own["type"] == "Ready" && own["status"] == "True")
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Case {
    /// On the control plane that the tests under way share.
    pub(crate) fn new(name: &str) -> Self {
        static SHARED: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap();
        let cluster = shared.upgrade().unwrap_or_else(Cluster::start);
        *shared = Arc::downgrade(&cluster);
        drop(shared);
        Self::on(cluster, name)
    }

    pub(crate) fn on(cluster: Arc<Cluster>, name: &str) -> Self {
        let api = cluster.plane.api.clone();
        api.create_namespace(name);
        Self {
            cluster,
            api,
            name: name.into(),
        }
    }

    /// The full name of one of its nodes.
    pub(crate) fn node(&self, own: &str) -> String {
        format!("{}-{own}", self.name)
    }

    /// A node of 4 CPUs, in the zone that is the first letter of its name.
    pub(crate) fn join(&self, own: &str) {
        let mut node = kubelet::node(
            &self.node(own),
            &json!({"case": self.name, "zone": own[..1]}),
            &[],
        );
        node["status"]["allocatable"]["cpu"] = "4".into();
        self.api.create("/api/v1/nodes", &node);
    }

    /// The path of a resource of its namespace.
    pub(crate) fn path(&self, resource: &str) -> String {
        let group = match resource.split('/').next() {
            Some("deployments" | "statefulsets") => "apis/apps",
            Some("poddisruptionbudgets") => "apis/policy",
            Some("endpointslices") => "apis/discovery.k8s.io",
            Some("jobs") => "apis/batch",
            _ => "api",
        };
        format!("/{group}/v1/namespaces/{}/{resource}", self.name)
    }

    /// A template whose pods are labelled `app=NAME`, and keep to the case's nodes.
    pub(crate) fn template(&self, app: &str, cpu: &str, mut spec: Value) -> Value {
        spec["nodeSelector"] = json!({"case": self.name});
        spec["containers"] =
            json!([{"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu}}}]);
        json!({"metadata": {"labels": {"app": app}}, "spec": spec})
    }

    pub(crate) fn workload(
        &self,
        resource: &str,
        app: &str,
        replicas: usize,
        cpu: &str,
        spec: Value,
    ) {
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": self.template(app, cpu, spec)});
        self.api.create(
            &self.path(resource),
            &json!({"metadata": {"name": app}, "spec": spec}),
        );
    }

    /// Returns once its pods are Ready.
    pub(crate) fn deploy(&self, app: &str, replicas: usize, cpu: &str) {
        self.workload("deployments", app, replicas, cpu, json!({}));
        eventually("its pods are Ready", || self.ready(app).len() == replicas);
    }

    /// Returns once its controller has counted the pods.
    pub(crate) fn budget(&self, name: &str, app: &str, mut spec: Value) {
        spec["selector"] = json!({"matchLabels": {"app": app}});
        self.api.create(
            &self.path("poddisruptionbudgets"),
            &json!({"metadata": {"name": name}, "spec": spec}),
        );
        let ready = self.ready(app).len();
        eventually("the budget has its status", || {
            let status = self
                .api
                .get(&self.path(&format!("poddisruptionbudgets/{name}")))["status"]
                .take();
            status["observedGeneration"] == 1 && status["currentHealthy"] == ready
        });
    }

    pub(crate) fn pods(&self) -> Vec<Value> {
        self.api.list(&self.path("pods"))
    }

    /// The node of each Ready pod, less the case's name, sorted.
    pub(crate) fn ready(&self, app: &str) -> Vec<String> {
        let pods = self
            .pods()
            .into_iter()
            .filter(|pod| pod["metadata"]["labels"]["app"] == app && is_ready(pod));
        let mut nodes: Vec<String> = pods
            .map(|pod| text(&pod["spec"]["nodeName"])[self.name.len() + 1..].into())
            .collect();
        nodes.sort();
        nodes
    }

    pub(crate) fn nodes(&self) -> Vec<Value> {
        self.api
            .list(&format!("/api/v1/nodes?labelSelector=case%3D{}", self.name))
    }

    /// `taintgate` with these words, in which `@` stands for the case's name.
    pub(crate) fn command(&self, words: &str) -> Command {
        let plane = &self.cluster.plane;
        let mut command = plane.sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
        command
            .env("KUBECONFIG", plane.kubeconfig(User::Admin))
            .env("TMPDIR", plane.sandbox.path());
        command.args(words.replace('@', &self.name).split_whitespace());
        command
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> Process {
        self.cluster.plane.sandbox.spawn(command)
    }

    /// The exit code, and stdout followed by stderr.
    pub(crate) fn run(&self, words: &str) -> (i32, String) {
        let output = self.command(words).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    pub(crate) fn plan(&self, words: &str) -> Value {
        let output = self
            .command(&format!("drain {words} --dry-run -o json"))
            .output()
            .unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// No node is shut or annotated, and no pod is surged.
    #[track_caller]
    pub(crate) fn assert_nothing_is_left(&self) {
        for object in self.nodes().iter().chain(&self.pods()) {
            let is_marked = object["metadata"]["annotations"][ANNOTATION].is_string();
            let is_shut = object["spec"]["unschedulable"] == true
                || object["spec"]["taints"].to_string().contains("draining");
            assert!(!is_marked && !is_shut, "{object}");
        }
    }
}

/// The exit code of a drain that runs in the background.
pub(crate) fn finish(process: &mut Process) -> i32 {
    let mut status = None;
    let deadline = Instant::now() + Duration::from_secs(220);
    eventually_within(Duration::MAX, "the drain ends", || {
        assert!(
            Instant::now() < deadline,
            "the drain has not ended:\n{}",
            process.log()
        );
        status = process.exit_status();
        status.is_some()
    });
    status.unwrap().code().unwrap_or(-1)
}
