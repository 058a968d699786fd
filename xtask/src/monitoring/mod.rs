//! `cargo xtask monitoring`: the chart's alerts and dashboard, under promtool and then against a real
//! Prometheus that scrapes the real controller.

mod dashboard;
mod json;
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
