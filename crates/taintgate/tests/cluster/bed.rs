//! A control plane with the shipped RBAC, and a proxy through which the controller reaches it.

use std::{path::Path, process::Command, time::Duration};

use serde_json::{Value, json};
use taintgate_testkit::{
    Api, ControlPlane, ControlPlanePool, Controller, PooledControlPlane, Proxy, User, consistently,
    eventually, kubelet, repository,
};

pub(crate) const ISTIO: &str = "cni.istio.io/not-ready:NoSchedule";
pub(crate) const T: &str = "example.com/t:NoSchedule";
pub(crate) const OURS: &str = "example.com/t=taintgate:NoSchedule";
pub(crate) const GATES: &str = "/apis/taintgate.dev/v1alpha1/taintgates";
pub(crate) const NS: &str = "istio-system";
pub(crate) const PODS: &str = "/api/v1/namespaces/istio-system/pods";
pub(crate) const DAEMON_SETS: &str = "/apis/apps/v1/namespaces/istio-system/daemonsets";
/// Long enough for a wrong write to show, once the controller is known to have seen its cause.
pub(crate) const A_WHILE: Duration = Duration::from_millis(500);

pub(crate) fn taintgate() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_taintgate"))
}

/// A gate on `example.com/t` that waits for Istio's agent, with `overrides` laid over its spec.
pub(crate) fn gate(name: &str, overrides: Value) -> Value {
    let pod = json!({"namespace": NS, "selector": {"matchLabels": {"k8s-app": "istio-cni-node"}}});
    let mut spec = json!({"taint": {"key": "example.com/t"}, "requires": [{"pod": pod}]});
    for (field, value) in overrides.as_object().into_iter().flatten() {
        spec[field] = value.clone();
    }
    json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": name}, "spec": spec})
}

static WITHOUT_CRD: ControlPlanePool = ControlPlanePool::new(set_up);
static WITH_CRD: ControlPlanePool = ControlPlanePool::new(|plane| {
    set_up(plane);
    plane.install_crd(taintgate());
});

static WITH_REPAIR_RIGHTS: ControlPlanePool = ControlPlanePool::new(|plane| {
    set_up(plane);
    plane.api.grant_node_repair();
    plane.install_crd(taintgate());
});

fn set_up(plane: &ControlPlane) {
    plane.apply(&repository().join("deploy/rbac.yaml"));
    plane.api.create_namespace(NS);
}

pub(crate) struct Bed {
    pub(crate) api: Api,
    pub(crate) proxy: Proxy,
    pub(crate) plane: PooledControlPlane<'static>,
}

impl Drop for Bed {
    fn drop(&mut self) {
        // No request of this test's may land during the next one.
        if !self.proxy.close() {
            self.plane.forbid_reuse();
        }
    }
}

impl Bed {
    pub(crate) fn new() -> Self {
        Self::on(WITHOUT_CRD.take())
    }

    fn on(plane: PooledControlPlane<'static>) -> Self {
        Self {
            api: plane.api.clone(),
            proxy: Proxy::start(&plane),
            plane,
        }
    }

    pub(crate) fn with_gates(gates: impl IntoIterator<Item = Value>) -> Self {
        Self::on(WITH_CRD.take()).storing(gates)
    }

    /// The same, and the controller may mark and delete nodes.
    pub(crate) fn with_repair_rights(gates: impl IntoIterator<Item = Value>) -> Self {
        Self::on(WITH_REPAIR_RIGHTS.take()).storing(gates)
    }

    fn storing(self, gates: impl IntoIterator<Item = Value>) -> Self {
        for gate in gates {
            self.api.create(GATES, &gate);
        }
        self
    }

