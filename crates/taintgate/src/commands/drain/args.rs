//! The flags of `taintgate drain`.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Result, bail, ensure};
use taintgate_analysis::drain::{DrainOptions, DrainRequest};
use taintgate_model::{Snapshot, Str, selector::Selector};

use crate::{commands::Format, source::SourceArgs, values::duration};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The nodes, in the order in which to empty them
    #[arg(
        value_name = "NODE",
        required_unless_present = "selector",
        conflicts_with = "selector"
    )]
    nodes: Vec<String>,
    /// Drain the nodes with these labels, in the order of their names
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Show the plan, and change nothing. With -f it needs no cluster
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "server", value_parser = ["client", "server"], hide_possible_values = true)]
    pub(super) dry_run: Option<String>,
    /// The plan's format
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    pub(super) output: Format,
    /// Take back what drain did to the nodes, and only that
    #[arg(long, conflicts_with_all = ["exec", "surge", "files"])]
    pub(super) undo: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub(super) yes: bool,
    /// Stop after this long, such as 10m [default: never]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(super) timeout: Option<Duration>,
    /// Before evicting a Deployment's last Ready pod, or one that its PodDisruptionBudget protects, start a replacement and wait until it serves
    #[arg(long)]
    pub(super) surge: bool,
    /// Go on even if a replacement cannot be placed
    #[arg(long)]
    allow_pending: bool,
    /// Go on in spite of a budget that allows no eviction, and wait for it until --timeout
    #[arg(long)]
    wait_for_budgets: bool,
    /// Let Jobs' pods, and pods marked karpenter.sh/do-not-disrupt, finish
    #[arg(long)]
    wait_for_jobs: bool,
    /// How many nodes to empty at once
    #[arg(long, value_name = "N", default_value = "1", help_heading = ROLLING)]
    batch: NonZeroUsize,
    /// Run this shell command for each emptied node, with $NODE set, and then return the node to service
    #[arg(long, value_name = "COMMAND", help_heading = ROLLING)]
    exec: Option<String>,
    /// After the command, also wait for the node to have a new boot ID
    #[arg(long, requires = "exec", help_heading = ROLLING)]
    wait_for_reboot: bool,
    /// Also evict pods that no controller would bring back
    #[arg(long, help_heading = KUBECTL)]
    force: bool,
    /// Also evict pods with an emptyDir, whose data is lost
    #[arg(long, help_heading = KUBECTL)]
    delete_emptydir_data: bool,
    /// Evict only the pods with these labels
    #[arg(long, value_name = "SELECTOR", help_heading = KUBECTL)]
    pod_selector: Option<Selector>,
    /// How long each pod gets to stop. If negative, as long as its own spec says
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true, help_heading = KUBECTL)]
    pub(super) grace_period: Option<i64>,
    /// Do not wait for a pod whose grace period ended longer ago than this. 0 waits for all
    #[arg(long, value_name = "SECONDS", help_heading = KUBECTL)]
    skip_wait_for_delete_timeout: Option<u32>,
    /// Accepted and ignored. DaemonSets' pods always stay
    #[arg(long, help_heading = KUBECTL)]
    ignore_daemonsets: bool,
    #[command(flatten)]
    pub(super) source: SourceArgs,
}

const ROLLING: &str = "Rolling through a pool";
const KUBECTL: &str = "As in kubectl drain";

impl Args {
    /// Finds the nodes. Those that the selector has now are the drain's, whatever joins later.
    pub(super) fn request(&self, snapshot: &Snapshot) -> Result<DrainRequest> {
        let all = snapshot
            .hosts
            .iter()
            .filter(|host| host.pool.is_none())
            .map(|host| &host.node);
        let mut nodes: Vec<Str> = Vec::new();
        for name in self
            .nodes
            .iter()
            .map(|name| name.strip_prefix("node/").unwrap_or(name))
        {
            match snapshot
                .host_index(name)
                .filter(|host| snapshot.hosts[*host].pool.is_none())
            {
                None => bail!("there is no node {name:?}; check its name"),
                Some(_) if nodes.iter().any(|own| own == name) => {}
                Some(_) => nodes.push(name.into()),
            }
        }
        if let Some(selector) = &self.selector {
            ensure!(
                !selector.is_empty(),
                "the selector is empty, and would match every node; name the nodes or their labels"
            );
            nodes.extend(
                all.filter(|node| selector.matches(&node.labels))
                    .map(|node| node.name.clone()),
            );
            ensure!(
                !nodes.is_empty(),
                "no node matches {selector}; check the selector"
            );
        }
        ensure!(
            self.exec.as_ref().is_none_or(|own| !own.trim().is_empty()),
            "--exec needs a command"
        );
        let skip = self
            .skip_wait_for_delete_timeout
            .filter(|seconds| *seconds > 0);
        Ok(DrainRequest {
            nodes,
            pods: DrainOptions {
                force: self.force,
                delete_emptydir_data: self.delete_emptydir_data,
                pod_selector: self.pod_selector.clone().unwrap_or_default(),
                skip_deleted_after: skip.map(|seconds| Duration::from_secs(seconds.into())),
            },
            batch: self.batch.get(),
            exec: self.exec.clone(),
            surge: self.surge,
            allow_pending: self.allow_pending,
            wait_for_budgets: self.wait_for_budgets,
            wait_for_jobs: self.wait_for_jobs,
            wait_for_reboot: self.wait_for_reboot,
        })
    }
}
