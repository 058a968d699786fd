//! A real, throwaway Kubernetes control plane on loopback, and what tests need around it.
//!
//! There is no kubelet: [`kubelet`] reports node and pod status in its place. Everything blocks,
//! and panics on failure, so that a test reads as a scenario.

mod api;
mod assets;
mod certificates;
mod connect_proxy;
mod control_plane;
mod controller;
pub mod etcd;
mod extender;
pub mod helm;
pub mod karpenter;
pub mod kubelet;
mod kubelets;
pub mod lifelike;
pub mod manual;
mod pool;
mod proxy;
mod repository;
mod runtime;
mod sandbox;
mod wait;

pub use api::{Api, ApiError, http};
pub use assets::binary;
pub use certificates::{Authority, Identity};
pub use connect_proxy::ConnectProxy;
pub use control_plane::{ControlPlane, User, free_port};
pub use controller::Controller;
pub use extender::FeasibleNodes;
pub use kubelets::Kubelets;
pub use pool::{ControlPlanePool, PooledControlPlane};
pub use proxy::{Call, Fault, Proxy};
pub use repository::{cargo, repository};
pub use sandbox::{Process, Sandbox, run};
pub use wait::{consistently, eventually, eventually_within};
