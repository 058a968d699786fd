//! What values make of the chart, with no cluster.

use std::fs;

use serde_json::{Value, json};
use taintgate_testkit::{Sandbox, binary, helm};

use crate::support::*;

fn render(values: Value, flags: &[&str]) -> Vec<Value> {
    documents(&helm::template(&values, flags).unwrap())
}

/// A file, from the chart's folder.
fn read(path: &str) -> String {
    fs::read_to_string(helm::chart().join(path)).unwrap()
}

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} is rendered"))
}

#[test]
fn the_default_is_two_confined_replicas_that_need_no_network_plugin() {
    let objects = render(json!({}), &[]);
    let deployment = &find(&objects, "Deployment")["spec"];
    let template = &deployment["template"];
    let (pod, container) = (&template["spec"], &template["spec"]["containers"][0]);
    for (object, pointer, expected) in [
        (deployment, "/replicas", json!(2)),
        (
            deployment,
            "/strategy/rollingUpdate",
            json!({"maxSurge": 0, "maxUnavailable": 1}),
        ),
        (
            template,
            "/metadata/labels/sidecar.istio.io~1inject",
            json!("false"),
        ),
        (pod, "/hostNetwork", json!(true)),
        (pod, "/dnsPolicy", json!("Default")),
        (pod, "/priorityClassName", json!("system-cluster-critical")),
        (pod, "/securityContext/runAsNonRoot", json!(true)),
        (
            container,
            "/image",
            json!(concat!("taintgate:", env!("CARGO_PKG_VERSION"))),
        ),
        (container, "/args/1", json!("--leader-elect")),
        (container, "/args/2", json!("--http-address=:19471")),
        (
            container,
            "/args/3",
            json!("--admin-address=127.0.0.1:19472"),
        ),
        (container, "/livenessProbe/httpGet/path", json!("/healthz")),
        (container, "/readinessProbe/httpGet/path", json!("/readyz")),
        (
            container,
            "/securityContext/readOnlyRootFilesystem",
            json!(true),
        ),
        (
            container,
            "/securityContext/capabilities/drop",
            json!(["ALL"]),
        ),
        (
            find(&objects, "PodDisruptionBudget"),
            "/spec/selector",
            deployment["selector"].clone(),
        ),
    ] {
        assert_eq!(object.pointer(pointer), Some(&expected), "{pointer}");
    }
    let optional = [
        "TaintGate",
        "ResourceQuota",
        "PodMonitor",
        "PrometheusRule",
        "ConfigMap",
    ];
    assert!(
        objects
            .iter()
            .all(|object| optional.iter().all(|kind| object["kind"] != *kind))
    );
}

