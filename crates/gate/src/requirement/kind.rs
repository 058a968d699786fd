//! What every kind of requirement provides.

use std::fmt::Debug;

use schemars::{Schema, SchemaGenerator};
use serde_json::Value;
use taintgate_model::{Str, object::Workload};

use crate::{
    cause::AgentId,
    facts::Facts,
    inspection::{Check, Inspection},
    source::Source,
    validate::Checked,
};

/// A field that an entry of `spec.requires` may have. The CRD and the docs are made from these.
pub(crate) struct RequirementKind {
    /// The field's name.
    pub(super) field: &'static str,
    /// What `kubectl explain` says of it.
    pub(super) description: &'static str,
    /// For the table in docs/taintgate.md: its own fields, and when it holds.
    pub(super) usage: &'static str,
    pub(super) holds_when: &'static str,
    pub(super) schema: fn(&mut SchemaGenerator) -> Schema,
    /// Checks the field's value. It is given the field's path, for errors.
    pub(super) read: fn(&str, &Value) -> Checked<Box<dyn RequirementCheck>>,
}

/// One thing that can be required of a node.
pub trait RequirementCheck: Debug + Send + Sync {
    /// What the node lacks.
    fn check(&self, inspection: &Inspection<'_>) -> Check;

    /// What must be watched for it, besides the node.
    fn sources(&self, _facts: &Facts) -> Vec<Source> {
        Vec::new()
    }

    /// The one agent that it waits for, if it names one.
    fn agent(&self) -> Option<AgentId> {
        None
    }

    /// Whether this is a DaemonSet whose pod it waits for, on some node.
    fn may_await(&self, _workload: &Workload) -> bool {
        false
    }

    /// The type of the Node condition that it reads, and whether that must be `fresh`.
    fn condition(&self) -> Option<(&Str, bool)> {
        None
    }

    /// The name of what a node reports only once it runs. A pool's nodes are assumed to report it.
    fn reported_later(&self) -> Option<&str> {
        None
    }
}
