//! What `explain` and `simulate` say of whole workloads, on files.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use serde_json::{Value, json};
use taintgate_testkit::{Sandbox, kubelet};

/// The exit code, stdout and stderr.
fn run(args: &str, input: &Value) -> (i32, String, String) {
    let sandbox = Sandbox::default();
    let file = sandbox.write("input.json", input.to_string());
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
    let output = command
        .args(args.split(' '))
        .arg("-f")
        .arg(file)
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn report(args: &str, input: &Value) -> Value {
    let (_, stdout, stderr) = run(&format!("{args} -o json"), input);
    serde_json::from_str(&stdout).expect(&stderr)
}

fn object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Of 4 CPUs, in the zone that is the first letter of its name.
fn node(name: &str, taints: &[&str]) -> Value {
    let mut node = kubelet::node(
        name,
        &json!({"zone": name[..1], "kubernetes.io/hostname": name}),
        taints,
    );
    node["status"]["allocatable"] = json!({"cpu": "4", "pods": "110"});
    node
}

fn cpu(amount: &str, mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "main", "resources": {"requests": {"cpu": amount}}}]);
    spec
}

fn deployment(name: &str, replicas: usize, spec: Value) -> Value {
    object(
        "apps/v1",
        "Deployment",
        name,
        json!({"replicas": replicas, "template": {"metadata": {"labels": {"app": name}}, "spec": spec}}),
    )
}

/// A running pod of the Deployment `web`.
fn replica(node: &str, mut spec: Value) -> Value {
    spec["nodeName"] = node.into();
    let mut pod = object("v1", "Pod", &format!("web-1-{node}"), spec);
    pod["metadata"]["labels"] = json!({"app": "web"});
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "ReplicaSet", "name": "web-1", "controller": true}]);
    pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    pod
}

fn apart() -> Value {
    let term = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

fn mounting(claim: &str) -> Value {
    json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": claim}}]})
}

#[test]
fn only_a_pod_with_nowhere_to_go_by_itself_is_a_finding() {
    let nodes = [node("a1", &[]), node("a2", &[])];
    let running = [replica("a1", apart()), replica("a2", apart())];
    for (replicas, pods, count, plain, strict) in [
        (2, &running[..], "2 of 2", 0, 0),
        (3, &[], "2 of 3", 0, 1),
        (3, &running, "2 of 3", 1, 1),
    ] {
        let input = json!([&nodes[..], pods, &[deployment("web", replicas, apart())]].concat());
        for command in ["simulate", "explain deploy/web"] {
            let (code, stdout, _) = run(command, &input);
            assert!(
                code == plain && stdout.contains(count),
                "{command}: {stdout}"
            );
            assert_eq!(run(&format!("{command} --deny short"), &input).0, strict);
        }
    }
}

#[test]
fn an_evicted_replica_needs_a_new_place() {
    let input = json!([
        node("a1", &[]),
        node("a2", &[]),
        replica("a1", apart()),
        replica("a2", apart()),
        deployment("web", 2, apart())
    ]);
    let workload = &report("simulate --taint a1 k:NoExecute", &input)["workloads"][0];
    assert_eq!(
        json!([workload["replicas"], workload["unschedulable"]]),
        json!([{"wanted": 2, "placed": 1}, true])
    );
}

#[test]
fn a_count_that_depends_on_a_tie_is_a_range() {
    let picky = deployment("picky", 1, cpu("3", json!({"nodeSelector": {"zone": "b"}})));
    let input = json!([
        node("a1", &[]),
        node("b1", &[]),
        deployment("first", 1, cpu("3", json!({}))),
        picky
    ]);
    assert_eq!(
        report("simulate", &input)["workloads"][1]["replicas"],
        json!({"wanted": 1, "placed": 1, "range": [0, 1]})
    );
    let (code, stdout, _) = run("explain deploy/picky --deny short", &input);
    assert!(
        code == 1 && stdout.starts_with("0 to 1 of 1 replicas") && stdout.contains("is a range"),
        "{stdout}"
    );
}

#[test]
fn the_obstacle_is_among_the_nodes_that_reach_the_volume_and_only_a_fix_that_helps_is_offered() {
    let terms = json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}]);
    let input = |request| {
        json!([
            node("a1", &["team=search:NoSchedule"]),
            node("b1", &[]),
            object(
                "v1",
                "PersistentVolume",
                "disk",
                json!({"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}})
            ),
            object(
                "v1",
                "PersistentVolumeClaim",
                "data",
                json!({"volumeName": "disk"})
            ),
            object(
                "v1",
                "LimitRange",
                "least",
                json!({"limits": [{"type": "Container", "min": {"cpu": "1"}}]})
            ),
            deployment("web", 3, cpu(request, mounting("data"))),
        ])
    };
    let explained = report("explain deploy/web", &input("2"));
    assert!(
        explained["verdict"]
            .as_str()
            .unwrap()
            .contains("On a1, where its volume can be: untolerated taint team=search:NoSchedule.")
    );
    assert_eq!(
        explained["fix"]["replicas"],
        json!({"wanted": 3, "placed": 2})
    );
    assert!(
        explained["fix"]["yaml"]
            .as_str()
            .unwrap()
            .contains("search")
    );
    // No toleration helps a pod that is never created.
    let refused = report("explain deploy/web", &input("500m"));
    assert_eq!(
        json!([refused["fix"], refused["otherFixes"]]),
        json!([null, []])
    );
}

#[test]
fn preemption_names_its_victims_and_is_no_finding() {
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 10});
    let urgent = deployment("urgent", 1, cpu("2", json!({"priorityClassName": "high"})));
    let input = json!([
        node("a1", &[]),
        class,
        replica("a1", cpu("3", json!({}))),
        deployment("web", 1, cpu("3", json!({}))),
        urgent
    ]);
    assert_eq!(run("explain deploy/urgent", &input).0, 0);
    assert_eq!(
        report("explain deploy/urgent", &input)["preempts"],
        json!([{"node": "a1", "victims": ["default/web-1-a1"], "overBudget": 0}])
    );
    assert_eq!(
        report("simulate", &input)["workloads"][1]["replicas"],
        json!({"wanted": 1, "placed": 0})
    );
}

