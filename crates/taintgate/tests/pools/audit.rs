//! What an audit finds.

use serde_json::{Value, json};
use taintgate_model::object::Kind;
use taintgate_testkit::kubelet;

use crate::support::*;

const DESCRIBED: &str = "audit --taint-key example.com/pay -l pool=pay --allow team -f in.json";

fn cluster() -> Value {
    let everything = json!({"tolerations": [{"operator": "Exists"}]});
    let (mut finished, mut done) = (
        running("shop", "finished", "pay-1", tolerant()),
        kubelet::workload("Job", "shop", "done", &tolerant()),
    );
    finished["status"]["phase"] = "Succeeded".into();
    (done["apiVersion"], done["status"]) = (
        "batch/v1".into(),
        json!({"conditions": [{"type": "Complete", "status": "True"}]}),
    );
    let mut asleep = deployment("shop", "asleep", tolerant());
    asleep["spec"]["replicas"] = 0.into();
    let mut cordoned = node(
        "pay-1",
        &[TAINT, "node.kubernetes.io/unschedulable:NoSchedule"],
    );
    cordoned["spec"]["unschedulable"] = true.into();
    json!([
        cordoned,
        node("pay-2", &["example.com/pay:PreferNoSchedule"]),
        node("pay-3", &["example.com/pay:NoExecute"]),
        node("web-1", &[]),
        node("web-2", &[TAINT]),
        finished,
        done,
        asleep,
        running("shop", "squatter", "pay-1", json!({})),
        running("kube-system", "proxy", "pay-1", everything.clone()),
        running("team", "at-home", "pay-1", tolerant()),
        running("team", "abroad", "web-1", json!({})),
        owned_by(
            "Cluster",
            "db",
            running("shop", "db-1", "web-1", tolerant())
        ),
        kubelet::workload("DaemonSet", "logs", "agent", &everything),
        kubelet::workload("DaemonSet", "kube-system", "proxy", &everything),
        deployment("shop", "plain", json!({})),
        deployment("shop", "by-name", json!({"nodeName": "pay-1"})),
        deployment("shop", "kubelet-refuses", json!({"nodeName": "pay-3"})),
        deployment(
            "shop",
            "keeps-away",
            json!({"tolerations": tolerant()["tolerations"], "nodeSelector": {"pool": "web"}})
        ),
        deployment("team", "loose", tolerant()),
        deployment(
            "team",
            "proper",
            json!({"tolerations": tolerant()["tolerations"], "nodeSelector": {"pool": "pay"}})
        ),
    ])
}

