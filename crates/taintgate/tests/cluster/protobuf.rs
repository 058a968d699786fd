//! Nodes and pods read the same from the API server's protobuf as from its JSON.

use std::path::PathBuf;

use serde_json::json;
use taintgate_cluster::{Api, Collection, ConnectOptions, Pods, Scope};
use taintgate_model::{Builder, Snapshot, object::Kind};
use taintgate_testkit::{User, kubelet, repository};

use crate::bed::Bed;

const PODS: &str = "/api/v1/namespaces/default/pods";

fn report_statuses(api: &taintgate_testkit::Api) {
    let time = |second: u8| format!("2026-02-03T04:05:{second:02}Z");
    let container = |name: &str, state| json!([{"name": name, "image": "web", "imageID": "", "ready": false, "restartCount": 0, "state": state}]);
    let statuses = [
        (
            "bound",
            json!({
                "phase": "Running",
                "startTime": time(1),
                "conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": "False", "lastTransitionTime": time(2)}],
                "initContainerStatuses": container("sidecar", json!({"running": {"startedAt": time(3)}})),
                "containerStatuses": container("main", json!({"waiting": {"reason": "CrashLoopBackOff"}})),
            }),
        ),
        (
            "waiting",
            json!({
                "nominatedNodeName": "full",
                "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes é"}],
            }),
        ),
        (
            "mirror",
            json!({"containerStatuses": container("main", json!({"terminated": {"exitCode": 1, "reason": "Error", "startedAt": time(4)}}))}),
        ),
    ];
    for (pod, status) in statuses {
        api.patch(&format!("{PODS}/{pod}/status"), &json!({"status": status}));
    }
    // A finalizer and a grace period keep them, with a `deletionTimestamp`.
    for path in ["/api/v1/nodes/full".into(), format!("{PODS}/bound")] {
        api.call("DELETE", &path, &json!({})).unwrap();
    }
}

/// As the commands read the cluster, and as it reads in JSON.
#[tokio::main(flavor = "current_thread")]
async fn read_both_ways(kubeconfig: PathBuf) -> [Snapshot; 2] {
    let options = ConnectOptions {
        kubeconfig: Some(kubeconfig),
        ..ConnectOptions::default()
    };
    let api = Api::connect(&options).await.unwrap();
    let [mut first, mut second] = [(); 2].map(|()| Builder::new("default"));
    let scope = Scope {
        pods: Pods::All("default".into()),
        ..Scope::default()
    };
    api.read(&scope, &mut first, &|_, _| ()).await.unwrap();
    for list in [Kind::Node, Kind::Pod].map(Collection::all) {
        let mut add = |object| second.add(object);
        api.list(&list, &mut add).await.unwrap();
    }
    [first, second].map(Builder::finish)
}

#[test]
fn every_field_reads_as_it_does_in_json() {
    let bed = Bed::new();
    bed.plane.forbid_reuse();
    let objects = repository().join("crates/taintgate/tests/fixtures/every-field.yaml");
    bed.plane.apply(&objects);
    report_statuses(&bed.api);
    let [protobuf, json] = read_both_ways(bed.plane.kubeconfig_via(&bed.proxy.url, User::Admin));

    let asked = bed.proxy.calls(|call| call.accept.contains("protobuf"));
    assert_eq!((asked.len(), json.pods.len()), (2, 4));
    assert!(json.hosts[0].node.terminating && json.pods[0].state.terminating);
    assert_eq!(protobuf.hosts[0].node, json.hosts[0].node);
    assert_eq!(protobuf.pods, json.pods);
}

#[test]
fn a_list_of_several_pages_is_read_to_its_end() {
    let bed = Bed::new();
    bed.plane.forbid_reuse();
    for n in 0..2501 {
        let node = kubelet::node(&format!("n{n}"), &json!({}), &[]);
        bed.api.create("/api/v1/nodes", &node);
    }
    let [protobuf, json] = read_both_ways(bed.plane.kubeconfig_via(&bed.proxy.url, User::Admin));

    let later_pages = (bed.proxy)
        .calls(|call| call.accept.contains("protobuf") && call.uri.contains("continue="));
    assert_eq!(
        (later_pages.len(), protobuf.hosts.len(), json.hosts.len()),
        (1, 2501, 2501)
    );
}
