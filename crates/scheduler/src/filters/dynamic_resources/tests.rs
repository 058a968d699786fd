use serde_json::{Value, json};
use taintgate_model::text::joined;

use crate::{
    placement::Subject,
    state::ClusterState,
    testing::{TestCluster, bound, node},
};

/// Of the driver `gpu.io`. Each device is given by its model, and is named after its place.
fn slice(pool: &str, models: &[&str]) -> Value {
    let devices = (models.iter().enumerate()).map(
        |(at, model)| json!({"name": format!("d{at}"), "attributes": {"model": {"string": model}}}),
    );
    let spec = json!({
        "driver": "gpu.io",
        "nodeName": pool,
        "pool": {"name": pool, "generation": 1, "resourceSliceCount": 1},
        "devices": devices.collect::<Value>(),
    });
    json!({"kind": "ResourceSlice", "metadata": {"name": pool}, "spec": spec})
}

fn with(mut object: Value, path: &str, value: Value) -> Value {
    let place = path
        .split('.')
        .fold(&mut object, |at, key| match key.parse::<usize>() {
            Ok(index) => &mut at[index],
            Err(_) => &mut at[key],
        });
    *place = value;
    object
}

fn cel(expression: &str) -> Value {
    json!([{"cel": {"expression": expression}}])
}

fn model(name: &str) -> Value {
    cel(&format!("device.attributes['gpu.io'].model == '{name}'"))
}

fn exactly(mut request: Value) -> Value {
    request["deviceClassName"] = "gpu".into();
    json!({"name": "r", "exactly": request})
}

fn one(request: Value) -> Value {
    json!({"requests": [exactly(request)]})
}

fn template(devices: Value) -> Value {
    json!({"kind": "ResourceClaimTemplate", "metadata": {"name": "t"}, "spec": {"spec": {"devices": devices}}})
}

fn claim(name: &str) -> Value {
    json!({"kind": "ResourceClaim", "metadata": {"name": name}, "spec": {"devices": one(json!({}))}})
}

/// A claim that has the first device of a node, for so many pods.
fn allocated(name: &str, node: &str, users: usize) -> Value {
    let terms =
        json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]);
    let results = json!([{"driver": "gpu.io", "pool": node, "device": "d0"}]);
    let status = json!({
        "allocation": {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": terms}},
        "reservedFor": vec![json!({"name": "user"}); users],
    });
    with(claim(name), "status", status)
}

fn own() -> Value {
    json!({"resourceClaims": [{"name": "c", "resourceClaimTemplateName": "t"}]})
}

fn sharing(claim: &str) -> Value {
    json!({"resourceClaims": [{"name": "c", "resourceClaimName": claim}]})
}

fn requesting(resource: &str, count: usize) -> Value {
    json!({"containers": [{"resources": {"limits": {resource: count}}}]})
}

/// The node `a` has two A100s and a T4, `b` has a T4, and `c` has nothing. Later objects replace these.
fn cluster(more: impl IntoIterator<Item = Value>) -> TestCluster {
    let spec = json!({"selectors": cel("device.driver == 'gpu.io'"), "extendedResourceName": "example.com/gpu"});
    let class = json!({"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": spec});
    let nodes = [("a", "1"), ("b", "1"), ("c", "2")]
        .map(|(name, rack)| node(name, json!({"rack": rack}), &[]));
    let devices = [
        class,
        slice("a", &["A100", "T4", "A100"]),
        slice("b", &["T4"]),
        template(one(json!({}))),
    ];
    TestCluster::new(nodes.into_iter().chain(devices).chain(more))
}

/// The feasible nodes and, after a `?`, what is unchecked.
fn outlook(cluster: &TestCluster, spec: Value) -> String {
    let snapshot = cluster.snapshot(spec);
    let state = ClusterState::new(&snapshot);
    let fit = state.fit(&snapshot.workloads[0]);
    let doubts = (fit.unchecked().0.into_iter()).filter(|own| own.plugin == super::PLUGIN);
    let doubts: String = doubts.map(|own| format!("?{}", own.reason)).collect();
    joined(fit.feasible().ones().map(|node| state.name(node)), " ") + &doubts
}

/// The fewest and the most of so many replicas that are placed. Placing them again must give the same.
fn placed(cluster: &TestCluster, spec: Value, replicas: usize) -> (usize, usize) {
    let mut snapshot = cluster.snapshot(spec);
    snapshot.workloads[0].replicas = Some(replicas);
    let mut state = ClusterState::new(&snapshot);
    let [first, second] = [(); 2].map(|()| {
        let all = state.place(
            &[Subject::Workload(&snapshot.workloads[0])],
            &[],
            |_, _, _| (),
        );
        (all[0].fewest, all[0].most)
    });
    assert_eq!(first, second);
    first
}

