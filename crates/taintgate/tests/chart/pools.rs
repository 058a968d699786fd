//! Every way into a dedicated pool.

use serde_json::{Value, json};
use taintgate_testkit::{Api, ControlPlane, eventually, kubelet};

use crate::support::*;

const BY_KEY: &str =
    "the pool pay is reserved for the namespaces [team]; remove the toleration of example.com/pay";
const BY_WILDCARD: &str = "name the keys that the pod needs";
const BY_NAME: &str = "remove nodeName, or name a node other than pay-";
const BY_BINDING: &str = "bind the pod to a node other than pay-";
const STRAYS: &str = r#"add nodeSelector: {"example.com/pool":"pay","pci":"true"}"#;

#[derive(Debug)]
struct Request(&'static str, String, Value);

impl Request {
    /// Sends it as a dry run. Returns the message if it is refused.
    fn refusal(&self, api: &Api) -> Option<String> {
        let answer = api.call(self.0, &format!("{}?dryRun=All", self.1), &self.2);
        answer.err().map(|refusal| refusal.1)
    }

    #[track_caller]
    fn await_refusal(&self, api: &Api, expected: &str) {
        eventually(&format!("{self:?} is refused with {expected:?}"), || {
            self.refusal(api)
                .is_some_and(|text| text.contains(expected))
        });
    }
}

fn pods(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods")
}

fn create(namespace: &str, spec: Value) -> Request {
    Request(
        "POST",
        pods(namespace),
        kubelet::pod("p", &json!({}), &spec),
    )
}

fn update(pod: &str, patch: Value) -> Request {
    Request("PATCH", format!("{}/{pod}", pods("other")), patch)
}

/// Binds the pod `waiting` through a path below the namespace.
fn bind(namespace: &str, path: &str, node: &str) -> Request {
    let binding =
        json!({"metadata": {"name": "waiting"}, "target": {"kind": "Node", "name": node}});
    Request(
        "POST",
        format!("/api/v1/namespaces/{namespace}/{path}"),
        binding,
    )
}

fn tolerating(toleration: Value) -> Value {
    json!({"tolerations": [toleration]})
}

/// Required node affinity. Each term is a list of `(key, operator, values)`.
fn requiring(terms: &[&[(&str, &str, &[&str])]]) -> Value {
    let term = |expressions: &&[(&str, &str, &[&str])]| {
        let each = expressions.iter().map(
            |(key, operator, values)| json!({"key": key, "operator": operator, "values": values}),
        );
        json!({"matchExpressions": each.collect::<Vec<_>>()})
    };
    let terms: Vec<Value> = terms.iter().map(term).collect();
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    json!({"affinity": {"nodeAffinity": required}})
}

fn join_pool(api: &Api, name: &str) {
    api.create(
        "/api/v1/nodes",
        &kubelet::node(name, &pool_labels(), &[POOL_TAINT]),
    );
}

#[test]
fn a_pool_admits_its_own_namespaces_and_refuses_every_other_way_in() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let (key, wildcard) = (
        json!({"key": "example.com/pay", "operator": "Exists"}),
        json!({"operator": "Exists"}),
    );
    for namespace in ["team", "other", "agents"] {
        api.create_namespace(namespace);
        api.create(
            &pods(namespace),
            &kubelet::pod("waiting", &json!({}), &json!({})),
        );
    }
    api.create(
        &pods("other"),
        &kubelet::pod("older", &json!({}), &tolerating(wildcard.clone())),
    );
    let class = json!({"metadata": {"name": "sly"}, "handler": "runc", "scheduling": tolerating(key.clone())});
    api.create("/apis/node.k8s.io/v1/runtimeclasses", &class);
    let values = json!({"dedicatedPools": [pool(json!({"action": "Deny"}))]});
    plane.install_chart(&values).unwrap();

    // A pool with no nodes is guarded, and does not stop pods elsewhere.
    create("other", tolerating(key.clone())).await_refusal(api, BY_KEY);
    join_pool(api, "pay-1");
    join_pool(api, "pay-2");
    api.create(
        "/api/v1/nodes",
        &kubelet::node("half", &json!({"pci": "true"}), &[]),
    );

    let waiting = api.get(&format!("{}/waiting", pods("other")));
    let adding = |toleration: &Value| {
        let mut all = waiting["spec"]["tolerations"].as_array().unwrap().clone();
        all.push(toleration.clone());
        update("waiting", json!({"spec": {"tolerations": all}}))
    };
    let (pay, pci) = (
        ("example.com/pool", "In", &["pay"][..]),
        ("pci", "In", &["true"][..]),
    );
    let selecting = json!({"nodeSelector": pool_labels()});
    let mut posing = create("other", tolerating(key.clone()));
    posing.2["metadata"]["labels"] = json!({"kubernetes.io/metadata.name": "team"});
    for (request, expected) in [
        (
            create(
                "other",
                tolerating(json!({"key": "example.com/pay", "value": "yes"})),
            ),
            BY_KEY,
        ),
        (
            create(
                "other",
                tolerating(with(
                    key.clone(),
                    json!({"effect": "NoExecute", "tolerationSeconds": 0}),
                )),
            ),
            BY_KEY,
        ),
        (create("other", json!({"runtimeClassName": "sly"})), BY_KEY),
        (posing, BY_KEY),
        (adding(&key), BY_KEY),
        (create("other", tolerating(wildcard.clone())), BY_WILDCARD),
        (
            create(
                "other",
                tolerating(json!({"key": "", "operator": "Exists", "effect": "NoSchedule"})),
            ),
            BY_WILDCARD,
        ),
        (create("agents", tolerating(wildcard.clone())), BY_WILDCARD),
        (adding(&wildcard), BY_WILDCARD),
        (create("other", json!({"nodeName": "pay-1"})), BY_NAME),
        (create("other", json!({"nodeName": "pay-2"})), BY_NAME),
        (bind("other", "pods/waiting/binding", "pay-1"), BY_BINDING),
        (bind("other", "bindings", "pay-2"), BY_BINDING),
        (create("team", json!({})), STRAYS),
        (create("team", tolerating(key.clone())), STRAYS),
        (create("team", json!({"nodeName": "half"})), STRAYS),
        (
            create("team", json!({"nodeSelector": {"pci": "true"}})),
            STRAYS,
        ),
        (
            create(
                "team",
                json!({"nodeSelector": with(pool_labels(), json!({"pci": "false"}))}),
            ),
            STRAYS,
        ),
        (create("team", requiring(&[&[pay, pci], &[pci]])), STRAYS),
        (
            create(
                "team",
                requiring(&[&[pay, ("pci", "In", &["true", "false"])]]),
            ),
            STRAYS,
        ),
        (
            create("team", requiring(&[&[pay, ("pci", "NotIn", &["true"])]])),
            STRAYS,
        ),
        (
            create("team", requiring(&[&[pay, ("pci", "Exists", &[])]])),
            STRAYS,
        ),
    ] {
        request.await_refusal(api, expected);
    }
    let everything = json!({"nodeName": "pay-1", "tolerations": [key, wildcard]});
    for request in [
        create("other", json!({})),
        create("other", json!({"nodeName": "half"})),
        create(
            "other",
            tolerating(json!({"key": "example.com/pay2", "operator": "Exists"})),
        ),
        adding(&json!({"key": "gpu", "operator": "Exists"})),
        bind("other", "pods/waiting/binding", "half"),
        bind("other", "bindings", "half"),
        update("older", json!({"metadata": {"labels": {"a": "b"}}})),
        create("team", with(selecting.clone(), everything.clone())),
        create(
            "team",
            requiring(&[&[pay, pci], &[pci, pay, ("zone", "Exists", &[])]]),
        ),
        create(
            "team",
            with(
                requiring(&[&[pay]]),
                json!({"nodeSelector": {"pci": "true"}}),
            ),
        ),
        bind("team", "pods/waiting/binding", "pay-1"),
        create("kube-system", everything.clone()),
        create("taintgate-system", everything.clone()),
        // The gaps that docs/dedicated-pools.md lists.
        create("other", json!({"nodeName": "pay-3"})),
        create("team", with(selecting, json!({"nodeName": "half"}))),
    ] {
        assert_eq!(request.refusal(api), None, "{request:?}");
    }

    // After a reinstall it still follows the pool's nodes. A list replaces the default exemptions.
    plane.uninstall_chart();
    let by_name = |namespace, node: &str| create(namespace, json!({"nodeName": node}));
    eventually("the policy is gone", || {
        by_name("other", "pay-1").refusal(api).is_none()
    });
    let exempting = pool(json!({"action": "Deny", "exemptNamespaces": ["agents"]}));
    plane
        .install_chart(&json!({"dedicatedPools": [exempting]}))
        .unwrap();
    create("kube-system", tolerating(wildcard)).await_refusal(api, BY_WILDCARD);
    by_name("kube-system", "pay-1").await_refusal(api, BY_NAME);
    join_pool(api, "pay-3");
    by_name("other", "pay-3").await_refusal(api, BY_NAME);
    for namespace in ["agents", "taintgate-system"] {
        assert_eq!(create(namespace, everything.clone()).refusal(api), None);
    }
    for node in ["pay-1", "pay-2", "pay-3"] {
        api.delete(&format!("/api/v1/nodes/{node}"));
    }
    eventually("an empty pool stops no pod", || {
        by_name("other", "pay-3").refusal(api).is_none()
    });
}

