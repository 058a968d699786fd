//! `explain`, `status` and `simulate` on files.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::fs;

use serde_json::{Value, json};
use taintgate_testkit::{Sandbox, kubelet, repository};

/// Runs on `input`, or without any on the sample. Returns the exit code, stdout and stderr.
fn run(args: &str, input: Option<&[Value]>) -> (i32, String, String) {
    let sandbox = Sandbox::default();
    let file = input.map_or(repository().join("docs/sample"), |items| {
        sandbox.write("input.json", json!(items).to_string())
    });
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
    taintgate_testkit::run(command.args(args.split(' ')).arg("-f").arg(file))
}

fn report(args: &str, input: &[Value]) -> Value {
    let (_, stdout, stderr) = run(&format!("{args} -o json"), Some(input));
    let report: Value = serde_json::from_str(&stdout).expect(&stderr);
    assert_eq!(report["version"], 1);
    report
}

fn node(name: &str, taints: &[&str]) -> Value {
    kubelet::node(name, &json!({}), taints)
}

fn pod(spec: Value) -> Value {
    kubelet::pod("p", &json!({}), &spec)
}

fn agent(name: &str, keys: &[&str]) -> Value {
    let tolerations: Vec<_> = keys
        .iter()
        .map(|key| json!({"key": key, "operator": "Exists"}))
        .collect();
    kubelet::daemon_set(name, &json!({"tolerations": tolerations}))
}

fn gate(key: &str, requirement: Value) -> Value {
    let spec = json!({"taint": {"key": key}, "requires": [requirement]});
    json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": key}, "spec": spec})
}

fn needs(name: &str) -> Value {
    json!({"daemonSet": {"namespace": "default", "name": name}})
}

fn karpenter(spec: Value) -> Value {
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "k"}, "spec": {"template": {"spec": spec}}})
}

/// Each `$ taintgate … -f docs/sample` in the manual is followed by what it prints, or the start of that.
#[test]
fn the_manuals_transcripts_are_true() {
    let pages = ["README.md", "docs/explain.md"]
        .map(|page| fs::read_to_string(repository().join(page)).unwrap())
        .concat();
    let transcripts: Vec<_> = pages
        .split("\n$ taintgate ")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(transcripts.len() >= 3);
    let sandbox = Sandbox::default();
    for transcript in transcripts {
        let (command, shown) = transcript.split_once('\n').unwrap();
        let mut taintgate = sandbox.command(env!("CARGO_BIN_EXE_taintgate"));
        taintgate.current_dir(repository()).args(command.split(' '));
        let (_, printed, _) = taintgate_testkit::run(&mut taintgate);
        let mut rest = printed.as_str();
        for part in shown.split("…\n") {
            rest = rest
                .split_once(part)
                .unwrap_or_else(|| panic!("{command} prints:\n{printed}"))
                .1;
        }
    }
}

#[test]
fn every_key_of_a_report_is_in_the_manual() {
    let manual = fs::read_to_string(repository().join("docs/explain.md")).unwrap();
    for (command, row) in [
        ("explain job/training", "| `explain` of a pod"),
        ("explain node/gpu-1", "| `explain` of nodes"),
        ("explain pods", "| `explain pods` |"),
        ("status", "| `status` |"),
        ("simulate", "| `simulate` |"),
    ] {
        let row = manual.lines().rfind(|line| line.starts_with(row)).unwrap();
        let words: Vec<&str> = row.split(|c: char| !c.is_alphabetic()).collect();
        let (_, stdout, stderr) = run(&format!("{command} -o json"), None);
        let report: Value = serde_json::from_str(&stdout).expect(&stderr);
        for key in report.as_object().unwrap().keys() {
            let listed = key == "version" || words.contains(&key.as_str());
            assert!(listed, "docs/explain.md lacks {key} of {command}");
        }
    }
}

