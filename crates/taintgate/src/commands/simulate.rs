//! `taintgate simulate`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, ValueEnum};
use taintgate_analysis::{
    GatedSnapshot,
    changes::{Change, compare},
    simulate::simulate,
};
use taintgate_cluster::Scope;
use taintgate_model::{Str, object::Kind, taint_spec::TaintSpec};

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
    /// The files as they were before a change. Only what it does is reported, and only what got worse exits 1. May be given more than once
    #[arg(long, value_name = "PATH", requires = "files")]
    base: Vec<PathBuf>,
    /// First change a node's or a pool/NAME's taints: key=value:Effect adds; key:Effect- and key- remove
    #[arg(long, num_args = 2, value_names = ["NODE", "SPEC"], action = ArgAction::Append)]
    taint: Vec<String>,
    /// The format. html is one page that needs nothing else; markdown, with --base, is a comment for a pull request
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    /// Also exit with status 1 on this kind of finding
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
    Markdown,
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
    match (args.output, args.base.is_empty()) {
        (Format::Markdown, true) => bail!(
            "-o markdown describes a change; name the files as they were before it with --base"
        ),
        (Format::Html, false) => {
            bail!("-o html shows one revision; with --base, use text, json or markdown")
        }
        _ => {}
    }
    let source = Source::open(&args.source, cluster, args.live).await?;
    let only = cluster
        .namespace()
        .filter(|_| args.live && !args.source.all_namespaces);
    let scope = Scope::for_predictions(
        &source.namespace,
        (Kind::WORKLOADS.into(), only.map(Into::into)),
    );
    if !args.base.is_empty() {
        let (old, mut new, succession) = source.read_change(&args.base, &scope).await?;
        prepare(&mut new, &edits)?;
        ensure!(
            !old.hosts.is_empty() || !new.hosts.is_empty(),
            "neither revision has a node or a node pool, so there is nothing to compare; add some to both, or pass --live"
        );
        let changes = compare(&old, &new, succession, only);
        match args.output {
            Format::Json => output::json(&changes, true)?,
            Format::Markdown => output::print(&render::changes_comment(&changes))?,
            Format::Text | Format::Html => output::print(&render::changes(&changes))?,
        };
        return Ok(Exit::with_findings(
            changes.worse || args.deny.is_some() && changes.changes.iter().any(Change::is_shorter),
        ));
    }

    let mut snapshot = source.read(&scope).await?;
    prepare(&mut snapshot, &edits)?;
    let simulation = simulate(&snapshot, only);
    if let Some(namespace) = only.filter(|_| simulation.workloads.is_empty()) {
        output::warn(&format!("namespace {namespace} has no workload"));
    }
    match args.output {
        Format::Text | Format::Markdown => output::print(&render::simulation(&simulation))?,
        Format::Json => output::json(&render::SimulationJson::of(&simulation), true)?,
        Format::Html => output::print(&render::page(&snapshot, &simulation))?,
    };
    Ok(Exit::with_findings(
        simulation.has_findings() || args.deny.is_some() && simulation.is_short(),
    ))
}

fn prepare(snapshot: &mut GatedSnapshot, edits: &[(Str, TaintSpec)]) -> Result<()> {
    require_nodes(snapshot)?;
    snapshot.edit_taints(edits)?;
    warn_of_gaps(snapshot);
    if snapshot.hosts.is_empty() {
        output::warn(
            "the input has no node and no node pool, so nothing can run; add some with -f, or pass --live",
        );
    }
    Ok(())
}
