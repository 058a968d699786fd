//! `taintgate run`.

use anyhow::{Context, Result};
use clap::ValueEnum;
use taintgate_cluster::{Api, ConnectOptions};
use taintgate_controller::{LevelSpec, LogFormat, Options};
use taintgate_gate::Gate;

use super::log_level::ADMIN_ADDRESS;
use crate::{
    cluster_args::ClusterArgs,
    istio_args::IstioArgs,
    signal::shutdown,
    values::{go_bool, namespace},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Where to serve /healthz, /readyz and /metrics, and to loopback callers the status page and /debug/krtz
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "HOST:PORT")]
    http_address: String,
    /// Where to serve log levels, in Istio's ControlZ protocol. It has no authentication
    #[arg(long, default_value = ADMIN_ADDRESS, value_name = "HOST:PORT")]
    admin_address: String,
    /// One level for every scope, or a list such as untaint:debug,default:warn
    #[arg(long, default_value = "info", value_name = "LEVELS")]
    log_level: LevelSpec,
    /// The layout of log lines
    #[arg(long, default_value = "text", value_name = "FORMAT")]
    log_format: Format,
    /// Write only while holding the Lease named "taintgate", so that replicas can stand by
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = go_bool)]
    leader_elect: Option<bool>,
    /// The namespace of the Lease [default: -n, $POD_NAMESPACE, then the pod's or the context's]
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    leader_namespace: Option<String>,
    /// Decide and report, but write no node
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = go_bool)]
    dry_run: Option<bool>,
    #[command(flatten)]
    istio: IstioArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Result<()> {
    let mut shutdown = std::pin::pin!(shutdown().context("cannot listen for signals")?);
    // Compression saves bandwidth, but costs both sides CPU while a backlog waits.
    let connection = ConnectOptions {
        disable_compression: true,
        ..cluster.options()
    };
    let api = tokio::select! {
        api = Api::connect(&connection) => api?,
        () = &mut shutdown => return Ok(()),
    };
    let leader_namespace = (args.leader_namespace)
        .or_else(|| cluster.namespace().map(Into::into))
        .or_else(|| namespace(&std::env::var("POD_NAMESPACE").ok()?).ok())
        .unwrap_or_else(|| api.default_namespace().into());
    let options = Options {
        built_in: args.istio.gate().as_ref().map(Gate::from),
        http_address: args.http_address,
        admin_address: args.admin_address,
        log_level: args.log_level,
        log_format: match args.log_format {
            Format::Text => LogFormat::Text,
            Format::Json => LogFormat::Json,
        },
        leader_namespace: (args.leader_elect == Some(true)).then_some(leader_namespace),
        dry_run: args.dry_run == Some(true),
    };
    Ok(taintgate_controller::run(api, options, shutdown).await?)
}
