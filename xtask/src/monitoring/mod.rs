//! `cargo xtask monitoring`: the chart's alerts and dashboard, under promtool and then against a real
//! Prometheus that scrapes the real controller.

mod dashboard;
mod prometheus;
mod promql;
mod promtool;
mod rules;
mod scenario;

use std::path::Path;

use anyhow::Result;
use taintgate_testkit::repository;

pub(crate) fn run(taintgate: &Path) -> Result<()> {
    let files = repository().join("charts/taintgate/files");
    let rules = rules::Rules::read(files.join("alerts.yaml"))?;
    let dashboard = dashboard::Dashboard::read(&files.join("dashboard.json"))?;
    rules.test()?;
    scenario::play(taintgate, &rules, &dashboard)
}

/// The items of a JSON array; none for anything else.
fn items(list: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    list.as_array().into_iter().flatten()
}

/// A JSON string; empty for anything else.
fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
