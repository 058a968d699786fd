//! Why things are as they are. Each report is plain data, which is also its JSON.

mod failing;
mod fix;
mod holds;
mod near_miss;
mod node;
mod workload;

pub use failing::Failing;
pub use fix::Fix;
pub use holds::{GateSummary, Hold, StatusReport, lacks_istio_gate, status};
pub(crate) use holds::{deadlock_chain, unlifted};
pub use near_miss::{near_miss, resembles};
pub use node::{Entry, NodeReport, TaintReport, Tenant, nodes};
pub use workload::{Group, Reason, Rejected, WorkloadReport, workload};