#[test]
fn every_failing_filter_is_listed_and_the_fix_works_when_pasted() {
    let big = json!([{"name": "c", "image": "i", "resources": {"limits": {"cpu": 9}}}]);
    let nodes = [
        node("n1", &["a=no:NoSchedule", "b:NoExecute"]),
        node("n2", &["c:NoSchedule", "d:NoSchedule", "e:NoSchedule"]),
    ];
    let refused = report(
        "explain pod/p",
        &[&nodes[..], &[pod(json!({"containers": big}))]].concat(),
    );
    let last = json!({"filter": "NodeResourcesFit", "message": "insufficient cpu: the pod requests 9", "nodes": ["n1", "n2"]});
    assert_eq!(
        (
            refused["rejected"].as_array().unwrap().len(),
            &refused["rejected"][5]
        ),
        (6, &last)
    );

    let fix =
        report("explain pod/p", &[&nodes[..], &[pod(json!({}))]].concat())["fix"]["yaml"].take();
    let fixed = pod(serde_saphyr::from_str(fix.as_str().unwrap()).unwrap());
    assert_eq!(
        report("explain pod/p", &[&nodes[..], &[fixed]].concat())["feasible"],
        json!(["n1"])
    );
}

#[test]
fn a_taint_that_will_pass_is_not_to_be_tolerated_except_by_the_agent() {
    let (code, text, _) = run(
        "explain pod/p",
        Some(&[
            node("n1", &["node.kubernetes.io/disk-pressure:NoSchedule"]),
            pod(json!({})),
        ]),
    );
    assert!(
        code == 1
            && text.contains("DiskPressure is True")
            && text.contains("Do not tolerate")
            && !text.contains("tolerations:"),
        "{text}"
    );

    let input = [
        node("n1", &["t=1:NoSchedule"]),
        gate("t", needs("a")),
        agent("a", &[]),
        pod(json!({})),
    ];
    assert_eq!(report("explain pod/p", &input)["fix"]["yaml"], Value::Null);
    assert_eq!(
        report("explain ds/a", &input)["fix"]["yaml"],
        "tolerations:\n- key: \"t\"\n  operator: Exists\n  effect: NoSchedule\n"
    );
}

#[test]
fn what_is_not_modelled_is_listed_and_removes_no_node() {
    let no_size = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}});
    let avoid_red = json!([{"labelSelector": {}, "namespaceSelector": {"matchLabels": {"team": "red"}}, "topologyKey": "kubernetes.io/hostname"}]);
    let resident = kubelet::pod("resident", &json!({}), &json!({"nodeName": "n1"}));
    for (node, spec, plugin) in [
        (no_size, json!({}), "NodeResourcesFit"),
        (
            node("n1", &[]),
            json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}),
            "VolumeBinding",
        ),
        (
            node("n1", &[]),
            json!({"resourceClaims": [{"name": "gpu"}]}),
            "DynamicResources",
        ),
        (
            node("n1", &[]),
            json!({"schedulerName": "volcano"}),
            "SchedulerName",
        ),
        (
            node("n1", &[]),
            json!({"schedulingGates": [{"name": "quota"}]}),
            "SchedulingGates",
        ),
        (
            node("n1", &[]),
            json!({"runtimeClassName": "absent"}),
            "RuntimeClass",
        ),
        (
            node("n1", &[]),
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": avoid_red}}}),
            "InterPodAffinity",
        ),
    ] {
        let report = report("explain pod/p", &[node, resident.clone(), pod(spec)]);
        assert_eq!(report["feasible"], json!(["n1"]), "{plugin}");
        assert!(
            report["unchecked"]
                .as_array()
                .unwrap()
                .contains(&json!(plugin)),
            "{report}"
        );
    }
}

#[test]
fn comparison_operators_match_only_behind_their_flag() {
    let input = [
        node("n1", &["sla=950:NoSchedule"]),
        pod(json!({"tolerations": [{"key": "sla", "operator": "Gt", "value": "900"}]})),
    ];
    let (code, text, _) = run("explain pod/p", Some(&input));
    assert!(
        code == 1 && text.contains("pass --comparison-operators"),
        "{text}"
    );
    assert_eq!(
        report("explain pod/p --comparison-operators", &input)["feasible"],
        json!(["n1"])
    );
}

