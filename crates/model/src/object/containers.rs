//! What a pod's containers ask for, one by one and in all.

use std::ops::Add;

use serde::Deserialize;

use crate::{Str, object::resources::Resources, quantity::Quantity};

/// `ResourceRequirements`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Requirements {
    /// What is set aside for it.
    pub requests: Resources,
    /// The most that it may use.
    pub limits: Resources,
}

/// When a container runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lifetime {
    /// An init container that ends before the next starts.
    Init,
    /// An init container that keeps running.
    Sidecar,
    /// One of `containers`.
    Main,
}

/// What is kept of a container.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Container {
    /// Its name.
    pub name: Str,
    /// Its image, by which a new revision is told from the old.
    pub image: Str,
    /// When it runs.
    pub lifetime: Lifetime,
    /// A limit without a request is the request, as the API server has it.
    pub resources: Requirements,
}

/// A pod's containers, init containers first, and what it asks for as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Containers {
    /// In the order in which they start.
    pub list: Vec<Container>,
    /// `spec.resources`.
    pub pod_level: Requirements,
}

fn is_compute(resource: &str) -> bool {
    resource == "cpu" || resource == "memory"
}

fn is_huge_pages(resource: &str) -> bool {
    resource.starts_with("hugepages-")
}

impl Containers {
    /// Whether the pod has no CPU or memory request or limit.
    pub fn is_best_effort(&self) -> bool {
        let all = (self.list.iter().map(|own| &own.resources)).chain([&self.pod_level]);
        let mut amounts = all.flat_map(|own| own.requests.iter().chain(own.limits.iter()));
        !amounts.any(|(name, amount)| is_compute(name) && amount > Quantity::default())
    }

    /// `resource.PodRequests`, less overhead. A container counts as requesting `assumed` of what it leaves out.
    pub fn requests(&self, assumed: &Resources) -> Resources {
        let mut total = self.peak(|own| {
            let mut requests = own.requests.clone();
            requests.merge(assumed, |own, _| own);
            requests
        });
        for (name, limit) in self.pod_level.limits.iter() {
            let requested = self
                .list
                .iter()
                .any(|own| own.resources.requests.get(name).is_some());
            if is_huge_pages(name) || is_compute(name) && !requested {
                total.put(name, limit, |_, limit| limit);
            }
        }
        override_with(total, &self.pod_level.requests)
    }

    /// `resource.PodLimits`, less overhead.
    pub fn limits(&self) -> Resources {
        override_with(self.peak(|own| own.limits.clone()), &self.pod_level.limits)
    }

    /// The most that is in use at any one time.
    fn peak(&self, of: impl Fn(&Requirements) -> Resources) -> Resources {
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for container in &self.list {
            let mut needs = of(&container.resources);
            needs.merge(&running, Add::add);
            match container.lifetime {
                Lifetime::Init => peak.merge(&needs, Ord::max),
                _ => running = needs,
            }
        }
        running.merge(&peak, Ord::max);
        running
    }
}

fn override_with(mut total: Resources, pod_level: &Resources) -> Resources {
    for (name, amount) in pod_level.iter() {
        if is_compute(name) || is_huge_pages(name) {
            total.put(name, amount, |_, own| own);
        }
    }
    total
}
