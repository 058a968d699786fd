//! Istio's gate holds a new node until its CNI agent is Ready.

use serde_json::json;
use taintgate_testkit::kubelet;

use super::narrator::Narrator;

const TAINT: &str = "cni.istio.io/not-ready:NoSchedule";

pub(super) fn play(narrator: &Narrator<'_>) {
    let api = &narrator.plane.api;
    narrator.heading("A new node waits for istio-cni (taintgate run --istio)");
    api.create_namespace("istio-system");
    let spec = json!({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"pool": "mesh"}});
    let mut agents = kubelet::daemon_set("istio-cni-node", &spec);
    agents["spec"]["template"]["metadata"]["labels"]["k8s-app"] = "istio-cni-node".into();
    api.create("/apis/apps/v1/namespaces/istio-system/daemonsets", &agents);

    api.create(
        "/api/v1/nodes",
        &kubelet::node("node-1", &json!({"pool": "mesh"}), &[TAINT]),
    );
    narrator.step(
        "(kubelet)",
        &format!("registers node-1 with the taint {TAINT}"),
    );
    let agent = api.await_pod("istio-system", "istio-cni-node", "node-1");
    narrator.step(
        "scheduler",
        &format!("binds the agent {agent}, which tolerates it"),
    );
    narrator.create_pod("web", &json!({"nodeSelector": {"pool": "mesh"}}));
    narrator.await_pending("web");

    api.report_ready("istio-system", &agent);
    narrator.step("(kubelet)", &format!("reports {agent} Ready"));
    narrator.await_taints("node-1", &[], "removes the taint");
    narrator.await_bound("web", "node-1");
}
