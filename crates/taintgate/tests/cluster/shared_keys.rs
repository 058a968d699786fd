//! Gates that share a key, which kubectl applies and deletes one by one.

use std::time::Duration;

use serde_json::{Value, json};
use taintgate_testkit::{Controller, consistently, eventually, kubelet};

use crate::bed::*;

const CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/taintgates.taintgate.dev";
/// Longer than the controller waits for the gates on a key to be still.
const PAST_THE_WAIT: Duration = Duration::from_secs(4);

fn on_label(name: &str) -> Value {
    gate(name, json!({"requires": [{"label": {"key": name}}]}))
}

/// Twenty nodes that pass only gate `a` or only gate `b`, and a controller with no gate yet.
fn half_ready() -> (Bed, Controller) {
    let bed = Bed::with_gates([]);
    for n in 0..20 {
        let node = kubelet::node(&format!("n{n}"), &json!({(["a", "b"][n % 2]): "yes"}), &[T]);
        bed.api.create("/api/v1/nodes", &node);
    }
    let controller = bed.run(&[]);
    (bed, controller)
}

#[track_caller]
fn assert_none_opens(bed: &Bed) {
    consistently(
        PAST_THE_WAIT,
        "no node that passes one gate is written",
        || {
            let writes = bed
                .proxy
                .calls(|call| call.is_node_write() && !call.uri.contains("both"));
            writes.is_empty()
        },
    );
}

#[test]
fn applying_and_deleting_both_gates_opens_only_what_passes_both() {
    let (bed, _controller) = half_ready();
    let both = kubelet::node("both", &json!({"a": "yes", "b": "yes"}), &[T]);
    bed.api.create("/api/v1/nodes", &both);
    let file = |dry_run: bool| {
        let gates = ["a", "b"].map(on_label).map(|mut gate| {
            gate["spec"]["dryRun"] = dry_run.into();
            gate.to_string()
        });
        bed.plane.sandbox.write("gates.yaml", gates.join("\n---\n"))
    };
    bed.plane.apply(&file(false));
    bed.await_taints("both", &[]);
    bed.plane.apply(&file(true));
    assert_none_opens(&bed);
    bed.plane.apply(&file(false));
    assert_none_opens(&bed);
    bed.plane.kubectl(&["delete", "-f", "gates.yaml"]);
    assert_none_opens(&bed);

    bed.plane.apply(&file(false));
    assert_none_opens(&bed);
    bed.plane.kubectl(&["delete", "taintgate/b"]);
    bed.await_taints("n0", &[]);
    bed.stays("n1", &[T]);
}

#[test]
fn a_gate_that_lingers_on_a_finalizer_does_not_speak_for_both() {
    let (bed, controller) = half_ready();
    let mut lingering = on_label("b");
    lingering["metadata"]["finalizers"] = json!(["example.com/keep"]);
    bed.api.create(GATES, &on_label("a"));
    bed.api.create(GATES, &lingering);
    bed.plane
        .kubectl(&["delete", "taintgates", "--all", "--wait=false"]);
    controller.await_log("node n1 is held: the gate passes, but it is being deleted");
    assert_none_opens(&bed);
}

#[test]
fn nothing_opens_while_the_crd_is_being_deleted() {
    let (bed, controller) = half_ready();
    let apply = || ["a", "b"].map(|name| bed.api.create(GATES, &on_label(name)));
    apply();
    assert_none_opens(&bed);
    bed.api.delete(CRD);
    eventually("the CRD is gone", || {
        bed.api.call("GET", CRD, &Value::Null).is_err()
    });
    assert_none_opens(&bed);

    // A real deletion cannot be slowed, so the proxy shows one that has stopped between the gates.
    bed.plane.install_crd(taintgate());
    apply();
    bed.kubectl_wait("b", "Ready");
    bed.proxy.tap(|call, answer| {
        if call.uri == CRD {
            answer["metadata"]["deletionTimestamp"] = kubelet::now().into();
        }
    });
    bed.api.delete(&format!("{GATES}/a"));
    controller
        .await_log("node n1 is held: the gate passes, but the TaintGate CRD is being deleted");
    assert_none_opens(&bed);
}