#[test]
fn every_workload_kind_is_placed_and_owned_ones_are_left_to_their_owners() {
    let template = json!({"spec": {"tolerations": [{"key": "a", "operator": "Exists"}]}});
    let object = |version: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let kinds = [
        ("apps/v1", "Deployment"),
        ("apps/v1", "ReplicaSet"),
        ("apps/v1", "StatefulSet"),
        ("apps/v1", "DaemonSet"),
        ("batch/v1", "Job"),
        ("v1", "ReplicationController"),
    ];
    let mut input = kinds
        .map(|(version, kind)| object(version, kind, "w", json!({"template": template})))
        .to_vec();
    let mut owned = object("apps/v1", "ReplicaSet", "owned", json!({"template": {}}));
    owned["metadata"]["ownerReferences"] = json!([{"kind": "Deployment", "name": "w"}]);
    input.extend([
        object(
            "batch/v1",
            "CronJob",
            "w",
            json!({"jobTemplate": {"spec": {"template": template}}}),
        ),
        object("batch.volcano.sh/v1alpha1", "Job", "unknown", json!({})),
        pod(template["spec"].clone()),
        node("n1", &["a:NoSchedule"]),
        owned,
    ]);
    let workloads = report("simulate", &input)["workloads"].take();
    assert_eq!(workloads.as_array().unwrap().len(), 8);
    assert!(
        workloads
            .as_array()
            .unwrap()
            .iter()
            .all(|workload| workload["feasible"] == json!(["n1"]))
    );
}

#[test]
fn gates_are_played_forward() {
    let by_pod =
        json!({"pod": {"namespace": "default", "selector": {"matchLabels": {"app": "b"}}}});
    let mut times_out = gate("u", needs("absent"));
    times_out["spec"]["timeout"] = json!({"after": "10m", "action": "Release"});
    for (u, b_tolerates, outcomes, code) in [
        (
            gate("u", needs("b")),
            &["t", "u"][..],
            ["Opens", "Opens"],
            0,
        ),
        (gate("u", needs("b")), &["u"], ["Deadlock", "Deadlock"], 1),
        (
            gate("u", by_pod.clone()),
            &["t", "u"],
            ["Opens", "Opens"],
            0,
        ),
        (gate("u", by_pod), &["u"], ["Deadlock", "Deadlock"], 1),
        (
            gate("u", json!({"allDaemonSets": {}})),
            &["u"],
            ["Deadlock", "Deadlock"],
            1,
        ),
        (
            gate("u", json!({"label": {"key": "absent"}})),
            &["t", "u"],
            ["Held", "Held"],
            1,
        ),
        (times_out, &["t", "u"], ["Opens", "Opens"], 0),
    ] {
        let nodes = [
            node("n1", &["t:NoSchedule", "u:NoSchedule"]),
            node("n2", &["node.kubernetes.io/unreachable:NoSchedule"]),
        ];
        let input = [
            &nodes[..],
            &[
                gate("t", needs("a")),
                u,
                agent("a", &["t"]),
                agent("b", b_tolerates),
                pod(json!({})),
            ],
        ]
        .concat();
        let gates = report("simulate", &input)["gates"].take();
        assert_eq!(
            json!([gates[0]["outcome"], gates[1]["outcome"], gates[2]]),
            json!([outcomes[0], outcomes[1], null]),
            "{gates}"
        );
        assert_eq!(run("simulate", Some(&input)).0, code);
    }
}

#[test]
fn a_deadlock_is_shown_with_its_cycle() {
    let input = [
        node("n1", &["t:NoSchedule", "u:NoSchedule"]),
        gate("t", needs("a")),
        gate("u", needs("b")),
        agent("a", &["t"]),
        agent("b", &["u"]),
    ];
    for command in ["simulate", "status", "explain node/n1"] {
        let (code, text, _) = run(command, Some(&input));
        assert_eq!(code, 1);
        assert!(text.contains("gate t waits, but DaemonSet default/a does not tolerate u:NoSchedule, which gate u lifts"), "{text}");
        assert!(text.contains("gate u waits, but DaemonSet default/b does not tolerate t:NoSchedule, which gate t lifts"), "{text}");
    }
}

