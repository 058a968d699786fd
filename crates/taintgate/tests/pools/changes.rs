//! What `simulate --base` calls a change, and what it calls worse.

use serde_json::{Value, json};
use taintgate_testkit::kubelet;

use crate::support::*;

fn pool(name: &str, taints: &[&str]) -> Value {
    let taints: Vec<_> = taints.iter().map(|own| kubelet::taint(own)).collect();
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": {"template": {"metadata": {"labels": {"pool": name}}, "spec": {"taints": taints}}}})
}

fn sized(replicas: usize, cpu: &str) -> Value {
    let mut workload = deployment(
        "shop",
        "web",
        json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}),
    );
    workload["spec"]["replicas"] = replicas.into();
    workload
}

/// The exit code, and each change as its name, what it gains, what it loses and how it is worse.
fn compare(both: &[Value], old: &[Value], new: &[Value]) -> (i32, Vec<String>) {
    let (old, new) = (json!([both, old].concat()), json!([both, new].concat()));
    let (code, changes) = report(
        "simulate -f new.json --base old.json",
        &[("old.json", &old), ("new.json", &new)],
    );
    assert_eq!(changes["worse"], code == 1, "{changes}");
    (
        code,
        rows(&changes["changes"], &["name", "gained", "lost", "worse"]),
    )
}

#[track_caller]
fn assert_change(both: &[Value], old: Value, new: Value, code: i32, expected: &[&str]) {
    let some = |object: Value| Vec::from_iter(Some(object).filter(|own| !own.is_null()));
    assert_eq!(
        compare(both, &some(old), &some(new)),
        (code, expected.iter().map(ToString::to_string).collect())
    );
}

#[test]
fn only_what_got_worse_exits_1() {
    let (pay, web) = (pool("pay", &[TAINT]), pool("web", &[]));
    let renamed = pool("pay", &["example.com/payments:NoSchedule"]);
    let agent = kubelet::workload("DaemonSet", "logs", "agent", &tolerant());
    let broken = deployment("shop", "broken", json!({"nodeSelector": {"pool": "gone"}}));
    let pinned = deployment(
        "team",
        "api",
        json!({"nodeSelector": {"pool": "pay"}, "tolerations": tolerant()["tolerations"]}),
    );
    let loose = deployment("team", "api", tolerant());

    assert_change(
        &[web.clone(), broken.clone(), agent.clone()],
        pay.clone(),
        pay.clone(),
        0,
        &[],
    );
    assert_change(
        &[web.clone(), broken.clone(), agent.clone()],
        pay.clone(),
        renamed.clone(),
        1,
        &["agent [] [pool/pay] LosesNodes"],
    );
    assert_change(
        &[web.clone(), agent.clone()],
        renamed.clone(),
        pay.clone(),
        0,
        &["agent [pool/pay] [] null"],
    );
    assert_change(
        &[web.clone(), agent],
        pay.clone(),
        Value::Null,
        0,
        &["agent [] [pool/pay] null"],
    );
    assert_change(
        &[web.clone(), loose],
        pay.clone(),
        renamed.clone(),
        0,
        &["api [] [pool/pay] null"],
    );
    assert_change(
        &[web.clone(), pinned.clone()],
        pay.clone(),
        renamed,
        1,
        &["api [] [pool/pay] NowhereToRun"],
    );
    assert_change(
        &[web.clone(), pinned.clone()],
        pay.clone(),
        Value::Null,
        1,
        &["api [] [pool/pay] NowhereToRun"],
    );
    assert_change(
        &[web.clone(), pay],
        pinned,
        Value::Null,
        0,
        &["api [] [pool/pay] null"],
    );
    assert_change(
        &[web],
        Value::Null,
        broken,
        1,
        &["broken [] [] NowhereToRun"],
    );
}

#[test]
fn losing_replicas_is_worse_and_asking_for_too_many_only_if_denied() {
    let nodes = [node("web-1", &[])];
    assert_change(
        &nodes,
        sized(4, "2"),
        sized(4, "4"),
        1,
        &["web [] [] LosesReplicas"],
    );
    assert_change(&nodes, sized(4, "2"), sized(2, "4"), 0, &["web [] [] null"]);
    assert_change(&nodes, sized(4, "2"), sized(9, "2"), 0, &["web [] [] null"]);
    let with_node = |workload| json!([nodes[0], workload]);
    for (old, code) in [(4, 1), (9, 0)] {
        let files: [(_, &dyn ToString); 2] = [
            ("old.json", &with_node(sized(old, "2"))),
            ("new.json", &with_node(sized(9, "2"))),
        ];
        assert_eq!(
            run("simulate -f new.json --base old.json --deny short", &files).0,
            code
        );
    }
}

#[test]
fn an_outsider_that_gains_a_reserved_pool_is_worse_and_a_member_is_not() {
    for (namespace, action, expected) in [
        ("shop", "Audit", "[pay-1] EntersReservedPool"),
        ("shop", "Deny", "[] NowhereToRun"),
        ("team", "Audit", "[pay-1] null"),
        ("kube-system", "Deny", "[pay-1] null"),
    ] {
        let revision = |spec| {
            json!([
                node("pay-1", &[TAINT]),
                node("web-1", &[]),
                deployment(namespace, "app", spec)
            ])
        };
        let files: [(_, &dyn ToString); 3] = [
            ("old.json", &revision(json!({}))),
            ("new.json", &revision(tolerant())),
            ("pools.yaml", &policies(action, false)),
        ];
        let (_, changes) = report(
            "simulate -f new.json -f pools.yaml --base old.json --base pools.yaml",
            &files,
        );
        assert_eq!(
            rows(&changes["changes"], &["gained", "worse"]),
            [expected],
            "{namespace} {action}"
        );
    }
}

