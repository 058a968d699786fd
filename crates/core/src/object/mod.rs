//! Kubernetes objects as small records.
//!
//! Each deserializes from the object's JSON and skips, without allocating, whatever it does not
//! need; a pod's environment is never held. Reading is lenient, because one object that fails to
//! decode would fail the whole list that it came in.

mod agent;
mod csi_node;
mod daemon_set;
mod kind;
mod node;
mod pod;
mod pod_spec;
mod pool;
mod resources;
mod setting;
mod workload;

pub use agent::Agent;
pub use csi_node::CsiNode;
pub use daemon_set::DaemonSet;
pub use kind::{Kind, Object, group};
use node::Condition;
pub use node::{Node, NodeCondition};
pub use pod::{Placed, Pod, PodController};
pub use pod_spec::{HostPort, PodSpec, Spread};
pub use pool::Pool;
pub use resources::Resources;
use serde::{Deserialize, Deserializer};
pub use setting::{Budget, Lease, Namespace, RuntimeClass};
pub(crate) use workload::REVISION_LABELS;
pub use workload::Workload;

use crate::{Str, time::Timestamp};

/// An entry of `ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Owner {
    /// The owner's kind.
    pub kind: Str,
    /// The owner's name.
    pub name: Str,
    /// Tells the owner from an earlier object of the same name.
    pub uid: Str,
    /// Whether it manages the object. Any other owner only has it garbage-collected.
    #[serde(deserialize_with = "or_default")]
    pub controller: bool,
}

/// Reads null as Go does: as the zero value.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Reads a time that cannot be represented as no time at all.
pub(crate) fn timestamp<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Timestamp>, D::Error> {
    let text = Option::<Str>::deserialize(deserializer)?;
    Ok(text.and_then(|text| text.parse().ok()))
}
