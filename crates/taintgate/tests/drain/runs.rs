//! Real runs: what they refuse, what keeps serving, and what they leave behind.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use serde_json::json;
use taintgate_testkit::{eventually, kubelet};

use crate::{
    case::{ANNOTATION, Case, finish, text},
    watcher::watch,
};

/// All pods start on `a1`, and `b1` joins afterwards.
fn crowded(name: &str, apps: &[(&str, usize)]) -> Case {
    let case = Case::new(name);
    case.join("a1");
    apps.iter()
        .for_each(|(app, replicas)| case.deploy(app, *replicas, "100m"));
    case.join("b1");
    case
}

#[test]
fn a_workload_keeps_a_ready_pod_where_kubectl_takes_them_all() {
    let apps = [("w", 2), ("x", 2), ("y", 3), ("z", 2)];
    let case = crowded("serving", &apps);
    let seen = watch(&case);
    let (code, log) = case.run("drain @-a1 --yes");
    assert!(code == 0 && log.starts_with("Fits"), "{log}");
    assert!(
        apps.iter()
            .all(|(app, replicas)| case.ready(app) == vec!["b1"; *replicas])
    );
    assert_eq!(seen().down(), BTreeSet::new());
    assert_eq!(
        case.api.taints(&case.node("a1")),
        ["taintgate.dev/draining:NoSchedule"]
    );
    assert!(case.run("status").1.contains("empty and cordoned"));
    assert_eq!(
        case.run("drain --undo @-a1 @-b1"),
        (0, "node serving-a1 is open again\n".into())
    );
    case.assert_nothing_is_left();

    // The watcher can fail: all of a workload's pods are on one node again, and none has a replacement yet.
    let seen = watch(&case);
    case.cluster.plane.kubectl(&["cordon", &case.node("a1")]);
    case.cluster.plane.kubectl(&["drain", &case.node("b1")]);
    assert_eq!(seen().down().len(), apps.len());
}

#[test]
fn what_cannot_end_well_is_refused_before_anything_changes() {
    let case = crowded("refusing", &[("guarded", 1), ("twice", 2)]);
    let versions = || {
        case.nodes()
            .into_iter()
            .chain(case.pods())
            .map(|own| text(&own["metadata"]["resourceVersion"]))
            .collect::<Vec<_>>()
    };
    case.budget("never", "guarded", json!({"minAvailable": 1}));
    case.budget("first", "twice", json!({"maxUnavailable": 1}));
    case.budget("second", "twice", json!({"minAvailable": 1}));
    let before = versions();
    let (code, log) = case.run("drain @-a1 --yes");
    assert!(
        code == 1
            && log.starts_with("Blocked")
            && log.contains("pass --surge, or --wait-for-budgets"),
        "{log}"
    );
    let blockers = case.plan("@-a1")["blockers"].take();
    let names: Vec<_> = blockers
        .as_array()
        .unwrap()
        .iter()
        .map(|own| text(&own["name"]))
        .collect();
    assert_eq!(names, ["first", "never", "second"]);

    for name in ["first", "never"] {
        case.api
            .delete(&case.path(&format!("poddisruptionbudgets/{name}")));
    }
    let (code, log) = case.run("drain @-a1 @-b1 --yes --wait-for-budgets");
    assert!(
        code == 1 && log.starts_with("Short") && log.contains("--allow-pending"),
        "{log}"
    );
    let (code, log) = case.run("drain @-a1");
    assert!(code == 1 && log.contains("pass --yes"), "{log}");

    // A right that is missing shows in the plan.
    let plane = &case.cluster.plane;
    plane.kubectl(&[
        "create",
        "clusterrole",
        "looker",
        "--verb=get,list,watch",
        "--resource=*.*",
    ]);
    plane.kubectl(&[
        "create",
        "clusterrolebinding",
        "looker",
        "--clusterrole=looker",
        "--user=looker",
    ]);
    eventually("the plan names the rights", || {
        let (code, log) = case.run("drain @-a1 --dry-run --as looker");
        code == 1 && log.contains("patch on nodes") && log.contains("create on pods/eviction")
    });
    assert_eq!(versions(), before);
}

#[test]
fn a_lone_replica_is_surged_without_downtime_while_its_count_is_being_reset() {
    let case = crowded("surging", &[("lone", 1), ("guarded", 2)]);
    case.budget("none", "guarded", json!({"maxUnavailable": 0}));
    case.api.create(&case.path("services"), &json!({"metadata": {"name": "lone"}, "spec": {"selector": {"app": "lone"}, "ports": [{"port": 80}]}}));
    let serving = |slice: &serde_json::Value| {
        (slice["endpoints"].as_array().into_iter().flatten())
            .filter(|own| own["conditions"]["ready"] == true)
            .count()
    };
    eventually("the Service has its endpoint", || {
        case.api
            .list(&case.path("endpointslices"))
            .iter()
            .map(serving)
            .sum::<usize>()
            == 1
    });
    assert_eq!(
        case.plan("@-a1 --wait-for-budgets")["downtime"][0]["name"],
        "lone"
    );

    let (seen, slices, done) = (
        watch(&case),
        case.api.record(&case.path("endpointslices")),
        AtomicBool::new(false),
    );
    let (code, log) = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                case.api.patch(
                    &case.path("deployments/lone"),
                    &json!({"spec": {"replicas": 1}}),
                );
                thread::sleep(Duration::from_millis(50));
            }
        });
        let outcome = case.run("drain @-a1 --surge --yes --timeout 100s");
        done.store(true, Relaxed);
        outcome
    });
    assert!(code == 0 && !log.contains("downtime"), "{log}");
    assert_eq!(
        [case.ready("lone"), case.ready("guarded")],
        [vec!["b1"], vec!["b1"; 2]]
    );
    assert_eq!(case.pods().len(), 3);
    assert_eq!(
        seen().fewest_ready,
        [("guarded".into(), 2), ("lone".into(), 1)].into()
    );
    assert_eq!(slices.lock().iter().map(serving).min(), Some(1));
    assert_eq!(
        case.api.get(&case.path("deployments/lone"))["metadata"]["generation"],
        1
    );
}