#[test]
fn a_quota_that_refuses_an_agent_keeps_its_gate_shut() {
    let requires = json!([{"daemonSet": {"namespace": "default", "name": "agent"}}]);
    let input = |pods: &str| {
        json!([
            node("a1", &["k:NoSchedule"]),
            node("a2", &["k:NoSchedule"]),
            kubelet::daemon_set("agent", &json!({"tolerations": [{"operator": "Exists"}]})),
            object(
                "taintgate.dev/v1alpha1",
                "TaintGate",
                "g",
                json!({"taint": {"key": "k"}, "requires": requires})
            ),
            object("v1", "ResourceQuota", "q", json!({"hard": {"pods": pods}})),
        ])
    };
    for (pods, outcomes) in [
        ("0", ["Held", "Held"]),
        ("1", ["Opens", "Held"]),
        ("2", ["Opens", "Opens"]),
    ] {
        let gates = report("simulate", &input(pods))["gates"].take();
        assert_eq!(
            json!([gates[0]["outcome"], gates[1]["outcome"]]),
            json!(outcomes)
        );
    }
    for command in [
        "simulate",
        "status",
        "explain node/a1",
        "explain ds/agent",
        "explain pods",
    ] {
        assert!(
            run(command, &input("0"))
                .1
                .contains("ResourceQuota q allows 0 of pods"),
            "{command}"
        );
    }
}

