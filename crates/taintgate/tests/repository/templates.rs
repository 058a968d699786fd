//! Charts, other templates, and files that are no manifests.

use crate::support::{NODE, Repository, TOLERANT, deployment};

const CHART: &str = "apiVersion: v2\nname: mail\nversion: 1.0.0\n";
const ACTIONS: &str = "{{- with .Values.relay }}\nkind: ConfigMap\n{{- end }}\n";
const NONE: [&str; 0] = [];

#[test]
fn a_charts_templates_are_skipped_with_one_note() {
    let quoted = deployment("q", "tolerations: [{key: '{{ .Values.key }}'}]");
    let repository = Repository::of(&[
        ("mail/Chart.yaml", CHART),
        ("mail/templates/relay.yaml", ACTIONS),
        ("mail/templates/deep/quoted.yaml", &quoted),
        ("mail/charts/queue/Chart.yaml", CHART),
        ("mail/charts/queue/templates/relay.yaml", ACTIONS),
    ]);
    assert_eq!(repository.unseen(), ["HelmChart ./mail"]);
    for args in [
        "lint .",
        "lint mail/templates",
        "lint . -o sarif",
        "lint . -o github",
        "simulate -f .",
    ] {
        let outcome = repository.run(args);
        outcome.expect(0, &["1 Helm chart"]);
        let all = outcome.stdout + &outcome.stderr;
        assert_eq!(all.matches("`helm template` prints").count(), 1, "{all}");
    }
    for args in ["lint .", "simulate -f ."] {
        assert!(
            repository
                .run(args)
                .stdout
                .contains(". Pods were not checked for 1 Helm chart.")
        );
    }
}

#[test]
fn a_template_that_is_named_gets_its_error() {
    let repository = Repository::of(&[("Chart.yaml", CHART), ("templates/relay.yaml", ACTIONS)]);
    for (args, code) in [
        ("lint templates/relay.yaml", 1),
        ("lint . templates/relay.yaml", 1),
        ("simulate -f templates/relay.yaml", 2),
    ] {
        repository
            .run(args)
            .expect(code, &["templates/relay.yaml:1:", "helm template"]);
    }
}

#[test]
fn a_charts_values_and_its_plain_manifests_are_checked() {
    let repository = Repository::of(&[
        ("Chart.yaml", CHART),
        (
            "templates/plain.yaml",
            &deployment("p", "tolerations: [{key: a, operator: In}]"),
        ),
        (
            "values.yaml",
            "kind: DaemonSet\nrelay:\n  tolerations: [{key: a, effect: Never}]\n",
        ),
    ]);
    assert_eq!(
        repository.findings("."),
        [
            "unknown-operator ./templates/plain.yaml 10",
            "invalid-effect ./values.yaml 3"
        ]
    );
    assert_eq!(repository.workloads(), ["default p []"]);
}

#[test]
fn other_tools_files_are_counted_and_are_no_errors() {
    let scaled =
        deployment("s", TOLERANT).replace("spec:\n  sel", "spec:\n  replicas: ${COUNT}\n  sel");
    for (name, text, cause) in [
        (
            "jinja.yml",
            "a: b\n{% if c %}\nd: e\n{% endif %}\n",
            Some("Template"),
        ),
        (
            "go.yaml",
            "metadata:\n  name: {{ .Name }}\n",
            Some("Template"),
        ),
        ("tf.yaml", "a:\n  - b\n%{ if c ~}\nd: e\n", Some("Template")),
        (
            "token.yaml",
            "a:\n  <EXTRA_LINE>\n  b: c\n",
            Some("Template"),
        ),
        (
            "web.yaml.j2",
            "apiVersion: v1\nkind: Pod\n",
            Some("Template"),
        ),
        ("scaled.yaml", &scaled, Some("Template")),
        (
            "pinned.yaml",
            &deployment("p", "nodeSelector: {pool: $POOL}"),
            Some("Template"),
        ),
        (
            "team.yaml",
            &deployment("t", "tolerations: [{key: t, value: '${TEAM}'}]"),
            Some("Template"),
        ),
        (
            "all.sops.yaml",
            "apiVersion: ENC[AES256_GCM,data:a]\nkind: ENC[AES256_GCM,data:b]\n",
            Some("Template"),
        ),
        ("locked.yaml", "\0GITCRYPT\0abc", Some("Template")),
        (
            "tsconfig.json",
            "{\n  // why: because\n  \"a\": [1] /* b */\n}\n",
            Some("OtherFile"),
        ),
        (
            "vault.yml",
            "$ANSIBLE_VAULT;1.1;AES256\n3031\n",
            Some("Template"),
        ),
        ("words.yaml", "only some words\n", Some("OtherFile")),
        (
            "helmfile.yaml",
            "releases: [{name: a, chart: b/c}]\n",
            Some("HelmChart"),
        ),
        (
            "play.yml",
            "- hosts: all\n  vars: {taints: '{{ wanted }}'}\n  tasks: [{name: a}]\n",
            None,
        ),
        (
            "ci/build.yml",
            "on: push\njobs: {a: {if: '${{ b }}', steps: !reference [c]}}\n",
            None,
        ),
        ("site.yaml", "name: a\nmetadata: {owner: b}\n", None),
    ] {
        let web = deployment("web", TOLERANT);
        let repository = Repository::of(&[("node.yaml", NODE), ("web.yaml", &web), (name, text)]);
        let expected = Vec::from_iter(cause.map(|cause| format!("{cause} ./{name}")));
        assert_eq!(repository.unseen(), expected, "{name}");
        assert_eq!(repository.findings("."), NONE, "{name}");
        assert_eq!(repository.workloads(), ["default web [rim]"], "{name}");
    }
}

