//! `import`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use serde_json::{Value, json};
use taintgate_testkit::{Sandbox, repository};

fn run(sandbox: &Sandbox, args: &str) -> (i32, String) {
    let output = sandbox
        .command(env!("CARGO_BIN_EXE_taintgate"))
        .args(args.split(' '))
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn import_prints_the_equal_gate_and_names_what_is_lost() {
    let pod = |namespace| json!([{"pod": {"namespace": namespace, "selector": {"matchLabels": {"k8s-app": "istio-cni-node"}}}}]);
    let rule = "kind: NodeReadinessRule\nmetadata: {name: r}\nspec: {enforcementMode: continuous, conditionPolicy: anyOf, later: 1, nodeSelector: {matchLabels: {a: 'yes'}}, \
                taint: {key: readiness.k8s.io/r, effect: NoSchedule}, conditions: [{type: A, requiredStatus: 'False', defaultStatus: 'False'}]}";
    let of_rule = json!({
        "taint": {"key": "readiness.k8s.io/r", "effect": "NoSchedule"},
        "nodeSelector": {"matchLabels": {"a": "yes"}},
        "requires": [{"anyOf": [{"condition": {"type": "A", "status": "False"}}]}],
    });
    for (input, spec, notes) in [
        (
            "kind: IstioOperator\nspec: {values: {pilot: {taint: {enabled: true, namespace: kube-system}}}}",
            json!({"taint": {"key": "cni.istio.io/not-ready"}, "requires": pod("kube-system")}),
            &["unset both"][..],
        ),
        (
            "taint: {name: a.io/b}\nglobal: {istioNamespace: mesh}",
            json!({"taint": {"key": "a.io/b"}, "requires": pod("mesh")}),
            &["is off in this configuration", "beside istiod, in mesh"],
        ),
        (
            rule,
            of_rule,
            &[
                "defaultStatus does not carry over",
                "retaint: {when: [Failure]",
                "spec.later does not",
            ],
        ),
    ] {
        let sandbox = Sandbox::default();
        sandbox.write("in.yaml", input);
        let (code, text) = run(&sandbox, "import in.yaml");
        let (text, on_stderr) = text.split_once("note: ").unwrap();
        assert!(on_stderr.contains(notes[0]));
        assert_eq!(
            (
                code,
                &serde_saphyr::from_str::<Value>(text).unwrap()["spec"]
            ),
            (0, &spec)
        );
        assert!(notes.iter().all(|note| text.contains(note)), "{text}");
        sandbox.write("out.yaml", text);
        let report: Value =
            serde_json::from_str(&run(&sandbox, "lint -o json out.yaml").1).unwrap();
        assert_eq!(report["findings"], json!([]));
        assert!(
            run(&sandbox, "import --dry-run in.yaml")
                .1
                .contains("dryRun: true")
        );
    }
    assert_eq!(
        run(
            &Sandbox::default(),
            &format!("import {}", repository().join("examples").display())
        )
        .0,
        2
    );
}

/// The keys and flags are those that istiod's chart renders from each input.
#[test]
fn import_takes_the_key_and_the_namespace_that_istio_ends_up_with() {
    const DEFAULT: &str = "cni.istio.io/not-ready";
    let (on, name) = (
        "PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS",
        "PILOT_NODE_UNTAINT_CONTROLLERS_TAINT_NAME",
    );
    let operator = |spec: &str| {
        format!(
            "{{kind: IstioOperator, spec: {{{spec}, values: {{pilot: {{taint: {{enabled: true}}}}}}}}}}"
        )
    };
    #[rustfmt::skip]
    let table = [
        (format!("{{taint: {{enabled: true}}, env: {{{name}: a/env}}}}"), DEFAULT, "istio-system", "names a/env, but the chart"),
        (format!("{{taint: {{enabled: true, name: a/b}}, env: {{{name}: a/env}}}}"), "a/b", "istio-system", "so istiod lifts a/b"),
        (format!("{{taint: {{name: a/b}}, env: {{{on}: true, {name}: a/env}}}}"), "a/env", "istio-system", "pilot.taint.name is a/b, but"),
        (format!("{{taint: {{name: a/b}}, env: {{{on}: true}}}}"), DEFAULT, "istio-system", "pilot.taint.name is a/b, but"),
        (format!("{{env: {{{on}: true, {name}: a/env}}, envVarFrom: [{{name: {name}, value: a/from}}]}}"), "a/from", "istio-system", ""),
        (format!("{{taint: {{enabled: 'false', name: a/b}}, env: {{{name}: a/env}}}}"), "a/b", "istio-system", ""),
        ("{taint: {enabled: true, namespace: x}, pilot: {taint: {enabled: false, namespace: ''}}}".into(), DEFAULT, "x", "is off"),
        ("{taint: {enabled: true, namespace: x}, extraContainerArgs: [--cniNamespace=z]}".into(), DEFAULT, "z", ""),
        ("{taint: {enabled: true}, global: {platform: openshift}}".into(), DEFAULT, "kube-system", "istiod looks in istio-system"),
        (operator("profile: openshift-ambient"), DEFAULT, "kube-system", "The profile openshift-ambient puts istio-cni in kube-system"),
        (operator("profile: openshift-ambient, components: {cni: {namespace: own}}"), DEFAULT, "own", "components.cni.namespace puts"),
        (operator("profile: ambient"), DEFAULT, "istio-system", "beside istiod"),
        (operator(&format!("components: {{pilot: {{k8s: {{env: [{{name: {name}, value: a/own}}]}}}}}}")), "a/own", "istio-system", ""),
    ];
    for (input, key, namespace, note) in table {
        let sandbox = Sandbox::default();
        sandbox.write("in.yaml", format!("---\n{input}"));
        let (_, text) = run(&sandbox, "import in.yaml");
        let (gate, notes) = text.split_once("note: ").expect(&text);
        let spec = serde_saphyr::from_str::<Value>(gate).unwrap()["spec"].take();
        assert_eq!(
            (
                &spec["taint"]["key"],
                &spec["requires"][0]["pod"]["namespace"]
            ),
            (&json!(key), &json!(namespace)),
            "{input}"
        );
        assert!(notes.contains(note), "{input}: {notes}");
    }
}
