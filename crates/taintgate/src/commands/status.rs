//! `taintgate status`.

use std::io::{IsTerminal, stdout};

use anyhow::Result;
use taintgate_analysis::{
    GatedSnapshot,
    explain::{StatusReport, status},
};
use taintgate_cluster::{Api, Mirror, Scope};
use taintgate_model::{selector::Selector, time::Timestamp};

use super::{Exit, Format};
use crate::{
    cluster_args::ClusterArgs,
    output, render,
    source::{Source, SourceArgs, require_nodes, unreachable_cluster, warn_of_gaps},
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only the nodes with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Keep watching, and print again on each change. JSON is then one document a line
    #[arg(short, long, conflicts_with = "files")]
    watch: bool,
    /// The format
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    source: SourceArgs,
}

pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Result<Exit> {
    let source = Source::open(&args.source, cluster, args.source.files.is_empty()).await?;
    let scope = Scope {
        pools: true,
        lease: true,
        ..Scope::default()
    };
    if let Some(api) = source.api.clone().filter(|_| args.watch) {
        return watch(&args, &source, api, scope).await;
    }
    let snapshot = source.read(&scope).await?;
    let report = args.report(&snapshot)?;
    warn_of_gaps(&snapshot);
    match args.output {
        Format::Text => output::print(&render::status(&report, Timestamp::now()))?,
        Format::Json => output::json(&report, true)?,
    };
    Ok(Exit::with_findings(
        report.held.iter().any(|hold| !hold.deadlock.is_empty()),
    ))
}

impl Args {
    fn report(&self, snapshot: &GatedSnapshot) -> Result<StatusReport> {
        require_nodes(snapshot)?;
        let selector = self.selector.clone().unwrap_or_default();
        let hosts = snapshot
            .hosts
            .iter()
            .filter(|host| selector.matches(&host.node.labels));
        Ok(status(snapshot, hosts))
    }
}

async fn watch(args: &Args, source: &Source<'_>, api: Api, scope: Scope) -> Result<Exit> {
    let (mut mirror, terminal) = (Mirror::new(api, scope), stdout().is_terminal());
    // What is on show: nothing yet, a report, or `None` for a warning that the cluster is away.
    let mut shown: Option<Option<StatusReport>> = None;
    loop {
        let snapshot = match mirror.next(|| source.builder()).await {
            Ok(builder) => source.finish(builder),
            Err(error) if shown.is_none() => return Err(unreachable_cluster(error)),
            Err(error) => {
                if shown.replace(None) != Some(None) {
                    output::warn(&format!("{error}; trying again"));
                }
                continue;
            }
        };
        let report = args.report(&snapshot)?;
        let (now, changed) = (
            Timestamp::now(),
            shown.as_ref().and_then(Option::as_ref) != Some(&report),
        );
        let open = match args.output {
            Format::Text if terminal => {
                output::print(&format!("\x1b[H\x1b[2J{}", render::status(&report, now)))?
            }
            Format::Text if changed => {
                output::print(&format!("--- {now:.0}\n{}", render::status(&report, now)))?
            }
            Format::Json if changed => output::json(&report, false)?,
            _ => true,
        };
        if !open {
            return Ok(Exit::Fine);
        }
        if shown.replace(Some(report)).is_none() || terminal && args.output == Format::Text {
            warn_of_gaps(&snapshot);
        }
    }
}
