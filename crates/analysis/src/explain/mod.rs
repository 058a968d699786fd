//! Why things are as they are. Each report is plain data, which is also its JSON.

mod examination;
mod failing;
mod fix;
mod node;
mod pods_behind;
mod status;
mod workload;

pub use failing::Failing;
pub use fix::Fix;
pub use node::{NodeReport, TaintReport, nodes};
pub use pods_behind::{Entry, LikePods, PodsBehind};
pub use status::{GateSummary, StatusReport, status};
pub use workload::{Group, Reason, Rejected, WorkloadReport, workload};
