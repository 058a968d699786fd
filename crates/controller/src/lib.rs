//! The controller: `taintgate run`.
//!
//! ```text
//! watches ──► cache ──► reconciler ──► guarded writes
//!                        │      ▲            │
//!        logs, events ◄──┤      └── results ─┘
//!   status, metrics, pages ◄── read its state ──► repair: conditions, deletions
//! ```
//!
//! The cache and the reconciler are synchronous and take the time as an argument. `driver` is the
//! one task that feeds them. No gate logic lives here: that is `taintgate_gate::decide`.

mod cache;
mod clock;
mod crd;
mod driver;
mod events;
mod http;
mod leader;
mod logging;
mod metrics;
mod reconciler;
mod repair;
mod report;
mod rights;
mod status;
mod verdict;
mod watch;
mod watches;
mod write;

use std::{env, io, sync::Arc, time::Duration};

pub use http::controlz::Scope;

pub use logging::{Level, LevelError, LevelSpec, LogFormat};
use parking_lot::Mutex;
use taintgate_cluster::Api;
use taintgate_gate::Gate;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};
use tracing::info;

use crate::{
    leader::{Elector, Leadership},
    logging::DEFAULT,
    reconciler::Reconciler,
    report::Reporter,
};

/// On shutdown, how long the Lease and the last events get.
const FAREWELL: Duration = Duration::from_secs(1);

/// How to run.
#[derive(Clone, Debug)]
pub struct Options {
    /// A gate that needs no CRD. A stored gate of the same name replaces it.
    pub built_in: Option<Gate>,
    /// Where to serve probes, metrics and the pages.
    pub http_address: String,
    /// Where to serve log levels.
    pub admin_address: String,
    /// The levels to start with.
    pub log_level: LevelSpec,
    /// The layout of log lines.
    pub log_format: LogFormat,
    /// The namespace of the Lease; `None` for no election.
    pub leader_namespace: Option<String>,
    /// Decide and report, but write no node.
    pub dry_run: bool,
}

/// An address cannot be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}; choose another HOST:PORT with {flag}")]
pub struct ListenError {
    flag: &'static str,
    address: String,
    cause: io::Error,
}

/// Runs the controller until `shutdown`. Once it is listening, no failure stops it.
pub async fn run(
    api: Api,
    options: Options,
    shutdown: impl Future<Output = ()>,
) -> Result<(), ListenError> {
    let pages = listen("--http-address", options.http_address).await?;
    let admin = listen("--admin-address", options.admin_address).await?;
    let (levels, log) = logging::install(&options.log_level, options.log_format);
    if let (Ok(http), Ok(admin)) = (pages.local_addr(), admin.local_addr()) {
        let version = env!("CARGO_PKG_VERSION");
        info!(target: DEFAULT, %version, %http, %admin, dry_run = options.dry_run, "listening");
    }

    let identity = identity();
    let election =
        (options.leader_namespace).map(|space| Elector::new(api.clone(), &space, identity.clone()));
    let (mut elector, leadership) = election.unzip();
    let leadership = leadership.unwrap_or(Leadership::Always);
    let (event_sender, event_queue) = mpsc::channel(events::CAPACITY);
    let reporter = Reporter::new(event_sender);
    let reconciler = Reconciler::new(
        options.built_in,
        options.dry_run,
        leadership.holds(),
        reporter,
    );
    let (shared, ready) = (Arc::new(Mutex::new(reconciler)), Arc::default());

    let mut servers = JoinSet::new();
    servers.spawn(http::serve(
        pages,
        http::router(shared.clone(), Arc::clone(&ready)),
    ));
    servers.spawn(http::serve(admin, http::controlz::router(levels)));
    servers.spawn(crd::check(api.clone()));
    servers.spawn(status::maintain(
        api.clone(),
        shared.clone(),
        leadership.clone(),
    ));
    servers.spawn(repair::run(api.clone(), shared.clone(), leadership.clone()));
    let (stop_events, stopped) = oneshot::channel::<()>();
    let stopped = async { drop(stopped.await) };
    let events = tokio::spawn(events::send(
        api.clone(),
        identity,
        event_queue,
        shared.clone(),
        stopped,
    ));

    let driver = driver::drive(api, &shared, leadership, ready, shutdown);
    match &mut elector {
        None => driver.await,
        Some(elector) => tokio::select! {
            () = driver => {}
            never = elector.run() => match never {},
        },
    }

    drop((servers, stop_events));
    let release = async {
        if let Some(elector) = &mut elector {
            // If this fails, a standby waits the Lease out.
            let _ = elector.release().await;
        }
    };
    let _ = timeout(FAREWELL, futures::future::join(release, events)).await;
    let _ = timeout(FAREWELL / 4, log.flush()).await;
    Ok(())
}

async fn listen(flag: &'static str, address: String) -> Result<TcpListener, ListenError> {
    let bound = http::bind(&address).await;
    bound.map_err(|cause| ListenError {
        flag,
        address,
        cause,
    })
}

/// The suffix tells this process from an earlier one in the same pod.
fn identity() -> String {
    let host = ["POD_NAME", "HOSTNAME"]
        .into_iter()
        .find_map(|name| env::var(name).ok());
    format!(
        "{}_{:08x}",
        host.as_deref().unwrap_or("taintgate"),
        fastrand::u32(..)
    )
}
