//! The alert rules, and what can be checked of them without a cluster.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use taintgate_testkit::repository;

use super::{
    json::{items, text},
    promtool,
};

const TESTS: &str = "xtask/src/monitoring/alerts.test.yaml";
const RUNBOOK: &str = "docs/monitoring.md";

pub(super) struct Rules {
    pub(super) path: PathBuf,
    /// Each alert's query, by its name.
    pub(super) alerts: BTreeMap<String, String>,
}

impl Rules {
    pub(super) fn read(path: PathBuf) -> Result<Self> {
        let alerts = items(&read_yaml(&path)?["groups"])
            .flat_map(|group| items(&group["rules"]))
            .map(|rule| (text(&rule["alert"]).into(), text(&rule["expr"]).into()))
            .collect();
        Ok(Self { path, alerts })
    }

    /// Runs promtool's tests, and checks that they and the runbook cover every alert.
    pub(super) fn test(&self) -> Result<()> {
        let tests = repository().join(TESTS);
        for (verb, file) in [("check", &self.path), ("test", &tests)] {
            let mut promtool = Command::new(promtool::find()?);
            let status = promtool.args([verb, "rules"]).arg(file).status()?;
            ensure!(status.success(), "promtool rejects {}", file.display());
        }
        let tests = read_yaml(&tests)?;
        let cases: Vec<(&str, bool)> = items(&tests["tests"])
            .flat_map(|test| items(&test["alert_rule_test"]))
            .map(|case| (text(&case["alertname"]), case["exp_alerts"][0].is_object()))
            .collect();
        // To promtool, an alert that does not exist is one that does not fire.
        for (name, _) in &cases {
            ensure!(
                self.alerts.contains_key(*name),
                "{TESTS} names {name}, which is no alert"
            );
        }
        let runbook = fs::read_to_string(repository().join(RUNBOOK)).context(RUNBOOK)?;
        for name in self.alerts.keys() {
            for (fires, verb) in [(true, "fires"), (false, "does not fire")] {
                ensure!(
                    cases.contains(&(name, fires)),
                    "{TESTS} needs a case where {name} {verb}"
                );
            }
            ensure!(
                runbook.contains(&format!("\n### {name}\n")),
                "{RUNBOOK} needs a section for {name}"
            );
        }
        Ok(())
    }
}

fn read_yaml(path: &Path) -> Result<Value> {
    let read = || anyhow::Ok(serde_saphyr::from_str(&fs::read_to_string(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}