#[test]
fn a_surge_that_fails_or_is_undone_leaves_the_old_pod_and_no_other() {
    let case = Case::new("stalling");
    case.join("a1");
    case.deploy("lone", 1, "100m");
    case.join("b-broken");
    let old = case.pods().remove(0)["metadata"].take();
    let is_as_before = || matches!(&case.pods()[..], [only] if only["metadata"]["uid"] == old["uid"] && only["metadata"]["labels"] == old["labels"]);

    let mut killed = case.spawn(&mut case.command("drain @-a1 --surge --yes"));
    eventually("the replacement has a node", || {
        case.pods()
            .iter()
            .filter(|pod| pod["spec"]["nodeName"].is_string())
            .count()
            == 2
    });
    killed.kill();
    let (code, log) = case.run("drain @-a1 --surge --yes --timeout 4s");
    assert!(
        code == 1
            && log.contains("keeps serving until its replacement does")
            && log.contains("is not Ready"),
        "{log}"
    );
    eventually("only the old pod is left", is_as_before);

    let mut interrupted = case.spawn(&mut case.command("drain @-a1 --surge --yes"));
    eventually("it is surged again", || case.pods().len() == 2);
    assert_eq!(interrupted.terminate().code(), Some(1));
    assert_eq!(case.run("drain --undo @-a1").0, 0);
    eventually("only the old pod is left", is_as_before);
    case.assert_nothing_is_left();
}

#[test]
fn undo_keeps_what_was_there_and_a_bad_annotation_changes_nothing() {
    let case = crowded("undoing", &[]);
    let (name, other) = (case.node("a1"), case.node("b1"));
    case.api.patch(
        &format!("/api/v1/nodes/{name}"),
        &json!({"spec": {"unschedulable": true, "taints": [kubelet::taint("theirs:NoSchedule")]}}),
    );
    let mut drains = [(); 2].map(|()| case.spawn(&mut case.command("drain -l case=@ --yes")));
    assert_eq!(drains.each_mut().map(finish), [0, 0]);
    assert_eq!(case.run("drain --undo -l case=@").0, 0);
    assert_eq!(
        (
            case.api.taints(&name),
            &case.api.node(&name)["spec"]["unschedulable"]
        ),
        (vec!["theirs:NoSchedule".into()], &json!(true))
    );
    assert_eq!(case.api.node(&other)["spec"], json!({}));

    for (value, words) in [
        ("{", "is damaged"),
        (r#"{"version": 2}"#, "newer taintgate"),
    ] {
        let version = case.api.patch(
            &format!("/api/v1/nodes/{other}"),
            &json!({"metadata": {"annotations": {ANNOTATION: value}}}),
        )["metadata"]
            .take();
        for command in ["drain @-b1 --yes", "drain --undo @-b1"] {
            let (code, log) = case.run(command);
            assert!(
                code == 2 && log.contains(words) && log.contains(&other),
                "{log}"
            );
        }
        assert_eq!(case.api.node(&other)["metadata"], version);
    }
}

#[test]
fn a_job_is_named_as_interrupted_or_left_to_finish() {
    let case = Case::new("finishing");
    case.join("a1");
    let template = case.template("batch", "100m", json!({"restartPolicy": "Never"}));
    case.api.create(
        &case.path("jobs"),
        &json!({"metadata": {"name": "batch"}, "spec": {"backoffLimit": 0, "template": template}}),
    );
    eventually("its pod runs", || case.ready("batch").len() == 1);
    case.join("b1");
    assert!(text(&case.plan("@-a1")["interrupted"][0]["reason"]).contains("fails for good"));

    let mut drain = case.spawn(&mut case.command("drain @-a1 --wait-for-jobs --yes"));
    eventually("it says what it waits for", || {
        drain.log().contains("is left to finish")
    });
    let pod = text(&case.pods()[0]["metadata"]["name"]);
    case.api.patch(
        &case.path(&format!("pods/{pod}/status")),
        &json!({"status": {"phase": "Succeeded"}}),
    );
    assert_eq!(finish(&mut drain), 0);
    eventually("the Job has succeeded", || {
        case.api.get(&case.path("jobs/batch"))["status"]["succeeded"] == 1
    });
}
