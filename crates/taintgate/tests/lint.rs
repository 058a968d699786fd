//! `lint`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use taintgate_lint::{RULES, Rule};
use taintgate_testkit::{ControlPlane, Sandbox, kubelet, repository};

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

fn findings(sandbox: &Sandbox, paths: &str) -> Vec<Value> {
    let (_, text) = run(sandbox, &format!("lint -o json {paths}"));
    serde_json::from_value(serde_json::from_str::<Value>(&text).expect(&text)["findings"].take())
        .unwrap()
}

fn rules_found(text: &str) -> Vec<String> {
    let sandbox = Sandbox::default();
    sandbox.write("f.yaml", text);
    findings(&sandbox, "f.yaml")
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap().into())
        .collect()
}

fn deployment(pod_spec: &str) -> String {
    let indented: String = pod_spec
        .lines()
        .map(|line| format!("      {line}\n"))
        .collect();
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  template:\n    spec:\n{indented}"
    )
}

fn whole(example: &str) -> String {
    if example.starts_with("apiVersion") {
        example.into()
    } else {
        deployment(example)
    }
}

#[test]
fn each_rule_finds_its_bad_example_and_nothing_finds_its_good_one() {
    for Rule {
        name,
        given,
        bad,
        good,
        ..
    } in RULES
    {
        let found = rules_found(&format!("{given}---\n{}", whole(bad)));
        assert!(found.iter().any(|rule| rule == name), "{name}: {found:?}");
        assert_eq!(
            rules_found(&format!("{given}---\n{}", whole(good))),
            [""; 0],
            "{name}"
        );
        if !given.is_empty() {
            assert_eq!(
                rules_found(&whole(bad)),
                [""; 0],
                "{name} must stay quiet on part of the picture"
            );
        }
    }
}

#[test]
fn the_rule_pages_are_current() {
    let sandbox = Sandbox::default();
    let head = "# Lint rules\n\nAn example without an `apiVersion` is part of a Deployment's pod spec. `BLESS=1 cargo test --test lint`\nwrites this page from the rules.\n";
    let pages = RULES
        .iter()
        .map(|rule| run(&sandbox, &format!("lint --explain {}", rule.name)).1);
    let page = [head.into()]
        .into_iter()
        .chain(pages)
        .collect::<Vec<_>>()
        .join("\n");
    let path = repository().join("docs/lint-rules.md");
    if std::env::var_os("BLESS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/lint-rules.md is stale: run BLESS=1 cargo test --test lint"
    );
}

#[test]
fn errors_are_what_the_api_server_refuses() {
    let (plane, mut rng) = (ControlPlane::start(), fastrand::Rng::with_seed(3));
    let long = "x".repeat(64);
    let mut field = |good: &[Value], bad: &[Value]| {
        if rng.u8(..7) == 0 {
            rng.choice(bad)
        } else {
            rng.choice(good)
        }
        .unwrap()
        .clone()
    };
    let objects: Vec<Value> = (0..600)
        .map(|n| {
            let mut entry = || json!({
                "key": field(&[json!("a"), json!("example.com/B")], &[json!(""), json!(null), json!("a=b"), json!("A.com/b"), json!(long), json!(1)]),
                "value": field(&[json!(null), json!(""), json!("v")], &[json!(true), json!(1), json!("*"), json!(long)]),
                "effect": field(&[json!("NoExecute"), json!("NoSchedule")], &[json!(null), json!("noschedule"), json!("NO_EXECUTE")]),
            });
            let (mut first, second) = (entry(), entry());
            if n % 3 == 0 {
                return json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "spec": {"taints": [first, second]}});
            }
            first["operator"] = field(&[json!(null), json!("Equal"), json!("Exists")], &[json!("Equals"), json!("exists"), json!("Gt")]);
            first["tolerationSeconds"] = field(&[json!(null)], &[json!(0), json!(-1), json!("60")]);
            kubelet::pod("p", &json!({}), &json!({"tolerations": [first]}))
        })
        .collect();
    let documents: Vec<String> = objects
        .iter()
        .map(|object| format!("--- {object}\n"))
        .collect();
    plane.sandbox.write("all.yaml", documents.concat());
    let (found, mut refusals) = (findings(&plane.sandbox, "all.yaml"), 0);
    for (object, line) in objects.iter().zip(1..) {
        let path = if object["kind"] == "Node" {
            "nodes"
        } else {
            "namespaces/default/pods"
        };
        let answer = plane.api.call(
            "POST",
            &format!("/api/v1/{path}?dryRun=All&fieldValidation=Strict"),
            object,
        );
        let ours = found
            .iter()
            .any(|finding| finding["line"] == line && finding["severity"] == "error");
        assert_eq!(ours, answer.is_err(), "{object}: {:?}", answer.err());
        refusals += usize::from(ours);
    }
    assert!(
        (120..480).contains(&refusals),
        "both outcomes must be common: {refusals}"
    );
}