#[test]
fn a_malformed_claim_or_quota_is_named_and_the_rest_is_answered() {
    let input = json!([
        node("a1", &[]),
        object(
            "v1",
            "PersistentVolumeClaim",
            "data",
            json!({"resources": {"requests": {"storage": "lots"}}})
        ),
        object("v1", "ResourceQuota", "q", json!({"hard": {"cpu": "many"}})),
        deployment("web", 1, mounting("data")),
    ]);
    let (code, stdout, stderr) = run("explain deploy/web", &input);
    assert!(
        code == 0
            && stdout
                .lines()
                .next()
                .unwrap()
                .ends_with("Not checked: ResourceQuota and VolumeBinding."),
        "{stdout}"
    );
    for id in [
        "PersistentVolumeClaim default/data",
        "ResourceQuota default/q",
    ] {
        assert!(
            stderr.contains(&format!("warning: {id} cannot be read")),
            "{stderr}"
        );
    }
}

#[test]
fn a_stored_comparison_proves_that_the_feature_is_on() {
    let mut pod = replica(
        "a1",
        json!({"tolerations": [{"key": "sla", "operator": "Gt", "value": "900"}]}),
    );
    for (version, evicted) in [("", 1), ("5", 0)] {
        pod["metadata"]["resourceVersion"] = version.into();
        let input = json!([node("a1", &["sla=950:NoExecute"]), pod]);
        assert_eq!(
            report("simulate", &input)["evictions"]
                .as_array()
                .unwrap()
                .len(),
            evicted
        );
    }
}

#[test]
fn a_dump_of_the_first_format_says_what_is_absent_and_what_is_unknown() {
    let dump = serde_json::from_str(include_str!("fixtures/dump-v1alpha1.json")).unwrap();
    let (code, stdout, stderr) = run("explain pod/p", &dump);
    assert!(
        code == 1 && stdout.contains("claim absent does not exist"),
        "{stdout}"
    );
    assert!(stderr.contains("may not list resourcequotas"), "{stderr}");
}

#[test]
fn absurd_counts_of_replicas_are_answered() {
    let most = i32::MAX as usize;
    let mut set = deployment("set", most, cpu("1", json!({})));
    set["kind"] = "StatefulSet".into();
    set["spec"]["podManagementPolicy"] = "Parallel".into();
    let workloads = report(
        "simulate",
        &json!([node("a1", &[]), set, deployment("web", most, json!({}))]),
    )["workloads"]
        .take();
    assert_eq!(
        json!([workloads[0]["replicas"], workloads[1]["replicas"]]),
        json!([{"wanted": most, "placed": 4}, {"wanted": most, "placed": 106}])
    );
}

#[test]
fn replicas_that_run_out_of_room_are_not_blamed_on_another_pools_taint() {
    let input = json!([
        node("a1", &["gpu:NoSchedule"]),
        node("a2", &["gpu:NoSchedule"]),
        node("b1", &[]),
        deployment("web", 3, cpu("2", json!({})))
    ]);
    for command in ["simulate", "explain deploy/web"] {
        let stdout = run(command, &input).1;
        let line = stdout.lines().find(|line| line.contains("2 of 3")).unwrap();
        assert!(
            line.contains("insufficient cpu") && !line.contains("gpu"),
            "{line}"
        );
    }
}

#[test]
fn an_object_that_is_given_twice_gets_a_warning_with_both_places() {
    let sandbox = Sandbox::default();
    let group = |taint: &str| {
        format!(
            "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nnodeGroups:\n- name: other-{taint}\n- name: ng\n  taints: {{{taint}: NoSchedule}}\n"
        )
    };
    sandbox.write("a.yaml", group("first"));
    sandbox.write(
        "b.yaml",
        format!(
            "{}---\n{}",
            kubelet::pod("p", &json!({}), &json!({})),
            group("second")
        )
        .replace("}---", "}\n---"),
    );
    for command in ["simulate", "lint", "explain pool/ng"] {
        let mut taintgate = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
        let output = taintgate
            .args(command.split(' '))
            .args(["-f", "a.yaml", "-f", "b.yaml"])
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stderr),
            "warning: node pool ng is given twice, at a.yaml:5:3 and b.yaml:7:3; only the one at b.yaml:7:3 counts\n",
            "{command}"
        );
        assert!(
            command != "explain pool/ng"
                || String::from_utf8_lossy(&output.stdout).contains("tolerate second:NoSchedule")
        );
    }
}
