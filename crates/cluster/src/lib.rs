//! Talks to the API server, and decides nothing.
//!
//! kube reads the kubeconfig and supplies the HTTP layers. Requests and watches
//! are built here on `Client::send`, because a controller that must never give up needs what the
//! higher layers keep to themselves: the `Retry-After` header, a deadline on every step, a backoff
//! that grows while a list fails, and no response body in any log.

mod api;
mod backoff;
mod client;
mod collection;
mod drain;
mod dump;
mod edit;
mod error;
mod event;
mod mirror;
mod page;
mod protobuf;
mod repair;
mod scope;
mod snapshot;
mod store;
mod watch;
mod write;

pub use api::Api;
pub use backoff::{Backoff, retry_throttled};
pub use client::{ConnectError, ConnectOptions};
pub use collection::Collection;
pub use drain::Evicted;
pub use edit::WriteOptions;
pub use error::ApiError;
pub use event::{NodeEvent, Reason};
pub use mirror::Mirror;
pub use scope::{Pods, Scope};
pub use store::WatchStore;
pub use watch::WatchEvent;
pub use write::NodeWrite;
