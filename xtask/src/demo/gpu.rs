//! A TaintGate opens a GPU node, and closes it again after a reboot.

use serde_json::json;
use taintgate_testkit::{eventually, kubelet};

use super::narrator::Narrator;

const GATE: &str = "\
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: gpu}
spec:
  taint: {key: example.com/gpu-not-ready}
  nodeSelector: {matchLabels: {pool: gpu}}
  requires: [{resource: {name: nvidia.com/gpu}}]
  retaint: {when: [Reboot]}
";
const TAINT: &str = "example.com/gpu-not-ready:NoSchedule";
const RETAINT: &str = "example.com/gpu-not-ready=taintgate:NoSchedule";

pub(super) fn play(narrator: &Narrator<'_>) {
    let (plane, api) = (narrator.plane, &narrator.plane.api);
    let report = |boot: &str, gpus: &str| {
        let status = json!({"nodeInfo": {"bootID": boot}, "allocatable": {"nvidia.com/gpu": gpus}});
        api.report_node("gpu-1", &status);
    };
    let show_gate = |count: &str| {
        let gate = "/apis/taintgate.dev/v1alpha1/taintgates/gpu";
        eventually("the gate reports", || {
            api.get(gate)["status"]["nodes"][count] == 1
        });
        narrator.show(
            "kubectl get taintgates",
            &plane.kubectl(&["get", "taintgates"]),
        );
    };
    narrator.heading("A GPU node opens when it has GPUs, and closes when it reboots");
    plane.apply(&plane.sandbox.write("gpu.yaml", GATE));
    narrator.show("kubectl apply -f gpu.yaml", GATE);

    api.create(
        "/api/v1/nodes",
        &kubelet::node("gpu-1", &json!({"pool": "gpu"}), &[TAINT]),
    );
    narrator.step(
        "(kubelet)",
        &format!("registers gpu-1 with the taint {TAINT}"),
    );
    show_gate("held");
    report("boot-1", "4");
    narrator.step("(kubelet)", "advertises 4 GPUs");
    narrator.await_taints("gpu-1", &[], "removes the taint");

    report("boot-2", "0");
    narrator.step(
        "(kubelet)",
        "comes back from a reboot, with a new boot ID and no GPUs yet",
    );
    narrator.await_taints("gpu-1", &[RETAINT], &format!("adds {RETAINT}"));
    show_gate("retainted");
    narrator.create_pod("trainer", &json!({"nodeSelector": {"pool": "gpu"}}));
    narrator.await_pending("trainer");

    report("boot-2", "4");
    narrator.step("(kubelet)", "advertises 4 GPUs again");
    narrator.await_taints("gpu-1", &[], "removes the taint");
    narrator.await_bound("trainer", "gpu-1");
}
