//! `simulate --base -o markdown`, and the manual's recipe for posting it.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};
use taintgate_testkit::{Sandbox, manual};

use crate::support::*;

/// The comment on a change that taints the only node.
fn comment(node_name: &str, workloads: impl Iterator<Item = String> + Clone) -> String {
    let revision = |taints: &[&str]| {
        let workloads = workloads
            .clone()
            .map(|name| deployment("shop", &name, json!({})));
        workloads
            .chain([node(node_name, taints)])
            .collect::<Value>()
    };
    let (code, stdout, stderr) = run(
        "simulate -f new.json --base old.json -o markdown",
        &[
            ("old.json", &revision(&[])),
            ("new.json", &revision(&[TAINT])),
        ],
    );
    assert_eq!(code, 1, "{stderr}");
    stdout
}

#[test]
fn users_text_stays_in_code_spans() {
    let names = [
        "`evil",
        "evil``",
        "`` @evil ``",
        "evil\n\n# <img src=evil>",
        "[evil](http://evil.example) | **evil** \\",
        "evil\r<!--",
    ];
    let text = comment("`</details>evil", names.into_iter().map(String::from));
    let (mut items, mut spans) = (0, String::new());
    for event in Parser::new_ext(&text, Options::all()) {
        match event {
            Event::Start(Tag::Item) => items += 1,
            Event::Code(span) => spans += &span,
            Event::Text(words) => {
                assert!(!words.contains("evil") && !words.contains('`'), "{text}")
            }
            Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::List(None))
            | Event::End(_) => {}
            other => panic!("{other:?} in {text}"),
        }
    }
    assert_eq!(items, names.len());
    assert!(spans.contains("shop/`` @evil ``"), "{spans}");
}

#[test]
fn a_huge_change_fits_in_one_comment_and_says_what_is_left_out() {
    let text = comment(
        "web-1",
        (0..3000).map(|n| format!("{n}{}", "`".repeat(n % 500))),
    );
    let shown = text.matches("has nowhere to run").count();
    assert!(
        text.len() < 65_536 && shown > 20,
        "{shown} in {}",
        text.len()
    );
    assert!(
        text.contains("3000 workloads worse off")
            && text.contains(&format!("and {} more", 3000 - shown))
    );
}

#[test]
fn the_recipe_judges_a_branch_and_posts_the_comment() {
    let sandbox = Sandbox::default();
    let shell = |script: &str| {
        let mut command = manual::shell(&sandbox, TAINTGATE.as_ref(), script);
        for (name, value) in [
            ("BASE_BRANCH", "main"),
            ("PULL_REQUEST", "7"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ] {
            command.env(name, value);
        }
        taintgate_testkit::run(command.env("TMPDIR", sandbox.path()))
    };
    let must = |script: &str| {
        let (code, _, stderr) = shell(script);
        assert_eq!(code, 0, "{script}: {stderr}");
    };
    must(
        "git config --global user.name ci; git config --global user.email ci@example.com; git init -qb main origin; mkdir -p bin origin/chart/templates origin/pools",
    );
    // It stands in for GitHub's command, and notes what it would have posted.
    sandbox.write("bin/gh", "#!/bin/sh\necho \"$@\" >\"$HOME/posted\"; for last; do :; done; cat \"$last\" >>\"$HOME/posted\"\n");
    sandbox.write(
        "origin/chart/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.0.0}",
    );
    sandbox.write("origin/chart/values.yaml", "key: example.com/pay\n");
    let spec = json!({"tolerations": [{"key": "{{ .Values.key }}", "operator": "Exists"}]});
    sandbox.write(
        "origin/chart/templates/api.yaml",
        deployment("team", "api", spec).to_string(),
    );
    sandbox.write(
        "origin/chart/templates/old.yaml",
        deployment("team", "old-problem", json!({})).to_string(),
    );
    sandbox.write(
        "origin/pools/nodes.yaml",
        node("pay-1", &[TAINT]).to_string(),
    );
    must("chmod +x bin/gh; cd origin; git add .; git commit -qm first; git clone -q . ../clone");

    let recipe = &manual::blocks("pull-requests.md", "A recipe for CI", "sh")[0];
    for (edit, code, expected) in [
        (
            "echo hello >README",
            0,
            "does not alter where any pod can run",
        ),
        (
            "echo 'key: other' >chart/values.yaml",
            1,
            "- `deployment team/api` has nowhere to run; loses `pay-1`",
        ),
    ] {
        must(&format!("cd clone; {edit}; git add .; git commit -qm edit"));
        let (actual, _, stderr) = shell(&format!("cd clone\n{recipe}"));
        let posted = fs::read_to_string(sandbox.path().join("posted")).expect(&stderr);
        assert!(
            actual == code && posted.starts_with("pr comment 7 ") && posted.contains(expected),
            "{actual} {posted}{stderr}"
        );
    }
    // A comparison that could not be made fails the job, and posts nothing.
    must("rm posted; cd clone; echo 'a: [' >pools/broken.yaml; git add .; git commit -qm edit");
    assert_eq!(shell(&format!("cd clone\n{recipe}")).0, 2);
    assert!(!sandbox.path().join("posted").exists());
}
