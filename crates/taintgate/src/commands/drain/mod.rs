//! `taintgate drain`.

mod args;
mod exec;
mod probe;
mod run;
mod undo;

use anyhow::{Result, bail, ensure};
pub(crate) use args::Args;
use taintgate_analysis::drain::{Drain, DrainPlan, Verdict, plan};
use taintgate_cluster::{Mirror, Scope};
use taintgate_model::object::Kind;

use super::{Exit, Format};
use crate::{
    cluster_args::ClusterArgs,
    confirm::confirm,
    output, render,
    source::{Source, require_nodes, unreachable_cluster, warn_of_gaps},
};

pub(crate) async fn execute(args: Args, cluster: &ClusterArgs) -> Result<Exit> {
    let (is_dry_run, is_live) = (args.dry_run.is_some(), args.source.files.is_empty());
    ensure!(
        is_live || is_dry_run,
        "with -f, drain can only show a plan; add --dry-run, or leave -f out to drain the cluster's nodes"
    );
    let source = Source::open(&args.source, cluster, is_live).await?;
    if let Some(api) = source.api.as_ref().filter(|_| args.undo) {
        return undo::undo(&args, &source, api).await;
    }
    let scope = Scope {
        services: args.surge,
        // Only a node that is given back waits for its gates.
        gates_optional: true,
        ..Scope::for_predictions(&source.namespace, (Kind::WORKLOADS.into(), None))
    };
    // A real run follows the cluster by watching, and plans from the same copy.
    let mut mirror = source
        .api
        .clone()
        .filter(|_| !is_dry_run)
        .map(|api| Mirror::new(api, scope.clone()));
    let snapshot = match &mut mirror {
        Some(mirror) => source.finish(
            mirror
                .next(|| source.builder())
                .await
                .map_err(unreachable_cluster)?,
        ),
        None => source.read(&scope).await?,
    };
    require_nodes(&snapshot)?;
    if let Some(reason) = snapshot.unread.get(&Kind::Pod) {
        bail!(
            "nothing was changed, since a drain must list and watch the pods of every namespace: {reason}"
        );
    }
    warn_of_gaps(&snapshot);
    let request = args.request(&snapshot)?;
    let drain = Drain::new(&snapshot, &request)?;
    let mut plan = plan(&drain);
    if let Some(api) = source
        .api
        .as_ref()
        .filter(|_| args.dry_run.as_deref() != Some("client"))
    {
        probe::ask_the_server(api, &snapshot, &mut plan).await?;
    }
    show(&plan, args.output)?;

    let refusal = match plan.verdict {
        Verdict::Blocked => Some(
            "resolve what the plan above lists as blocking the drain, and run the command again",
        ),
        Verdict::Short if is_dry_run || !request.allow_pending => {
            Some("make room, or pass --allow-pending to leave those pods Pending")
        }
        _ => None,
    };
    let (Some(mirror), Some(api)) = (mirror, &source.api) else {
        // Freeing a large snapshot piece by piece takes a good part of the time that the plan did.
        std::mem::forget(snapshot);
        return Ok(Exit::with_findings(refusal.is_some()));
    };
    let outcome = match refusal {
        Some(advice) => Err(anyhow::anyhow!("nothing was changed; {advice}")),
        None => match confirm(args.yes, "Go ahead?") {
            Ok(()) => {
                run::Run::new(&args, &source, api, &request, mirror)
                    .until_done(snapshot, plan)
                    .await
            }
            declined => declined,
        },
    };
    Ok(Exit::with_findings(
        outcome.inspect_err(output::fail).is_err(),
    ))
}

fn show(plan: &DrainPlan, format: Format) -> Result<bool> {
    match format {
        Format::Text => output::print(&render::drain_plan(plan)),
        Format::Json => output::json(plan, true),
    }
}