#[test]
fn a_broken_manifest_is_not_taken_for_a_template() {
    let script = "apiVersion: v1\nkind: ConfigMap\ndata:\n  run: |\n    {{ a }} ${B}\n    c\n  d: e\n   f: ${G}\n";
    for (name, text) in [
        ("a.yaml", script),
        (
            "a.yaml",
            &deployment("w", "tolerations: 7\n      hostname: ${NAME}"),
        ),
        ("a.json", "{\"apiVersion\": \"v1\", // no\n\"a\": [}"),
    ] {
        let repository = Repository::of(&[(name, text)]);
        repository
            .run("lint .")
            .expect(1, &["error[unreadable]", name]);
        repository.run("simulate -f .").expect(2, &[name]);
    }
}

#[test]
fn a_placeholder_is_not_judged_but_what_stands_beside_it_is() {
    let list =
        "tolerations: [{key: '${KEY}', operator: Equals, effect: $EFFECT, tolerationSeconds: 9}]";
    let repository = Repository::of(&[("w.yaml", &deployment("w", list))]);
    assert_eq!(repository.findings("."), ["unknown-operator ./w.yaml 10"]);
    repository
        .run("lint w.yaml")
        .expect(1, &["invalid-key", "invalid-effect"]);
}

#[test]
fn what_installs_pods_is_counted_and_warned_of() {
    let object = |version: &str, kind: &str, spec: &str| {
        format!("---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: x}}\nspec: {spec}\n")
    };
    let flux = |path| {
        object(
            "kustomize.toolkit.fluxcd.io/v1",
            "Kustomization",
            &format!("{{path: {path}, sourceRef: {{name: git}}}}"),
        )
    };
    let all = [
        object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "{}").repeat(2),
        object("argoproj.io/v1alpha1", "ApplicationSet", "{}"),
        object("example.com/v1", "Cache", "{containers: [{image: i}]}"),
        flux("./apps"),
        flux("./deploy/of/another"),
    ];
    let repository = Repository::of(&[("apps/all.yaml", &all.concat())]);
    let summary = "Pods were not checked for 2 HelmReleases, 1 Argo CD Application, 1 custom resource and 1 external Kustomize resource.";
    repository.run("lint .").expect(0, &[summary]);
    let outcome = repository.run("simulate -f .");
    outcome.expect(0, &[summary]);
    assert_eq!(
        outcome.stderr.matches("warning: ./apps/all.yaml:").count(),
        5
    );
    assert_eq!(repository.unseen().len(), 5);
}

#[test]
fn no_workload_is_said_to_fit_no_pool_while_some_pools_cannot_be_seen() {
    let stuck = deployment("web", "nodeSelector: {pool: late}");
    let found = ["fits-no-pool ./web.yaml 8"];
    for (name, text) in [
        ("main.tf", "resource \"aws_eks_node_group\" \"late\" {}\n"),
        (
            "pool.yaml",
            "kind: NodePool\nmetadata:\n  name: {{ .Name }}\n",
        ),
    ] {
        let repository = Repository::of(&[("node.yaml", NODE), ("web.yaml", &stuck)]);
        assert_eq!(repository.findings("."), found);
        repository.write(name, text);
        assert_eq!(repository.findings("."), NONE);
        repository
            .run("lint .")
            .expect(0, &["fits-no-pool", "are not run"]);
        repository.write("plan.json", "{\"planned_values\": {}}");
        assert_eq!(repository.findings(".") == found, name == "main.tf");
    }
}

#[test]
fn a_file_that_a_link_leads_to_as_well_is_read_once() {
    let repository = Repository::of(&[("roles/node.yaml", NODE)]);
    std::os::unix::fs::symlink("roles", repository.path().join("alias")).unwrap();
    let outcome = repository.run("lint .");
    outcome.expect(0, &["1 file:"]);
    assert_eq!(outcome.stderr, "");
}