#[test]
fn values_reach_the_objects_and_text_stays_text() {
    let text = "\"'\n---\nkind: Secret # {{ .Values }} \u{1b}";
    let own_istio = gate(json!({"requires": [{"condition": {"type": text}}]}));
    let values = json!({
        "image": {"repository": "example.com:5000/tg", "tag": "1.10", "pullPolicy": "Never"},
        "imagePullSecrets": [{"name": "no"}],
        "apiServer": {"host": "fd00::1", "port": 6443},
        "bindAddress": "::",
        "ports": {"http": 2000},
        "podAnnotations": {"note": text},
        "podLabels": {"on": "010", "app": "istiod"},
        "istio": {"enabled": true},
        "gates": {"istio": own_istio, "dropped": null},
    });
    let objects = render(values, &["--kube-version=v1.34.1-gke.100"]);
    let template = &find(&objects, "Deployment")["spec"]["template"];
    let container = &template["spec"]["containers"][0];
    for (object, pointer, expected) in [
        (container, "/image", json!("example.com:5000/tg:1.10")),
        (container, "/imagePullPolicy", json!("Never")),
        (container, "/args/2", json!("--http-address=[::]:2000")),
        (container, "/ports/0/containerPort", json!(2000)),
        (
            container,
            "/env/2",
            json!({"name": "KUBERNETES_SERVICE_HOST", "value": "fd00::1"}),
        ),
        (
            container,
            "/env/3",
            json!({"name": "KUBERNETES_SERVICE_PORT", "value": "6443"}),
        ),
        (template, "/spec/imagePullSecrets", json!([{"name": "no"}])),
        (template, "/metadata/annotations/note", json!(text)),
        (template, "/metadata/labels/on", json!("010")),
        (template, "/metadata/labels/app", json!("taintgate")),
        (find(&objects, "TaintGate"), "/spec", own_istio),
        (
            find(&objects, "ResourceQuota"),
            "/spec/scopeSelector/matchExpressions/0/values/0",
            json!("system-cluster-critical"),
        ),
    ] {
        assert_eq!(object.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(
        objects
            .iter()
            .filter(|object| object["kind"] == "TaintGate")
            .count(),
        1
    );
}

#[test]
fn monitoring_scrapes_the_pods_as_the_job_taintgate_and_carries_the_files_unchanged() {
    let on = json!({"enabled": true, "labels": {"release": "prometheus"}});
    let objects = render(
        json!({"podMonitor": on, "prometheusRule": on, "dashboard": on}),
        &[],
    );
    let [monitor, rule, dashboard] =
        ["PodMonitor", "PrometheusRule", "ConfigMap"].map(|kind| find(&objects, kind));
    for object in [monitor, rule, dashboard] {
        assert_eq!(object["metadata"]["labels"]["release"], "prometheus");
    }
    let (monitor, deployment) = (&monitor["spec"], &find(&objects, "Deployment")["spec"]);
    let pod = &deployment["template"];
    assert_eq!(monitor["selector"], deployment["selector"]);
    assert_eq!(
        pod["metadata"]["labels"][monitor["jobLabel"].as_str().unwrap()],
        "taintgate"
    );
    assert_eq!(monitor["podMetricsEndpoints"][0]["port"], "http");
    assert_eq!(pod["spec"]["containers"][0]["ports"][0]["name"], "http");
    assert_eq!(rule["spec"], documents(&read("files/alerts.yaml"))[0]);
    assert_eq!(
        dashboard["data"]["taintgate.json"],
        read("files/dashboard.json")
    );
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");
}

#[test]
fn the_mutating_policy_takes_the_newest_version_that_is_served() {
    let served = |version| {
        format!("--api-versions=admissionregistration.k8s.io/{version}/MutatingAdmissionPolicy")
    };
    let objects = render(
        json!({"startupTaints": [{"key": "a"}]}),
        &[&served("v1"), &served("v1beta1")],
    );
    for kind in ["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"] {
        assert_eq!(
            find(&objects, kind)["apiVersion"],
            "admissionregistration.k8s.io/v1"
        );
    }
}

#[test]
fn bad_values_are_refused_with_the_place_or_the_cure() {
    let one = |overrides| json!({"dedicatedPools": [pool(overrides)]});
    let two = |overrides| json!({"dedicatedPools": [pool(json!({})), pool(overrides)]});
    let beside_pool = |values| with(one(json!({})), values);
    let wide = |n: u8| {
        let labels = json!({format!("a{n}"): "", format!("b{n}"): ""});
        json!({"name": format!("p{n}"), "taintKey": format!("k{n}"), "nodeSelector": labels, "namespaces": [format!("n{n}")]})
    };
    let retaint = json!({"retaint": {"when": ["Reboot"], "key": "example.com/pay"}});
    for (values, expected) in [
        (json!({"replica": 1}), "'replica' not allowed"),
        (json!({"image": {"tag": 1.10}}), "/image/tag"),
        (
            json!({"apiServer": {"host": "https://api:6443"}}),
            "/apiServer/host",
        ),
        (
            json!({"apiServer": {"host": "api:6443"}}),
            "/apiServer/host",
        ),
        (json!({"apiServer": {"port": 6443}}), "needs apiServer.host"),
        (json!({"ports": {"http": 19472}}), "must differ"),
        (json!({"log": {"level": "$(POD_NAME)"}}), "/log/level"),
        (
            json!({"gates": {"a\nkind: Secret": gate(json!({}))}}),
            "invalid propertyName",
        ),
        (
            json!({"gates": {"a": {"spec": gate(json!({}))}}}),
            "/gates/a",
        ),
        (
            one(json!({"taintKey": "a\") || true || (\""})),
            "/dedicatedPools/0/taintKey",
        ),
        (
            one(json!({"namespaces": ["a\n"]})),
            "/dedicatedPools/0/namespaces/0",
        ),
        (
            one(json!({"namespaces": []})),
            "/dedicatedPools/0/namespaces",
        ),
        (
            one(json!({"nodeSelector": {}})),
            "/dedicatedPools/0/nodeSelector",
        ),
        (
            one(json!({"nodeSelector": {"pci": true}})),
            "/dedicatedPools/0/nodeSelector/pci",
        ),
        (one(json!({"action": "deny"})), "/dedicatedPools/0/action"),
        (
            one(json!({"namespaces": ["kube-system"]})),
            "is exempt from pay",
        ),
        (
            one(json!({"taintKey": "node.kubernetes.io/not-ready"})),
            "a key of your own",
        ),
        (two(json!({})), "two pools are named pay"),
        (two(json!({"name": "b"})), "share the taintKey"),
        (
            two(json!({"name": "b", "taintKey": "b"})),
            "list it in one pool only",
        ),
        (
            json!({"dedicatedPools": (0..9).map(wide).collect::<Vec<_>>()}),
            "select each pool by one label",
        ),
        (
            beside_pool(json!({"istio": {"enabled": true, "taintKey": "example.com/pay"}})),
            "the gate istio would lift",
        ),
        (
            beside_pool(json!({"gates": {"t": gate(retaint)}})),
            "the gate t would lift",
        ),
        (
            json!({"startupTaints": [{"key": "a", "value": "'}]"}]}),
            "/startupTaints/0/value",
        ),
        (
            json!({"startupTaints": [{"key": "a"}]}),
            "this cluster does not serve",
        ),
    ] {
        let error = helm::template(&values, &[]).expect_err(&values.to_string());
        assert!(error.contains(expected), "{values}: {error}");
    }
}

#[test]
fn helm_and_taintgate_find_nothing_to_warn_of() {
    let sandbox = Sandbox::default();
    let full = json!({"istio": {"enabled": true}, "gates": {"t": gate(json!({}))}, "dedicatedPools": [pool(json!({}))]});
    for values in [json!({}), full] {
        sandbox.write("values.json", values.to_string());
        sandbox.write(
            "all.yaml",
            helm::template(&values, &["--include-crds"]).unwrap(),
        );
        let (mut theirs, mut ours) = (
            sandbox.command(binary("helm")),
            sandbox.command(taintgate()),
        );
        theirs
            .args(["lint", "--strict", "--values=values.json"])
            .arg(helm::chart());
        ours.args(["lint", "--deny", "warnings", "all.yaml"]);
        for mut command in [theirs, ours] {
            let output = command.output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
    }
}

#[test]
fn the_install_page_names_every_value() {
    let (values, page) = (
        documents(&read("values.yaml")),
        read("../../docs/install.md"),
    );
    for name in values[0].as_object().unwrap().keys() {
        assert!(
            page.contains(&format!("`{name}")),
            "docs/install.md lacks {name}"
        );
    }
}