#[test]
fn a_node_needs_free_devices_for_every_request() {
    let same_model = json!([{"matchAttribute": "gpu.io/model"}]);
    let either = json!({"name": "r", "firstAvailable": [
        {"name": "big", "deviceClassName": "gpu", "count": 2, "selectors": model("A100")},
        {"name": "small", "deviceClassName": "gpu", "selectors": model("T4")},
    ]});
    let any_then_two = [
        exactly(json!({})),
        exactly(json!({"count": 2, "selectors": model("A100")})),
    ];
    for (devices, expected) in [
        (json!({}), "a b c"),
        (one(json!({})), "a b"),
        (one(json!({"count": 3})), "a"),
        (one(json!({"count": 4})), ""),
        (one(json!({"selectors": model("A100")})), "a"),
        (one(json!({"allocationMode": "All"})), "a b"),
        (
            one(json!({"allocationMode": "All", "selectors": model("H100")})),
            "",
        ),
        (json!({"requests": [either]}), "a b"),
        (json!({"requests": any_then_two}), "a"),
        (
            with(one(json!({"count": 2})), "constraints", same_model.clone()),
            "a",
        ),
        (
            with(one(json!({"count": 3})), "constraints", same_model),
            "",
        ),
        (
            with(
                one(json!({})),
                "constraints",
                json!([{"matchAttribute": "gpu.io/numa"}]),
            ),
            "",
        ),
        (
            one(json!({"selectors": cel("device.attributes['gpu.io'].numa == 1")})),
            "",
        ),
        (
            json!({"requests": [{"name": "v1beta1", "deviceClassName": "gpu", "count": 2}]}),
            "a",
        ),
    ] {
        assert_eq!(
            outlook(&cluster([template(devices.clone())]), own()),
            expected,
            "{devices}"
        );
    }
}

#[test]
fn slices_say_which_nodes_have_which_devices() {
    let remote = |field: &str, value| {
        with(
            with(slice("net", &["T4"]), "spec.nodeName", Value::Null),
            field,
            value,
        )
    };
    let rack = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "In", "values": ["2"]}]}]});
    let newer = with(
        with(slice("b", &[]), "metadata.name", "b2".into()),
        "spec.pool.generation",
        2.into(),
    );
    let incomplete = with(
        slice("b", &["T4"]),
        "spec.pool.resourceSliceCount",
        2.into(),
    );
    let old_form = with(
        slice("c", &[]),
        "spec.devices",
        json!([{"name": "d", "basic": {"attributes": {"model": {"string": "T4"}}}}]),
    );
    let t4 = template(one(json!({"selectors": model("T4")})));
    for (more, expected) in [
        (remote("spec.allNodes", true.into()), "a b c"),
        (remote("spec.nodeSelector", rack), "a b c"),
        (newer, "a"),
        (incomplete.clone(), "a b"),
        (old_form, "a b c"),
        (allocated("taken", "b", 1), "a"),
    ] {
        assert_eq!(
            outlook(&cluster([t4.clone(), more.clone()]), own()),
            expected,
            "{more}"
        );
    }
    let all = template(one(json!({"allocationMode": "All"})));
    assert!(outlook(&cluster([all, incomplete]), own()).starts_with("a?the scheduler gives up"));
}

#[test]
fn a_tainted_device_needs_a_toleration() {
    let taint = json!({"key": "hot", "effect": "NoSchedule"});
    let rule = |selector| json!({"kind": "DeviceTaintRule", "metadata": {"name": "r"}, "spec": {"taint": taint, "deviceSelector": selector}});
    let tolerant = template(one(
        json!({"tolerations": [{"key": "hot", "operator": "Exists"}]}),
    ));
    for (more, expected) in [
        (
            with(slice("b", &["T4"]), "spec.devices.0.taints", json!([taint])),
            "a",
        ),
        (rule(json!({"pool": "a"})), "b"),
        (rule(json!({"device": "d0"})), "a"),
        (rule(json!({"driver": "other.io"})), "a b"),
        (rule(json!({"deviceClassName": "gpu"})), ""),
        (rule(json!({"selectors": model("T4")})), "a"),
    ] {
        assert_eq!(outlook(&cluster([more.clone()]), own()), expected, "{more}");
        assert_eq!(outlook(&cluster([more, tolerant.clone()]), own()), "a b");
    }
}

#[test]
fn a_claim_that_has_devices_ties_its_pods_to_them() {
    assert_eq!(
        outlook(&cluster([allocated("s", "b", 255)]), sharing("s")),
        "b"
    );
    assert_eq!(
        outlook(&cluster([allocated("s", "b", 256)]), sharing("s")),
        ""
    );
}

#[test]
fn admin_access_has_devices_that_are_in_use_if_the_namespace_allows_it() {
    let label = "resource.kubernetes.io/admin-access";
    for (value, expected) in [("true", "a b"), ("false", "")] {
        let namespace =
            json!({"kind": "Namespace", "metadata": {"name": "default", "labels": {label: value}}});
        let more = [
            namespace,
            allocated("s", "b", 1),
            template(one(json!({"adminAccess": true}))),
        ];
        assert_eq!(outlook(&cluster(more), own()), expected);
    }
}

