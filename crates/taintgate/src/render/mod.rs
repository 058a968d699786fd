//! Reports as text, JSON and HTML. Whatever came from a user passes through `Text` or maud.

mod drain;
mod explain;
mod html;
mod impact;
mod json;
mod lint;
mod matrix;
mod simulate;
mod status;
mod text;

pub(crate) use drain::drain_plan;
pub(crate) use explain::{nodes, stuck_pods, workload};
pub(crate) use html::page;
pub(crate) use impact::impact;
pub(crate) use json::SimulationJson;
pub(crate) use lint::{annotations, findings, rule_page, sarif};
pub(crate) use simulate::simulation;
pub(crate) use status::status;
