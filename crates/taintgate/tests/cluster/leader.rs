//! Two replicas and one Lease.

use serde_json::{Value, json};
use taintgate_testkit::{Call, Controller, eventually};

use crate::bed::*;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/taintgate-system/leases/taintgate";
const WRITES: &str = r#"taintgate_node_writes_total{result="ok"}"#;

fn leads(controller: &Controller) -> bool {
    controller.metric("taintgate_leader") == Some(1.)
}

/// The leader, and a standby that is ready.
fn pair(bed: &Bed) -> (Controller, Controller) {
    let start = || {
        bed.spawn(
            bed.command()
                .args(["--istio", "--leader-elect"])
                .env("POD_NAMESPACE", "taintgate-system"),
        )
        .ready()
    };
    let leader = start();
    eventually("the first replica leads", || leads(&leader));
    (leader, start())
}

#[test]
fn only_the_leader_writes_and_it_hands_over_on_sigterm() {
    let bed = Bed::new();
    let history = bed.api.record(LEASE.trim_end_matches("/taintgate"));
    let (mut leader, standby) = pair(&bed);
    bed.join_ready("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);
    eventually("the standby is warm", || {
        standby.metric(r#"taintgate_nodes_open{gate="istio"}"#) == Some(1.)
    });
    assert_eq!(
        (bed.proxy.node_writes(), standby.metric(WRITES)),
        (1, Some(0.))
    );

    assert!(leader.process.terminate().success());
    bed.join_ready("n2", &[ISTIO]);
    bed.await_taints("n2", &[]);
    let released = |lease: &Value| lease["spec"]["holderIdentity"].is_null();
    assert!(
        history.lock().iter().any(released),
        "the Lease was given up, not waited out"
    );
    assert_eq!(bed.api.get(LEASE)["spec"]["leaseTransitions"], 1);
}

#[test]
fn a_leader_that_is_paused_past_its_lease_comes_back_as_a_standby() {
    let bed = Bed::new();
    let (mut first, second) = pair(&bed);
    first.process.pause();
    bed.join_ready("n1", &[ISTIO]);
    bed.await_taints("n1", &[]);
    assert!(leads(&second));

    first.process.resume();
    first.await_log("leader election lock lost");
    bed.join_ready("n2", &[ISTIO]);
    bed.await_taints("n2", &[]);
    assert!(!leads(&first));
    assert_eq!(bed.proxy.node_writes(), 2);
}

#[test]
fn a_leader_that_cannot_renew_stops_writing() {
    let bed = Bed::new();
    let (leader, standby) = pair(&bed);
    drop(standby);
    bed.proxy.inject(|call| {
        call.uri
            .contains("/leases")
            .then_some(taintgate_testkit::Fault::Answer(500))
    });
    leader.await_log("leader election lock lost");
    bed.join_ready("n1", &[ISTIO]);
    leader.await_log("pod n1 on node n1 ready!");
    bed.stays("n1", &[ISTIO]);
    bed.proxy.heal();
    bed.await_taints("n1", &[]);

    // A Lease that someone else has taken is neither renewed nor released.
    bed.api.patch(
        LEASE,
        &json!({"spec": {"holderIdentity": "usurper", "leaseDurationSeconds": 600}}),
    );
    eventually("it steps down", || !leads(&leader));
    let mut leader = leader;
    assert!(leader.process.terminate().success());
    assert_eq!(bed.api.get(LEASE)["spec"]["holderIdentity"], "usurper");
}

#[test]
fn an_idle_controller_writes_nothing_but_its_lease() {
    let bed = Bed::with_gates([gate("g", json!({}))]);
    bed.join_ready("ready", &[T]);
    bed.api.join("held", &[T]);
    let _controller = bed.run(&["--leader-elect", "--leader-namespace=taintgate-system"]);
    bed.await_event("ready", "TaintRemoved", "");
    bed.await_status("g", "/nodes/open", 1);
    let writes = |of_lease: bool| {
        let wanted = |call: &Call| call.method != "GET" && call.uri.contains("/leases") == of_lease;
        bed.proxy.calls(wanted).len()
    };
    let (others, renewals) = (writes(false), writes(true));
    eventually("the Lease is renewed three times", || {
        writes(true) >= renewals + 3
    });
    assert_eq!(writes(false), others);
}
