//! What the chart's tests share.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Output,
};

use serde_json::{Value, json};
use taintgate_testkit::{
    ControlPlane, Controller, Sandbox, User, eventually, helm::NAMESPACE, run,
};

pub(crate) const T: &str = "example.com/t:NoSchedule";
pub(crate) const POOL_TAINT: &str = "example.com/pay=yes:NoSchedule";
pub(crate) const GATES: &str = "/apis/taintgate.dev/v1alpha1/taintgates";
pub(crate) const DEPLOYMENT: &str =
    "/apis/apps/v1/namespaces/taintgate-system/deployments/taintgate";

pub(crate) fn taintgate() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_taintgate"))
}

/// Runs taintgate as the administrator. Returns its exit code, stdout and stderr.
pub(crate) fn cli(plane: &ControlPlane, args: &str) -> (i32, String, String) {
    let mut command = plane.sandbox.command(taintgate());
    run(command
        .env("KUBECONFIG", plane.kubeconfig(User::Admin))
        .args(args.split(' ')))
}

/// What the API server would store of such a pod, or why it refuses it.
pub(crate) fn admitted(
    plane: &ControlPlane,
    namespace: &str,
    pod: &Value,
) -> Result<Value, String> {
    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    plane
        .api
        .call("POST", &path, pod)
        .map_err(|refusal| refusal.1)
}

pub(crate) fn with(mut base: Value, overrides: Value) -> Value {
    for (field, value) in overrides.as_object().into_iter().flatten() {
        base[field] = value.clone();
    }
    base
}

/// The spec of a gate on `example.com/t` that waits for the label `ok`.
pub(crate) fn gate(overrides: Value) -> Value {
    let spec = json!({"taint": {"key": "example.com/t"}, "requires": [{"label": {"key": "ok"}}]});
    with(spec, overrides)
}

/// Two labels, one of which YAML would take for a boolean.
pub(crate) fn pool_labels() -> Value {
    json!({"example.com/pool": "pay", "pci": "true"})
}

/// The pool `pay`, for the namespace `team`.
pub(crate) fn pool(overrides: Value) -> Value {
    let pool = json!({
        "name": "pay",
        "taintKey": "example.com/pay",
        "nodeSelector": pool_labels(),
        "namespaces": ["team"],
    });
    with(pool, overrides)
}

pub(crate) fn documents(yaml: &str) -> Vec<Value> {
    let mut all: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    all.retain(Value::is_object);
    all
}

pub(crate) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item.as_str().unwrap())
}

pub(crate) fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// A kubeconfig with the administrator's credentials changed by `overrides`.
pub(crate) fn kubeconfig(plane: &ControlPlane, name: &str, overrides: Value) -> PathBuf {
    let text = fs::read_to_string(plane.kubeconfig(User::Admin)).unwrap();
    let mut config: Value = serde_json::from_str(&text).unwrap();
    let user = &mut config["users"][0]["user"];
    *user = with(user.take(), overrides);
    plane.sandbox.write(name, config.to_string())
}

/// A kubeconfig with a real token of the account that the installed Deployment names.
pub(crate) fn account(plane: &ControlPlane) -> PathBuf {
    let pod = &plane.api.get(DEPLOYMENT)["spec"]["template"]["spec"];
    let name = pod["serviceAccountName"].as_str().unwrap();
    let token = plane.kubectl(&["create", "token", name, "-n", NAMESPACE]);
    kubeconfig(plane, "account", json!({"token": token.trim()}))
}

/// Runs the controller with the installed Deployment's arguments, but on free ports of loopback.
pub(crate) fn run_installed(plane: &ControlPlane, kubeconfig: &Path) -> Controller {
    let pod = &plane.api.get(DEPLOYMENT)["spec"]["template"]["spec"];
    let args = strings(&pod["containers"][0]["args"]).map(|arg| match arg.split_once('=') {
        Some((flag, _)) if flag.ends_with("-address") => format!("{flag}=127.0.0.1:0"),
        _ => arg.to_owned(),
    });
    let mut command = plane.sandbox.command(taintgate());
    command
        .args(args)
        .env("KUBECONFIG", kubeconfig)
        .env("POD_NAMESPACE", NAMESPACE);
    Controller::spawn(&plane.sandbox, &mut command).ready()
}

#[track_caller]
pub(crate) fn await_taints(plane: &ControlPlane, node: &str, taints: &[&str]) {
    eventually(&format!("{node} has the taints {taints:?}"), || {
        plane.api.taints(node) == taints
    });
}

/// An API server's audit log.
pub(crate) struct Audit(Sandbox);

impl Audit {
    /// Starts a control plane that logs what this rule of an audit policy matches.
    pub(crate) fn start(rule: Value) -> (ControlPlane, Self) {
        let folder = Sandbox::default();
        let rules = [with(rule, json!({"level": "Metadata"}))];
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules});
        let policy = folder.write("policy.json", policy.to_string());
        let plane = ControlPlane::start_with(&[
            &format!("--audit-policy-file={}", policy.display()),
            &format!("--audit-log-path={}/log", folder.path().display()),
        ]);
        (plane, Self(folder))
    }

    /// The entries so far. The last line may be half written.
    pub(crate) fn entries(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.0.path().join("log")).unwrap();
        log.lines().flat_map(serde_json::from_str).collect()
    }
}
