//! Reports as text, JSON, HTML and Markdown. Whatever came from a user passes through `Text`, maud or `markdown::code`.

mod audit;
mod changes;
mod drain;
mod explain;
mod html;
mod impact;
mod json;
mod lint;
mod markdown;
mod matrix;
mod simulate;
mod status;
mod text;

pub(crate) use audit::{audit, audit_page};
pub(crate) use changes::{changes, changes_comment};
pub(crate) use drain::drain_plan;
pub(crate) use explain::{nodes, stuck_pods, workload};
pub(crate) use html::page;
pub(crate) use impact::impact;
pub(crate) use json::SimulationJson;
pub(crate) use lint::{annotations, findings, rule_page, sarif};
pub(crate) use simulate::simulation;
pub(crate) use status::status;
