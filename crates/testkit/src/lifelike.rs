//! Objects of the size and shape that a real cluster returns, for benchmarks.

use serde_json::{Value, json};

const TIME: &str = "2026-01-01T00:00:00Z";
/// How many pods each application has.
pub const REPLICAS: usize = 28;

/// The `n`th of all applications' pods, spread over this many nodes.
pub fn replica(n: usize, nodes: usize) -> Value {
    let (app, node) = (n / REPLICAS, Some(n * 7919 % nodes));
    pod(
        &format!("app-{app:05}"),
        n,
        "ReplicaSet",
        app_spec(app),
        node,
    )
}

fn uid(n: usize) -> String {
    format!("{n:08x}-0000-4000-8000-000000000000")
}

/// The name of the `n`th node.
pub fn node_name(n: usize) -> String {
    format!(
        "ip-10-0-{:02}-{:03}.eu-west-1.compute.internal",
        n / 250,
        n % 250
    )
}

/// The `n`th node, with 25 images. Every tenth has a GPU taint.
pub fn node(n: usize) -> Value {
    let pool = if n.is_multiple_of(10) {
        "gpu"
    } else {
        "general"
    };
    let size = json!({"cpu": "32", "memory": "128Gi", "pods": "110", "ephemeral-storage": "200Gi", "hugepages-2Mi": "0"});
    let conditions = ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(|kind| {
        let status = if kind == "Ready" { "True" } else { "False" };
        json!({"type": kind, "status": status, "reason": "KubeletHasSufficient", "message": "kubelet has sufficient resources", "lastHeartbeatTime": TIME, "lastTransitionTime": TIME})
    });
    let images: Vec<_> = (0..25).map(|i| json!({"names": [format!("example.com/image@sha256:{i:064}"), format!("example.com/image:{i}")], "sizeBytes": 123_456_789})).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node_name(n), "uid": uid(n), "resourceVersion": "1", "creationTimestamp": TIME, "labels": {
            "pool": pool,
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/os": "linux",
            "kubernetes.io/hostname": node_name(n),
            "node.kubernetes.io/instance-type": "m7i.8xlarge",
            "topology.kubernetes.io/region": "eu-west-1",
            "topology.kubernetes.io/zone": format!("eu-west-1-{}", n % 3),
        }},
        "spec": {"taints": (pool == "gpu").then(|| json!([{"key": "gpu", "value": "true", "effect": "NoSchedule"}]))},
        "status": {"allocatable": size, "capacity": size, "conditions": conditions, "images": images, "nodeInfo": {"bootID": uid(n)}},
    })
}

/// The pod spec of an application.
pub fn app_spec(app: usize) -> Value {
    let selector = json!({"matchLabels": {"app": format!("app-{app:05}")}});
    let resources = json!({"requests": {"cpu": format!("{}m", 50 + app % 8 * 50), "memory": format!("{}Mi", 128 << (app % 40 / 8))}, "limits": {"memory": "4Gi"}});
    let env: Vec<_> = (0..8).map(|i| json!({"name": format!("SETTING_NUMBER_{i}"), "value": "some-value-of-ordinary-length"})).collect();
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "failureThreshold": 3, "timeoutSeconds": 1});
    let mut spec = json!({
        "containers": [{
            "name": "main", "image": "example.com/team/app:1.2.3", "imagePullPolicy": "IfNotPresent", "env": env,
            "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}], "readinessProbe": probe, "resources": resources,
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        }],
        "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler", "securityContext": {}, "terminationGracePeriodSeconds": 30,
    });
    match app % 10 {
        0 => {
            spec["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}]}})
        }
        5 => {
            spec["topologySpreadConstraints"] = json!([{"labelSelector": selector, "maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule"}])
        }
        _ => {}
    }
    spec
}

/// The Deployment of an application.
pub fn deployment(app: usize) -> Value {
    let name = format!("app-{app:05}");
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "apps", "uid": uid(app), "resourceVersion": "1"},
        "spec": {"replicas": REPLICAS, "selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": {"app": name}}, "spec": app_spec(app)}},
    })
}

/// A DaemonSet's pod on a node.
pub fn daemon(name: &str, node: usize) -> Value {
    let mut spec = app_spec(1);
    let pin = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node_name(node)]}]});
    spec["affinity"] = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}});
    pod(name, node, "DaemonSet", spec, Some(node))
}

/// A Running pod of `app`, owned by an object of the kind `owner`.
pub fn pod(app: &str, n: usize, owner: &str, mut spec: Value, node: Option<usize>) -> Value {
    let volume = format!("kube-api-access-{n:05x}");
    let mount = json!({"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": volume, "readOnly": true});
    spec["nodeName"] = json!(node.map(node_name));
    spec["containers"][0]["volumeMounts"] = json!([mount]);
    spec["tolerations"] = json!(["not-ready", "unreachable"].map(|name| {
        json!({"effect": "NoExecute", "key": format!("node.kubernetes.io/{name}"), "operator": "Exists", "tolerationSeconds": 300})
    }));
    spec["volumes"] = json!([{"name": volume, "projected": {"defaultMode": 420, "sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
        {"downwardAPI": {"items": [{"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}, "path": "namespace"}]}},
    ]}}]);
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|kind| json!({"lastProbeTime": null, "lastTransitionTime": TIME, "status": "True", "type": kind}));
    let address = format!("10.1.{}.{}", n / 250 % 250, n % 250);
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": format!("{app}-5d9c7b8f6d-{n:05x}"), "generateName": format!("{app}-5d9c7b8f6d-"), "namespace": "apps",
            "uid": uid(n), "resourceVersion": n.to_string(), "creationTimestamp": TIME,
            "labels": {"app": app, "app.kubernetes.io/managed-by": "Helm", "pod-template-hash": "5d9c7b8f6d"},
            "ownerReferences": [{"apiVersion": "apps/v1", "blockOwnerDeletion": true, "controller": true, "kind": owner, "name": format!("{app}-5d9c7b8f6d"), "uid": uid(0)}],
        },
        "spec": spec,
        "status": {
            "phase": "Running", "conditions": conditions, "hostIP": "10.0.0.1", "podIP": address, "podIPs": [{"ip": address}], "qosClass": "Burstable", "startTime": TIME,
            "containerStatuses": [{
                "name": "main", "containerID": format!("containerd://{n:064x}"), "image": "example.com/team/app:1.2.3", "imageID": format!("example.com/team/app@sha256:{:064x}", 1),
                "lastState": {}, "ready": true, "restartCount": 0, "started": true, "state": {"running": {"startedAt": TIME}}, "volumeMounts": [mount],
            }],
        },
    })
}
