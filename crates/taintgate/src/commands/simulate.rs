//! `taintgate simulate`.

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, ValueEnum};
use taintgate_analysis::simulate::simulate;
use taintgate_cluster::Scope;
use taintgate_model::object::Kind;

use super::{Deny, Exit};
use crate::{
    cluster_args::ClusterArgs,
    output, render,
    source::{Source, SourceArgs, require_nodes, warn_of_gaps},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Add the cluster's objects to the files'. With -n, only that namespace's workloads are placed
    #[arg(long)]
    live: bool,
    /// First change a node's or a pool/NAME's taints: key=value:Effect adds; key:Effect- and key- remove
    #[arg(long, num_args = 2, value_names = ["NODE", "SPEC"], action = ArgAction::Append)]
    taint: Vec<String>,
    /// The format. html is one page that needs nothing else
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    /// Also exit 1 for this
    #[arg(long, value_name = "WHAT")]
    deny: Option<Deny>,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Result<Exit> {
    ensure!(
        args.live || !args.source.files.is_empty(),
        "there is nothing to simulate; name files with -f, or pass --live"
    );
    let edit = |[node, spec]: &[String; 2]| {
        let node = node.strip_prefix("node/").unwrap_or(node);
        Ok((
            node.into(),
            spec.parse().with_context(|| format!("--taint {node}"))?,
        ))
    };
    let edits: Vec<_> = args
        .taint
        .as_chunks()
        .0
        .iter()
        .map(edit)
        .collect::<Result<_>>()?;
    let source = Source::open(&args.source, cluster, args.live).await?;
    let only = cluster
        .namespace()
        .filter(|_| args.live && !args.source.all_namespaces);
    let scope = Scope::for_predictions(
        &source.namespace,
        (Kind::WORKLOADS.into(), only.map(Into::into)),
    );
    let mut snapshot = source.read(&scope).await?;
    require_nodes(&snapshot)?;
    snapshot.edit_taints(&edits)?;
    warn_of_gaps(&snapshot);
    if snapshot.hosts.is_empty() {
        output::warn(
            "the input has no node and no node pool, so nothing can run; add some with -f, or pass --live",
        );
    }

    let simulation = simulate(&snapshot, only);
    if let Some(namespace) = only.filter(|_| simulation.workloads.is_empty()) {
        output::warn(&format!("namespace {namespace} has no workload"));
    }
    match args.output {
        Format::Text => output::print(&render::simulation(&simulation))?,
        Format::Json => output::json(&render::SimulationJson::of(&simulation), true)?,
        Format::Html => output::print(&render::page(&snapshot, &simulation))?,
    };
    Ok(Exit::with_findings(
        simulation.has_findings() || args.deny.is_some() && simulation.is_short(),
    ))
}
