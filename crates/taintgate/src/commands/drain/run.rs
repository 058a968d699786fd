//! Carries a drain out: watches the cluster, asks for the next step, and makes its writes.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use anyhow::{Error, Result, anyhow, bail};
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use taintgate_analysis::{
    GatedSnapshot,
    drain::{
        Action, Drain, DrainPlan, DrainRequest, Memory, NodeRecord, Phase, Step, next_step, plan,
        undo_step,
    },
};
use taintgate_cluster::{Api, ApiError, Evicted, Mirror};
use taintgate_model::{
    Str,
    object::{Kind, Node},
    text::{counted, joined, printable},
};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};

use super::{
    args::Args,
    exec::{self, Claim},
};
use crate::{output, progress::progress, render, signal::shutdown, source::Source};

const CONCURRENCY: usize = 32;
/// The least time between two steps, and between two requests to evict one pod.
const PACE: Duration = Duration::from_millis(25);
const EVICTION_PACE: Duration = Duration::from_secs(1);
/// Without a terminal, how soon and how often a line says what the drain is waiting for.
const QUIET: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(15)];
/// How long a server may keep failing one write before the drain stops.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Run<'r> {
    args: &'r Args,
    source: &'r Source<'r>,
    api: &'r Api,
    request: &'r DrainRequest,
    mirror: Mirror,
    memory: Memory,
    /// By UID, when each pod's eviction was last asked for.
    asked: HashMap<Str, Instant>,
    /// The commands that are running, and every node for which one has been started.
    commands: JoinSet<Result<()>>,
    started: HashSet<Str>,
    /// By node, another drain's claim, and since when it has been as it is.
    others: HashMap<Str, (NodeRecord, Instant)>,
    failing_since: Option<Instant>,
    bar: ProgressBar,
    waiting: Vec<String>,
    next_line: Instant,
}

impl<'r> Run<'r> {
    pub(super) fn new(
        args: &'r Args,
        source: &'r Source<'r>,
        api: &'r Api,
        request: &'r DrainRequest,
        mirror: Mirror,
    ) -> Self {
        Self {
            args,
            source,
            api,
            request,
            mirror,
            memory: Memory::default(),
            asked: HashMap::new(),
            commands: JoinSet::new(),
            started: HashSet::new(),
            others: HashMap::new(),
            failing_since: None,
            bar: progress(
                "{spinner} {pos}/{len} nodes {wide_msg}",
                request.nodes.len() as u64,
            ),
            waiting: Vec::new(),
            next_line: Instant::now() + QUIET[0],
        }
    }

    /// Runs until every node is finished, something fails, the time is up or the user interrupts.
    pub(super) async fn until_done(
        mut self,
        snapshot: GatedSnapshot,
        agreed: DrainPlan,
    ) -> Result<()> {
        let drain = Drain::new(&snapshot, self.request)?;
        let pods = self
            .request
            .nodes
            .iter()
            .flat_map(|node| drain.pods_on(node));
        self.memory
            .residents
            .extend(pods.map(|pod| pod.state.uid.clone()));
        self.memory.see(&drain);
        drop(snapshot);
        let limit = self.args.timeout.filter(|timeout| !timeout.is_zero());
        let start = Instant::now();
        let time_is_up = || sleep_until(start + limit.unwrap_or_default());
        let (why, is_failure) = tokio::select! {
            outcome = self.steps(agreed) => match outcome {
                Ok(()) => {
                    let end = if self.request.exec.is_some() { "back in service" } else { "empty and cordoned, until you run `taintgate drain --undo`" };
                    self.bar.finish_and_clear();
                    output::complain(&format!("Done: {} {end}.", counted(self.request.nodes.len(), "node")));
                    return Ok(());
                }
                Err(error) => (format!("{error:#}"), true),
            },
            () = time_is_up(), if limit.is_some() => (format!("--timeout expired{}", self.still_waiting()), true),
            () = shutdown()? => ("interrupted".into(), false),
        };
        if is_failure {
            let _ = timeout(Duration::from_secs(10), self.take_back_surges()).await;
            // The commands of other nodes are left to end.
            tokio::select! {
                () = async { while self.commands.join_next().await.is_some() {} } => {}
                () = time_is_up(), if limit.is_some() => {}
                () = shutdown()? => {}
            }
        }
        self.bar.finish_and_clear();
        let why = why.trim_end_matches('.');
        Err(anyhow!(
            "{why}. The same command carries on from there, and --undo opens the nodes again"
        ))
    }

    fn still_waiting(&self) -> String {
        match self.waiting.len() {
            0 => String::new(),
            count @ 4.. => format!(
                ", while {}; and {} more",
                joined(&self.waiting[..3], "; "),
                count - 3
            ),
            _ => format!(", while {}", joined(&self.waiting, "; ")),
        }
    }

