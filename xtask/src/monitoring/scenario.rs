//! Two replicas go from health through every trouble that has an alert, while Prometheus looks on.

use std::{
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use taintgate_testkit::{
    Api, ControlPlane, Controller, Fault, Proxy, eventually, karpenter, kubelet, repository,
};

use super::{dashboard::Dashboard, prometheus::Prometheus, rules::Rules};

const GATES: &str = "/apis/taintgate.dev/v1alpha1/taintgates";
const TROUBLES: [&str; 7] = [
    "TaintgateNodeHeldTooLong slow",
    "TaintgateDeadlock stuck",
    "TaintgateRetaintCapReached capped",
    "TaintgateReplaceLimitReached broken",
    "TaintgateEmergencyRelease released",
    "TaintgateWritesDenied",
    "TaintgateStaleWatch csinodes",
];
const CAPPED: [&str; 3] = ["capped-1", "capped-2", "capped-3"];
const NO_LEADER: &str = "TaintgateNoLeader";

pub(super) fn play(taintgate: &Path, rules: &Rules, dashboard: &Dashboard) -> Result<()> {
    for name in rules.alerts.keys() {
        let mut raised = TROUBLES.iter().chain([&NO_LEADER]);
        ensure!(
            raised.any(|alert| alert.split(' ').next() == Some(name)),
            "nothing in {} raises {name}",
            file!()
        );
    }
    let plane = ControlPlane::start();
    let api = &plane.api;
    plane.apply(&repository().join("deploy/rbac.yaml"));
    api.grant_node_repair();
    plane.install_crd(taintgate);
    create_gates(api);
    let proxy = Proxy::start(&plane);
    let mut replicas = [(); 2].map(|()| {
        let mut command = Controller::command(&plane.sandbox, taintgate, &proxy.kubeconfig);
        command.args(["--leader-elect", "--leader-namespace=taintgate-system"]);
        Controller::spawn(&plane.sandbox, &mut command).ready()
    });
    let targets = replicas.each_ref().map(|replica| replica.http.as_str());
    let prometheus = Prometheus::start(&plane.sandbox, &rules.path, &targets);
    let panels = |wanted: &[(&str, f64)]| {
        (wanted.iter()).try_for_each(|(title, value)| dashboard.shows(&prometheus, title, *value))
    };

    let panel_queries = dashboard.queries.iter().map(|query| &query.expr);
    let queries: Vec<&String> = rules.alerts.values().chain(panel_queries).collect();
    step(
        &format!("all {} queries name only series that exist", queries.len()),
        || {
            queries
                .iter()
                .try_for_each(|expr| prometheus.knows_all_of(expr))
        },
    )?;

    // Nothing changes among CSINodes, so only the watch's own signs of life can end its silence.
    let quiet = r#"taintgate_watch_silence_seconds{resource="csinodes"}"#;
    step("a quiet watch hears from the API server", || {
        let heard = prometheus.query(&format!("resets({quiet}[1m]) > 0"))?;
        ensure!(heard.len() == replicas.len(), "{quiet} only grows");
        Ok(())
    })?;

    // Both replicas have been scraped by now, so these releases show as a rise.
    for node in CAPPED {
        join(api, node, true);
        eventually("the gate opens", || api.taints(node).is_empty());
    }
    step(
        "a healthy cluster raises no alert, and fills every panel",
        || {
            prometheus.alerts_are(&[])?;
            panels(&[("Leaders", 1.), ("Held", 0.), ("Gates not ready", 0.)])?;
            dashboard.check(&prometheus)
        },
    )?;

    make_trouble(api, &proxy);
    step("each trouble raises its alert, and is counted once", || {
        prometheus.alerts_are(&TROUBLES)?;
        panels(&[
            ("Held", 4.),
            ("Timed out", 1.),
            ("Deadlocked", 1.),
            ("Over the cap", 2.),
            ("Pools at maxReplaced", 1.),
            ("Gates released", 1.),
            ("Gates not ready", 1.),
        ])
    })?;

    for replica in &mut replicas {
        replica.process.kill();
    }
    step("with both replicas gone there is no leader", || {
        // The denials are still within that alert's window.
        prometheus.alerts_are(&[NO_LEADER, "TaintgateWritesDenied"])?;
        panels(&[("Leaders", 0.)])
    })
}

/// Waits until `check` passes, and otherwise returns its last complaint.
fn step(what: &str, check: impl Fn() -> Result<()>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(60);
    while let Err(error) = check() {
        if Instant::now() > deadline {
            return Err(error).with_context(|| format!("not so: {what}"));
        }
        sleep(Duration::from_millis(500));
    }
    println!("ok: {what}");
    Ok(())
}

/// Each gate's name is also its taint's key, and the label `pool` of its nodes.
fn create_gates(api: &Api) {
    let agent = kubelet::daemon_set("intolerant", &json!({}));
    api.create("/apis/apps/v1/namespaces/default/daemonsets", &agent);
    let gate = |name: &str, requirement: Value, mut spec: Value| {
        spec["taint"] = json!({"key": name});
        spec["nodeSelector"] = json!({"matchLabels": {"pool": name}});
        spec["requires"] = json!([requirement]);
        api.create(GATES, &json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": name}, "spec": spec}));
    };
    let label = || json!({"label": {"key": "ready"}});
    gate("slow", label(), json!({"timeout": {"after": "1s"}}));
    gate(
        "capped",
        label(),
        json!({"retaint": {"when": ["Failure"], "after": "0s", "maxNodes": 1}}),
    );
    gate(
        "broken",
        label(),
        json!({"timeout": {"after": "1s", "action": "Replace", "maxReplaced": 1}}),
    );
    gate("released", label(), json!({}));
    gate(
        "stuck",
        json!({"daemonSet": {"namespace": "default", "name": "intolerant"}}),
        json!({}),
    );
    gate(
        "storage",
        json!({"csiDriver": {"name": "example.com"}}),
        json!({}),
    );
}

/// Registers `GATE-N` with the gate's taint.
fn join(api: &Api, node: &str, ready: bool) {
    let gate = node.split('-').next().unwrap_or(node);
    let taint = format!("{gate}:NoSchedule");
    api.create(
        "/api/v1/nodes",
        &kubelet::node(node, &json!({"pool": gate}), &[&taint]),
    );
    if ready {
        api.set_label(node, "ready", Some("yes"));
    }
}

fn make_trouble(api: &Api, proxy: &Proxy) {
    proxy.inject(|call| {
        let denied = call.is_node_write() && call.uri.contains("released-1");
        (denied || call.reads("csinodes")).then_some(Fault::Answer(403))
    });
    proxy.cut_watches();
    let until = json!({"taintgate.dev/release-until": "2999-01-01T00:00:00Z"});
    api.patch(
        &format!("{GATES}/released"),
        &json!({"metadata": {"annotations": until}}),
    );
    for node in ["slow-1", "stuck-1", "released-1"] {
        join(api, node, false);
    }
    for node in CAPPED {
        api.set_label(node, "ready", None);
    }
    api.create(
        "/api/v1/nodes",
        &karpenter::node("broken-1", "broken", &["broken:NoSchedule"]),
    );
    api.finish_termination("broken-1");
}
