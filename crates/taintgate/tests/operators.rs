//! The workloads that operators make, seen through `simulate` and `explain`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use serde_json::{Value, json};
use taintgate_testkit::Sandbox;

const FIXTURES: &str = include_str!("fixtures/operators.yaml");

fn fixture(kind: &str) -> Value {
    let all: Vec<Value> = serde_saphyr::from_multiple(FIXTURES).unwrap();
    all.into_iter().find(|own| own["kind"] == kind).unwrap()
}

fn node(name: &str, taint: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "spec": {"taints": [{"key": taint, "effect": "NoSchedule"}]},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
    })
}

/// Runs on two nodes with the taint `reserved`, and these objects. Returns the exit code, stdout and stderr.
fn run(args: &str, objects: &[Value]) -> (i32, String, String) {
    let sandbox = Sandbox::default();
    let input = [&[node("a", "reserved"), node("b", "reserved")], objects].concat();
    let file = sandbox.write("input.json", json!(input).to_string());
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
    let output = command
        .args(args.split(' '))
        .arg("-f")
        .arg(file)
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|own| String::from_utf8(own).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

/// Each workload, as `KIND NAME PLACED/WANTED`.
fn counts(objects: &[Value]) -> Vec<String> {
    let (_, stdout, stderr) = run("simulate -o json", objects);
    let report: Value = serde_json::from_str(&stdout).expect(&stderr);
    let line = |own: &Value| {
        let (kind, name, count) = (&own["kind"], &own["name"], &own["replicas"]);
        format!("{kind} {name} {}/{}", count["placed"], count["wanted"]).replace('"', "")
    };
    report["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

fn metadata(name: &str, labels: &Value, owner: Option<(&str, &str)>) -> Value {
    let owners: Vec<_> = owner
        .iter()
        .map(|(kind, name)| json!({"kind": kind, "name": name, "controller": true}))
        .collect();
    json!({"name": name, "resourceVersion": "1", "labels": labels, "ownerReferences": owners})
}

/// It takes so much that a second copy of it would have no room.
fn large_spec() -> Value {
    json!({
        "containers": [{"name": "large", "resources": {"requests": {"cpu": "4"}}}],
        "tolerations": [{"key": "reserved", "operator": "Exists"}],
    })
}

fn pod(name: &str, node: &str, labels: &Value, owner: Option<(&str, &str)>) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata(name, labels, owner), "spec": large_spec(), "status": {"phase": "Running"}});
    pod["spec"]["nodeName"] = node.into();
    pod
}

fn child(kind: &str, name: &str, replicas: usize, labels: &Value, owner: (&str, &str)) -> Value {
    json!({
        "apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" }, "kind": kind,
        "metadata": metadata(name, labels, Some(owner)),
        "spec": {"replicas": replicas, "parallelism": replicas, "template": {"metadata": {"labels": labels}, "spec": large_spec()}},
    })
}

#[test]
fn each_kind_is_placed_by_its_own_count_and_tolerations() {
    let all: Vec<Value> = serde_saphyr::from_multiple(FIXTURES).unwrap();
    assert_eq!(
        counts(&all),
        [
            "Alertmanager alerts 3/3",
            "RayJob batch/head 1/1",
            "RayJob batch/submitter 1/1",
            "Pooler bouncer 4/4",
            "CloneSet clones 5/5",
            "PrometheusAgent edge 2/2",
            "StatefulSet ledger 2/2",
            "DaemonSet logs 2/2",
            "ScaledJob mailer 2/2",
            "Prometheus metrics 2/2",
            "Prometheus metrics/shard-1 2/2",
            "LeaderWorkerSet model/leader 2/2",
            "LeaderWorkerSet model/worker 4/4",
            "Cluster orders 2/2",
            "Plan os 2/2",
            "ThanosRuler rules 1/1",
            "RayService serve/head 1/1",
            "Rollout shop 3/3",
            "Service thumbnails 2/2",
            "JobSet train/steps 6/6",
            "RayCluster tune/head 1/1",
            "RayCluster tune/wide 6/6",
        ]
    );
    for object in all {
        let target =
            format!("explain {}/{}", object["kind"], object["metadata"]["name"]).replace('"', "");
        let intolerant = serde_json::from_str(&object.to_string().replace("reserved", "other"));
        let (code, stdout, stderr) = run(&target, &[object]);
        assert_eq!((code, &*stderr), (0, ""), "{target}: {stdout}");
        let (code, stdout, _) = run(&target, &[intolerant.unwrap()]);
        assert!(
            code == 1 && stdout.contains("reserved:NoSchedule"),
            "{target}: {stdout}"
        );
    }
}

