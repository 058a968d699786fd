//! The scheduler's filters. Each is one file, named after its plugin, and one line of [`FILTERS`].

mod admission;
mod dynamic_resources;
mod inter_pod_affinity;
pub(crate) mod node_affinity;
mod node_name;
mod node_ports;
mod node_resources_fit;
mod node_unschedulable;
mod node_volume_limits;
pub(crate) mod pod_topology_spread;
mod taint_toleration;
mod volume_binding;
mod volume_restrictions;
mod volume_zone;

use taintgate_model::text::joined;

use crate::filter::{Filter, Placer};

/// In the order in which the scheduler runs them.
pub(crate) const FILTERS: &[Filter] = &[
    admission::FILTER,
    node_unschedulable::FILTER,
    node_name::FILTER,
    taint_toleration::FILTER,
    node_affinity::FILTER,
    node_ports::FILTER,
    node_resources_fit::FILTER,
    volume_restrictions::FILTER,
    node_volume_limits::FILTER,
    volume_binding::FILTER,
    volume_zone::FILTER,
    pod_topology_spread::FILTER,
    inter_pod_affinity::FILTER,
    dynamic_resources::FILTER,
];

/// The table of filters in docs/model.md, in Markdown.
pub fn filters_table() -> String {
    let rows = FILTERS.iter().map(|filter| {
        let placers = filter.applied_by.iter().map(|placer| match placer {
            Placer::Scheduler => "scheduler",
            Placer::Kubelet => "kubelet",
            Placer::DaemonSetController => "DaemonSet controller",
        });
        format!(
            "| `{}` | {} | {} |\n",
            filter.name,
            filter.refuses_when,
            joined(placers, ", ")
        )
    });
    format!(
        "| Filter | Refuses a node when | Applied for the |\n|---|---|---|\n{}",
        rows.collect::<String>()
    )
}
