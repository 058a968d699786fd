//! A real, throwaway Kubernetes control plane on loopback, and what tests need around it.
//!
//! There is no kubelet: [`kubelet`] reports node and pod status in its place. Everything blocks,
//! and panics on failure, so that a test reads as a scenario.

mod api;
mod assets;
mod certificates;
mod control_plane;
mod controller;
mod extender;
pub mod helm;
pub mod kubelet;
pub mod lifelike;
mod proxy;
mod sandbox;
mod tunnel;
mod wait;

use std::sync::LazyLock;

pub use api::{Api, Refusal, http};
pub use assets::binary;
pub use certificates::{Authority, Identity};
pub use control_plane::{ControlPlane, User, free_port};
pub use controller::Controller;
pub use extender::Feasible;
pub use proxy::{Call, Fault, Proxy};
pub use sandbox::{Process, Sandbox};
use tokio::runtime::{Builder, Handle};
pub use tunnel::Tunnel;
pub use wait::{consistently, eventually, eventually_within};

/// The root of the repository.
pub fn repository() -> &'static std::path::Path {
    let manifest = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest
        .ancestors()
        .nth(2)
        .expect("testkit lies two levels below the root")
}

/// One runtime on a thread of its own, shared by every test in the process.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("start a runtime");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});
