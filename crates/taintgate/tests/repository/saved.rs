//! What kubectl and the API server print reads the same in every command.

use serde_json::{Value, json};

use crate::support::Repository;

fn pod() -> Value {
    json!({"metadata": {"name": "probe"}, "spec": {"tolerations": [{"key": "k", "effect": "Never"}]}})
}

fn typed(kind: &str, item: &Value) -> String {
    format!(r#"{{"apiVersion": "v1", "items": [{item}], "kind": "{kind}List"}}"#)
}

fn whole(kind: &str, mut item: Value) -> Value {
    (item["apiVersion"], item["kind"]) = ("v1".into(), kind.into());
    item
}

#[test]
fn typed_lists_and_joined_files_are_read_by_every_command() {
    let node = json!({"metadata": {"name": "rim"}});
    let list = |item: Value| format!("apiVersion: v1\nkind: List\nitems: [{item}]\n");
    for (text, warns) in [
        (typed("Node", &node) + &typed("Pod", &pod()), false),
        (
            format!("{}{}", whole("Node", node.clone()), whole("Pod", pod())),
            false,
        ),
        (
            list(whole("Pod", pod())) + &list(whole("Node", node.clone())),
            true,
        ),
    ] {
        let repository =
            Repository::of(&[("f.json", &text), ("istio.yaml", "taint: {enabled: true}")]);
        for (args, code, part) in [
            ("lint f.json", 1, "error[invalid-effect]"),
            ("simulate -f f.json", 0, "1 workload on 1 node"),
            ("import f.json istio.yaml", 0, "kind: TaintGate"),
        ] {
            let outcome = repository.run(args);
            outcome.expect(code, &[part]);
            assert_eq!(
                outcome.stderr.contains("is repeated"),
                warns,
                "{args}: {text}"
            );
        }
    }
}

#[test]
fn a_cluster_info_dump_with_logs_names_the_flag_that_leaves_them_out() {
    let text =
        typed("Pod", &pod()) + "\n==== START logs for container c of pod default/probe ====\n";
    let outcome = Repository::of(&[("dump.txt", &text)]).run("simulate -f dump.txt");
    outcome.expect(2, &["dump.txt:2:1", "--output-directory"]);
}

#[test]
fn a_misspelt_gate_is_an_error_even_in_a_folder() {
    for (version, kind) in [("v1alpha1", "TaintGates"), ("v1beta1", "TaintGate")] {
        let text =
            format!("apiVersion: taintgate.dev/{version}\nkind: {kind}\nmetadata: {{name: g}}\n");
        let repository = Repository::of(&[("gate.yaml", &text)]);
        for (args, code) in [("lint .", 1), ("simulate -f .", 2)] {
            repository
                .run(args)
                .expect(code, &["gate.yaml:1:1", "no cluster serves"]);
        }
    }
}

#[test]
fn istios_chart_names_the_taint_after_the_environment_does() {
    let values =
        "env: {PILOT_NODE_UNTAINT_CONTROLLERS_TAINT_NAME: mesh/other}\ntaint: {enabled: true}\n";
    let outcome = Repository::of(&[("values.yaml", values)]).run("import .");
    outcome.expect(0, &["key: cni.istio.io/not-ready"]);
}
