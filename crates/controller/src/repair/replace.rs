//! Deletes nodes for `action: Replace`, one at a time, and keeps each gate's latch true.
//!
//! ```text
//! list its pods ─► read the node ─► store the count ─► list its pods ─► delete ─► confirm
//!                                   asserts the gate's                  asserts the node's
//!                                   version                             UID and version
//! ```
//!
//! The gate's version is always taken before the node is read. So an entry of the latch can only be
//! given a later version of its node, and one whose version has passed can safely be dropped.

use std::time::Duration;

use taintgate_cluster::{Api, ApiError};
use taintgate_gate::{Latch, NotReplaced, Replacement};
use taintgate_model::{Str, object::Node, time::Timestamp};
use tokio::time::{Instant, sleep};

use crate::{
    clock::Now,
    leader::Leadership,
    reconciler::{
        Shared,
        repairs::{Deletion, Setback},
    },
    rights::Right,
};

const POLL: Duration = Duration::from_millis(250);
/// The pause after a latch could not be brought up to date.
const PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn replace_nodes(api: &Api, shared: &Shared, leadership: &Leadership) {
    let replacer = Replacer {
        api,
        shared,
        leadership,
    };
    let mut paused_until = Instant::now();
    loop {
        sleep(POLL).await;
        if !(leadership.holds() && shared.lock().may_repair()) {
            continue;
        }
        if paused_until <= Instant::now() && !replacer.update_latches().await {
            paused_until = Instant::now() + PAUSE;
        }
        let next = shared.lock().repairs.next_deletion(Instant::now()).cloned();
        if let Some(Ok(job)) = next.map(|node| replacer.job(&node))
            && let Err(setback) = replacer.replace(&job.node).await
        {
            replacer.report_setback(&job, setback);
        }
    }
}

struct Replacer<'a> {
    api: &'a Api,
    shared: &'a Shared,
    leadership: &'a Leadership,
}

/// A deletion that the cache calls for, with all that it was decided on.
struct Job {
    node: Node,
    deletion: Deletion,
    max_replaced: usize,
    gate_version: Str,
    /// The UID and the generation.
    spec: (Str, i64),
    latch: Latch,
}

/// A refusal lasts, and is worth telling the user; any other error is only tried again.
fn needing(rights: &str) -> impl Fn(ApiError) -> Setback {
    move |error| match error.is_denial() {
        true => Setback::Obstacle(NotReplaced::Refused(error.with_advice(rights).into())),
        false => Setback::Failed(error),
    }
}