#[test]
fn explain_shows_the_role_in_trouble_and_where_its_tolerations_go() {
    let mut ray = fixture("RayCluster");
    ray["spec"]["workerGroupSpecs"][0]["template"]["spec"]["tolerations"] = json!([]);
    let (code, stdout, _) = run("explain raycluster/tune", &[ray.clone()]);
    assert!(
        code == 1 && stdout.contains("spec.workerGroupSpecs[0].template.spec"),
        "{stdout}"
    );
    assert_eq!(run("explain rayclusters.ray.io/tune/head", &[ray]).0, 0);
}

#[test]
fn what_an_operator_adds_limits_the_count() {
    let mut database = fixture("Cluster");
    database["spec"]["instances"] = 3.into();
    assert_eq!(counts(&[database]), ["Cluster orders 2/3"]);

    let mut alerts = fixture("Alertmanager");
    alerts["spec"]["hostNetwork"] = true.into();
    assert_eq!(counts(&[alerts]), ["Alertmanager alerts 2/3"]);

    let (mut plan, mut upgraded) = (fixture("Plan"), node("d", "other"));
    plan["status"] = json!({"latestHash": "f00"});
    upgraded["metadata"]["labels"]["plan.upgrade.cattle.io/os"] = "f00".into();
    assert_eq!(
        counts(&[plan, node("c", "other"), upgraded]),
        ["Plan os 2/3"]
    );
}

#[test]
fn a_prometheus_finds_the_claims_that_it_has() {
    let mut prometheus = fixture("Prometheus");
    prometheus["spec"]["storage"] =
        json!({"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}});
    let name = "prometheus-metrics-db-prometheus-metrics-shard-1-0";
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "creationTimestamp": "2026-01-01T00:00:00Z"}, "spec": {"volumeName": "disk"}, "status": {"phase": "Bound"}});
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["gone"]}]});
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": {"claimRef": {"namespace": "default", "name": name}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}});
    assert_eq!(
        counts(&[prometheus, claim, volume]),
        ["Prometheus metrics 2/2", "Prometheus metrics/shard-1 1/2"]
    );
}

#[test]
fn a_sidecar_is_unchecked_only_where_room_is_tight() {
    let mut service = fixture("Service");
    for (cpu, expected) in [("100m", false), ("3900m", true)] {
        service["spec"]["template"]["spec"]["containers"][0]["resources"] =
            json!({"requests": {"cpu": cpu}});
        let (code, stdout, _) = run("explain ksvc/thumbnails", &[service.clone()]);
        assert_eq!(
            (code, stdout.contains("queue-proxy")),
            (0, expected),
            "{stdout}"
        );
    }
}

#[test]
fn a_rollout_may_take_a_deployments_template() {
    let mut rollout = fixture("Rollout");
    let template = rollout["spec"]["template"].take();
    rollout["spec"]["workloadRef"] = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "old", "scaleDown": "onsuccess"});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "old"}, "spec": {"template": template}});
    assert_eq!(
        counts(&[rollout.clone(), deployment]),
        ["Deployment old 0/0", "Rollout shop 3/3"]
    );
    let (_, _, stderr) = run("simulate", &[rollout]);
    assert!(
        stderr.contains("Rollout default/shop") && stderr.contains("Deployment old"),
        "{stderr}"
    );
}