#[test]
fn a_pool_stands_for_its_future_nodes() {
    let pool = karpenter(
        json!({"requirements": [{"key": "size", "operator": "In", "values": ["2", "8"]}, {"key": "kubernetes.io/arch", "operator": "NotIn", "values": ["arm64"]}]}),
    );
    let eksctl = json!({
        "apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "metadata": {"name": "c"},
        "managedNodeGroups": [{"name": "managed", "labels": {"size": "2"}}],
        "nodeGroups": [{"name": "own", "taints": {"a": "1:NoSchedule", "b": "PreferNoSchedule"}}],
    });
    for (spec, feasible, certain) in [
        (
            json!({"tolerations": [{"key": "a", "value": "1"}]}),
            json!(["pool/k", "pool/managed", "pool/own"]),
            true,
        ),
        (
            json!({"nodeSelector": {"size": "8"}}),
            json!(["pool/k"]),
            true,
        ),
        (json!({"nodeSelector": {"size": "4"}}), json!([]), true),
        (
            json!({"nodeSelector": {"eks.amazonaws.com/nodegroup": "managed"}}),
            json!(["pool/managed"]),
            true,
        ),
        (
            json!({"nodeSelector": {"kubernetes.io/arch": "arm64"}}),
            json!(["pool/managed"]),
            false,
        ),
    ] {
        let placed = report(
            "simulate",
            &[pool.clone(), eksctl.clone(), pod(spec.clone())],
        )["workloads"][0]
            .take();
        assert_eq!(
            (
                &placed["feasible"],
                !placed["unchecked"].to_string().contains("NodeAffinity")
            ),
            (&feasible, certain),
            "{spec}"
        );
    }

    let starting = karpenter(json!({"startupTaints": [{"key": "gpu", "effect": "NoSchedule"}]}));
    let (code, text, _) = run("simulate", Some(&[starting.clone(), pod(json!({}))]));
    assert!(
        code == 1 && text.contains("no gate lifts gpu:NoSchedule, so it stays on pool/k"),
        "{text}"
    );
    let gated = [
        starting,
        pod(json!({})),
        gate("gpu", json!({"resource": {"name": "nvidia.com/gpu"}})),
    ];
    assert_eq!(
        report("explain pod/p", &gated)["feasible"],
        json!(["pool/k"])
    );
    assert_eq!(
        report("simulate", &gated)["gates"][0]["reasons"],
        json!(["assuming that its nodes report nvidia.com/gpu as required"])
    );
}

#[test]
fn mistakes_exit_2_with_one_line() {
    for (args, expected) in [
        ("explain pod/absent", "there is no pod \"absent\""),
        (
            "explain ds/mesh-agent -n other",
            "pass -n with one of: kube-system",
        ),
        ("explain service/web", "cannot explain \"service\""),
        ("explain node/absent", "there is no node"),
        (
            "simulate --taint absent a:NoSchedule",
            "there is no node \"absent\"",
        ),
        (
            "simulate --taint gpu-1 a:Never",
            "invalid taint effect: Never",
        ),
        (
            "simulate --taint gpu-1 a-",
            "on gpu-1: taint \"a\" not found",
        ),
        ("status -f absent.yaml", "absent.yaml: No such file"),
    ] {
        let (code, stdout, stderr) = run(args, None);
        assert!(
            (code, stdout.len(), stderr.lines().count()) == (2, 0, 1) && stderr.contains(expected),
            "{args}: {stderr}"
        );
    }
}

#[test]
fn users_text_stays_text_in_a_terminal() {
    let evil = "x\u{1b}[2J\r\ty";
    let mut victim = pod(json!({"nodeName": evil}));
    victim["metadata"]["namespace"] = evil.into();
    let input = [
        node(evil, &[&format!("{evil}-not-ready:NoExecute")]),
        victim,
        agent("a", &[]),
    ];
    for command in [
        "simulate",
        "status",
        "explain nodes",
        "explain ds/a",
        "explain pod/p",
    ] {
        let (_, text, _) = run(command, Some(&input));
        assert!(
            text.contains("x\\u{1b}[2J\\r\\ty") && !text.contains(['\u{1b}', '\r', '\t']),
            "{text}"
        );
    }
}

