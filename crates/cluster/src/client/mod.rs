//! From a kubeconfig to an authenticated HTTP client, as kubectl gets there.
//!
//! ```text
//! flags, files ──► kubeconfig ──► Config ──► transport ──► Session
//!                      └──► credentials ─────────┴─ again when they expire, or after a 401
//! ```

mod credentials;
mod kubeconfig;
mod options;
mod proxy;
mod session;
mod transport;

pub(crate) use options::THROUGH_KUBECTL;
pub use options::{ConnectError, ConnectOptions};
pub(crate) use session::Session;
