//! A PodDisruptionBudget.

use serde::Deserialize;

use crate::{
    Str,
    de::or_default,
    object::{metadata::ObjectMeta, node::Condition, pod::Pod, strategy::IntOrPercent},
    selector::Selector,
};

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Budget {
    /// Its metadata.
    pub metadata: ObjectMeta,
    #[serde(deserialize_with = "or_default")]
    spec: BudgetSpec,
    #[serde(deserialize_with = "or_default")]
    status: BudgetStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<Selector>,
    min_available: Option<IntOrPercent>,
    max_unavailable: Option<IntOrPercent>,
    unhealthy_pod_eviction_policy: Option<Str>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetStatus {
    disruptions_allowed: Option<usize>,
    expected_pods: Option<usize>,
    conditions: Option<Vec<Condition>>,
}

impl Budget {
    /// Whether the budget selects the pod.
    pub fn covers(&self, pod: &Pod) -> bool {
        self.metadata.namespace == pod.state.namespace
            && self.selector().is_some_and(|own| own.matches(&pod.labels))
    }

    /// `spec.selector`. `None` selects no pod.
    pub fn selector(&self) -> Option<&Selector> {
        self.spec.selector.as_ref()
    }

    /// How many more of its pods may go now.
    pub fn allowed(&self) -> usize {
        self.status.disruptions_allowed.unwrap_or(0)
    }

    /// The same, unless its controller has yet to say.
    pub fn reported(&self) -> Option<usize> {
        self.status.disruptions_allowed
    }

    /// `getExpectedPodCount`: how many may go once all are healthy, where it selects so many now.
    pub fn allowed_when_healthy(&self, selected: usize) -> usize {
        let expected = self.status.expected_pods.unwrap_or(0).max(selected);
        match (&self.spec.max_unavailable, &self.spec.min_available) {
            (Some(most), _) => most.hundredths(expected).div_ceil(100),
            (None, Some(least)) => {
                expected.saturating_sub(least.hundredths(expected).div_ceil(100))
            }
            (None, None) => 0,
        }
    }

    /// Why its controller cannot count its pods, and so allows no eviction.
    pub fn sync_failure(&self) -> Option<&Str> {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions
            .find(|own| own.reason == "SyncFailed")
            .map(|own| &own.message)
    }

    /// Whether a pod that is not Ready may always be evicted.
    pub fn always_allows_unhealthy(&self) -> bool {
        self.spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
    }
}