#[test]
fn every_way_in_and_out_is_found() {
    let (code, audit) = report(DESCRIBED, &[("in.json", &cluster())]);
    assert_eq!(code, 1);
    assert_eq!(
        rows(
            &audit["findings"],
            &["problem", "kind", "namespace", "name", "node"]
        ),
        [
            "Intruder Pod shop squatter pay-1",
            "CanEnter DaemonSet logs agent pay-1",
            "CanEnter Deployment shop asleep pay-1",
            "CanEnter Deployment shop by-name pay-1",
            "CanEnter Cluster shop db pay-1",
            "Astray Pod team abroad web-1",
            "CanLeave Deployment team loose web-1",
            "Untainted Node null pay-2 pay-2",
            "Unlabelled Node null web-2 web-2",
        ]
    );
    assert_eq!(
        rows(&audit["wouldBreak"], &["name"]),
        [
            "agent",
            "asleep",
            "by-name",
            "db",
            "keeps-away",
            "kubelet-refuses",
            "loose"
        ]
    );
    assert_eq!(
        rows(&audit["occupants"], &["namespace", "membership", "pods"]),
        ["shop Outsider 1", "team Member 1", "kube-system Exempt 1"]
    );
    assert_eq!(audit["pool"]["nodes"], json!(["pay-1", "pay-2", "pay-3"]));
    assert!(
        audit["time"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .is_ok()
    );
}

#[test]
fn exemptions_add_to_kube_system_unless_that_is_included() {
    let namespaces = |flags: &str| {
        let mut all = rows(
            &report(&format!("{DESCRIBED} {flags}"), &[("in.json", &cluster())]).1["wouldBreak"],
            &["namespace"],
        );
        all.dedup();
        all
    };
    assert_eq!(namespaces("--exempt logs --exempt shop"), ["team"]);
    assert_eq!(
        namespaces("--exempt logs,shop --include-kube-system"),
        ["kube-system", "team"]
    );
}

#[test]
fn a_pool_of_the_chart_is_read_from_its_policies() {
    let workloads = |action, inject| {
        let (_, audit) = report(
            "audit pay -f in.json -f pools.yaml",
            &[
                ("in.json", &cluster()),
                ("pools.yaml", &policies(action, inject)),
            ],
        );
        assert_eq!(
            rows(
                &json!([audit["pool"]]),
                &["taintKey", "nodeSelector", "namespaces", "exemptNamespaces"]
            ),
            ["example.com/pay pool=pay [team] [kube-system,taintgate-system]"]
        );
        let open = rows(&audit["findings"], &["problem"])
            .iter()
            .filter(|problem| problem.starts_with("Can"))
            .count();
        (open, audit["wouldBreak"].as_array().unwrap().len())
    };
    assert_eq!(workloads("Warn", false), (5, 7));
    assert_eq!(workloads("Warn", true), (4, 6));
    assert_eq!(workloads("Deny", true), (0, 6));
}

#[test]
fn manifests_alone_are_never_simply_clean() {
    let (code, stdout, _) = run(DESCRIBED, &[("in.json", &json!([node("pay-1", &[TAINT])]))]);
    assert_eq!(code, 0);
    assert!(
        stdout.starts_with(
            "The pool example.com/pay, of 1 node, has no findings in what could be checked."
        ),
        "{stdout}"
    );
    assert!(
        stdout.contains("who is on the pool today is not known")
            && stdout.contains("whether a cluster enforces"),
        "{stdout}"
    );
}

#[test]
fn what_does_not_exist_is_an_error_that_lists_what_does() {
    let chart = policies("Deny", false);
    let edited = chart.replace("in variables.addedKeys)", "in variables.addedKeys) || true");
    for (args, policies, expected) in [
        (
            "audit gpu",
            &chart,
            "there is no dedicated pool \"gpu\"; the pools are pay.",
        ),
        (
            "audit pay",
            &edited,
            "ValidatingAdmissionPolicy taintgate-pool-pay-tolerations cannot be read",
        ),
        (
            "audit --taint-key k -l pool=gpu --allow team",
            &chart,
            "no node or node pool has the labels pool=gpu; the nodes have pool=pay, pool=web",
        ),
        (
            "audit --taint-key k -l pool=pay,pool=web --allow team",
            &chart,
            "no node or node pool has the labels",
        ),
        (
            "audit --taint-key k -l tier=gpu --allow team",
            &chart,
            "have the keys kubernetes.io/hostname, pool",
        ),
        (
            "audit --taint-key k --selector= --allow team",
            &chart,
            "would select every node",
        ),
        ("audit --taint-key k -l pool=pay", &chart, "--allow"),
    ] {
        let (code, stdout, stderr) = run(
            &format!("{args} -f in.json -f pools.yaml"),
            &[("in.json", &cluster()), ("pools.yaml", policies)],
        );
        assert!(
            code == 2 && stdout.is_empty() && stderr.contains(expected),
            "{args}: {stderr}"
        );
    }
}

#[test]
fn a_workload_that_the_reservation_leaves_nowhere_to_run_is_named_first() {
    let disk = |name: &str, pool: &str| {
        let term =
            json!({"matchExpressions": [{"key": "pool", "operator": "In", "values": [pool]}]});
        let namespace = if pool == "web" { "team" } else { "shop" };
        let stored = json!({"name": name, "namespace": namespace, "creationTimestamp": "2026-01-01T00:00:00Z"});
        json!([
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": stored, "spec": {"volumeName": name}, "status": {"phase": "Bound"}},
        ])
    };
    let using = |claim: &str| json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]});
    let on = |pool: &str| json!({"nodeSelector": {"pool": pool}});
    let mut db = kubelet::workload("StatefulSet", "team", "db", &json!({}));
    db["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}}]);
    let objects = json!([
        node("pay-1", &[TAINT]),
        node("web-1", &[]),
        disk("ledger", "web"),
        disk("data-db-0", "web"),
        disk("cache", "pay"),
        db,
        owned_by(
            "StatefulSet",
            "db",
            running("team", "db-0", "web-1", using("data-db-0"))
        ),
        deployment("team", "ledger", using("ledger")),
        deployment("team", "pinned", on("web")),
        deployment("team", "free", json!({})),
        kubelet::workload("DaemonSet", "team", "intolerant", &on("pay")),
        deployment("shop", "cache", using("cache")),
        deployment("shop", "squatter", on("pay")),
        deployment("shop", "at-home", on("web")),
        deployment("shop", "lost", on("gone")),
    ]);
    let policies = policies("Audit", true);
    let files: [(_, &dyn ToString); 2] = [("in.json", &objects), ("pools.yaml", &policies)];
    for args in [DESCRIBED, "audit pay -f in.json -f pools.yaml"] {
        assert_eq!(
            rows(&report(args, &files).1["stranded"], &["name"]),
            ["cache", "squatter", "db", "intolerant", "ledger", "pinned"]
        );
        let text = run(args, &files).1;
        let headline = text.lines().next().unwrap();
        assert!(
            headline.contains("leaves 6 workloads with nowhere to run"),
            "{text}"
        );
    }
}

#[test]
fn the_old_replica_set_of_an_unfinished_rollout_counts() {
    let old = |name: &str, replicas: usize| {
        let mut set = kubelet::workload("ReplicaSet", "shop", name, &tolerant());
        set["spec"]["replicas"] = replicas.into();
        owned_by("Deployment", "web", set)
    };
    let new = deployment("shop", "web", json!({}));
    let objects = json!([
        node("pay-1", &[TAINT]),
        new,
        old("web-stuck", 2),
        old("web-done", 0)
    ]);
    let (_, audit) = report(DESCRIBED, &[("in.json", &objects)]);
    assert_eq!(
        rows(&audit["findings"], &["problem", "name"]),
        ["CanEnter web-stuck"]
    );
    assert_eq!(rows(&audit["wouldBreak"], &["name"]), ["web-stuck"]);
}

#[test]
fn a_namespace_that_the_policies_let_in_and_the_flags_do_not_is_unenforced() {
    let listed = [
        "validatingadmissionpolicies",
        "validatingadmissionpolicybindings",
    ];
    let info = json!({"apiVersion": "taintgate.dev/v1alpha1", "kind": Kind::DumpInfo.name(), "listed": listed});
    let (objects, policies) = (
        json!([node("pay-1", &[TAINT]), info]),
        policies("Deny", false),
    );
    let files: [(_, &dyn ToString); 2] = [("in.json", &objects), ("pools.yaml", &policies)];
    for (flags, expected) in [
        ("", &["Unenforced"][..]),
        (" --exempt taintgate-system", &[]),
    ] {
        let (_, audit) = report(&format!("{DESCRIBED} -f pools.yaml{flags}"), &files);
        assert_eq!(rows(&audit["findings"], &["problem"]), expected);
    }
}