#[test]
fn what_an_operator_has_made_is_counted_once() {
    let prometheus =
        json!({"app.kubernetes.io/name": "prometheus", "app.kubernetes.io/instance": "metrics"});
    let rollout = json!({"app": "shop", "rollouts-pod-template-hash": "5d"});
    let knative = json!({"serving.knative.dev/service": "thumbnails"});
    let postgres = json!({"cnpg.io/cluster": "orders", "cnpg.io/podRole": "instance"});
    let job = json!({"jobset.sigs.k8s.io/jobset-name": "train", "jobset.sigs.k8s.io/replicatedjob-name": "steps"});
    let set = ("StatefulSet", "prometheus-metrics");
    for (kind, changes, labels, owner, children) in [
        (
            "Prometheus",
            json!({"shards": 1}),
            &prometheus,
            set,
            vec![child(
                set.0,
                set.1,
                2,
                &prometheus,
                ("Prometheus", "metrics"),
            )],
        ),
        (
            "Rollout",
            json!({"replicas": 2}),
            &rollout,
            ("ReplicaSet", "shop-5d"),
            vec![child(
                "ReplicaSet",
                "shop-5d",
                2,
                &rollout,
                ("Rollout", "shop"),
            )],
        ),
        (
            "Service",
            json!({}),
            &knative,
            ("ReplicaSet", "t-1-5d"),
            vec![
                child("Deployment", "t-1", 2, &knative, ("Revision", "t")),
                child("ReplicaSet", "t-1-5d", 2, &knative, ("Deployment", "t-1")),
            ],
        ),
        (
            "Cluster",
            json!({"affinity": {"tolerations": large_spec()["tolerations"]}}),
            &postgres,
            ("Cluster", "orders"),
            vec![],
        ),
        (
            "CloneSet",
            json!({"replicas": 2}),
            &json!({}),
            ("CloneSet", "clones"),
            vec![],
        ),
        (
            "JobSet",
            json!({"replicatedJobs": [{"name": "steps", "template": {"spec": {"parallelism": 2, "template": {"spec": large_spec()}}}}]}),
            &job,
            ("Job", "train-steps-0"),
            vec![child("Job", "train-steps-0", 2, &job, ("JobSet", "train"))],
        ),
    ] {
        let mut object = fixture(kind);
        (object["spec"].as_object_mut().unwrap()).extend(changes.as_object().unwrap().clone());
        let pods = [(0, "a"), (1, "b")]
            .map(|(n, node)| pod(&format!("{}-{n}", owner.1), node, labels, Some(owner)));
        for children in [&children[..], &[]] {
            let with = |object: Value| [&[object], children, &pods].concat();
            let found = counts(&with(object.clone()));
            assert!(
                found.len() == 1 && found[0].starts_with(kind) && found[0].ends_with(" 2/2"),
                "{found:?}"
            );
            let target = format!(
                "explain {kind}/{} -o json",
                object["metadata"]["name"].as_str().unwrap()
            );
            let (code, explained, _) = run(&target, &with(object.clone()));
            assert!(
                code == 0 && explained.contains("is bound to a and b"),
                "{explained}"
            );

            let edited = serde_json::from_str(&object.to_string().replace("reserved", "other"));
            assert_eq!(
                run("simulate", &with(edited.unwrap())).0,
                1,
                "{kind} without its toleration"
            );
        }
    }
}

#[test]
fn a_ray_job_speaks_for_its_cluster() {
    let (mut job, mut cluster) = (fixture("RayJob"), fixture("RayCluster"));
    job["spec"] = json!({"submissionMode": "HTTPMode", "rayClusterSpec": cluster["spec"]});
    job["status"] = json!({"rayClusterName": "tune"});
    cluster["metadata"] = metadata("tune", &json!({}), Some(("RayJob", "batch")));
    cluster["spec"]["workerGroupSpecs"][0]["replicas"] = 1.into();
    assert_eq!(
        counts(&[job, cluster]),
        ["RayJob batch/head 1/1", "RayJob batch/wide 2/2"]
    );
}

#[test]
fn any_other_object_with_pods_gets_one_warning() {
    let object = |version: &str, kind: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "x", "namespace": "lab"}, "spec": spec});
    let mut revision = object("serving.knative.dev/v1", "Revision", large_spec());
    revision["metadata"] = metadata("x", &json!({}), Some(("Configuration", "x")));
    for (object, expected) in [
        (
            object(
                "example.com/v1",
                "Cache",
                json!({"a": large_spec(), "b": [large_spec()]}),
            ),
            1,
        ),
        (
            object(
                "example.com/v1",
                "Runner",
                json!({"pod": {"containers": [{"image": "i"}]}}),
            ),
            1,
        ),
        (
            object(
                "sparkoperator.k8s.io/v1beta2",
                "SparkApplication",
                json!({"driver": {}}),
            ),
            1,
        ),
        (
            object(
                "example.com/v1",
                "Policy",
                json!({"tolerations": [], "containers": ["a"]}),
            ),
            0,
        ),
        (object("node.k8s.io/v1", "RuntimeClass", large_spec()), 0),
        (revision, 0),
    ] {
        let named = format!("{} lab/x", object["kind"].as_str().unwrap());
        for command in ["simulate", "explain nodes"] {
            let (_, _, stderr) = run(command, std::slice::from_ref(&object));
            let is_it = |line: &&str| {
                ["warning", "input.json", &named]
                    .iter()
                    .all(|part| line.contains(part))
            };
            assert_eq!(
                (stderr.lines().count(), stderr.lines().filter(is_it).count()),
                (expected, expected),
                "{stderr}"
            );
        }
    }
}

#[test]
fn a_cluster_is_not_asked_for_an_operators_object() {
    let sandbox = Sandbox::default();
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
    let output = command
        .args(["explain", "prometheus/main"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("read only from files"));
}