#[test]
fn a_new_eviction_or_deadlock_is_worse_and_an_old_one_is_not() {
    let (pod, evicting) = (
        [running("shop", "db", "web-1", json!({}))],
        node("web-1", &["maintenance:NoExecute"]),
    );
    assert_change(&pod, node("web-1", &[]), evicting.clone(), 1, &[]);
    assert_change(&pod, evicting.clone(), evicting, 0, &[]);

    let spec = json!({"taint": {"key": "not-ready"}, "requires": [{"daemonSet": {"namespace": "logs", "name": "agent"}}]});
    let gate = json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": "TaintGate", "metadata": {"name": "logs"}, "spec": spec});
    let both = [
        gate,
        kubelet::workload("DaemonSet", "logs", "agent", &json!({})),
    ];
    let held = node("web-1", &["not-ready:NoSchedule"]);
    assert_eq!(compare(&both, &[], std::slice::from_ref(&held)).0, 1);
    assert_change(&both, held.clone(), held, 0, &[]);
}

#[test]
fn the_pods_of_a_changed_template_do_not_count() {
    let both = [
        node("pay-1", &[TAINT]),
        owned_by(
            "ReplicaSet",
            "api-5d9c",
            running("team", "api-5d9c-x", "pay-1", tolerant()),
        ),
    ];
    assert_change(
        &both,
        deployment("team", "api", tolerant()),
        deployment("team", "api", json!({})),
        1,
        &["api [] [pay-1] NowhereToRun"],
    );
}

#[test]
fn the_nodes_of_a_changed_pool_are_judged_as_their_replacements() {
    let spec = json!({"nodeSelector": {"pool": "pay"}, "tolerations": tolerant()["tolerations"]});
    let both = [
        kubelet::node(
            "n1",
            &json!({"karpenter.sh/nodepool": "pay", "pool": "pay"}),
            &[TAINT],
        ),
        deployment("team", "api", spec.clone()),
        owned_by(
            "ReplicaSet",
            "api-5d9c",
            running("team", "api-5d9c-x", "n1", spec.clone()),
        ),
        running("team", "bare", "n1", spec),
    ];
    let lost = [
        "api [] [n1,pool/pay] NowhereToRun",
        "bare [] [n1] NowhereToRun",
    ];
    assert_change(
        &both,
        pool("pay", &[TAINT]),
        pool("pay", &["example.com/payments:NoSchedule"]),
        1,
        &lost,
    );
    assert_change(&both, pool("pay", &[TAINT]), Value::Null, 1, &lost);
    assert_change(
        &both,
        pool("pay", &[TAINT]),
        pool("pay", &["example.com/pay=yes:NoSchedule"]),
        0,
        &[],
    );
}

#[test]
fn the_base_may_be_empty_but_some_revision_must_have_nodes() {
    let files = |new: Value| {
        run(
            "simulate -f new.json --base old.yaml",
            &[("old.yaml", &"# nothing yet\n"), ("new.json", &new)],
        )
    };
    assert_eq!(files(json!([node("web-1", &[]), sized(1, "1")])).0, 0);
    let (code, _, stderr) = files(sized(1, "1"));
    assert!(
        code == 2 && stderr.contains("nothing to compare"),
        "{stderr}"
    );
}

#[test]
fn what_a_comparison_cannot_see_is_in_its_answer() {
    let whole = json!([node("web-1", &[]), sized(1, "1")]);
    let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop}, spec: {chart: {}}}";
    let twice = sized(1, "1").to_string();
    for (old, new, expected) in [
        ("", release, "1 HelmRelease"),
        ("", &twice, "Deployment shop/web"),
        ("a: [", "", "the base is read without old.yaml"),
    ] {
        let args = "simulate -f new.yaml -f in.json --base old.yaml --base in.json";
        let (code, stdout, stderr) = run(
            args,
            &[("in.json", &whole), ("old.yaml", &old), ("new.yaml", &new)],
        );
        assert!(
            code == 0
                && stdout.starts_with("Nothing changes in what could be checked.")
                && stdout.contains(expected),
            "{stdout}{stderr}"
        );
    }
}

#[test]
fn a_weaker_reservation_is_reported_and_is_worse_if_it_leaves_pods_pending() {
    let revision = |taints: &[&str]| json!([node("pay-1", taints), node("web-1", &[])]);
    let (deny, audit) = (policies("Deny", false), policies("Audit", false));
    let exempting = deny.replace("taintgate-system", "shop");
    for (taints, policies, expected) in [
        (&[TAINT][..], &*deny, (0, "")),
        (
            &[],
            &deny,
            (1, "the taint example.com/pay is missing from pay-1"),
        ),
        (
            &[TAINT],
            &audit,
            (0, "its policy tolerations no longer denies"),
        ),
        (&[TAINT], &exempting, (0, "it now lets in the pods of shop")),
        (&[TAINT], "", (0, "its policies are removed")),
    ] {
        let files: [(_, &dyn ToString); 4] = [
            ("old.json", &revision(&[TAINT])),
            ("old.yaml", &deny),
            ("new.json", &revision(taints)),
            ("new.yaml", &policies),
        ];
        let args = "simulate -f new.json -f new.yaml --base old.json --base old.yaml";
        let (code, text, stderr) = run(args, &files);
        assert!(
            code == expected.0 && text.contains(expected.1),
            "{text}{stderr}"
        );
        assert_eq!(
            text.contains("It weakens"),
            !expected.1.is_empty(),
            "{text}"
        );
    }
}
