//! `taint` beside the real kubectl; its preview and its drain; and `release`.

use std::process::{Command, Output};

use serde_json::{Value, json};
use taintgate_testkit::{Fault, User, binary, eventually, kubelet};

use crate::bed::*;

const DEFAULT_PODS: &str = "/api/v1/namespaces/default/pods";

fn command(bed: &Bed, args: &str) -> Command {
    let mut command = bed.plane.sandbox.command(taintgate());
    command
        .env("KUBECONFIG", bed.plane.kubeconfig(User::Admin))
        .env("PATH", binary("kubectl").parent().unwrap());
    command.args(args.split_whitespace());
    command
}

fn parts(output: Output) -> (i32, String, String) {
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn run(bed: &Bed, args: &str) -> (i32, String, String) {
    parts(command(bed, args).output().unwrap())
}

#[test]
fn taint_says_and_does_what_kubectl_does() {
    let bed = Bed::new();
    let old = json!([
        {"key": "a", "value": "1", "effect": "NoSchedule"},
        {"key": "b", "effect": "NoExecute", "timeAdded": "2020-01-01T00:00:00Z"},
        {"key": "a", "effect": "NoExecute"},
    ]);
    bed.api.create(
        "/api/v1/nodes",
        &kubelet::node("n1", &json!({"pool": "x"}), &[]),
    );
    bed.api.join("n2", &[]);
    let long = "x".repeat(64);
    let cases = format!(
        "nodes n1 c=1:NoSchedule d:NoExecute; no n1 n2 c=:PreferNoSchedule; Node n1 a-; node n1 a=other:NoSchedule-; node n1 c:NoSchedule b-; \
         node n1 b=2:NoExecute --overwrite; node n1 c:NoSchedule --overwrite=true; node n1 a=1:NoSchedule b:NoExecute; node n1 n2 a-; \
         node n1 z- y:NoSchedule-; node n1 a- a-; nodes --all c:NoSchedule; nodes --all z-; nodes -l pool=x c:NoSchedule; nodes n2 -l pool=x c:NoSchedule; \
         nodes -l pool=none c:NoSchedule; node absent c:NoSchedule; node absent n2 c:NoSchedule; node n1 c:NoSchedule --dry-run=client; \
         node n1 c:NoSchedule --dry-run=server; node n1 n2 c:NoSchedule -o name; node n1 c:NoSchedule -o jsonpath={{.spec.taints[*].key}}; \
         node n1 c:NoSchedule --template={{{{.metadata.name}}}}; node n1 c:NoSchedule --validate=false --field-manager=me -n other; \
         ; node; node n1; node n1 c; c:NoSchedule; node c:NoSchedule; node n1 c:NoSchedule n2; pods p c:NoSchedule; nodes --all -l a=b c:NoSchedule; \
         node n1 c=1; node n1 c=1-; node n1 c:; node n1 c:-; node n1 c:noschedule; node n1 c=1=2:NoSchedule; node n1 c:NoSchedule,d:NoSchedule; \
         node n1 c=1:NoSchedule c=2:NoSchedule; node n1 c:NoSchedule c-; node n1 c:NoSchedule c:NoSchedule-; node n1 c=_:NoSchedule; \
         node n1 c={long}:NoSchedule; node n1 {long}:NoSchedule; node n1 _c:NoSchedule; node n1 A.b/c:NoSchedule; node n1 /c:NoSchedule; \
         node n1 a/b/c:NoSchedule; node n1 a/:NoSchedule; node n1 :NoSchedule"
    );
    let mut differences = Vec::new();
    for case in cases.split(';') {
        let outcome = |run: &dyn Fn() -> Output| {
            bed.api
                .patch("/api/v1/nodes/n1", &json!({"spec": {"taints": old}}));
            bed.api.set_taints("n2", &[]);
            let (code, stdout, stderr) = parts(run());
            (
                code,
                stdout,
                stderr.replace("'taintgate taint", "'kubectl taint"),
                ["n1", "n2"].map(|node| bed.api.node(node)["spec"].take()),
            )
        };
        let line = format!("taint {case}");
        let theirs = outcome(&|| {
            bed.plane
                .try_kubectl(&line.split_whitespace().collect::<Vec<_>>())
        });
        let ours = outcome(&|| command(&bed, &line).output().unwrap());
        differences.extend(
            (ours != theirs).then(|| format!("{line}\n  ours   {ours:?}\n  theirs {theirs:?}")),
        );
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    // These say the same in their own words, or hold a time or a version.
    for case in [
        "node n1 c:NoSchedule --bogus",
        "node n1 c:NoSchedule -o wide",
        "bogus n1 c:NoSchedule",
    ] {
        assert_eq!(run(&bed, &format!("taint {case}")).0, 1, "{case}");
    }
    for format in ["json", "yaml"] {
        let line = format!("taint node n1 c:NoSchedule --dry-run=server -o {format}");
        let parse = |text: &str| serde_saphyr::from_str::<Value>(text).unwrap();
        assert_eq!(
            parse(&run(&bed, &line).1),
            parse(&bed.plane.kubectl(&line.split(' ').collect::<Vec<_>>()))
        );
    }
}

#[test]
fn taint_loses_no_other_writers_taint() {
    let bed = Bed::new();
    bed.api.join("n1", &["x:NoSchedule"]);
    bed.plane.kubectl(&[
        "create",
        "clusterrolebinding",
        "all",
        "--clusterrole=cluster-admin",
        "--serviceaccount=taintgate-system:taintgate",
    ]);
    bed.proxy.fail_node_writes(Fault::Delay);
    let mut process = bed.plane.sandbox.spawn(
        command(&bed, "taint node n1 mine:NoSchedule").env("KUBECONFIG", &bed.proxy.kubeconfig),
    );
    eventually("our write is on its way", || bed.proxy.node_writes() == 1);
    bed.api.set_taints("n1", &["y:NoSchedule"]);
    bed.proxy.heal();
    eventually("it ends", || {
        process.exit_status().is_some_and(|status| status.success())
    });
    assert_eq!(bed.api.taints("n1"), ["mine:NoSchedule", "y:NoSchedule"]);
}

/// Two Ready pods of a ReplicaSet on n1, under a budget that allows one to go, and a spare node.
fn web_under_a_budget() -> Bed {
    let mut bed = Bed::new();
    bed.api.join("n1", &[]);
    bed.plane.start_scheduler();
    bed.plane.start_controllers(&[
        "replicaset-controller",
        "disruption-controller",
        "daemonset-controller",
    ]);
    let mut set = kubelet::daemon_set("web", &json!({}));
    (set["kind"], set["spec"]["replicas"]) = ("ReplicaSet".into(), 2.into());
    bed.api
        .create("/apis/apps/v1/namespaces/default/replicasets", &set);
    bed.plane.kubectl(&[
        "create",
        "pdb",
        "web",
        "--selector=app=web",
        "--min-available=1",
    ]);
    eventually("both are bound", || pods_on(&bed, "n1").len() == 2);
    pods_on(&bed, "n1")
        .iter()
        .for_each(|(name, _)| bed.api.report_ready("default", name));
    let budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web";
    eventually("the budget allows one", || {
        bed.api.get(budget)["status"]["disruptionsAllowed"] == 1
    });
    bed.api.join("n2", &[]);
    bed
}

/// Each web pod's name, and whether it is terminating.
fn pods_on(bed: &Bed, node: &str) -> Vec<(String, bool)> {
    let pods = bed.api.list(&format!(
        "{DEFAULT_PODS}?labelSelector=app%3Dweb&fieldSelector=spec.nodeName%3D{node}"
    ));
    pods.iter()
        .map(|pod| {
            (
                pod["metadata"]["name"].as_str().unwrap().into(),
                pod["metadata"]["deletionTimestamp"].is_string(),
            )
        })
        .collect()
}

#[test]
fn a_change_that_evicts_is_previewed_and_needs_a_yes() {
    let bed = web_under_a_budget();
    let timed =
        json!([{"key": "m", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 90}]);
    let spec = json!({"nodeName": "n1", "nodeSelector": {"kubernetes.io/hostname": "n1"}, "tolerations": timed});
    bed.api
        .create(DEFAULT_PODS, &kubelet::pod("pinned", &json!({}), &spec));

    let (code, stdout, stderr) = run(&bed, "taint node n1 m:NoExecute");
    assert_eq!(
        (code, stdout.as_str(), bed.api.taints("n1").len()),
        (1, "", 0)
    );
    for text in [
        "This evicts 3 pods: 1 with no controller to bring them back, 1 with nowhere else to go",
        "after 1m30s",
        "default/web allows 1, and would lose 2 Ready pods",
        "pass --yes",
    ] {
        assert!(stderr.contains(text), "{stderr}");
    }
    let (code, stdout, _) = run(&bed, "taint node n1 m:NoExecute --dry-run --preview json");
    let first = serde_json::from_str::<Value>(&stdout).unwrap()["evictions"][0].take();
    assert_eq!(
        (
            code,
            &first["name"],
            &first["afterSeconds"],
            bed.api.taints("n1").len()
        ),
        (0, &json!("pinned"), &json!(90), 0)
    );

    assert_eq!(
        run(&bed, "taint node n2 m:NoExecute"),
        (0, "node/n2 tainted\n".into(), String::new())
    );
    assert_eq!(
        run(&bed, "taint node n1 m:NoExecute --yes").1,
        "node/n1 tainted\n"
    );
    assert!(
        run(
            &bed,
            "taint node n1 cni.istio.io/not-ready:NoSchedule --istio"
        )
        .2
        .contains("gate istio will remove")
    );
    assert!(
        run(
            &bed,
            "taint node n1 node.kubernetes.io/disk-pressure:NoSchedule"
        )
        .2
        .contains("Kubernetes manages")
    );
}

#[test]
fn a_drain_keeps_to_the_budget_and_carries_on_where_it_stopped() {
    let bed = web_under_a_budget();
    bed.api
        .create(DAEMON_SETS, &kubelet::daemon_set("agent", &json!({})));
    let agent = bed.api.await_pod(NS, "agent", "n1");
    let scratch = json!({"nodeName": "n1", "volumes": [{"name": "v", "emptyDir": {}}]});
    bed.api
        .create(DEFAULT_PODS, &kubelet::pod("loose", &json!({}), &scratch));
    let drain = "taint node n1 m=1:NoExecute --drain --yes";
    assert!(
        run(&bed, drain).2.contains(
            "cannot drain default/loose: no controller would bring them back, and their emptyDir would be lost; pass --force and"
        )
    );
    assert!(
        run(&bed, &format!("{drain} --force"))
            .2
            .contains("pass --delete-emptydir-data")
    );
    assert!(bed.api.taints("n1").is_empty());

    let drain = format!("{drain} --force --delete-emptydir-data");
    let (code, _, stderr) = run(&bed, &format!("{drain} --timeout=4s"));
    assert!(
        code == 1
            && stderr.contains("the drain stopped on node n1")
            && stderr.contains("(waiting for its budget)"),
        "{stderr}"
    );
    assert_eq!(
        pods_on(&bed, "n1")
            .iter()
            .filter(|(_, terminating)| *terminating)
            .count(),
        1
    );
    let mut interrupted = bed.plane.sandbox.spawn(&mut command(&bed, &drain));
    eventually("it has previewed", || {
        interrupted.log().contains("This evicts")
    });
    bed.stays("n1", &["m=1:NoSchedule"]);
    assert_eq!(interrupted.terminate().code(), Some(1));
    assert!(
        interrupted.log().contains("interrupted; the drain stopped"),
        "{}",
        interrupted.log()
    );

    let mut process = bed.plane.sandbox.spawn(&mut command(&bed, &drain));
    bed.api.delete(&format!("{DEFAULT_PODS}/loose"));
    bed.api
        .report_ready("default", &bed.api.await_pod("default", "web", "n2"));
    eventually("the budget lets the second go", || {
        pods_on(&bed, "n1")
            .iter()
            .all(|(_, terminating)| *terminating)
    });
    bed.stays("n1", &["m=1:NoSchedule"]);
    assert!(bed.api.get(&format!("{PODS}/{agent}"))["metadata"]["deletionTimestamp"].is_null());
    pods_on(&bed, "n1")
        .iter()
        .for_each(|(name, _)| bed.api.delete(&format!("{DEFAULT_PODS}/{name}")));
    eventually("it ends", || {
        process.exit_status().is_some_and(|status| status.success())
    });
    assert!(process.log().ends_with("node/n1 tainted\n"));
    assert_eq!(bed.api.taints("n1"), ["m=1:NoExecute", "m=1:NoSchedule"]);
}

#[test]
fn release_opens_on_the_record_but_not_what_another_gate_holds() {
    let other = gate(
        "other",
        json!({"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "shared"}}}),
    );
    let bed = Bed::with_gates([
        gate(
            "g",
            json!({"retaint": {"when": ["Failure"], "after": "0s"}}),
        ),
        other,
    ]);
    for node in ["n1", "n2", "shared"] {
        bed.api.join(node, &["x:NoSchedule", T]);
    }
    for (args, expected) in [
        ("g n1", "pass --yes"),
        ("g", "name the nodes"),
        ("g --selector= --yes", "-l is empty"),
        ("h --all", "the gates are: g, other"),
        ("g n9", "no node"),
        ("istio --all", "pass --istio"),
    ] {
        let (code, _, stderr) = run(&bed, &format!("release {args} --reason=outage"));
        assert!(code == 2 && stderr.contains(expected), "{args}: {stderr}");
    }
    assert_eq!(
        run(&bed, "release g --all --reason=outage --dry-run --yes").1,
        ""
    );
    assert_eq!(bed.api.taints("n1").len(), 2);

    let (code, stdout, _) = run(&bed, "release g n1 --reason=outage --yes");
    assert_eq!(
        (
            code,
            stdout.as_str(),
            bed.api.taints("n1"),
            bed.api.taints("n2").len()
        ),
        (0, "node/n1 released\n", vec!["x:NoSchedule".into()], 2)
    );
    assert_eq!(
        bed.events("n1", "TaintRemoved"),
        ["admin released gate g by hand: outage"]
    );

    let controller = bed.run(&[]);
    let (code, stdout, stderr) = run(&bed, "release g --all --for=1h --reason=outage --yes");
    assert!(
        code == 1
            && stdout.ends_with("node/n2 released\n")
            && stderr.contains("Does not open shared: gate other holds the same taint"),
        "{stderr}"
    );
    bed.api.join("new", &[T]);
    bed.await_taints("new", &[]);
    bed.kubectl_wait("g", "Released");
    assert_eq!(
        controller.metric(r#"taintgate_gate_released{gate="g"}"#),
        Some(1.)
    );
    bed.stays("shared", &["x:NoSchedule", T]);
    bed.stays("n1", &["x:NoSchedule"]);
}

#[test]
fn a_drain_keeps_its_barrier_up_and_evicts_nothing_that_it_did_not_preview() {
    let bed = Bed::new();
    let add = |name: &str, node: &str, toleration: Value| {
        let spec = json!({"nodeName": node, "tolerations": [toleration]});
        bed.api.create(
            DEFAULT_PODS,
            &kubelet::pod(name, &json!({"app": "web"}), &spec),
        );
    };
    bed.api.join("clash", &["m=a:NoExecute"]);
    add("settled", "clash", json!({"key": "m", "value": "a"}));
    let (code, _, stderr) = run(
        &bed,
        "taint node clash m=b:NoExecute --drain --force --timeout=5s",
    );
    assert!(
        code == 1 && stderr.contains("--overwrite is false"),
        "{stderr}"
    );
    assert_eq!(
        (pods_on(&bed, "clash"), bed.api.taints("clash").len()),
        (vec![("settled".into(), false)], 1)
    );

    bed.api.join("n1", &["m:NoSchedule"]);
    let returns = json!({"operator": "Exists", "effect": "NoSchedule"});
    add("first", "n1", returns.clone());
    let mut drain = bed.plane.sandbox.spawn(&mut command(
        &bed,
        "taint node n1 m:NoExecute m:NoSchedule- --drain --force --yes",
    ));
    eventually("the pod is evicted", || {
        pods_on(&bed, "n1") == [("first".into(), true)]
    });
    assert_eq!(bed.api.taints("n1"), ["m:NoSchedule"]);
    add("replacement", "n1", returns);
    bed.api.delete(&format!("{DEFAULT_PODS}/first"));
    eventually("it ends", || {
        drain.exit_status().is_some_and(|status| status.success())
    });
    assert_eq!(bed.api.taints("n1"), ["m:NoExecute"]);
}
