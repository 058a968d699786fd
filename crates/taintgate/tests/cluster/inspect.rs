//! `explain`, `status` and `simulate --live` on a running cluster.

use std::process::Command;

use serde_json::{Value, json};
use taintgate_testkit::{User, eventually, kubelet};

use crate::bed::*;

const DEFAULT_PODS: &str = "/api/v1/namespaces/default/pods";

fn command(bed: &Bed, user: User, args: &str) -> Command {
    let mut command = bed.plane.sandbox.command(taintgate());
    command
        .env("KUBECONFIG", bed.plane.kubeconfig(user))
        .args(args.split(' '));
    command
}

/// The exit code, and stdout followed by stderr.
fn run(bed: &Bed, user: User, args: &str) -> (i32, String) {
    let output = command(bed, user, args).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn explain_says_what_let_each_pod_onto_a_node() {
    let mut bed = Bed::new();
    bed.plane.start_scheduler();
    bed.api.create(
        "/api/v1/nodes",
        &kubelet::node("n1", &json!({"pool": "pci"}), &[]),
    );
    let add = |name: &str, spec: Value| {
        bed.api.create(
            DEFAULT_PODS,
            &kubelet::pod(name, &json!({"app": name}), &spec),
        );
        bed.api.await_pod("default", name, "n1");
        // A kubelet says this of every pod, however it came.
        bed.api.patch(
            &format!("{DEFAULT_PODS}/{name}/status"),
            &json!({"status": {"conditions": [{"type": "PodScheduled", "status": "True"}]}}),
        );
    };
    add("first", json!({}));
    bed.api.set_taints("n1", &["pci=true:NoSchedule"]);
    add("named", json!({"nodeName": "n1"}));
    add(
        "tolerant",
        json!({"tolerations": [{"key": "pci", "value": "true"}]}),
    );
    add("wildcard", json!({"tolerations": [{"operator": "Exists"}]}));

    for target in ["node/n1", "no n1", "-l pool=pci"] {
        let (code, text) = run(&bed, User::Admin, &format!("explain {target}"));
        assert_eq!(
            (code, text.lines().next()),
            (
                0,
                Some("n1 takes only pods that tolerate pci=true:NoSchedule.")
            )
        );
        for entry in [
            "running there before the taint: first",
            "nodeName: named",
            "a toleration: tolerant",
            "a wildcard toleration: wildcard",
        ] {
            assert!(
                text.contains(&format!("default: 1 pod by {entry}\n")),
                "{text}"
            );
        }
    }
    bed.plane.sandbox.write(
        "dump.yaml",
        bed.plane
            .kubectl(&["get", "nodes,pods", "-A", "-o", "yaml"]),
    );
    let (_, text) = run(&bed, User::Admin, "explain node/n1 -f dump.yaml");
    assert!(
        text.contains("2 pods by running there before the taint, or nodeName: first and named"),
        "{text}"
    );
    assert_eq!(
        run(&bed, User::Admin, "explain pod/first").1.lines().next(),
        Some("pod default/first is bound to n1.")
    );
}

#[test]
fn explain_says_what_it_may_not_see() {
    let bed = Bed::new();
    bed.api.join("n1", &["gpu:NoSchedule"]);
    bed.api.join("n2", &[]);
    let term = json!([{"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "kubernetes.io/hostname"}]);
    let spec = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": term}}});
    bed.api
        .create(DEFAULT_PODS, &kubelet::pod("web", &json!({}), &spec));
    assert_eq!(run(&bed, User::Admin, "explain pod/web").0, 1);

    bed.revoke("pods", "list");
    bed.plane
        .kubectl(&["create", "role", "pods", "--verb=list", "--resource=pods"]);
    bed.plane.kubectl(&[
        "create",
        "rolebinding",
        "pods",
        "--role=pods",
        "--serviceaccount=taintgate-system:taintgate",
    ]);
    let report = || {
        let output = command(&bed, User::Controller, "explain pod/web -o json")
            .output()
            .unwrap();
        (
            output.status.code(),
            serde_json::from_slice::<Value>(&output.stdout).unwrap(),
        )
    };
    let (code, partial) = report();
    assert_eq!((code, &partial["feasible"]), (Some(0), &json!(["n2"])));
    assert!(
        partial["unchecked"]
            .as_array()
            .unwrap()
            .contains(&json!("InterPodAffinity"))
    );
    assert!(
        run(&bed, User::Controller, "explain pod/web")
            .1
            .contains("Not checked:\n  this account may not list")
    );

    bed.revoke("nodes", "list");
    eventually("the nodes are hidden too", || report().0 == Some(2));
    assert!(
        report().1["unchecked"]
            .as_array()
            .unwrap()
            .contains(&json!("TaintToleration"))
    );
    let (code, text) = run(&bed, User::Controller, "status");
    assert_eq!((code, text.lines().count()), (2, 1), "{text}");
}

#[test]
fn status_follows_the_lease_and_the_held_nodes() {
    let bed = Bed::with_gates([gate("g", json!({}))]);
    bed.api.join("n1", &[T]);
    bed.api.join("orphan", &[ISTIO]);
    bed.add_agent("cni", "n1");
    bed.api.report_waiting(NS, "cni", "ImagePullBackOff");
    let (code, text) = run(&bed, User::Admin, "status");
    assert_eq!(code, 0);
    for line in [
        "since no Lease was found",
        "n1: cni is in ImagePullBackOff",
        "1 node: no gate lifts cni.istio.io/not-ready",
        "pass --istio",
    ] {
        assert!(text.contains(line), "{text}");
    }
    assert!(
        run(&bed, User::Admin, "status --istio")
            .1
            .contains("1 node by gate istio")
    );
    assert!(
        run(&bed, User::Admin, "explain node/n1")
            .1
            .starts_with("n1 is held by gate g: cni is in ImagePullBackOff.")
    );

    let mut watch = command(&bed, User::Controller, "status --watch -o json");
    let by_controller = bed
        .plane
        .sandbox
        .spawn(watch.env("KUBECONFIG", &bed.proxy.kubeconfig));
    let watch = bed
        .plane
        .sandbox
        .spawn(&mut command(&bed, User::Admin, "status --watch -o json"));
    let latest = |process: &taintgate_testkit::Process| {
        process
            .log()
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .next_back()
            .unwrap_or_default()
    };
    eventually("both print", || {
        latest(&watch)["held"][1]["node"] == "orphan" && latest(&by_controller)["version"] == 1
    });
    assert_eq!(
        (
            &latest(&watch)["held"][1]["gate"],
            &latest(&watch)["leader"]
        ),
        (&Value::Null, &Value::Null)
    );

    let mut controller = bed.run_direct(&["--leader-elect", "--leader-namespace=taintgate-system"]);
    bed.api.report_ready(NS, "cni");
    eventually("it shows the leader and the release", || {
        latest(&watch)["leader"].is_string() && latest(&watch)["gates"][0]["open"] == 2
    });
    controller.process.terminate();
    eventually("it shows that the leader is gone", || {
        latest(&watch)["leader"].is_null()
    });
    assert_eq!(
        bed.proxy
            .calls(|call| call.reads("nodes") && !call.uri.contains("watch="))
            .len(),
        1,
        "it watches, and does not poll"
    );
}

#[test]
fn simulate_lays_files_over_the_cluster_and_changes_nothing() {
    let bed = Bed::new();
    bed.api.join("n1", &["old:NoSchedule"]);
    bed.api.create(
        DEFAULT_PODS,
        &kubelet::pod("db", &json!({}), &json!({"nodeName": "n1"})),
    );
    bed.api
        .create(DAEMON_SETS, &kubelet::daemon_set("agent", &json!({})));
    let mut tolerant = kubelet::daemon_set(
        "agent",
        &json!({"tolerations": [{"key": "new", "operator": "Exists"}]}),
    );
    tolerant["metadata"]["namespace"] = NS.into();
    bed.plane.sandbox.write("agent.json", tolerant.to_string());

    let mut simulate = command(
        &bed,
        User::Admin,
        "simulate --live -f agent.json --taint n1 old- --taint n1 new:NoExecute -o json",
    );
    let report: Value = serde_json::from_slice(&simulate.output().unwrap().stdout).unwrap();
    assert_eq!(
        (
            report["workloads"].as_array().unwrap().len(),
            &report["workloads"][0]["feasible"]
        ),
        (1, &json!(["n1"]))
    );
    assert_eq!(
        (
            &report["evictions"][0]["name"],
            &report["evictions"][0]["afterSeconds"]
        ),
        (&json!("db"), &json!(0))
    );
    assert_eq!(bed.api.taints("n1"), ["old:NoSchedule"]);
}

#[test]
fn a_gate_past_the_limit_of_watches_is_not_said_to_pass() {
    let watching = |name: &str| {
        let pod = |n| json!({"pod": {"namespace": NS, "selector": {"matchExpressions": [{"key": format!("{name}{n}"), "operator": "DoesNotExist"}]}}});
        gate(
            name,
            json!({"taint": {"key": name}, "requires": (0..26).map(pod).collect::<Vec<_>>()}),
        )
    };
    let gates = ["a", "b", "c", "d"].map(watching);
    let bed = Bed::with_gates(gates.clone());
    bed.join_ready("n1", &["c:NoSchedule", "d:NoSchedule"]);
    let _controller = bed.run(&[]);
    bed.await_taints("n1", &["d:NoSchedule"]);
    for command in ["status", "explain node/n1", "simulate --live"] {
        let (_, text, _) = bed.cli(command);
        assert!(
            text.contains("the gates need more than 100 distinct pod watches")
                && !text.contains("passes"),
            "{text}"
        );
    }
    bed.plane.sandbox.write(
        "gates.yaml",
        gates.map(|gate| gate.to_string()).join("\n---\n"),
    );
    let (code, text, _) = bed.cli("lint gates.yaml");
    assert!(
        code == 1
            && text
                .contains("need 104 distinct pod watches, and the limit is 100, so gate d cannot"),
        "{text}"
    );
}

#[test]
fn a_node_that_the_cap_has_spared_does_not_look_healthy() {
    let retaint = json!({"when": ["Failure"], "after": "0s", "maxNodes": 1});
    let bed = Bed::with_gates([gate("g", json!({"retaint": retaint}))]);
    let _controller = bed.run(&[]);
    for node in ["closed", "spared", "well"] {
        bed.join_ready(node, &[T]);
        bed.await_taints(node, &[]);
    }
    bed.api.report_waiting(NS, "closed", "CrashLoopBackOff");
    bed.await_taints("closed", &[OURS]);
    bed.api.report_waiting(NS, "spared", "CrashLoopBackOff");
    bed.await_event("spared", "RetaintLimited", "");

    assert_eq!(
        bed.cli("explain node/spared").1,
        "spared is open, but it is not healthy. It fails gate g: spared is in CrashLoopBackOff. \
         It has no taint for that, since the gate has reached its retaint.maxNodes of 1.\n"
    );
    assert!(bed.cli("explain node/well").1.starts_with("well is open: "));
    assert!(
        bed.cli("status")
            .1
            .contains("Open, but failing:\n  1 node on gate g: ")
    );
    let report = bed
        .cli("status -l kubernetes.io/hostname!=closed -o json")
        .1;
    let failing = serde_json::from_str::<Value>(&report).unwrap()["failing"].take();
    assert_eq!(
        (
            failing.as_array().unwrap().len(),
            &failing[0]["node"],
            &failing[0]["limited"]
        ),
        (1, &json!("spared"), &json!(true))
    );
}

#[test]
fn every_gate_that_holds_a_key_is_named() {
    let on_label =
        |name: &str, key: &str| gate(name, json!({"requires": [{"label": {"key": key}}]}));
    let bed = Bed::with_gates([
        on_label("a", "x"),
        on_label("b", "y"),
        on_label("c", "kubernetes.io/hostname"),
    ]);
    bed.api.join("n1", &[T]);
    assert_eq!(
        bed.cli("explain node/n1").1.lines().next(),
        Some(
            "n1 is held by gate a: the node lacks the label x. It is also held by gate b: the node lacks the label y."
        )
    );
    assert!(
        bed.cli("status")
            .1
            .contains("by gate c: gates a and b hold the same taint")
    );
    assert!(
        bed.cli("release c n1 --reason=x --yes")
            .2
            .contains("Does not open n1: gates a and b hold")
    );
}
