//! A real Prometheus on loopback, which scrapes and evaluates every second.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use taintgate_testkit::{Process, Sandbox, binary, eventually, free_port, http};

use super::{
    json::{items, text},
    promql::selectors,
};

pub(super) struct Prometheus {
    address: String,
    _process: Process,
}

pub(super) struct Sample {
    pub(super) labels: Value,
    pub(super) value: f64,
}

impl Prometheus {
    pub(super) fn start(sandbox: &Sandbox, rules: &Path, targets: &[&str]) -> Self {
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [rules],
            "scrape_configs": [{"job_name": "taintgate", "static_configs": [{"targets": targets}]}],
        });
        sandbox.write("prometheus.yml", config.to_string());
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = sandbox.command(binary("prometheus"));
        let mut process = sandbox.spawn(command.arg(format!("--web.listen-address={address}")));
        eventually("Prometheus is ready", || {
            assert!(
                process.exit_status().is_none(),
                "Prometheus exited:\n{}",
                process.log()
            );
            http("GET", &format!("http://{address}/-/ready"), "").0 == 200
        });
        Self {
            address,
            _process: process,
        }
    }

    pub(super) fn query(&self, expr: &str) -> Result<Vec<Sample>> {
        let encoded = utf8_percent_encode(expr, NON_ALPHANUMERIC);
        let (status, body) = http(
            "GET",
            &format!("http://{}/api/v1/query?query={encoded}", self.address),
            "",
        );
        ensure!(
            status == 200,
            "Prometheus answers {status} to {expr}: {body}"
        );
        let answer: Value = serde_json::from_str(&body)?;
        let samples = items(&answer["data"]["result"]).map(|sample| {
            Ok(Sample {
                labels: sample["metric"].clone(),
                value: text(&sample["value"][1]).parse()?,
            })
        });
        samples.collect()
    }

    /// Checks each part of a query by itself, since `or`, `unless` and `absent` hide an empty one.
    pub(super) fn knows_all_of(&self, expr: &str) -> Result<()> {
        for selector in selectors(expr) {
            ensure!(
                !self.query(selector)?.is_empty(),
                "no series matches {selector}, in: {expr}"
            );
        }
        Ok(())
    }

    /// Checks that just these alerts are pending or firing. Each is its name, then its gate or resource.
    pub(super) fn alerts_are(&self, wanted: &[&str]) -> Result<()> {
        let describe = |Sample { labels, .. }| {
            let [name, gate, resource] =
                ["alertname", "gate", "resource"].map(|key| text(&labels[key]));
            format!("{name} {gate}{resource}").trim_end().to_owned()
        };
        let active: BTreeSet<String> = self.query("ALERTS")?.into_iter().map(describe).collect();
        let wanted: BTreeSet<String> = wanted.iter().map(|alert| (*alert).into()).collect();
        ensure!(
            active == wanted,
            "the active alerts are {active:?}, not {wanted:?}"
        );
        Ok(())
    }
}