#[test]
fn audit_records_and_warn_warns_and_neither_refuses() {
    let (plane, audit) =
        Audit::start(json!({"verbs": ["create"], "namespaces": ["team", "other"]}));
    for namespace in ["team", "other"] {
        plane.api.create_namespace(namespace);
    }
    join_pool(&plane.api, "pay-1");
    let cases = [
        (
            "other",
            tolerating(json!({"key": "example.com/pay"})),
            BY_KEY,
        ),
        ("other", json!({"nodeName": "pay-1"}), BY_NAME),
        ("team", json!({}), "must run in the pool pay"),
    ];
    let warnings = |namespace: &str, spec: &Value| {
        let file = plane
            .sandbox
            .write("pod.json", kubelet::pod("p", &json!({}), spec).to_string());
        let output = plane.try_kubectl(&[
            "create",
            "--dry-run=server",
            "-n",
            namespace,
            "-f",
            file.to_str().unwrap(),
        ]);
        assert!(output.status.success(), "{}", stderr(&output));
        stderr(&output)
    };

    plane
        .install_chart(&json!({"dedicatedPools": [pool(json!({}))]}))
        .unwrap();
    for (namespace, spec, expected) in &cases {
        eventually(&format!("the audit log says {expected:?}"), || {
            assert_eq!(warnings(namespace, spec), "");
            audit.entries().iter().any(|entry| {
                let failure =
                    &entry["annotations"]["validation.policy.admission.k8s.io/validation_failure"];
                failure.as_str().is_some_and(|text| text.contains(expected))
            })
        });
    }

    plane
        .install_chart(&json!({"dedicatedPools": [pool(json!({"action": "Warn"}))]}))
        .unwrap();
    for (namespace, spec, expected) in &cases {
        eventually(&format!("kubectl warns {expected:?}"), || {
            warnings(namespace, spec).contains(expected)
        });
    }
}
