//! A PodDisruptionBudget.

use serde::Deserialize;

use crate::{
    de::or_default,
    object::{metadata::ObjectMeta, pod::Pod},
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
struct BudgetSpec {
    selector: Option<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetStatus {
    disruptions_allowed: Option<usize>,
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
}
