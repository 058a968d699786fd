//! Kubernetes objects as small records.
//!
//! Each deserializes from the object's JSON and skips, without allocating, whatever it does not
//! need; a pod's environment is never held. Reading is lenient, because one object that fails to
//! decode would fail the whole list that it came in.

pub(crate) mod admission_policy;
pub(crate) mod agent;
pub(crate) mod budget;
pub(crate) mod claim;
pub(crate) mod containers;
pub(crate) mod csi_node;
pub(crate) mod daemon_set;
pub(crate) mod decode;
pub(crate) mod device;
pub(crate) mod dump_info;
pub(crate) mod id;
pub(crate) mod kind;
pub(crate) mod lease;
pub(crate) mod metadata;
pub(crate) mod namespace;
pub(crate) mod node;
pub(crate) mod operated;
pub(crate) mod owner;
pub(crate) mod persistent_volume;
pub(crate) mod placement;
pub(crate) mod pod;
pub(crate) mod pod_spec;
pub(crate) mod policy;
pub(crate) mod pool;
pub(crate) mod recorded;
pub(crate) mod resource_claim;
pub(crate) mod resources;
pub(crate) mod runtime_class;
pub(crate) mod service;
pub(crate) mod slice_count;
pub(crate) mod storage_class;
pub(crate) mod strategy;
pub(crate) mod taint_gate;
pub(crate) mod volume;
pub(crate) mod workload;

pub use admission_policy::AdmissionPolicy;
pub use agent::Agent;
pub use budget::Budget;
pub use claim::{Claim, ClaimSpec};
pub use containers::{Container, Containers, Lifetime, Requirements};
pub use csi_node::{CsiNode, CsiNodeDriver};
pub use daemon_set::DaemonSet;
pub use decode::Object;
pub use device::{
    Attribute, Device, DeviceClass, DeviceClassSpec, DeviceTaintRule, DeviceTaintRuleSpec,
    DeviceTaintSelector, NodeAccess, ResourcePool, ResourceSlice, SliceSpec,
};
pub use dump_info::DumpInfo;
pub use id::ObjectId;
pub use kind::{CustomKind, Kind, group};
pub use lease::Lease;
pub use metadata::{Annotations, ObjectMeta};
pub use namespace::Namespace;
pub use node::{Node, NodeCondition};
pub use operated::{Operated, Scale};
pub use owner::Owner;
pub use persistent_volume::{PersistentVolume, csi_driver_for};
pub use placement::{Affinity, NodeTerm, NodeTerms, Placement, PodTerm, PodTerms, WeightedPodTerm};
pub use pod::{Placed, Pod, PreviousPod, SchedulingStatus};
pub use pod_spec::{HostPort, PodSpec, Spread};
pub use policy::{Limit, LimitRange, PriorityClass, ResourceQuota};
pub use pool::{Pool, PoolObject};
pub use recorded::{Event, Recorded};
pub use resource_claim::{
    AllocatedDevice, Allocation, DeviceClaim, DeviceConstraint, DeviceRequest, ExactRequest,
    PodResourceClaim, ResourceClaim, ResourceClaimTemplate,
};
pub use resources::Resources;
pub use runtime_class::{Overhead, RuntimeClass, Scheduling};
pub use service::{EndpointSlice, Service};
pub use slice_count::{NodeSlice, SliceCount};
pub use storage_class::{CsiDriver, StorageCapacity, StorageClass, TopologyLabel, TopologyTerm};
pub use strategy::Strategy;
pub use taint_gate::TaintGate;
pub use volume::{Disk, Volume};
pub use workload::{NEW_REVISION, Ordinals, REVISION_LABELS, Workload};
