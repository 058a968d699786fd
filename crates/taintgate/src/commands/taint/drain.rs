//! `taint --drain`: the pods leave through the Eviction API, within their budgets.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use anyhow::{Result, anyhow, ensure};
use taintgate_cluster::{Api, Collection};
use taintgate_core::{
    edit::{Displaced, Edit, Impact, must_drain},
    object::{Kind, Object, Pod},
    text::{counted, some_of},
};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{cli::duration, signal::shutdown, source::progress};

const POLL: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Draining")]
pub(super) struct DrainArgs {
    /// One node at a time: add the taints as NoSchedule, evict the pods that do not tolerate them
    /// within their budgets, and only then add NoExecute
    #[arg(long)]
    pub(super) drain: bool,
    /// Stop after this long, such as 10m [default: never]
    #[arg(long, requires = "drain", value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Also evict pods that no controller would bring back
    #[arg(long, requires = "drain")]
    force: bool,
    /// Also evict pods with an emptyDir, whose data is lost
    #[arg(long, requires = "drain")]
    delete_emptydir_data: bool,
    /// Accepted as by kubectl drain. DaemonSets' pods are always left
    #[arg(long, requires = "drain")]
    ignore_daemonsets: bool,
}

impl DrainArgs {
    /// The flag that a pod like this needs and has not been given.
    fn lacking(&self, unowned: bool, empty_dir: bool) -> Option<&'static str> {
        match (
            unowned && !self.force,
            empty_dir && !self.delete_emptydir_data,
        ) {
            (true, true) => Some(
                "no controller would bring them back, and their emptyDir would be lost; pass --force and --delete-emptydir-data",
            ),
            (true, false) => Some("no controller would bring them back; pass --force"),
            (false, true) => Some("their emptyDir would be lost; pass --delete-emptydir-data"),
            (false, false) => None,
        }
    }

    /// Refuses, before anything is changed, a drain that would take pods that need a flag.
    pub(super) fn check(&self, impact: &Impact) -> Result<()> {
        let lacking = |pod: &Displaced| {
            self.lacking(pod.unowned, pod.empty_dir)
                .filter(|_| pod.drained)
        };
        let Some(reason) = impact.evictions.iter().find_map(lacking) else {
            return Ok(());
        };
        let pods = impact
            .evictions
            .iter()
            .filter(|pod| lacking(pod) == Some(reason));
        let names: Vec<_> = pods
            .map(|displaced| format!("{}/{}", displaced.pod.namespace, displaced.pod.name))
            .collect();
        Err(anyhow!(
            "nothing was changed; cannot drain {}: {reason}",
            some_of(&names)
        ))
    }

    /// Runs `work` until it ends, the time is up or the user interrupts. `work` keeps `place` saying
    /// how far it has got.
    pub(super) async fn supervise(
        &self,
        place: &RefCell<String>,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let limit = self.timeout.filter(|timeout| !timeout.is_zero());
        let why = tokio::select! {
            outcome = work => match outcome {
                Ok(()) => return Ok(()),
                Err(error) => format!("{error:#}"),
            },
            () = sleep_until(Instant::now() + limit.unwrap_or_default()), if limit.is_some() => "the time is up".into(),
            () = shutdown()? => "interrupted".into(),
        };
        Err(anyhow!(
            "{why}; the drain stopped {}. The same command carries on from there",
            place.borrow()
        ))
    }

    /// Returns when no pod that must leave the node is on it.
    pub(super) async fn empty(
        &self,
        api: &Api,
        node: &str,
        edit: &Edit,
        place: &RefCell<String>,
    ) -> Result<()> {
        let on_node = Collection::all(Kind::Pod).with_field("spec.nodeName", node);
        let bar = progress("{prefix} {bar:30} {pos}/{len} pods gone {wide_msg}", 0)
            .with_prefix(node.to_owned());
        let (barriers, mut first) = (edit.softened().add, None);
        let identity = |pod: &Pod| {
            (
                pod.state.namespace.clone(),
                pod.state.name.clone(),
                pod.state.created,
            )
        };
        loop {
            let mut pods = Vec::new();
            api.list(&on_node, &mut |object| {
                pods.extend(if let Object::Pod(pod) = object {
                    Some(pod)
                } else {
                    None
                })
            })
            .await?;
            pods.retain(|pod| must_drain(pod, &edit.add).is_some());
            // A replacement that tolerates NoSchedule may come straight back, and would do so for ever.
            let first: &BTreeSet<_> =
                first.get_or_insert_with(|| pods.iter().map(identity).collect());
            pods.retain(|pod| {
                first.contains(&identity(pod)) || must_drain(pod, &barriers).is_some()
            });
            if pods.is_empty() {
                return Ok(());
            }
            bar.set_length(bar.length().unwrap_or(0).max(pods.len() as u64));
            bar.set_position(bar.length().unwrap_or(0) - pods.len() as u64);

            let mut left = Vec::new();
            for pod in &pods {
                let name = format!("{}/{}", pod.state.namespace, pod.state.name);
                let state = if pod.state.terminating {
                    "terminating"
                } else {
                    // A pod can arrive by nodeName after the preview.
                    let lacking = self.lacking(!pod.owned, pod.spec.has_empty_dir);
                    ensure!(
                        lacking.is_none(),
                        "cannot drain {name}: {}",
                        lacking.unwrap_or_default()
                    );
                    match api.evict(pod).await {
                        Err(error) if error.code() == Some(429) => "waiting for its budget",
                        Err(error) if error.code() != Some(404) => {
                            return Err(anyhow!(
                                "cannot evict {name}: {}",
                                error.with_advice("create on pods/eviction")
                            ));
                        }
                        _ => "terminating",
                    }
                };
                left.push(format!("{name} ({state})"));
            }
            bar.set_message(some_of(&left));
            place.replace(format!(
                "on node {node}, which has its NoSchedule taint and {} left: {}",
                counted(left.len(), "pod"),
                some_of(&left)
            ));
            sleep(POLL).await;
        }
    }
}
