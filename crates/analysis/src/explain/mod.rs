//! Why things are as they are. Each report is plain data, which is also its JSON.

mod examination;
mod failing;
mod fix;
mod headline;
mod node;
mod pods_behind;
mod remedy;
mod status;
mod stuck_pods;
mod trial;
mod workload;

pub use failing::Failing;
pub use fix::Fix;
pub use node::{NodeReport, TaintReport, nodes};
pub use pods_behind::{Entry, LikePods, PodsBehind};
pub use status::{Draining, GateSummary, StatusReport, status};
pub use stuck_pods::{StuckGroup, StuckMember, StuckPodsReport, stuck_pods};
pub use workload::{Group, Reason, Rejected, WorkloadReport, fixes, workload};