    async fn observe(&mut self) -> Result<GatedSnapshot> {
        loop {
            match self.mirror.next(|| self.source.builder()).await {
                Err(error) => {
                    self.wait_for(vec![format!("the API server cannot be reached: {error}")])
                }
                Ok(builder) => {
                    let snapshot = self.source.finish(builder);
                    let gates = self.request.exec.as_ref().map(|_| Kind::TaintGate);
                    match [Kind::Node, Kind::Pod]
                        .iter()
                        .chain(&gates)
                        .find_map(|kind| snapshot.unread.get(kind))
                    {
                        Some(reason) => bail!("{reason}"),
                        None => return Ok(snapshot),
                    }
                }
            }
        }
    }

    async fn steps(&mut self, agreed: DrainPlan) -> Result<()> {
        let (mut current, mut planned_for, mut phases) =
            (agreed.clone(), Vec::new(), HashMap::new());
        self.mirror.hurry(PACE);
        loop {
            let snapshot = self.observe().await?;
            let started = Instant::now();
            while let Some(ended) = self.commands.try_join_next() {
                ended??;
            }
            let drain = Drain::new(&snapshot, self.request)?;
            self.memory.see(&drain);
            self.announce(&drain, &mut phases);
            let Step {
                actions,
                mut waiting,
                begins,
                finished,
                done,
                failure,
            } = next_step(&drain, &current, &self.memory);
            if !begins.is_empty() && begins != planned_for {
                current = plan(&drain);
                current.keep_to(&agreed);
                if let Some(why) = current.worse_than(&agreed) {
                    self.bar
                        .suspend(|| output::note(&render::drain_plan(&current)));
                    bail!(
                        "the cluster has changed, and {why}; the drain stopped before {}",
                        joined(&begins, ", ")
                    );
                }
                let pods = begins.iter().flat_map(|node| drain.pods_on(node));
                self.memory
                    .residents
                    .extend(pods.map(|pod| pod.state.uid.clone()));
                planned_for = begins;
            }
            // A large cluster is looked at less often.
            self.mirror.hurry(PACE.max(started.elapsed()));
            self.bar.set_position(finished as u64);
            waiting.extend(self.act(actions).await?);
            self.wait_for(waiting);
            match failure {
                Some(why) => bail!("{why}"),
                None if done && self.commands.is_empty() => return Ok(()),
                None => {}
            }
        }
    }

    /// Says when a node has got further.
    fn announce(&self, drain: &Drain<'_>, phases: &mut HashMap<Str, Option<Phase>>) {
        for (name, phase) in drain.phases() {
            let words = match phase {
                _ if phases.insert(name.clone(), phase) == Some(phase) => continue,
                Some(Phase::Emptying) => "is cordoned, and is being emptied",
                Some(Phase::Empty) => "is empty",
                Some(Phase::Returning) => "has finished the --exec command",
                Some(Phase::Done) => "is back in service",
                None | Some(Phase::Queued | Phase::Running) => continue,
            };
            self.say(&format!("node {name} {words}"));
        }
    }

    fn say(&self, line: &str) {
        self.bar.suspend(|| output::complain(line));
    }

    fn wait_for(&mut self, mut waiting: Vec<String>) {
        let mut said = HashSet::new();
        waiting.retain(|why| said.insert(why.clone()));
        if waiting != self.waiting {
            self.next_line = self.next_line.min(Instant::now() + QUIET[0]);
        }
        self.waiting = waiting;
        let line = self.still_waiting().replacen(", while", "waiting:", 1);
        self.bar.set_message(printable(&line).into_owned());
        if self.bar.is_hidden() && !line.is_empty() && Instant::now() >= self.next_line {
            output::complain(&line);
            self.next_line = Instant::now() + QUIET[1];
        }
    }

