//! Predictions on a running cluster: what is listed there, what Kubernetes records, and dumps.

use serde_json::{Value, json};
use taintgate_testkit::{User, eventually, kubelet};

use crate::bed::*;

const SECRET: &str = "hunter2";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

fn deployment(name: &str, replicas: usize, mut spec: Value) -> Value {
    let resources = json!({"requests": {"cpu": "10m"}});
    spec["containers"] = json!([{"name": "main", "image": "app", "args": [SECRET], "env": [{"name": "KEY", "value": SECRET}], "resources": resources}]);
    let metadata = json!({"name": name, "labels": {"app": name}, "annotations": {"note": SECRET}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": {"metadata": metadata, "spec": spec}},
    })
}

/// The exit code, stdout and stderr.
fn run(bed: &Bed, user: User, args: &str) -> (i32, String, String) {
    let mut command = bed.plane.sandbox.command(taintgate());
    let output = (command
        .env("KUBECONFIG", bed.plane.kubeconfig(user))
        .args(args.split(' '))
        .output())
    .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

#[test]
fn stuck_workloads_are_explained_alike_from_the_cluster_and_from_its_dump() {
    let mut bed = Bed::new();
    bed.plane.start_scheduler();
    bed.plane.start_controllers(&[
        "deployment-controller",
        "replicaset-controller",
        "resourcequota-controller",
    ]);
    bed.api.create(
        "/api/v1/nodes",
        &kubelet::node("n1", &json!({}), &["team=a:NoSchedule"]),
    );
    let tolerant = || json!({"tolerations": [{"key": "team", "operator": "Exists"}]});
    let with = |field: &str, value: Value| {
        let mut spec = tolerant();
        spec[field] = value;
        spec
    };
    bed.plane
        .kubectl(&["create", "priorityclass", "scarce", "--value=0"]);
    let scope = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["scarce"]}]});
    let quotas = "/api/v1/namespaces/default/resourcequotas";
    bed.api.create(quotas, &json!({"metadata": {"name": "one"}, "spec": {"hard": {"pods": "1"}, "scopeSelector": scope}}));
    eventually("the quota is in force", || {
        bed.api.list(quotas)[0]["status"]["used"]["pods"] == "0"
    });
    for object in [
        deployment("healthy", 2, tolerant()),
        deployment("shut-out", 3, json!({})),
        deployment(
            "diskless",
            1,
            with(
                "volumes",
                json!([{"name": "v", "persistentVolumeClaim": {"claimName": "absent"}}]),
            ),
        ),
        deployment("rationed", 3, with("priorityClassName", "scarce".into())),
        // The model knows nothing of Pod Security.
        deployment("privileged", 1, with("hostPID", true.into())),
    ] {
        if object["metadata"]["name"] == "privileged" {
            bed.plane.kubectl(&[
                "label",
                "namespace",
                "default",
                "pod-security.kubernetes.io/enforce=baseline",
            ]);
            let dry_run = "/api/v1/namespaces/default/pods?dryRun=All";
            eventually("Pod Security is in force", || {
                bed.api
                    .call(
                        "POST",
                        dry_run,
                        &kubelet::pod("p", &json!({}), &json!({"hostPID": true})),
                    )
                    .is_err()
            });
        }
        bed.api.create(DEPLOYMENTS, &object);
    }
    eventually(
        "every pod has been tried, and both failures are recorded",
        || {
            let pods = bed.api.list("/api/v1/pods");
            let failing = bed
                .api
                .list(DEPLOYMENTS)
                .iter()
                .filter(|own| own["status"].to_string().contains("ReplicaFailure"))
                .count();
            pods.len() == 7
                && failing == 2
                && pods
                    .iter()
                    .all(|pod| pod["status"]["conditions"][0]["type"] == "PodScheduled")
        },
    );

    for pod in bed
        .api
        .list("/api/v1/pods?fieldSelector=spec.nodeName%3Dn1")
    {
        bed.api
            .report_ready("default", pod["metadata"]["name"].as_str().unwrap());
    }

    let (code, dump, stderr) = run(&bed, User::Admin, "dump");
    assert_eq!((code, stderr.as_str()), (0, ""));
    assert!(!dump.contains(SECRET));
    bed.plane.sandbox.write("dump.json", dump);
    for (target, code, words) in [
        (
            "deploy/healthy",
            0,
            "2 of 2 replicas: deployment default/healthy runs on n1.",
        ),
        (
            "deploy/shut-out",
            1,
            "0 of 3 replicas: deployment default/shut-out fits none of 1 node. On n1: untolerated taint team=a:NoSchedule.",
        ),
        ("deploy/diskless", 1, "claim absent does not exist"),
        (
            "deploy/rationed",
            1,
            "1 of 3 replicas: the next pod of deployment default/rationed",
        ),
        ("deploy/privileged", 1, "disagree: it recorded FailedCreate"),
    ] {
        for source in ["", " -f dump.json"] {
            let (own, stdout, _) = run(&bed, User::Admin, &format!("explain {target}{source}"));
            assert!(
                own == code && stdout.lines().next().unwrap().contains(words),
                "{target}{source}: {stdout}"
            );
        }
    }
    let json = |args: &str| {
        serde_json::from_str::<Value>(&run(&bed, User::Admin, &format!("{args} -o json")).1)
            .unwrap()
    };
    assert_eq!(json("simulate --live"), json("simulate -f dump.json"));
    let groups = json("explain pods -A")["groups"].take();
    let counts: Vec<_> = groups
        .as_array()
        .unwrap()
        .iter()
        .map(|group| group["count"].as_u64().unwrap())
        .collect();
    assert_eq!(
        (counts, &groups[0]["cause"]),
        (
            vec![3, 2, 1, 1],
            &json!("untolerated taint team=a:NoSchedule")
        )
    );
    assert_eq!(
        groups[1]["workloads"],
        json!([{"kind": "Deployment", "namespace": "default", "name": "rationed", "missing": 2}])
    );
    assert_eq!(
        json("explain pods -l app=diskless")["groups"][0]["recorded"][0]["reason"],
        "Unschedulable"
    );

    // The old pods of a changed template do not count.
    bed.plane.sandbox.write(
        "intolerant.json",
        deployment("healthy", 2, json!({})).to_string(),
    );
    bed.plane.sandbox.write(
        "same.json",
        deployment("healthy", 2, tolerant()).to_string(),
    );
    for (file, placed) in [("intolerant.json", 0), ("same.json", 2)] {
        let workloads = json(&format!("simulate --live -f {file}"))["workloads"].take();
        assert_eq!(
            json!([
                workloads[1]["name"],
                workloads[1]["replicas"],
                workloads[1]["unschedulable"]
            ]),
            json!(["healthy", {"wanted": 2, "placed": placed}, placed == 0])
        );
    }

    // The controller's own account may list no claims, like a reader of an older chart.
    bed.plane.kubectl(&[
        "create",
        "clusterrole",
        "old",
        "--verb=list",
        "--resource=deployments,replicasets",
    ]);
    bed.plane.kubectl(&[
        "create",
        "clusterrolebinding",
        "old",
        "--clusterrole=old",
        "--serviceaccount=taintgate-system:taintgate",
    ]);
    eventually("the missing right is named, and is no failure", || {
        let (code, stdout, _) = run(&bed, User::Controller, "explain deploy/diskless");
        code != 2
            && stdout.contains("this account may not list persistentvolumeclaims (VolumeBinding)")
    });
}