#[test]
fn fix_changes_only_the_mistakes_however_the_file_was_saved() {
    let spec = |operator, value, field, effect| {
        deployment(&format!(
            "tolerations:  # é, Equals\n- {{key: a, operator: '{operator}', value: {value}}}\n-   key: b\n    {field}: {effect}   # why"
        ))
    };
    let (before, after) = (
        spec("Equals", "yes", "efect", "NO_EXECUTE"),
        spec("Equal", "\"yes\"", "effect", "NoExecute"),
    );
    let savings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    for save in savings {
        let sandbox = Sandbox::default();
        let file = sandbox.write("real.yaml", save(&before));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink(&file, sandbox.path().join("link")).unwrap();
        assert_eq!(
            (
                run(&sandbox, "lint link").0,
                run(&sandbox, "lint --fix link").0
            ),
            (1, 0)
        );
        assert_eq!(
            (
                fs::read(&file).unwrap(),
                file.metadata().unwrap().permissions().mode() & 0o777
            ),
            (save(&after), 0o640)
        );
        assert!(sandbox.path().join("link").is_symlink());
    }
}

#[test]
fn a_finding_points_at_its_place_in_every_format() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "a,b.yaml",
        deployment("tolerations: [{key: \"%\\n::error\", operator: Equals}] # \u{202e}"),
    );
    sandbox.write("broken.yaml", "a: [");
    let (code, text) = run(&sandbox, "lint a,b.yaml broken.yaml");
    assert!(
        code == 1
            && text.contains("error[unknown-operator]")
            && text.contains("--> a,b.yaml:7:51")
            && text.contains("--> broken.yaml:"),
        "{text}"
    );
    assert!(!text.contains('\u{202e}'));

    let (_, github) = run(&sandbox, "lint -o github a,b.yaml");
    assert_eq!(github.lines().count(), 2);
    assert!(
        github.starts_with(
            "::error file=a%2Cb.yaml,line=7,col=27,title=invalid-key::\"%25\\n::error\""
        ),
        "{github}"
    );
    let sarif: Value = serde_json::from_str(&run(&sandbox, "lint -o sarif a,b.yaml").1).unwrap();
    let place = json!({"artifactLocation": {"uri": "a%2Cb.yaml"}, "region": {"startLine": 7, "startColumn": 51}});
    assert_eq!(
        sarif["runs"][0]["results"][1]["locations"][0]["physicalLocation"],
        place
    );
}

#[test]
fn a_rule_can_be_ignored_and_warnings_denied() {
    let (sandbox, plain) = (
        Sandbox::default(),
        deployment("tolerations: [{operator: Exists}]"),
    );
    sandbox.write("f.yaml", &plain);
    let codes = [
        "",
        " --deny warnings",
        " --deny warnings --ignore tolerates-everything",
    ]
    .map(|flags| run(&sandbox, &format!("lint f.yaml{flags}")).0);
    assert_eq!(codes, [0, 1, 0]);
    for (text, count) in [
        (
            plain.replace(
                "}]",
                "}] # taintgate: ignore invalid-key, tolerates-everything",
            ),
            0,
        ),
        (
            plain.replace(
                "      tol",
                "      # taintgate: ignore tolerates-everything\n      tol",
            ),
            0,
        ),
        (
            format!("# taintgate: ignore-file tolerates-everything\n{plain}"),
            0,
        ),
        (
            plain.replace(
                "web}",
                "web, annotations: {taintgate.dev/lint-ignore: tolerates-everything}}",
            ),
            0,
        ),
        (
            format!("# taintgate: ignore tolerates-everything\n{plain}"),
            1,
        ),
    ] {
        assert_eq!(rules_found(&text).len(), count, "{text}");
    }
}

#[test]
fn every_pool_format_is_read_by_lint_and_by_simulate() {
    let sandbox = Sandbox::default();
    let formats: Vec<Value> =
        serde_saphyr::from_multiple(include_str!("fixtures/pools.yaml")).unwrap();
    sandbox.write(
        "pod.json",
        kubelet::pod("p", &json!({}), &json!({})).to_string(),
    );
    for format in formats {
        sandbox.write("pool.json", format.to_string());
        assert_eq!(
            findings(&sandbox, "pool.json"),
            [Value::Null; 0],
            "{format}"
        );
        let (_, text) = run(&sandbox, "simulate -f pool.json -f pod.json");
        assert!(
            text.contains("on 1 node")
                && text.contains("nowhere: untolerated taint k=v:NoSchedule"),
            "{format}: {text}"
        );

        let misspelt = format
            .to_string()
            .replace("NoSchedule", "noSchedule")
            .replace("NO_SCHEDULE", "NoSchedule")
            .replace("no-schedule", "NoSchedule");
        let file = sandbox.write("pool.json", misspelt);
        assert_eq!(
            findings(&sandbox, "pool.json")[0]["rule"],
            "invalid-effect",
            "{format}"
        );
        run(&sandbox, "lint --fix pool.json");
        assert_eq!(fs::read_to_string(file).unwrap(), format.to_string());
    }
}

