//! The synchronous heart of the controller: updates in, writes and events out.
//!
//! Every update is decided on at once, so that timers see each flap. A node that needs a write
//! joins the queue, and is decided on again as it leaves, so that no write rests on old news.

mod cap;
mod queue;
pub(crate) mod repairs;
mod settle;
#[cfg(test)]
mod tests;
mod throttle;

use std::{cell::RefCell, collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use taintgate_cluster::{ApiError, NodeWrite, WatchEvent};
use taintgate_gate::{CapState, Decision, DecisionInput, Gate, NodeHistory, decide};
use taintgate_model::{Str, Touched, time::elapsed};
use tokio::time::Instant;
use tracing::debug;

use self::{
    cap::{Cap, Relist},
    queue::{Lane, Queue},
    repairs::Repairs,
    settle::Settling,
    throttle::Throttle,
};
use crate::{
    cache::{Cache, Update},
    clock::Now,
    logging::UNTAINT,
    report::Reporter,
    verdict::NodeVerdict,
    watch::Watch,
    write::Write,
};

/// A timer further off than this is set in stages.
const LONGEST_TIMER: Duration = Duration::from_secs(3600);

/// Never held across an await.
pub(crate) type Shared = Arc<Mutex<Reconciler>>;

#[derive(Debug, Default)]
struct Tracked {
    uid: Str,
    history: NodeHistory,
    node_verdicts: Box<[NodeVerdict]>,
}

pub(crate) struct Reconciler {
    pub(crate) cache: Cache,
    pub(crate) reporter: Reporter,
    pub(crate) repairs: Repairs,
    /// Goes up whenever a gate's status may have changed.
    pub(crate) revision: u64,
    tracked: HashMap<Str, Box<Tracked>>,
    queue: Queue,
    cap: Cap,
    throttle: Throttle,
    settling: Settling,
    leading: bool,
    dry_run: bool,
}

impl Reconciler {
    pub(crate) fn new(
        built_in: Option<Gate>,
        dry_run: bool,
        leading: bool,
        reporter: Reporter,
    ) -> Self {
        let cache = Cache::new(built_in, dry_run);
        Self {
            settling: Settling::new(&cache.gates),
            cache,
            reporter,
            repairs: Repairs::default(),
            revision: 0,
            tracked: HashMap::new(),
            queue: Queue::default(),
            cap: Cap::default(),
            throttle: Throttle::default(),
            leading,
            dry_run,
        }
    }

    /// Whether this replica writes and reports. A standby decides all the same, to stay warm.
    pub(crate) fn is_active(&self) -> bool {
        self.leading && self.cache.is_complete()
    }

    /// Whether it may mark and delete nodes, and keep the count of that.
    pub(crate) fn may_repair(&self) -> bool {
        self.is_active() && !self.dry_run && self.cache.is_synced(&Watch::Nodes)
    }

    pub(crate) fn is_leading(&self) -> bool {
        self.leading
    }

    /// Whether a taint is waiting to be changed, so that reports should stand back.
    pub(crate) fn is_busy(&self) -> bool {
        self.queue.has_taint_work()
    }

    /// Each node that the gate selects, with its verdict, in no order.
    pub(crate) fn node_verdicts<'a>(
        &'a self,
        gate: &'a str,
    ) -> impl Iterator<Item = (&'a Str, &'a NodeVerdict)> {
        self.tracked.iter().filter_map(move |(node, tracked)| {
            Some((
                node,
                tracked
                    .node_verdicts
                    .iter()
                    .find(|kept| kept.gate == gate)?,
            ))
        })
    }

    pub(crate) fn set_leading(&mut self, leading: bool, now: Now) {
        if leading != self.leading {
            self.leading = leading;
            self.throttle.withdraw_all();
            self.cap.relist = Relist::Due;
            self.review_all(now);
        }
    }

    pub(crate) fn apply(&mut self, update: Update, now: Now) {
        match update {
            Update::Nodes(WatchEvent::Listing) => self
                .tracked
                .values_mut()
                .for_each(|tracked| tracked.history.note_gap()),
            Update::Nodes(WatchEvent::Synced) if self.cap.relist == Relist::Ordered => {
                self.cap.relist = Relist::Taken
            }
            Update::Gates(ref event) => self.settling.expect(event),
            _ => {}
        }
        let (was_active, of_gates) = (self.is_active(), matches!(update, Update::Gates(_)));
        let touched = self.cache.apply(update, now.wall);
        if of_gates && touched == Touched::All {
            self.settling.observe(&self.cache.gates, now.mono);
            self.cache.facts.changing_keys = self.settling.changing_keys(now.mono);
        }
        self.revision += 1;
        match touched {
            _ if self.is_active() != was_active => self.review_all(now),
            Touched::All => self.review_all(now),
            Touched::One(node) => drop(self.review(&node, Intent::Look, now)),
            Touched::Nothing => {}
        }
    }

    /// Whether the CRD must be read before some taints may go, or is being deleted.
    pub(crate) fn awaits_the_crd(&self) -> bool {
        self.settling.awaits_the_crd() || self.cache.facts.crd_terminating
    }

    /// Takes in what a request sent at `asked` showed of the CRD.
    pub(crate) fn crd_was_read(&mut self, terminating: bool, asked: Instant, now: Now) {
        self.settling.crd_was_read(asked);
        if std::mem::replace(&mut self.cache.facts.crd_terminating, terminating) != terminating {
            self.review_all(now);
        }
    }

    /// True, once, when the nodes must be listed again before a taint may be added.
    pub(crate) fn orders_relist(&mut self) -> bool {
        let due = self.is_active() && self.cap.relist == Relist::Due && self.cap.has_requests();
        if due {
            self.cap.relist = Relist::Ordered;
        }
        due
    }

    /// When [`Self::wake`] should next be called.
    pub(crate) fn next_alarm(&self) -> Option<Instant> {
        let alarms = [
            self.queue.next_alarm(),
            self.throttle.next_alarm(),
            self.cap.next_alarm(),
            self.settling.next_alarm(),
        ];
        alarms.into_iter().flatten().min()
    }

    pub(crate) fn wake(&mut self, now: Now) {
        self.cap.wake(now.mono);
        let changing = self.settling.changing_keys(now.mono);
        if changing != self.cache.facts.changing_keys {
            self.cache.facts.changing_keys = changing;
            self.review_all(now);
        }
        let slow = self.throttle.wake(now.mono);
        for node in self.queue.due(now.mono).into_iter().chain(slow) {
            self.review(&node, Intent::Look, now);
        }
    }

    /// The next write to start, decided just now.
    pub(crate) fn next_write(&mut self, now: Now) -> Option<Write> {
        while self.is_active() && self.throttle.is_open() {
            let node = self.next_for_cap().or_else(|| self.queue.pop())?;
            debug!(target: UNTAINT, "reconciling node {node}");
            if let Some(write) = self.review(&node, Intent::Write, now) {
                if !write.change.added.is_empty() {
                    let gates = write.change.added.iter().map(|(gate, _)| gate.clone());
                    self.cap
                        .start(&node, write.request.version(), gates, now.mono);
                }
                self.reporter.starting(&write);
                return Some(write);
            }
        }
        None
    }

    pub(crate) fn finish(&mut self, mut write: Write, result: Result<(), ApiError>, now: Now) {
        if result.is_ok() {
            self.repairs.clear(std::mem::take(&mut write.clears));
        }
        let version = write.request.version();
        self.throttle
            .finish(&write.node, version, &result, now.mono);
        if !write.change.added.is_empty() {
            self.cap.finish(&write.node, &result, now.mono);
        }
        // If the name now belongs to another node, that one has its own turn.
        if self
            .tracked
            .get(&write.node)
            .is_some_and(|tracked| tracked.uid == write.uid)
        {
            self.queue
                .finish(&write.node, version.clone(), &result, now.mono);
        }
        let node = write.node.clone();
        self.reporter.finished(write, &result, now);
        self.review(&node, Intent::Look, now);
    }

    /// A node that is waiting for the cap's answer, and can have it now.
    fn next_for_cap(&self) -> Option<Str> {
        self.cache.gates.iter().find_map(|gate| {
            let tally = self.cap.tallies.get(&gate.name)?;
            let requests = || tally.limited.iter().chain(&tally.pending);
            requests().next()?;
            let ready = |node: &&Str| self.queue.may_write(node);
            let found = match self.room(gate, None) {
                CapState::NotYet => None,
                CapState::Free => requests().find(ready),
                // A node whose write went unanswered holds one of the places, and may use it.
                CapState::Full => tally.pending.iter().find(ready).or_else(|| {
                    let has_place = |node: &&Str| self.room(gate, Some(node)) == CapState::Free;
                    let waiting = |node: &&Str| tally.limited.contains(*node);
                    self.cap
                        .reserved_for(gate)
                        .filter(waiting)
                        .filter(has_place)
                        .find(ready)
                }),
            };
            found.cloned()
        })
    }

    fn room(&self, gate: &Gate, node: Option<&Str>) -> CapState {
        if self.cache.is_synced(&Watch::Nodes) {
            self.cap.room(gate, node)
        } else {
            CapState::NotYet
        }
    }

    fn review_all(&mut self, now: Now) {
        let gone = self
            .tracked
            .keys()
            .filter(|name| !self.cache.nodes.contains_key(*name));
        let names: Vec<Str> = gone.chain(self.cache.nodes.keys()).cloned().collect();
        for name in &names {
            self.review(name, Intent::Look, now);
        }
        self.reporter.counters.by_gate.set_gates(&self.cache.gates);
    }

    /// Decides on the node and records the outcome. Returns a write only for [`Intent::Write`].
    fn review(&mut self, name: &Str, intent: Intent, now: Now) -> Option<Write> {
        self.revision += 1;
        let mut tracked = self.tracked.remove(name).unwrap_or_default();
        let node = self.cache.nodes.get(name);
        self.cap
            .observe(name, node.map(|node| &node.resource_version));
        if let Some(landed) = self
            .reporter
            .observe(name, node.map(|node| &**node), now.wall)
        {
            self.repairs.clear(landed.clears);
        }
        if node.is_none_or(|node| node.uid != tracked.uid) {
            self.cap.recount(name, &tracked.node_verdicts, &[]);
            self.queue.forget(name);
            self.repairs.forget(name);
            self.reporter.forget(name);
            *tracked = Tracked::default();
        }
        let node = node?;
        let joined = tracked.uid != node.uid && self.cache.is_synced(&Watch::Nodes);

        let previous = |gate: &Str| tracked.node_verdicts.iter().find(|s| s.gate == *gate);
        let asked = RefCell::new(Vec::new());
        let room = |gate: &Gate| {
            asked.borrow_mut().push(gate.name.clone());
            // The counts are only read between updates, when they are whole. A refusal stands
            // until then.
            match (intent == Intent::Write).then(|| self.room(gate, Some(name))) {
                Some(room @ (CapState::Free | CapState::Full)) => room,
                _ if previous(&gate.name).is_some_and(|kept| kept.limited) => CapState::Full,
                _ => CapState::NotYet,
            }
        };
        let Decision {
            verdicts,
            change,
            conditions,
            wake,
            history,
        } = decide(&DecisionInput {
            node,
            gates: &self.cache.gates,
            facts: &self.cache.facts,
            history: &tracked.history,
            cap: &room,
            now: now.wall,
        });

        let (active, asked) = (self.is_active(), asked.into_inner());
        let node_verdicts: Box<[NodeVerdict]> = (verdicts.iter())
            .map(|verdict| {
                let old = previous(&verdict.gate);
                let mut reported = old.map(|kept| kept.reported).unwrap_or_default();
                if let Some(gate) = self.cache.gate(&verdict.gate).filter(|_| active) {
                    if joined && verdict.held_since.is_none() {
                        self.reporter.joined_open(node, gate);
                    }
                    self.reporter
                        .verdict(node, gate, verdict, old, &mut reported, now.wall);
                }
                if let (Some(held), None) =
                    (old.and_then(|old| old.held.as_ref()), verdict.held_since)
                {
                    self.reporter.opened(name, &verdict.gate, held, now.wall);
                }
                let awaits_cap = asked.contains(&verdict.gate) && verdict.retaint.is_some();
                NodeVerdict::new(verdict, awaits_cap, reported)
            })
            .collect();
        self.cap
            .recount(name, &tracked.node_verdicts, &node_verdicts);
        self.repairs
            .update(node, &verdicts, conditions, change.is_some());
        if change.is_none() && asked.is_empty() {
            self.queue.settle(name);
            self.reporter.forget(name);
        }
        *tracked = Tracked {
            uid: node.uid.clone(),
            history,
            node_verdicts,
        };
        self.tracked.insert(name.clone(), tracked);

        let change = change.filter(|_| active && !self.dry_run);
        self.throttle.withdraw_if_outdated(node, change.as_ref());
        let lane = change
            .as_ref()
            .filter(|_| intent == Intent::Look)
            .map(|change| {
                if change.taints == node.taints {
                    Lane::Bookkeeping
                } else {
                    Lane::Taints
                }
            });
        let wake = wake.map(|at| now.mono + elapsed(now.wall, at).min(LONGEST_TIMER));
        if self
            .queue
            .update(name, &node.resource_version, lane, wake, now.mono)
        {
            debug!(target: UNTAINT, "adding node to queue event: {name}");
        }
        let change = change.filter(|_| intent == Intent::Write)?;
        self.queue.start(name);
        Some(Write {
            node: name.clone(),
            uid: node.uid.clone(),
            request: NodeWrite::new(node, &change.taints, change.state.as_ref()),
            clears: self
                .repairs
                .cleared_by(&self.cache.facts, node, &verdicts, &change),
            withdrawn: self.throttle.start(node, &change, now.mono),
            change,
            verdicts,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Intent {
    /// Something changed: keep the timers true, and queue the node if it needs a write.
    Look,
    /// It is the node's turn.
    Write,
}