#[test]
fn a_change_is_judged_on_the_cluster_that_it_would_be_applied_to() {
    let mut bed = Bed::new();
    bed.plane.start_scheduler();
    bed.plane
        .start_controllers(&["deployment-controller", "replicaset-controller"]);
    let labels = json!({"karpenter.sh/nodepool": "data"});
    bed.api.create(
        "/api/v1/nodes",
        &kubelet::node("n1", &labels, &["team=a:NoSchedule"]),
    );
    let tolerant = deployment(
        "db",
        2,
        json!({"tolerations": [{"key": "team", "operator": "Exists"}]}),
    );
    bed.api.create(DEPLOYMENTS, &tolerant);
    bed.api
        .create(DEPLOYMENTS, &deployment("old-problem", 1, json!({})));
    eventually("both replicas are bound", || {
        bed.api
            .list("/api/v1/pods?fieldSelector=spec.nodeName%3Dn1")
            .len()
            == 2
    });

    let pool = |taint: &str| json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "data"}, "spec": {"template": {"spec": {"taints": [kubelet::taint(taint)]}}}});
    let as_it_is = pool("team=a:NoSchedule");
    bed.plane
        .sandbox
        .write("old.json", json!([as_it_is, tolerant]).to_string());
    for (new, code, expected) in [
        (
            json!([as_it_is, tolerant]),
            0,
            "does not alter where any pod can run. 1 workload had nowhere to run already.",
        ),
        (json!([as_it_is]), 0, "deployment default/db is removed"),
        (
            json!([as_it_is, deployment("db", 2, json!({}))]),
            1,
            "deployment default/db has nowhere to run; loses n1 and pool/data",
        ),
        (
            json!([pool("squad=a:NoSchedule"), tolerant]),
            1,
            "loses n1 and pool/data; goes from 2 of 2 to 0 of 2 replicas",
        ),
        (
            json!([tolerant]),
            1,
            "loses n1 and pool/data; goes from 2 of 2 to 0 of 2 replicas",
        ),
    ] {
        bed.plane.sandbox.write("new.json", new.to_string());
        let (actual, stdout, stderr) = run(
            &bed,
            User::Admin,
            "simulate --live -f new.json --base old.json",
        );
        assert!(
            actual == code && stdout.contains(expected),
            "{new}\n{stdout}{stderr}"
        );
    }
}