#[test]
fn operators_pod_templates_are_checked() {
    let bad = "{tolerations: [{key: a, operator: Equals}]}";
    for (version, kind, spec) in [
        (
            "kubeflow.org/v1",
            "PyTorchJob",
            format!("{{pytorchReplicaSpecs: {{Worker: {{template: {{spec: {bad}}}}}}}}}"),
        ),
        (
            "ray.io/v1",
            "RayJob",
            format!("{{rayClusterSpec: {{workerGroupSpecs: [{{template: {{spec: {bad}}}}}]}}}}"),
        ),
        ("monitoring.coreos.com/v1", "Prometheus", bad.into()),
    ] {
        assert_eq!(
            rules_found(&format!(
                "apiVersion: {version}\nkind: {kind}\nspec: {spec}"
            )),
            ["unknown-operator"],
            "{kind}"
        );
    }
    assert_eq!(
        rules_found(&format!(
            "apiVersion: example.com/v1\nkind: Unheard\nspec: {bad}"
        )),
        ["unknown-operator"]
    );
}

#[test]
fn the_examples_are_clean() {
    assert_eq!(
        findings(
            &Sandbox::default(),
            &repository().join("examples").to_string_lossy()
        ),
        [Value::Null; 0]
    );
}

#[test]
fn a_fix_that_is_not_certain_is_not_made() {
    for toleration in [
        "{key: a, efect: NoSchedule, Effect: NoExecute}",
        "{key: a, values: [x]}",
        "{key: a, value: !!bool \"true\"}",
        "{key: a, value: &shared true}",
    ] {
        let (sandbox, text) = (
            Sandbox::default(),
            deployment(&format!("tolerations: [{toleration}]")),
        );
        let file = sandbox.write("f.yaml", &text);
        assert_eq!(
            (
                run(&sandbox, "lint --fix f.yaml").0,
                fs::read_to_string(file).unwrap()
            ),
            (1, text)
        );
    }
}

#[test]
fn what_is_only_part_of_an_object_is_no_error_and_what_is_no_kind_is() {
    let deadlock = RULES
        .iter()
        .find(|rule| rule.name == "gate-deadlock")
        .unwrap();
    let gate_patch = "apiVersion: taintgate.dev/v1alpha1\nkind: TaintGate\nmetadata: {name: mesh}\nspec: {dryRun: true}";
    let plan = "planned_values: {root_module: {resources: [{address: a, type: aws_eks_node_group, values: {taint: [{effect: NO_SCHEDULE}, null]}}]}}";
    let kubeadm = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\n\
                   nodeRegistration: {taints: [{key: a, effect: NoSchedule}], kubeletExtraArgs: {register-with-taints: 'a:NoSchedule'}}";
    for text in [
        [deadlock.given, deadlock.good, deadlock.bad].join("---\n"),
        [deadlock.given, gate_patch].join("---\n"),
        plan.into(),
        kubeadm.into(),
    ] {
        assert_eq!(rules_found(&text), [""; 0], "{text}");
    }
    assert_eq!(
        rules_found(&deployment("containers: []").replace("apps/v1", "extensions/v1beta1")),
        ["unreadable"]
    );
    assert_eq!(run(&Sandbox::default(), "lint -").0, 2);
}

#[test]
fn a_finding_on_a_long_line_has_its_column_its_fix_and_a_short_excerpt() {
    let pod = |n: usize| json!({"metadata": {"name": format!("é{n}")}, "spec": {"tolerations": [{"key": "a", "operator": "Equals"}]}});
    let text = json!({"apiVersion": "v1", "items": (0..600).map(pod).collect::<Vec<_>>(), "kind": "PodList"}).to_string();
    let sandbox = Sandbox::default();
    let file = sandbox.write("f.json", &text);
    let column = text[..text.rfind("\"Equals").unwrap()].chars().count() + 1;
    let (code, shown) = run(&sandbox, "lint f.json");
    assert!(code == 1 && shown.contains(&format!("f.json:1:{column}")) && shown.len() < 600 * 1500);
    assert_eq!(run(&sandbox, "lint --fix f.json").0, 0);
    assert_eq!(
        fs::read_to_string(file).unwrap(),
        text.replace("Equals", "Equal")
    );
}
