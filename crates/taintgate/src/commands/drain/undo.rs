//! `taintgate drain --undo`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use taintgate_analysis::drain::{Action, Drain, DrainRequest, NodeRecord, undo_step};
use taintgate_cluster::{Api, Pods, Scope};
use taintgate_model::object::Kind;
use tokio::time::sleep;

use super::{args::Args, exec};
use crate::{
    commands::Exit,
    output,
    source::{Source, require_nodes},
};

/// How often the nodes are read again after losing a race.
const ATTEMPTS: usize = 30;

pub(super) async fn undo(args: &Args, source: &Source<'_>, api: &Api) -> Result<Exit> {
    let scope = Scope {
        pods: Pods::All(source.namespace.as_str().into()),
        gates_optional: true,
        ..Scope::default()
    };
    let (dry_run, mut request, mut any) = (args.dry_run.is_some(), None::<DrainRequest>, false);
    let suffix = if dry_run { " (dry run)" } else { "" };
    for _ in 0..ATTEMPTS {
        let snapshot = source.read(&scope).await?;
        require_nodes(&snapshot)?;
        if let Some(reason) = snapshot.unread.get(&Kind::Pod) {
            bail!(
                "nothing was changed, since --undo must list pods to find any that --surge took out of their ReplicaSet: {reason}"
            );
        }
        let request = match &request {
            Some(request) => request,
            None => request.insert(args.request(&snapshot)?),
        };
        let mut lost_a_race = false;
        for action in undo_step(&Drain::new(&snapshot, request)?) {
            let (written, line, rights) = match action {
                Action::Unsurge(pod, record) => (
                    api.write_surge(pod, Some(&record.pod_template_hash), None, dry_run)
                        .await,
                    format!("pod {} is back in its ReplicaSet", pod.id()),
                    "patch on pods",
                ),
                Action::Write(node, change) => {
                    let holder = NodeRecord::of(node)?.and_then(|own| own.holder);
                    if let Some(holder) = holder.filter(|_| !dry_run) {
                        if !exec::has_died_here(&holder) {
                            output::warn(&format!(
                                "the command of --exec may still be running for node {}",
                                node.name
                            ));
                        }
                        exec::forget(&holder);
                    }
                    let state = if change.unschedulable {
                        "keeps the cordon that it had before"
                    } else {
                        "is open again"
                    };
                    (
                        api.write_drain(node, &change.taints, change.unschedulable, None, dry_run)
                            .await,
                        format!("node {} {state}", node.name),
                        "patch on nodes",
                    )
                }
                _ => continue,
            };
            match written {
                Ok(()) => any |= output::print(&format!("{line}{suffix}\n"))?,
                Err(error) if matches!(error.code(), Some(404 | 409)) => lost_a_race = true,
                Err(error) => {
                    return Err(anyhow!(
                        "{}; the same command carries on",
                        error.with_advice(rights)
                    ));
                }
            }
        }
        if !lost_a_race || dry_run {
            if !any {
                output::print("No drain has left anything on these nodes.\n")?;
            }
            return Ok(Exit::Fine);
        }
        sleep(Duration::from_millis(100)).await;
    }
    bail!("the nodes keep changing; stop any drain that is running, and try again")
}
