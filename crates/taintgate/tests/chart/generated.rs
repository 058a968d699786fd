//! The files that are made from the code and the chart.

use std::fs;

use serde_json::json;
use taintgate_testkit::{Sandbox, helm, repository};

use crate::support::taintgate;

const BLESS: &str = "BLESS=1 cargo test --test chart generated";
const NAMESPACE: &str = "\
apiVersion: v1
kind: Namespace
metadata:
  name: taintgate-system
";
const PRIVILEGED: &str = "  labels:
    # The lower levels forbid the host's network.
    pod-security.kubernetes.io/enforce: privileged
";

fn assert_current(file: &str, about: &str, body: &str) {
    let text = format!("# {about}\n# `{BLESS}` writes this file.\n{body}");
    let path = repository().join(file);
    if std::env::var_os("BLESS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(
        fs::read_to_string(path).is_ok_and(|stored| stored == text),
        "{file} is stale: run {BLESS}"
    );
}

/// With default values, and without Helm's own comments and blank lines.
fn rendered(flags: &[&str]) -> String {
    let text = helm::template(&json!({}), flags).unwrap();
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("# Source: "));
    lines.flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn the_crd_and_the_plain_manifests_are_current() {
    let sandbox = Sandbox::default();
    let crd = sandbox.command(taintgate()).arg("crd").output().unwrap();
    assert!(crd.status.success());
    let crd = String::from_utf8(crd.stdout).unwrap();
    assert_current(
        "charts/taintgate/crds/taintgates.yaml",
        "The output of `taintgate crd`.",
        &crd,
    );
    assert_current(
        "deploy/taintgate.yaml",
        "The chart with its default values. docs/install.md says how to use it.",
        &format!("{NAMESPACE}{PRIVILEGED}---\n{crd}{}", rendered(&[])),
    );
    assert_current(
        "deploy/rbac.yaml",
        "The controller's account and rights, from the chart. docs/controller.md explains them.",
        &format!(
            "{NAMESPACE}{}",
            rendered(&["--show-only=templates/rbac.yaml"])
        ),
    );
}