#[test]
fn a_template_gets_its_controllers_labels() {
    let term = |selector: Value, keys: &[&str]| {
        let term = json!({"labelSelector": {"matchLabels": selector}, "matchLabelKeys": keys, "topologyKey": "kubernetes.io/hostname"});
        json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]})
    };
    let old = kubelet::pod(
        "old",
        &json!({"app": "w", "pod-template-hash": "1"}),
        &json!({"nodeName": "n1"}),
    );
    let mut rollout = kubelet::daemon_set(
        "w",
        &json!({"affinity": {"podAntiAffinity": term(json!({"app": "w"}), &["pod-template-hash"])}}),
    );
    rollout["kind"] = "Deployment".into();
    let mut job = kubelet::daemon_set(
        "j",
        &json!({"affinity": {"podAffinity": term(json!({"job-name": "j"}), &[])}}),
    );
    (job["apiVersion"], job["kind"]) = ("batch/v1".into(), "Job".into());
    let placed = report("simulate", &[node("n1", &[]), old, rollout, job])["workloads"].take();
    assert_eq!(
        json!([placed[0]["feasible"], placed[1]["feasible"]]),
        json!([["n1"], ["n1"]])
    );
    assert_eq!(
        placed[1]["unchecked"],
        json!(["InterPodAffinity", "PodTopologySpread"])
    );
}

#[test]
fn objects_with_one_generate_name_stay_apart() {
    let mut generated = pod(json!({}));
    generated["metadata"] = json!({"generateName": "m-"});
    let placed = report("simulate", &[generated.clone(), generated])["workloads"].take();
    assert_eq!(
        json!([placed[0]["name"], placed[1]["name"]]),
        json!(["m-", "m-2"])
    );
}

#[test]
fn what_needs_no_new_pod_is_no_finding_to_either_command() {
    let mut kept = pod(json!({"nodeName": "n1"}));
    kept["metadata"]["ownerReferences"] =
        json!([{"kind": "DaemonSet", "name": "kept", "uid": "default/kept"}]);
    let mut mirror = kubelet::pod("static", &json!({}), &json!({"nodeName": "n2"}));
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    let elsewhere = kubelet::daemon_set("elsewhere", &json!({"nodeSelector": {"os": "windows"}}));
    let input = [
        node("n1", &["k:NoSchedule"]),
        node("n2", &["k:NoExecute"]),
        agent("kept", &[]),
        kept,
        mirror,
        elsewhere,
    ];
    for command in [
        "simulate",
        "explain ds/kept",
        "explain ds/elsewhere",
        "explain pod/static",
    ] {
        assert_eq!(run(command, Some(&input)).0, 0, "{command}");
    }
    assert!(
        run("explain pod/static", Some(&input))
            .1
            .contains("evicts only its mirror pod at once")
    );
}

#[test]
fn the_page_groups_nodes_that_differ_only_in_values_once_there_are_many() {
    let nodes = (0..300).map(|n| {
        kubelet::node(
            &format!("n{n}"),
            &json!({"team": n.to_string()}),
            &[&format!("team={n}:NoSchedule")],
        )
    });
    let agents = (0..300).map(|n| {
        let spec = json!({"nodeSelector": {"team": n.to_string()}, "tolerations": [{"key": "team", "value": n.to_string()}]});
        kubelet::daemon_set(&format!("d{n}"), &spec)
    });
    let (_, page, _) = run(
        "simulate -o html",
        Some(&nodes.chain(agents).collect::<Vec<_>>()),
    );
    assert_eq!(
        (
            page.matches("data-nodes=").count(),
            page.matches(">1 of 300<").count()
        ),
        (1, 300)
    );
    assert!(page.contains("May run on </strong>n299<"));
}
