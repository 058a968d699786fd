//! Talks to the API server, and decides nothing.
//!
//! kube supplies the connection: kubeconfig, credentials, TLS and proxies. Requests and watches
//! are built here on `Client::send`, because a controller that must never give up needs what the
//! higher layers keep to themselves: the `Retry-After` header, a deadline on every step, a backoff
//! that grows while a list fails, and no response body in any log.

mod api;
mod backoff;
mod collection;
mod connect;
mod edit;
mod event;
mod mirror;
mod page;
mod snapshot;
mod watch;
mod write;

pub use api::{Api, ApiError};
pub use backoff::Backoff;
pub use collection::Collection;
pub use connect::{ConnectError, Connection};
pub use edit::WriteOptions;
pub use event::{NodeEvent, Reason};
pub use mirror::Mirror;
pub use snapshot::{Pods, Scope};
pub use watch::Event;
pub use write::NodeWrite;