    /// `taintgate run` through the proxy, logging everything.
    pub(crate) fn command(&self) -> Command {
        let mut command =
            Controller::command(&self.plane.sandbox, taintgate(), &self.proxy.kubeconfig);
        command.arg("--log-level=debug");
        command
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> Controller {
        Controller::spawn(&self.plane.sandbox, command)
    }

    pub(crate) fn run(&self, args: &[&str]) -> Controller {
        self.spawn(self.command().args(args)).ready()
    }

    /// `taintgate run` straight to the API server, over TLS, with default levels.
    pub(crate) fn run_direct(&self, args: &[&str]) -> Controller {
        self.plane.forbid_reuse();
        let kubeconfig = self.plane.kubeconfig(User::Controller);
        self.spawn(Controller::command(&self.plane.sandbox, taintgate(), &kubeconfig).args(args))
    }

    /// A command of the administrator's, through the proxy. Returns its exit code, stdout and stderr.
    pub(crate) fn cli(&self, args: &str) -> (i32, String, String) {
        taintgate_testkit::run(&mut self.cli_command(args))
    }

    pub(crate) fn cli_command(&self, args: &str) -> Command {
        let mut command = self.plane.sandbox.command(taintgate());
        command.env(
            "KUBECONFIG",
            self.plane.kubeconfig_via(&self.proxy.url, User::Admin),
        );
        command.args(args.split_whitespace());
        command
    }

    /// Binds an istio-cni pod to the node. It is not Ready.
    pub(crate) fn add_agent(&self, name: &str, node: &str) {
        let pod = kubelet::pod(
            name,
            &json!({"k8s-app": "istio-cni-node"}),
            &json!({"nodeName": node}),
        );
        self.api.create(PODS, &pod);
    }

    /// Registers a node, with a Ready agent of the same name.
    pub(crate) fn join_ready(&self, node: &str, taints: &[&str]) {
        self.api.join(node, taints);
        self.add_agent(node, node);
        self.api.report_ready(NS, node);
    }

    #[track_caller]
    pub(crate) fn await_taints(&self, node: &str, taints: &[&str]) {
        eventually(&format!("{node} has the taints {taints:?}"), || {
            self.api.taints(node) == taints
        });
    }

    #[track_caller]
    pub(crate) fn stays(&self, node: &str, taints: &[&str]) {
        consistently(
            A_WHILE,
            &format!("{node} keeps the taints {taints:?}"),
            || self.api.taints(node) == taints,
        );
    }

    /// Waits until the controller gives this cause for the node, and checks that it holds it.
    #[track_caller]
    pub(crate) fn assert_held(
        &self,
        controller: &Controller,
        node: &str,
        taints: &[&str],
        cause: &str,
    ) {
        controller.await_log(&format!("node {node} is held: {cause}"));
        self.stays(node, taints);
    }

    /// The notes of the node's events with this reason.
    pub(crate) fn events(&self, node: &str, reason: &str) -> Vec<String> {
        let query = format!("fieldSelector=involvedObject.name%3D{node},reason%3D{reason}");
        let events = self
            .api
            .list(&format!("/api/v1/namespaces/default/events?{query}"));
        events
            .iter()
            .filter_map(|event| Some(event["message"].as_str()?.to_owned()))
            .collect()
    }

    #[track_caller]
    pub(crate) fn await_event(&self, node: &str, reason: &str, text: &str) {
        let what = format!("{node} has a {reason} event that says {text:?}");
        eventually(&what, || {
            self.events(node, reason)
                .iter()
                .any(|note| note.contains(text))
        });
    }

    /// Waits until the gate's status has `value` at `pointer`, and returns the status.
    #[track_caller]
    pub(crate) fn await_status(&self, gate: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let (value, mut status) = (value.into(), Value::Null);
        eventually(
            &format!("gate {gate} has {value} at status{pointer}"),
            || {
                status = self.api.get(&format!("{GATES}/{gate}"))["status"].take();
                status.pointer(pointer) == Some(&value)
            },
        );
        status
    }

    #[track_caller]
    pub(crate) fn kubectl_wait(&self, gate: &str, condition: &str) {
        let (condition, gate) = (
            format!("--for=condition={condition}"),
            format!("taintgate/{gate}"),
        );
        self.plane
            .kubectl(&["wait", &condition, &gate, "--timeout=60s"]);
    }

    /// Takes one right from the controller, until [`Self::restore_rights`].
    pub(crate) fn revoke(&self, resource: &str, verb: &str) {
        let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/taintgate";
        let mut rules = self.api.get(path)["rules"].take();
        for rule in rules
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter(|rule| rule["resources"][0] == resource)
        {
            let verbs = rule["verbs"].as_array().into_iter().flatten();
            rule["verbs"] = verbs
                .filter(|v| *v != verb)
                .cloned()
                .chain(["none".into()])
                .collect();
        }
        self.api.patch(path, &json!({"rules": rules}));
    }

    pub(crate) fn restore_rights(&self) {
        self.plane.apply(&repository().join("deploy/rbac.yaml"));
    }
}
