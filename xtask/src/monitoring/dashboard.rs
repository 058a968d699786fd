//! The dashboard's queries, as Grafana would send them with every gate selected.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{
    json::{items, text},
    prometheus::Prometheus,
};

pub(super) struct Dashboard {
    pub(super) queries: Vec<Query>,
}

pub(super) struct Query {
    /// The panel's title, or the variable's name.
    pub(super) title: String,
    pub(super) expr: String,
    /// The labels that Grafana reads from the answer.
    labels: Vec<String>,
}

impl Dashboard {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&serde_json::from_slice(&fs::read(path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(dashboard: &Value) -> Result<Self> {
        let mut values = vec![("$__rate_interval".to_owned(), "1m")];
        let mut queries = Vec::new();
        for variable in items(&dashboard["templating"]["list"]).filter(|v| v["type"] == "query") {
            let name = format!("${}", text(&variable["name"]));
            let (expr, label) = (text(&variable["query"]).strip_prefix("label_values("))
                .and_then(|rest| rest.strip_suffix(')')?.rsplit_once(", "))
                .with_context(|| format!("{name} is not label_values(SERIES, LABEL)"))?;
            values.push((name.clone(), text(&variable["allValue"])));
            queries.push(Query {
                title: name,
                expr: expr.into(),
                labels: vec![label.into()],
            });
        }
        for panel in items(&dashboard["panels"]) {
            let title = text(&panel["title"]);
            ensure!(
                panel["targets"][0].is_object(),
                "panel {title:?} has no query"
            );
            for target in items(&panel["targets"]) {
                let expr = (values.iter())
                    .fold(text(&target["expr"]).to_owned(), |expr, (name, value)| {
                        expr.replace(name, value)
                    });
                let labels = text(&target["legendFormat"]).split("{{").skip(1);
                let labels = labels.filter_map(|rest| Some(rest.split_once("}}")?.0.into()));
                queries.push(Query {
                    title: title.into(),
                    expr,
                    labels: labels.collect(),
                });
            }
        }
        Ok(Self { queries })
    }

    /// Checks that every query has an answer that Grafana can draw and name.
    pub(super) fn check(&self, prometheus: &Prometheus) -> Result<()> {
        for Query {
            title,
            expr,
            labels,
        } in &self.queries
        {
            let samples = prometheus.query(expr)?;
            ensure!(
                samples.iter().any(|sample| sample.value.is_finite()),
                "{title:?} shows nothing: {expr}"
            );
            for label in labels {
                if samples.iter().any(|sample| sample.labels[label].is_null()) {
                    bail!("{title:?} shows the label {label}, which its answer lacks: {expr}");
                }
            }
        }
        Ok(())
    }

    /// Checks the number on a panel that shows one.
    pub(super) fn shows(&self, prometheus: &Prometheus, title: &str, wanted: f64) -> Result<()> {
        let query = self.queries.iter().find(|query| query.title == title);
        let query = query.with_context(|| format!("there is no panel {title:?}"))?;
        let values: Vec<f64> = prometheus
            .query(&query.expr)?
            .iter()
            .map(|sample| sample.value)
            .collect();
        ensure!(
            values == [wanted],
            "{title:?} shows {values:?}, not {wanted}"
        );
        Ok(())
    }
}
