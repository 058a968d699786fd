//! CPU and memory as the scores see them.

use std::ops::Add;

use taintgate_model::{
    object::{PodSpec, Resources},
    quantity::Quantity,
};

const SCORED: [&str; 2] = ["cpu", "memory"];

/// What one pod requests of CPU and of memory, or all of a node's pods do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    pub(crate) requested: [i64; 2],
    /// The same, where a container that requests none counts as requesting 100m and 200Mi.
    pub(crate) assumed: [i64; 2],
}

/// The amounts of CPU and memory, in the scheduler's units.
pub(super) fn scored(resources: &Resources) -> [i64; 2] {
    SCORED.map(|name| resources.get(name).unwrap_or_default().scheduled(name))
}

impl Load {
    pub(crate) fn of(spec: &PodSpec) -> Self {
        let mut defaults = Resources::default();
        for (name, amount) in SCORED.into_iter().zip([100, 200 << 20]) {
            defaults.put(
                &name.into(),
                Quantity::from_scheduled(amount, name),
                Add::add,
            );
        }
        let [requested, assumed] = [Resources::default(), defaults].map(|assumed| {
            let mut total = spec.containers.requests(&assumed);
            total.merge(&spec.overhead, Add::add);
            scored(&total)
        });
        Self { requested, assumed }
    }

    /// It wraps, so that an absurd request can still be taken away again exactly.
    pub(super) fn add(&mut self, pod: Self, count: i64) {
        let totals = self.requested.iter_mut().chain(&mut self.assumed);
        for (total, own) in totals.zip(pod.requested.into_iter().chain(pod.assumed)) {
            *total = total.wrapping_add(own.wrapping_mul(count));
        }
    }
}
