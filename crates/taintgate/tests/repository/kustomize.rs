//! Bases, overlays, components and patches.

use crate::support::{NODE, Repository, TOLERANT, deployment};

const HEAD: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n";
const NEW_IMAGE: &str = "spec: {template: {spec: {containers: [{name: c, image: j}]}}}\n";

fn with_overlay(field: &str, overlay: &str, patch: &str) -> Repository {
    Repository::of(&[
        ("node.yaml", NODE),
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        ("base/web.yaml", &deployment("web", field)),
        (
            "prod/kustomization.yaml",
            &format!("resources: [../base]\n{overlay}\n"),
        ),
        ("prod/change.yaml", patch),
    ])
}

#[test]
fn a_patch_does_not_replace_its_base() {
    let image = format!("{HEAD}{NEW_IMAGE}");
    for (overlay, patch) in [
        ("patches: [{path: change.yaml}]", image.as_str()),
        ("patches: [{path: ./change.yaml}]", &deployment("web", "")),
        (
            "patchesStrategicMerge: [change.yaml]",
            &format!("{HEAD}spec: {{replicas: 2}}\n"),
        ),
        (
            "patches: [{path: change.yaml, target: {kind: Deployment}}]",
            &image.replace("web", "any"),
        ),
        (
            "patchesJson6902: [{path: change.yaml, target: {kind: Deployment, name: web}}]",
            "- {op: remove, path: /spec/replicas}\n",
        ),
    ] {
        let repository = with_overlay(TOLERANT, overlay, patch);
        assert_eq!(repository.workloads(), ["default web [rim]"], "{overlay}");
        assert_eq!(repository.unseen(), ["Patch ./prod/kustomization.yaml"]);
        let outcome = repository.run("simulate -f .");
        outcome.expect(0, &["not checked for 1 Kustomize patch", "kustomize build"]);
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    }
}

#[test]
fn a_part_of_a_workload_does_not_replace_the_whole_and_a_warning_says_which_counts() {
    let (whole, part) = (deployment("web", TOLERANT), format!("{HEAD}{NEW_IMAGE}"));
    let bare = deployment("web", "");
    for (first, second, counts, code) in [
        (&whole, &part, "a", 0),
        (&part, &whole, "b", 0),
        (&whole, &bare, "b", 1),
    ] {
        let repository = Repository::of(&[("n.yaml", NODE), ("a.yaml", first), ("b.yaml", second)]);
        let warning = format!(
            "warning: Deployment default/web is given twice, at a.yaml:1:1 and b.yaml:1:1; only the one at {counts}.yaml:1:1 counts"
        );
        repository
            .run("simulate -f n.yaml -f a.yaml -f b.yaml")
            .expect(code, &[&warning]);
    }
}

#[test]
fn a_base_is_not_judged_by_what_a_patch_may_supply() {
    let tolerant = format!("{HEAD}spec: {{template: {{spec: {{{TOLERANT}}}}}}}\n");
    let operation = "- {op: add, path: /spec/template/spec/tolerations/-, value: {key: edge, operator: Exists}}\n";
    for (overlay, patch, is_judged) in [
        (
            "patches: [{path: change.yaml}]",
            format!("{HEAD}{NEW_IMAGE}"),
            true,
        ),
        (
            "patches: [{path: change.yaml}]",
            tolerant.replace("web", "other"),
            true,
        ),
        ("patches: [{path: change.yaml}]", tolerant, false),
        (
            "patches: [{path: change.yaml, target: {name: 'w.*'}}]",
            operation.into(),
            false,
        ),
    ] {
        let expected = Vec::from_iter(is_judged.then_some("fits-no-pool ./base/web.yaml 8"));
        assert_eq!(
            with_overlay("", overlay, &patch).findings("."),
            expected,
            "{patch}"
        );
    }
}

#[test]
fn the_tolerations_in_every_form_of_patch_are_checked() {
    let overlay = "patches:
  - path: change.yaml
  - target: {kind: Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/tolerations
        value:
          - {key: a, operator: Exists, value: b}";
    let patch = format!(
        "{HEAD}spec: {{template: {{spec: {{tolerations: [{{$patch: replace}}, {{key: a, operator: Is}}]}}}}}}\n"
    );
    assert_eq!(
        with_overlay(TOLERANT, overlay, &patch).findings("."),
        [
            "unknown-operator ./prod/change.yaml 4",
            "exists-with-value ./prod/kustomization.yaml 9"
        ]
    );
}

#[test]
fn namesakes_get_the_namespaces_of_their_kustomizations() {
    let web = deployment("web", TOLERANT);
    let repository = Repository::of(&[
        ("node.yaml", NODE),
        (
            "a/kustomization.yaml",
            "namespace: inner\nresources: [web.yaml, ../outer]\n",
        ),
        ("a/web.yaml", &web),
        (
            "b/kustomization.yaml",
            "namespace: blue\nresources: [web.yaml]\n",
        ),
        ("b/web.yaml", &web),
        (
            "outer/kustomization.yaml",
            "namespace: amber\nresources: [../b, 'https://example.com/x']\n",
        ),
    ]);
    assert_eq!(repository.workloads(), ["inner web [rim]"]);
    repository.write(
        "a/kustomization.yaml",
        "namespace: inner\nresources: [web.yaml]\n",
    );
    assert_eq!(
        repository.workloads(),
        ["amber web [rim]", "inner web [rim]"]
    );
    assert_eq!(repository.unseen(), ["External ./outer/kustomization.yaml"]);

    // Two overlays disagree, and one takes itself in.
    repository.write(
        "z/kustomization.yaml",
        "namespace: zinc\nresources: [../b, .]\n",
    );
    assert_eq!(
        repository.workloads(),
        ["blue web [rim]", "inner web [rim]"]
    );
}

#[test]
fn a_prefix_tells_namesakes_apart_and_a_patch_still_finds_its_base() {
    let repository = with_overlay(
        "",
        "patches: [{path: change.yaml}]",
        &deployment("web", TOLERANT),
    );
    repository.write(
        "base/kustomization.yaml",
        "namePrefix: shop-\nresources: [web.yaml]\n",
    );
    repository.write(
        "blog/kustomization.yaml",
        "nameSuffix: -blog\nresources: [web.yaml]\n",
    );
    repository.write("blog/web.yaml", &deployment("web", TOLERANT));
    assert_eq!(
        repository.workloads(),
        ["default shop-web []", "default web-blog [rim]"]
    );
    assert_eq!(repository.findings("."), [""; 0]);
    let warning = "warning: Kustomize patches may change Deployment shop-web";
    repository.run("simulate -f .").expect(1, &[warning]);
}

#[test]
fn a_patch_that_no_kustomization_uses_is_no_workload_but_a_misspelt_template_is_an_error() {
    let repository = with_overlay(
        TOLERANT,
        "",
        &format!("{HEAD}{NEW_IMAGE}").replace("web", "idle"),
    );
    repository.write("loose.yaml", &format!("{HEAD}spec: {{replicas: 2}}\n"));
    assert_eq!(repository.workloads(), ["default web [rim]"]);
    assert_eq!(
        repository.unseen(),
        ["Patch ./loose.yaml", "Patch ./prod/change.yaml"]
    );
    repository.write(
        "loose.yaml",
        &deployment("typo", "").replace("template", "templte"),
    );
    repository
        .run("simulate -f .")
        .expect(2, &["loose.yaml:1:1", "has no pod template"]);
}
