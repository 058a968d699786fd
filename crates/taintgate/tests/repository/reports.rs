//! The names of rules in ignores, and the paths in reports for GitHub.

use serde_json::Value;

use crate::support::{Repository, deployment};

#[test]
fn a_mistyped_rule_name_is_an_error_even_in_a_file_without_findings() {
    for (text, expected) in [
        (
            "a: b # taintgate: ignore invalid-kye",
            &["1 26 write invalid-key"][..],
        ),
        (
            "# taintgate: ignore-file invalid-key, fits_no_pool\n",
            &["1 39 write fits-no-pool"],
        ),
        (
            "a: b\n# taintgate: ignore invalid-key invalid-valu\n",
            &["2 33 write invalid-value"],
        ),
        (
            "# taintgate: ignore all",
            &["1 21 write the rule's name, which each finding shows in brackets"],
        ),
        (
            "# taintgate: ignore\n",
            &["1 14 write ignore or ignore-file, and then the names of the rules"],
        ),
        (
            "metadata: {annotations: {taintgate.dev/lint-ignore: unreadble}}",
            &["1 53 write unreadable"],
        ),
        (
            "# taintgate: ignore invalid-key until it is renamed, in spring\n",
            &[],
        ),
        ("# taintgate: the gate for this is elsewhere\n", &[]),
    ] {
        let repository = Repository::of(&[("f.yaml", text)]);
        assert_eq!(
            repository.rows("lint .", "findings", &["line", "column", "help"]),
            expected,
            "{text}"
        );
        repository.run("lint .").expect(
            expected.len() as i32,
            &["error[unknown-rule]"][..expected.len()],
        );
    }
    let outcome = Repository::of(&[("f.yaml", "a: b")]).run("lint . --ignore invalid-kye");
    outcome.expect(2, &["invalid-kye"]);
}

#[test]
fn paths_for_github_are_relative_to_the_repository_however_they_were_given() {
    let text = deployment("w", "tolerations: [{key: a, operator: Equals}]");
    let repository = Repository::of(&[
        ("site/.git/HEAD", ""),
        ("site/apps/web/w.yaml", &text),
        ("site/docs/index.md", ""),
    ]);
    let absolute = repository.path().join("site/apps");
    for (folder, path) in [
        ("site", "."),
        ("site/apps/web", "w.yaml"),
        ("site/docs", "../apps/./web"),
        ("site/docs", absolute.to_str().unwrap()),
        ("", "site"),
    ] {
        let sarif = repository
            .run_in(folder, &format!("lint -o sarif {path}"))
            .stdout;
        let sarif: Value = serde_json::from_str(&sarif).unwrap();
        let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        assert_eq!(
            place["artifactLocation"]["uri"], "apps/web/w.yaml",
            "{path}"
        );
        assert_eq!(place["region"]["startLine"], 10);
        let annotations = repository.run_in(folder, &format!("lint -o github {path}"));
        annotations.expect(1, &["::error file=apps/web/w.yaml,line=10,"]);
    }
}
