//! Kubernetes objects as small records.
//!
//! Each deserializes from the object's JSON and skips, without allocating, whatever it does not
//! need; a pod's environment is never held. Reading is lenient, because one object that fails to
//! decode would fail the whole list that it came in.

pub(crate) mod agent;
pub(crate) mod budget;
pub(crate) mod csi_node;
pub(crate) mod daemon_set;
pub(crate) mod decode;
pub(crate) mod id;
pub(crate) mod kind;
pub(crate) mod lease;
pub(crate) mod metadata;
pub(crate) mod namespace;
pub(crate) mod node;
pub(crate) mod owner;
pub(crate) mod placement;
pub(crate) mod pod;
pub(crate) mod pod_spec;
pub(crate) mod pool;
pub(crate) mod resources;
pub(crate) mod runtime_class;
pub(crate) mod taint_gate;
pub(crate) mod workload;

pub use agent::Agent;
pub use budget::Budget;
pub use csi_node::CsiNode;
pub use daemon_set::DaemonSet;
pub use decode::Object;
pub use id::ObjectId;
pub use kind::{Kind, group};
pub use lease::Lease;
pub use metadata::{NamespaceAnnotations, ObjectMeta};
pub use namespace::Namespace;
pub use node::{Node, NodeCondition};
pub use owner::Owner;
pub use placement::{Affinity, NodeTerm, Placement, PodTerm, PodTerms};
pub use pod::{Placed, Pod, PodController};
pub use pod_spec::{HostPort, PodSpec, Spread};
pub use pool::Pool;
pub use resources::Resources;
pub use runtime_class::{Overhead, RuntimeClass, Scheduling};
pub use taint_gate::TaintGate;
pub use workload::{REVISION_LABELS, Workload};
