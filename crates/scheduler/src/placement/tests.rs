use serde_json::{Value, json};
use taintgate_model::text::joined;

use crate::{
    ClusterState, Subject,
    testing::{TestCluster, claim, mounting, node, storage_class},
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn with(mut object: Value, pointer: &str, value: Value) -> Value {
    *pointer
        .split('/')
        .fold(&mut object, |parent, key| &mut parent[key]) = value;
    object
}

/// Nodes of 4 CPUs, each in a zone of its own name.
fn nodes(names: &str) -> Vec<Value> {
    names
        .split(' ')
        .map(|name| node(name, json!({"zone": name}), &[]))
        .collect()
}

fn cpus(count: u32) -> Value {
    json!({"containers": [{"resources": {"requests": {"cpu": count.to_string()}}}]})
}

fn ranked(priority: i32, count: u32) -> Value {
    with(cpus(count), "priority", priority.into())
}

fn workload(kind: &str, name: &str, replicas: usize, spec: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    json!({"kind": kind, "metadata": {"name": name}, "spec": {"replicas": replicas, "parallelism": replicas, "template": template}})
}

fn deployment(name: &str, replicas: usize, spec: Value) -> Value {
    workload("Deployment", name, replicas, spec)
}

fn in_parallel(set: Value) -> Value {
    with(set, "spec/podManagementPolicy", "Parallel".into())
}

/// A stored pod, labelled with its name up to the dash. It is Ready, or with no node Pending.
fn pod(name: &str, node: &str, spec: Value) -> Value {
    let status = match node {
        "" => json!({"phase": "Pending"}),
        _ => json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
    };
    let metadata =
        json!({"name": name, "resourceVersion": "1", "labels": {"app": name.split('-').next()}});
    json!({"kind": "Pod", "metadata": metadata, "spec": with(spec, "nodeName", node.into()), "status": status})
}

/// The workload as it is stored, and a pod of it on each of the nodes.
fn running(workload: &Value, nodes: &[&str]) -> Vec<Value> {
    let (name, spec) = (
        workload["metadata"]["name"].as_str().unwrap(),
        &workload["spec"]["template"]["spec"],
    );
    let owners = json!([{"apiVersion": "apps/v1", "kind": workload["kind"], "name": name, "uid": "u", "controller": true}]);
    let pods = (nodes.iter().enumerate()).map(|(n, node)| {
        with(
            pod(&format!("{name}-{n}"), node, spec.clone()),
            "metadata/ownerReferences",
            owners.clone(),
        )
    });
    pods.chain([with(
        workload.clone(),
        "metadata/resourceVersion",
        "1".into(),
    )])
    .collect()
}

fn quota(hard: Value) -> Value {
    json!({"kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}})
}

/// Each workload's count or range, and its victims. Placing must leave the state as it was.
#[track_caller]
fn placed(parts: &[&[Value]]) -> String {
    let snapshot = TestCluster::new(parts.concat())
        .listed()
        .snapshot_with(None);
    let subjects: Vec<_> = snapshot.workloads.iter().map(Subject::Workload).collect();
    let mut state = ClusterState::new(&snapshot);
    let observe = |state: &ClusterState<'_>| {
        let hosts = 0..state.host_count();
        let outcomes: Vec<_> = (snapshot.workloads.iter())
            .map(|own| {
                (
                    state.fit(own).groups(hosts.clone()),
                    state.admission_limit(own),
                )
            })
            .collect();
        (
            outcomes,
            hosts
                .map(|node| state.free(node, "cpu"))
                .collect::<Vec<_>>(),
        )
    };
    let before = observe(&state);
    let [first, second] = [(); 2].map(|()| {
        let all = state.place(&subjects, &[], |_, _, _| {}).into_iter();
        let each = all.zip(&subjects).map(|(own, subject)| {
            let range = if own.fewest < own.most {
                format!("-{}", own.most)
            } else {
                String::new()
            };
            let victims = own.preempts.iter().flat_map(|own| &own.victims);
            let victims: String = victims
                .map(|victim| victim.replace("default/", " over "))
                .collect();
            format!("{} {}{range}{victims}", subject.key().1, own.fewest)
        });
        joined(each, ", ")
    });
    assert_eq!((&first, before), (&second, observe(&state)));
    first
}

#[test]
fn each_replica_takes_its_room_by_priority_and_then_by_name() {
    for (workloads, expected) in [
        (vec![deployment("a", 5, cpus(2))], "a 4"),
        (vec![workload("Job", "a", 3, cpus(3))], "a 2"),
        (
            vec![
                workload("DaemonSet", "a", 0, cpus(3)),
                deployment("b", 3, cpus(1)),
            ],
            "a 2, b 2",
        ),
        (
            vec![deployment("a", 2, cpus(3)), deployment("b", 2, cpus(3))],
            "a 2, b 0",
        ),
        (
            vec![
                deployment("a", 2, cpus(3)),
                deployment("b", 1, ranked(1, 3)),
            ],
            "a 1, b 1",
        ),
        (running(&deployment("a", 3, cpus(4)), &["x", "y"]), "a 2"),
    ] {
        assert_eq!(placed(&[&nodes("x y"), &workloads]), expected);
    }
}

#[test]
fn a_count_that_a_tie_decides_is_a_range() {
    let picky = deployment("b", 1, with(cpus(3), "nodeSelector/zone", "x".into()));
    assert_eq!(
        placed(&[&nodes("x y"), &[deployment("a", 1, cpus(2)), picky]]),
        "a 1, b 0-1"
    );
}

#[test]
fn an_ordered_stateful_set_stops_at_its_first_stuck_pod() {
    let template = claim("data", json!({"storageClassName": "disk"}), "1Gi");
    let set = with(
        workload("StatefulSet", "a", 3, cpus(1)),
        "spec/volumeClaimTemplates",
        json!([template]),
    );
    let storage = [
        storage_class("disk", "disk", true),
        claim("data-a-1", json!({"volumeName": "gone"}), "1Gi"),
    ];
    for (set, expected) in [(set.clone(), "a 1"), (in_parallel(set), "a 2")] {
        assert_eq!(placed(&[&nodes("x"), &storage, &[set]]), expected);
    }
}

#[test]
fn a_deployment_rolls_as_far_as_its_strategy_allows() {
    let old = running(&deployment("a", 2, cpus(3)), &["x", "y"]);
    let rolling = |surge, unavailable| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    for (strategy, size, others, expected) in [
        (rolling(1, 0), 1, vec![], "a 2"),
        (rolling(1, 0), 2, vec![], "a 0"),
        (rolling(0, 1), 2, vec![], "a 2"),
        (json!({"type": "Recreate"}), 4, vec![], "a 2"),
        (rolling(1, 0), 1, vec![quota(json!({"pods": "2"}))], "a 0"),
    ] {
        let new = with(deployment("a", 2, cpus(size)), "spec/strategy", strategy);
        assert_eq!(placed(&[&nodes("x y"), &old, &others, &[new]]), expected);
    }
}

#[test]
fn a_daemon_set_rolls_until_too_many_nodes_are_stuck() {
    let old = running(&workload("DaemonSet", "a", 0, cpus(2)), &["x", "y", "z"]);
    for (limits, size, expected) in [
        (json!({}), 1, "a 3"),
        (json!({}), 3, "a 0-2"),
        (json!({"maxUnavailable": 2}), 3, "a 2"),
        (json!({"maxUnavailable": "34%"}), 3, "a 2"),
        (json!({"maxSurge": 2, "maxUnavailable": 0}), 1, "a 2"),
        (json!({"maxSurge": 2, "maxUnavailable": 0}), 3, "a 0"),
    ] {
        let new = with(
            workload("DaemonSet", "a", 0, cpus(size)),
            "spec/updateStrategy/rollingUpdate",
            limits,
        );
        assert_eq!(
            placed(&[&nodes("x y z"), &old, &[pod("other", "z", cpus(2)), new]]),
            expected
        );
    }
}

#[test]
fn a_daemon_set_frees_the_nodes_that_it_no_longer_selects() {
    let old = running(&workload("DaemonSet", "a", 0, cpus(4)), &["x", "y"]);
    let new = workload(
        "DaemonSet",
        "a",
        0,
        with(cpus(4), "nodeSelector/zone", "x".into()),
    );
    assert_eq!(
        placed(&[&nodes("x y"), &old, &[new, deployment("b", 1, cpus(4))]]),
        "a 1, b 1"
    );
}

#[test]
fn a_daemon_sets_pod_is_spread_only_over_its_own_node() {
    for (policy, expected) in [("Honor", "a 2"), ("Ignore", "a 1")] {
        let spread = json!([{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "nodeAffinityPolicy": policy, "labelSelector": {"matchLabels": {"app": "a"}}}]);
        let set = workload(
            "DaemonSet",
            "a",
            0,
            with(cpus(1), "topologySpreadConstraints", spread),
        );
        let others = [pod("a-early", "x", cpus(1)), pod("a-earlier", "x", cpus(1))];
        assert_eq!(placed(&[&nodes("x y"), &others, &[set]]), expected);
    }
}

#[test]
fn only_an_ordered_stateful_set_waits_for_an_old_pod_that_is_stuck() {
    let set = |size| workload("StatefulSet", "a", 2, cpus(size));
    for (on, new, expected) in [
        (["x", "y"], set(1), "a 2"),
        (["x", ""], set(1), "a 0"),
        (["x", ""], in_parallel(set(1)), "a 2"),
    ] {
        let cluster = [nodes("x y"), vec![pod("other", "y", cpus(1))]].concat();
        assert_eq!(
            placed(&[&cluster, &running(&set(4), &on), &[new]]),
            expected
        );
    }
}

#[test]
fn quota_is_used_by_pods_and_claims_that_get_no_node() {
    let volumes = json!([{"name": "data", "ephemeral": {"volumeClaimTemplate": claim("", json!({"storageClassName": "disk"}), "1Gi")}}]);
    let scratch = |size| with(cpus(size), "volumes", volumes.clone());
    for (hard, workloads, expected) in [
        (
            json!({"pods": "3"}),
            vec![deployment("a", 2, cpus(9)), deployment("b", 2, cpus(1))],
            "a 0, b 1",
        ),
        (
            json!({"persistentvolumeclaims": "3"}),
            vec![
                deployment("a", 2, scratch(9)),
                deployment("b", 2, scratch(1)),
            ],
            "a 0, b 1",
        ),
        // Either node may get the one pod.
        (
            json!({"pods": "2"}),
            vec![
                pod("other", "x", cpus(4)),
                workload("DaemonSet", "a", 0, cpus(1)),
            ],
            "a 0-1",
        ),
    ] {
        assert_eq!(
            placed(&[
                &nodes("x y"),
                &[storage_class("disk", "disk", true), quota(hard)],
                &workloads
            ]),
            expected
        );
    }
}

#[test]
fn preemption_takes_the_least_important_pods_that_no_budget_protects() {
    let residents = [
        pod("low", "x", ranked(1, 4)),
        pod("middle", "y", ranked(2, 4)),
    ];
    let budget = |allowed| json!({"kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": {"selector": {"matchLabels": {"app": "low"}}}, "status": {"disruptionsAllowed": allowed}});
    for (objects, expected) in [
        (vec![deployment("a", 1, ranked(3, 1))], "a 1 over low"),
        (
            vec![deployment("a", 1, ranked(3, 1)), budget(1)],
            "a 1 over low",
        ),
        (
            vec![deployment("a", 1, ranked(3, 1)), budget(0)],
            "a 1 over middle",
        ),
        (
            vec![deployment("a", 2, ranked(2, 4)), budget(0)],
            "a 1 over low",
        ),
        (vec![deployment("a", 1, ranked(1, 1))], "a 0"),
        (
            vec![deployment(
                "a",
                1,
                with(ranked(3, 1), "preemptionPolicy", "Never".into()),
            )],
            "a 0",
        ),
    ] {
        assert_eq!(placed(&[&nodes("x y"), &residents, &objects]), expected);
    }
}

#[test]
fn a_victim_is_made_again() {
    let old = running(&deployment("a", 1, cpus(2)), &["x"]);
    let new = [
        deployment("b", 1, ranked(1, 4)),
        pod("other", "y", ranked(9, 1)),
    ];
    assert_eq!(placed(&[&nodes("x y"), &old, &new]), "a 1, b 1 over a-0");
}

#[test]
fn a_nominated_pod_keeps_its_room_from_its_equals() {
    let mut nominee = running(&deployment("b", 1, ranked(1, 4)), &[""]);
    nominee[0]["status"]["nominatedNodeName"] = "x".into();
    let victim = with(
        pod("low", "x", cpus(4)),
        "metadata/deletionTimestamp",
        "2025-01-01T00:00:00Z".into(),
    );
    assert_eq!(
        placed(&[
            &nodes("x"),
            &nominee,
            &[victim, deployment("a", 1, ranked(1, 4))]
        ]),
        "a 0, b 1 over low"
    );
}

#[test]
fn a_pod_that_waits_goes_first_as_soon_as_it_can() {
    let polite = |priority| {
        deployment(
            "a",
            1,
            with(ranked(priority, 3), "preemptionPolicy", "Never".into()),
        )
    };
    let near_b = json!({"podAffinity": {REQUIRED: [{"labelSelector": {"matchLabels": {"app": "b"}}, "topologyKey": "zone"}]}});
    for (objects, expected) in [
        (
            vec![
                deployment("a", 1, with(cpus(3), "affinity", near_b)),
                deployment("b", 4, cpus(1)),
            ],
            "a 1, b 1",
        ),
        (
            vec![
                pod("low", "x", cpus(4)),
                polite(2),
                deployment("b", 1, ranked(1, 2)),
            ],
            "a 1, b 0 over low",
        ),
        (
            vec![
                pod("low", "x", cpus(4)),
                polite(1),
                deployment("b", 1, ranked(1, 2)),
            ],
            "a 0, b 1 over low",
        ),
        (
            vec![
                pod("low", "x", cpus(4)),
                polite(1),
                deployment("b", 4, ranked(1, 1)),
            ],
            "a 1, b 1 over low",
        ),
    ] {
        assert_eq!(placed(&[&nodes("x"), &objects]), expected);
    }
}

#[test]
fn a_later_pod_can_make_the_volume_that_an_earlier_one_needs() {
    let room = json!({"kind": "CSIStorageCapacity", "metadata": {"name": "y"}, "storageClassName": "disk", "capacity": "4Gi", "nodeTopology": {"matchLabels": {"zone": "y"}}});
    let driver = json!({"kind": "CSIDriver", "metadata": {"name": "disk"}, "spec": {"storageCapacity": true}});
    let storage = [
        storage_class("disk", "disk", true),
        driver,
        room,
        claim("shared", json!({"storageClassName": "disk"}), "1Gi"),
    ];
    assert_eq!(
        placed(&[
            &nodes("x y"),
            &storage,
            &[workload("DaemonSet", "a", 0, mounting(&["shared"]))]
        ]),
        "a 2"
    );
}
