//! `taint --drain`: the pods leave through the Eviction API, within their budgets.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Error, Result, anyhow, ensure};
use futures::{StreamExt, stream};
use taintgate_analysis::{
    drain::{DrainFilter, DrainOptions},
    edit::Impact,
};
use taintgate_cluster::{Api, Collection, Evicted};
use taintgate_model::{
    Str,
    object::{Kind, Object, Pod},
    selector::Selector,
    taint_spec::TaintEdit,
    text::{counted, joined, some_of},
    time::Timestamp,
};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{output, progress::progress, signal::shutdown, values::duration};

const POLL: Duration = Duration::from_secs(1);
/// Without a terminal, how often a line says what the drain is waiting for.
const QUIET: Duration = Duration::from_secs(10);
/// How many evictions are asked for at once.
const CONCURRENCY: usize = 16;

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
    /// Evict only the pods with these labels
    #[arg(long, requires = "drain", value_name = "SELECTOR")]
    pod_selector: Option<Selector>,
    /// How long each pod gets to stop. If negative, as long as its own spec says
    #[arg(
        long,
        requires = "drain",
        value_name = "SECONDS",
        allow_negative_numbers = true
    )]
    grace_period: Option<i64>,
    /// Do not wait for a pod whose grace period ended longer ago than this. 0 waits for all
    #[arg(long, requires = "drain", value_name = "SECONDS")]
    skip_wait_for_delete_timeout: Option<u32>,
    /// Accepted as by kubectl drain. DaemonSets' pods are always left
    #[arg(long, requires = "drain")]
    ignore_daemonsets: bool,
}

/// How far a drain has got.
pub(super) struct Progress {
    pub(super) place: String,
    pub(super) not_begun: Vec<Str>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            place: "before its first node".into(),
            not_begun: Vec::new(),
        }
    }
}

/// Refuses, before anything is changed, a drain that would take pods that need a flag.
pub(super) fn check(impact: &Impact) -> Result<()> {
    let objections = (impact.objections.iter())
        .map(|(reason, pods)| format!("cannot drain {}: {reason}", some_of(pods)));
    ensure!(
        impact.objections.is_empty(),
        "nothing was changed; {}",
        joined(objections, "; ")
    );
    Ok(())
}

impl DrainArgs {
    pub(super) fn options(&self) -> DrainOptions {
        let skip = self
            .skip_wait_for_delete_timeout
            .filter(|seconds| *seconds > 0);
        DrainOptions {
            force: self.force,
            delete_emptydir_data: self.delete_emptydir_data,
            pod_selector: self.pod_selector.clone().unwrap_or_default(),
            skip_deleted_after: skip.map(|seconds| Duration::from_secs(seconds.into())),
        }
    }

    /// Runs `work` until it ends, the time is up or the user interrupts. `work` keeps
    /// `progress_so_far` current.
    pub(super) async fn supervise(
        &self,
        progress_so_far: &RefCell<Progress>,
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
        let Progress { place, not_begun } = progress_so_far.take();
        let not_begun = match not_begun.as_slice() {
            [] => String::new(),
            nodes => format!(" It has not begun on {}.", some_of(nodes)),
        };
        Err(anyhow!(
            "{why}; the drain stopped {place}.{not_begun} The same command carries on from there"
        ))
    }

    /// Returns when every pod that must leave the node has gone or cannot be evicted, with an error
    /// for each of the latter.
    pub(super) async fn empty(
        &self,
        api: &Api,
        node: &str,
        edit: &TaintEdit,
        filter: &DrainFilter,
        progress_so_far: &RefCell<Progress>,
    ) -> Result<Vec<Error>> {
        let bar = progress("{prefix} {bar:30} {pos}/{len} pods gone {wide_msg}", 0)
            .with_prefix(node.to_owned());
        let (barriers, mut first) = (edit.softened().add, None);
        let mut last_line = Instant::now();
        let identity = |pod: &Pod| (pod.id(), pod.state.created);
        let mut failed: BTreeMap<_, String> = BTreeMap::new();
        loop {
            let (mut pods, now) = (pods_on(api, node).await?, Timestamp::now());
            pods.retain(|pod| filter.evicts(pod, &edit.add, now).is_some());
            // A replacement that tolerates NoSchedule may come straight back, and would do so for ever.
            let first: &BTreeSet<_> =
                first.get_or_insert_with(|| pods.iter().map(identity).collect());
            pods.retain(|pod| {
                first.contains(&identity(pod)) || filter.evicts(pod, &barriers, now).is_some()
            });
            bar.set_length(bar.length().unwrap_or(0).max(pods.len() as u64));
            bar.set_position(bar.length().unwrap_or(0) - pods.len() as u64);

            let attempts = stream::iter(&pods).map(async |pod| match failed.get(&identity(pod)) {
                Some(why) if !pod.state.terminating => Err(why.clone()),
                _ => self.evict(api, pod, filter).await,
            });
            let states: Vec<_> = attempts.buffered(CONCURRENCY).collect().await;
            let waiting = states.iter().any(Result::is_ok);
            let mut left = Vec::new();
            failed.clear();
            for (pod, state) in pods.iter().zip(states) {
                left.push(format!(
                    "{} ({})",
                    pod.id(),
                    state.as_deref().unwrap_or_else(String::as_str)
                ));
                failed.extend(state.err().map(|why| (identity(pod), why)));
            }
            if !waiting {
                let error = |((pod, _), why)| anyhow!("{pod} is left on node {node}: {why}");
                return Ok(failed.into_iter().map(error).collect());
            }
            bar.set_message(some_of(&left));
            let left = format!("{} left: {}", counted(left.len(), "pod"), some_of(&left));
            if bar.is_hidden() && last_line.elapsed() >= QUIET {
                output::complain(&format!("node {node} has {left}"));
                last_line = Instant::now();
            }
            progress_so_far.borrow_mut().place =
                format!("on node {node}, which has its NoSchedule taint and {left}");
            sleep(POLL).await;
        }
    }

    /// What the pod is waiting for, or why waiting will not help.
    async fn evict(
        &self,
        api: &Api,
        pod: &Pod,
        filter: &DrainFilter,
    ) -> Result<&'static str, String> {
        if pod.state.terminating {
            return Ok("terminating");
        }
        // A pod can arrive by nodeName after the preview.
        if let Some(objection) = filter.objection(pod) {
            return Err(format!(
                "it is among the pods that need a flag, since {objection}"
            ));
        }
        let grace = self.grace_period.filter(|seconds| *seconds >= 0);
        match api.evict(pod, grace, false).await {
            Ok(Evicted::Yes) => Ok("terminating"),
            Ok(Evicted::NotYet(_)) => Ok("waiting for its budget"),
            Ok(Evicted::WithItsNamespace) => Ok("its namespace is being deleted"),
            Err(error) => Err(format!(
                "cannot evict it: {}",
                error.with_advice("create on pods/eviction")
            )),
        }
    }
}

async fn pods_on(api: &Api, node: &str) -> Result<Vec<Pod>> {
    let (on_node, mut pods) = (
        Collection::all(Kind::Pod).with_field("spec.nodeName", node),
        Vec::new(),
    );
    let mut add = |object| {
        if let Object::Pod(pod) = object {
            pods.push(pod);
        }
    };
    api.list(&on_node, &mut add).await?;
    Ok(pods)
}
