//! Tolerations and taints outside the pod specs and pools that have a known place.

use std::fs;

use crate::support::{Repository, deployment};

/// `RULE LINE COLUMN`, of a file that is named.
fn found(text: &str) -> Vec<String> {
    Repository::of(&[("f.yaml", text)]).rows("lint f.yaml", "findings", &["rule", "line", "column"])
}

fn object(version: &str, kind: &str, spec: &str) -> String {
    format!("apiVersion: {version}\nkind: {kind}\nmetadata: {{name: x}}\nspec:\n  {spec}\n")
}

#[test]
fn tolerations_are_checked_in_values_and_in_any_custom_resource() {
    let release = |values| {
        object(
            "helm.toolkit.fluxcd.io/v2",
            "HelmRelease",
            &format!("values: {values}"),
        )
    };
    for (text, expected) in [
        (
            release("{tolerations: [{key: a, operator: Equals}]}"),
            "unknown-operator 5 45",
        ),
        (
            release("{a: [{extraTolerations: [{key: a, efect: NoSchedule}]}]}"),
            "unknown-field 5 45",
        ),
        (
            release("{tolerations: [{key: '${A}', value: true}]}"),
            "unquoted-value 5 47",
        ),
        (
            object(
                "example.com/v1",
                "Store",
                "osd: {tolerations: [{operator: Exists, value: b}]}",
            ),
            "exists-with-value 5 49",
        ),
        (
            object(
                "argoproj.io/v1alpha1",
                "Application",
                "source: {helm: {valuesObject: {tolerations: [{key: a b}]}}}",
            ),
            "invalid-key 5 54",
        ),
        (
            "server:\n  tolerations: |\n    - key: a\n      effect: Soon\n".into(),
            "invalid-effect 4 15",
        ),
        (
            "values: \"tolerations: [{key: a, operator: Equals}]\"\n".into(),
            "unknown-operator 1 9",
        ),
    ] {
        assert_eq!(found(&text), [expected], "{text}");
    }
}

#[test]
fn values_in_a_string_are_found_on_their_line_and_fixed_there() {
    let helm = "template:
    spec:
      source:
        helm:
          values: |

            name: {{ .cluster }}-dns
            {{- if .tolerant }}
            tolerations:
              - {key: {{ .key }}, operator: Equals}
            {{- end }}";
    let clean = object("argoproj.io/v1alpha1", "ApplicationSet", helm);
    for text in [
        clean.clone(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    ] {
        assert_eq!(found(&text), ["unknown-operator 14 45"]);
        let repository = Repository::of(&[("f.yaml", &text)]);
        repository
            .run("lint --fix .")
            .expect(0, &["Fixed 1 finding"]);
        let fixed = fs::read_to_string(repository.path().join("f.yaml")).unwrap();
        assert_eq!(fixed, text.replace("Equals", "Equal"));
    }
}

#[test]
fn taints_are_checked_wherever_they_stand() {
    for (text, expected) in [
        (
            "pools: [{taints: [{key: a, effect: NoShedule}]}]",
            "invalid-effect 1 36",
        ),
        ("node_taints: ['a=b c:NoSchedule']", "invalid-value 1 15"),
        (
            "machine: {nodeTaints: {a: 'b:Never'}}",
            "invalid-effect 1 27",
        ),
        (
            "startupTaints: [{key: a, effect: NO_EXECUTE}, {key: a, effect: NO_EXECUTE}]",
            "duplicate-taint 1 47",
        ),
    ] {
        assert_eq!(found(text), [expected], "{text}");
    }
}

#[test]
fn what_only_looks_like_a_toleration_or_a_taint_is_left_alone() {
    let pattern = "{tolerations: [{key: 'node-role*'}]}";
    for text in [
        "tolerations: {type: array, items: {type: object}}".into(),
        "tolerations: [gpu, {name: preset}, {key: a, comment: why}]".into(),
        "taints: [only-a-key, {key: a}]\nexcludedTaints: ['a:b']".into(),
        "taints: [{key: a, effect: NO_SCHEDULE}]".into(),
        "tolerations: [{key: '{{ .Values.key }}', operator: '${OP}', effect: <EFFECT>}]".into(),
        object(
            "kyverno.io/v1",
            "ClusterPolicy",
            &format!("rules: [{{validate: {pattern}}}]"),
        ),
        object(
            "constraints.gatekeeper.sh/v1beta1",
            "Rule",
            &format!("parameters: {pattern}"),
        ),
        object(
            "cluster.open-cluster-management.io/v1beta1",
            "Placement",
            "tolerations: [{key: a, effect: NoSelect}]",
        ),
    ] {
        assert_eq!(found(&text), [""; 0], "{text}");
    }
}

#[test]
fn an_operators_tolerations_in_the_wrong_place_point_to_the_right_one() {
    let list = "tolerations: [{key: db, operator: Exists}]";
    for (version, kind, spec, place) in [
        (
            "postgresql.cnpg.io/v1",
            "Cluster",
            list.into(),
            "spec.affinity.tolerations",
        ),
        (
            "argoproj.io/v1alpha1",
            "Rollout",
            format!("template: {{{list}}}"),
            "spec.template.spec.tolerations",
        ),
    ] {
        let repository = Repository::of(&[("f.yaml", &object(version, kind, &spec))]);
        repository
            .run("lint f.yaml")
            .expect(1, &["error[misplaced-tolerations]", place]);
    }
    let right = object(
        "postgresql.cnpg.io/v1",
        "Cluster",
        &format!("affinity: {{{list}}}"),
    );
    assert_eq!(found(&right), [""; 0]);
}

#[test]
fn a_comparison_needs_a_number() {
    for (value, code) in [("'-40'", 0), ("gold", 1), ("'040'", 1), ("''", 1)] {
        let text = deployment(
            "w",
            &format!("tolerations: [{{key: tier, operator: Lt, value: {value}}}]"),
        );
        let outcome =
            Repository::of(&[("f.yaml", &text)]).run("lint --comparison-operators f.yaml");
        outcome.expect(code, &["Lt needs a number"][..code as usize]);
    }
}

#[test]
fn a_spread_draws_a_pod_to_the_only_pools_that_have_its_key() {
    for (key, code) in [("rack", 0), ("topology.kubernetes.io/zone", 1)] {
        let pool = |name: &str, spec: &str| {
            object(
                "karpenter.sh/v1",
                "NodePool",
                &format!("template: {{spec: {{{spec}}}}}"),
            )
            .replace("name: x", &format!("name: {name}"))
        };
        let racked = format!(
            "taints: [{{key: rack, effect: NoSchedule}}], requirements: [{{key: {key}, operator: In, values: [a, b]}}]"
        );
        let spec = format!(
            "tolerations: [{{key: rack}}]\n      topologySpreadConstraints: [{{maxSkew: 1, topologyKey: {key}, whenUnsatisfiable: DoNotSchedule}}]"
        );
        let text = [
            pool("racked", &racked),
            pool("plain", ""),
            deployment("w", &spec),
        ]
        .join("---\n");
        let outcome = Repository::of(&[("f.yaml", &text)]).run("lint --deny warnings f.yaml");
        outcome.expect(code, &["toleration-without-affinity"][..code as usize]);
    }
}