    /// Makes the writes. Returns what else is waited for.
    async fn act(&mut self, mut actions: Vec<Action<'_>>) -> Result<Vec<String>> {
        let (api, now, grace) = (
            self.api,
            Instant::now(),
            self.args.grace_period.filter(|seconds| *seconds >= 0),
        );
        let mut waiting = Vec::new();
        for action in actions
            .extract_if(.., |own| matches!(own, Action::Exec(..)))
            .collect::<Vec<_>>()
        {
            if let Action::Exec(node, record) = action {
                waiting.extend(self.exec(node, record).await?);
            }
        }
        actions.retain(|action| match action {
            Action::Evict(pod) => self
                .asked
                .get(&pod.state.uid)
                .is_none_or(|last| now - *last >= EVICTION_PACE),
            _ => true,
        });
        let writes = stream::iter(&actions).map(async |action| match action {
            Action::Evict(pod) => api.evict(pod, grace, false).await,
            Action::Write(node, change) => {
                let record = change.record.as_ref().map(NodeRecord::text);
                api.write_drain(node, &change.taints, change.unschedulable, record, false)
                    .await
                    .map(|()| Evicted::Yes)
            }
            Action::Surge(pod, record) => api
                .write_surge(pod, None, Some(record.text()), false)
                .await
                .map(|()| Evicted::Yes),
            Action::Unsurge(pod, record) => api
                .write_surge(pod, Some(&record.pod_template_hash), None, false)
                .await
                .map(|()| Evicted::Yes),
            Action::Exec(..) => Ok(Evicted::Yes),
        });
        let (answers, mut failure): (Vec<_>, Option<Error>) =
            (writes.buffered(CONCURRENCY).collect().await, None);
        for (action, answer) in actions.iter().zip(answers) {
            match self.take_in(action, answer) {
                Ok(why) => waiting.extend(why),
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(waiting), Err)
    }

    fn take_in(
        &mut self,
        action: &Action<'_>,
        answer: Result<Evicted, ApiError>,
    ) -> Result<Option<String>> {
        let (what, rights) = match (action, &answer) {
            (Action::Evict(pod), _) => {
                let uid = &pod.state.uid;
                self.asked.insert(uid.clone(), Instant::now());
                self.memory.turned_down.remove(uid);
                match &answer {
                    Ok(Evicted::NotYet(why)) => {
                        self.memory.evicted.remove(uid);
                        self.memory.turned_down.insert(uid.clone(), why.clone());
                    }
                    Ok(_) => {
                        // It is asked for again if the watch is slow to show it.
                        if self.memory.evicted.insert(uid.clone(), true) != Some(true) {
                            self.say(&format!("evicted pod {}", pod.id()));
                        }
                    }
                    Err(error) => self
                        .memory
                        .evicted
                        .extend(error.is_inconclusive().then(|| (uid.clone(), false))),
                }
                (format!("evict pod {}", pod.id()), "create on pods/eviction")
            }
            (Action::Surge(pod, _), Ok(_)) => {
                self.memory.surged.insert(pod.state.uid.clone());
                self.say(&format!(
                    "pod {} keeps serving while its replacement starts",
                    pod.id()
                ));
                (String::new(), "")
            }
            (Action::Surge(pod, _) | Action::Unsurge(pod, _), _) => {
                (format!("relabel pod {}", pod.id()), "patch on pods")
            }
            (Action::Write(node, _) | Action::Exec(node, _), _) => {
                (format!("write node {}", node.name), "patch on nodes")
            }
        };
        self.judge(answer.map(drop), &what, rights)
    }

    /// A lost race is for the next step to see, and a failing server is waited for.
    fn judge(
        &mut self,
        answer: Result<(), ApiError>,
        what: &str,
        rights: &str,
    ) -> Result<Option<String>> {
        let Err(error) = answer else {
            self.failing_since = None;
            return Ok(None);
        };
        let why = format!("cannot {what}: {}", error.with_advice(rights));
        match error.code() {
            Some(404 | 409) => Ok(None),
            None => Ok(Some(why)),
            Some(429 | 500..)
                if self
                    .failing_since
                    .get_or_insert_with(Instant::now)
                    .elapsed()
                    < PATIENCE =>
            {
                Ok(Some(why))
            }
            Some(_) => Err(anyhow!(why)),
        }
    }

    /// Starts the node's command, unless it is running here or elsewhere.
    async fn exec(&mut self, node: &Node, record: NodeRecord) -> Result<Option<String>> {
        let name = &node.name;
        // A command that has failed may show in the annotation before its task has ended.
        if self.started.contains(name) {
            return Ok(Some(format!("the command runs for node {name}")));
        }
        if let Some(holder) = &record.holder {
            let (seen, since) = self
                .others
                .entry(name.clone())
                .or_insert_with(|| (record.clone(), Instant::now()));
            if *seen != record {
                (*seen, *since) = (record.clone(), Instant::now());
            }
            if since.elapsed() < exec::LAPSE && !exec::has_died_here(holder) {
                return Ok(Some(format!(
                    "another drain runs the command for node {name}"
                )));
            }
        }
        let (claim, earlier) = (Claim::new()?, record.holder.clone());
        let record = NodeRecord {
            holder: Some(claim.holder.clone()),
            heartbeat: Some(0),
            ..record
        };
        let written = self
            .api
            .write_drain(
                node,
                &node.taints,
                node.unschedulable,
                Some(record.text()),
                false,
            )
            .await;
        if let Err(error) = written {
            // A write that may have landed leaves its lock file, by which the next step knows the claim to be dead.
            if !error.is_inconclusive() {
                exec::forget(&claim.holder);
            }
            return self.judge(Err(error), &format!("write node {name}"), "patch on nodes");
        }
        earlier.iter().for_each(|holder| exec::forget(holder));
        self.say(&format!("running the command for node {name}"));
        self.started.insert(name.clone());
        self.commands.spawn(claim.run(
            self.api.clone(),
            name.clone(),
            self.request.exec.clone().unwrap_or_default(),
        ));
        Ok(None)
    }

    /// Each old pod goes back to its ReplicaSet, which then deletes the one that is not Ready.
    async fn take_back_surges(&mut self) -> Result<()> {
        let snapshot = self.observe().await?;
        let mut actions = undo_step(&Drain::new(&snapshot, self.request)?);
        actions.retain(|action| matches!(action, Action::Unsurge(pod, _) if self.memory.evicted.get(&pod.state.uid) != Some(&true)));
        self.act(actions).await.map(drop)
    }
}