#[test]
fn what_is_not_known_is_said_and_refuses_no_node() {
    let selecting = |text| template(one(json!({"selectors": cel(text)})));
    let counted = with(
        slice("b", &["T4"]),
        "spec.devices.0.consumesCounters",
        json!([{}]),
    );
    let other_class = with(
        template(one(json!({}))),
        "spec.spec.devices.requests.0.exactly.deviceClassName",
        "fpga".into(),
    );
    for (more, spec, expected) in [
        (
            selecting("1 +"),
            own(),
            "a b?a selector of ResourceClaimTemplate default/t cannot be parsed",
        ),
        (
            selecting("isURL('a')"),
            own(),
            "a b?a selector of ResourceClaimTemplate default/t calls isURL",
        ),
        (
            claim("s"),
            requesting("deviceclass.resource.kubernetes.io/gpu", 1),
            "a b c?Kubernetes 1.34 binds",
        ),
        (counted, own(), "a b?devices with shared counters"),
        (
            other_class.clone(),
            own(),
            "a b c?DeviceClass fpga is not in the input",
        ),
        (
            claim("s"),
            sharing("other"),
            "a b c?ResourceClaim default/other is not in the input",
        ),
        (
            bound("b", json!({}), own()),
            own(),
            "a b?the input does not say which devices",
        ),
    ] {
        let found = outlook(&cluster([more]), spec);
        assert!(found.starts_with(expected), "{found}");
    }
    assert_eq!(outlook(&cluster([other_class]).listed(), own()), "");
    assert_eq!(outlook(&cluster([]).listed(), sharing("other")), "");
    let class = json!({"kind": "DeviceClass", "metadata": {"name": "gpu"}});
    let bare = TestCluster::new([node("a", json!({}), &[]), class, template(one(json!({})))]);
    assert_eq!(outlook(&bare, own()), "a?no ResourceSlice is in the input");
    assert_eq!(outlook(&bare.listed(), own()), "");
}

#[test]
fn a_search_that_is_too_large_is_unchecked() {
    let requests = vec![exactly(json!({})); 31];
    let more = [
        slice("a", &["T4"; 30]),
        template(json!({"requests": requests})),
    ];
    assert!(outlook(&cluster(more), own()).starts_with("a?there are too many ways"));
}

#[test]
fn each_replica_takes_its_devices() {
    let quota = |name: &str| json!({"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {name: 3}}});
    let by_class = quota("gpu.deviceclass.resource.k8s.io/devices");
    let plugin = with(
        node("b", json!({}), &[]),
        "status.allocatable",
        json!({"pods": 9, "example.com/gpu": 2}),
    );
    let remote = with(
        with(slice("net", &["T4"; 2]), "spec.nodeName", Value::Null),
        "spec.allNodes",
        true.into(),
    );
    for (more, spec, expected) in [
        (vec![], own(), 4),
        (vec![remote], own(), 6),
        (vec![allocated("s", "a", 1)], own(), 3),
        (vec![template(one(json!({"count": 2})))], own(), 1),
        (vec![by_class.clone()], own(), 3),
        (vec![by_class.clone(), claim("s")], own(), 2),
        (
            vec![quota("count/resourceclaims.resource.k8s.io")],
            own(),
            3,
        ),
        (vec![claim("s")], sharing("s"), 9),
        (vec![allocated("s", "a", 250)], sharing("s"), 6),
        (vec![], requesting("example.com/gpu", 1), 4),
        (vec![plugin], requesting("example.com/gpu", 1), 5),
        (vec![by_class], requesting("example.com/gpu", 1), 3),
        (
            vec![],
            requesting("deviceclass.resource.kubernetes.io/gpu", 2),
            9,
        ),
    ] {
        assert_eq!(
            placed(&cluster(more.clone()), spec.clone(), 9),
            (expected, expected),
            "{more:?} {spec}"
        );
    }
}

#[test]
fn a_preempted_pod_frees_its_devices_but_none_is_preempted_for_them() {
    let cpu = |spec, amount: &str| {
        with(
            spec,
            "containers",
            json!([{"resources": {"requests": {"cpu": amount}}}]),
        )
    };
    let owner = json!([{"kind": "Pod", "name": "user", "controller": true}]);
    let its_claim = with(
        allocated("user-c-x7k2p", "a", 1),
        "metadata.ownerReferences",
        owner,
    );
    for (amount, expected) in [("4", 3), ("1", 2)] {
        let user = with(
            bound("a", json!({}), cpu(own(), amount)),
            "metadata.name",
            "user".into(),
        );
        let urgent = with(cpu(own(), "1"), "priority", 10.into());
        let cluster = cluster([slice("b", &[]), user, its_claim.clone()]);
        assert_eq!(placed(&cluster, urgent, 9), (expected, expected));
    }
}