impl Replacer<'_> {
    /// The deletion of this node, if it is called for at this moment.
    fn job(&self, name: &str) -> Result<Job, Setback> {
        let state = self.shared.lock();
        let find = || {
            let deletion = state.repairs.deletion(name)?.clone();
            let stored = state.cache.stored.get(&deletion.gate)?;
            Some(Job {
                node: Node::clone(state.cache.nodes.get(name)?),
                deletion,
                max_replaced: stored.gate.max_replaced()?,
                gate_version: stored.version.clone(),
                spec: (stored.gate.uid.clone(), stored.generation),
                latch: stored
                    .latch
                    .clone()
                    .unwrap_or(Latch::new(stored.generation)),
            })
        };
        let job = find().filter(|_| self.leadership.holds() && state.may_repair());
        job.ok_or(Setback::Outdated)
    }

    async fn replace(&self, node: &Node) -> Result<(), Setback> {
        if self.shared.lock().repairs.lacks(Right::DeleteNodes) {
            return Err(Setback::Obstacle(NotReplaced::Refused(
                Right::DeleteNodes.advice().into(),
            )));
        }
        // First without a place in the latch, so that a node with a workload costs no write.
        self.check_pods(node).await?;
        let job = self.job(&node.name)?;
        let live = self.api.current_node(&node.name).await?;
        let mut latch = job.latch.clone();
        let unchanged = live.is_some_and(|live| live.resource_version == job.node.resource_version);
        if !(unchanged
            && latch.reserve(
                &job.node,
                job.max_replaced,
                &job.deletion.cause,
                Timestamp::now(),
            ))
        {
            return Err(Setback::Outdated);
        }
        let gate = &job.deletion.gate;
        let reserved = self.api.write_latch(gate, &job.gate_version, &latch).await;
        let version = reserved.map_err(needing("patch on taintgates/status"))?;

        let setback = match self.check_again(&job).await {
            Ok(()) => match self
                .leadership
                .while_it_holds(self.api.delete_node(&job.node))
                .await
            {
                Ok(()) => {
                    let entry = latch
                        .entries()
                        .iter()
                        .find(|entry| entry.uid == job.node.uid);
                    entry.inspect(|entry| self.report_deletion(gate, entry));
                    return Ok(());
                }
                // It may have happened, or may yet, so it keeps its place.
                Err(error) if error.is_inconclusive() => return Err(error.into()),
                Err(error) => needing(Right::DeleteNodes.grant())(error),
            },
            Err(setback) => setback,
        };
        // This fails if another replica has used the place meanwhile. Should it fail for any other
        // reason, the place is given back once the node changes.
        let _ = self.api.write_latch(gate, &version, &job.latch).await;
        Err(setback)
    }

    /// A pod's binding does not change its node's version, so the deletion cannot guard against one.
    async fn check_pods(&self, node: &Node) -> Result<(), Setback> {
        let pods = self
            .api
            .pods_on(&node.name)
            .await
            .map_err(needing("list on pods"))?;
        if let Some(workload) = NotReplaced::workload_among(&pods) {
            return Err(Setback::Obstacle(workload));
        }
        let state = self.shared.lock();
        match pods.iter().any(|pod| state.cache.facts.lags_behind(pod)) {
            true => Err(Setback::Outdated),
            false => Ok(()),
        }
    }

    /// The last look before the deletion is sent.
    async fn check_again(&self, job: &Job) -> Result<(), Setback> {
        self.check_pods(&job.node).await?;
        let now = self.job(&job.node.name)?;
        let same = now.spec == job.spec && now.node.resource_version == job.node.resource_version;
        same.then_some(()).ok_or(Setback::Outdated)
    }

    /// Confirms deletions, drops those that can no longer happen, and clears what a new node has
    /// made good. False if something is left to do.
    async fn update_latches(&self) -> bool {
        let gates: Vec<Str> = {
            let state = &mut *self.shared.lock();
            let latches = &state.cache.facts.latches;
            state
                .repairs
                .clears
                .retain(|gate, _| latches.contains_key(gate));
            let unsettled = latches.iter().filter(|(gate, latch)| {
                state.repairs.clears.contains_key(*gate)
                    || latch.entries().iter().any(|entry| !entry.deleted)
            });
            unsettled.map(|(gate, _)| gate.clone()).collect()
        };
        let mut done = true;
        for gate in gates {
            done &= self.update_latch(&gate).await.unwrap_or_else(|error| {
                let reason = error.with_advice("patch on taintgates/status");
                let note = format!("failed to update the replacements of gate {gate}: {reason}");
                self.shared
                    .lock()
                    .reporter
                    .log_failure(&note, &error, Now::read());
                false
            });
        }
        done
    }

    async fn update_latch(&self, gate: &Str) -> Result<bool, ApiError> {
        let found = {
            let state = self.shared.lock();
            let clears = state.repairs.clears.get(gate).cloned().unwrap_or_default();
            (state.cache.stored.get(gate))
                .and_then(|stored| Some((stored.version.clone(), stored.latch.clone()?, clears)))
        };
        let Some((version, before, clears)) = found else {
            return Ok(true);
        };
        let mut latch = before.clone();
        for entry in before.entries().iter().filter(|entry| !entry.deleted) {
            let live = self.api.current_node(&entry.node).await?;
            if latch.settle(&entry.uid, live.as_ref()) {
                // Its answer was lost, or its sender has stopped.
                self.report_deletion(gate, entry);
            }
        }
        latch.clear(|uid| clears.contains(uid));
        if latch != before {
            self.leadership
                .while_it_holds(self.api.write_latch(gate, &version, &latch))
                .await?;
        }
        self.shared
            .lock()
            .repairs
            .clears
            .retain(|own, uids| own != gate || *uids != clears);
        Ok(latch.entries().iter().all(|entry| entry.deleted))
    }

    fn report_deletion(&self, gate: &Str, entry: &Replacement) {
        let mut state = self.shared.lock();
        if state.repairs.note_deleted(&entry.uid) {
            state.reporter.replaced(gate, entry, Timestamp::now());
        }
    }

    fn report_setback(&self, Job { node, deletion, .. }: &Job, setback: Setback) {
        let (mut state, now) = (self.shared.lock(), Now::read());
        if let Setback::Failed(error) = &setback {
            state.reporter.log_failure(
                &format!("failed to replace node {}: {error}", node.name),
                error,
                now,
            );
        }
        if let Some(obstacle) = state.repairs.note_setback(node, setback, now.mono) {
            state.revision += 1;
            state
                .reporter
                .not_replaced(node, &deletion.gate, &obstacle, now.wall);
        }
    }
}
