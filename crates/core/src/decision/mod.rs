//! The gate decision: one pure function, [`decide`].
//!
//! It goes in four steps. Each gate that selects the node finds out whether it holds it
//! (`standing`); its requirements are judged (`requirement`), believing only pods that are fresh
//! (`epoch`); gates that can never open are marked (`deadlock`); and the verdicts become at most
//! one write (`change`).

mod annotation;
mod cause;
mod change;
mod deadlock;
mod epoch;
mod facts;
mod requirement;
mod standing;

pub use annotation::STATE_ANNOTATION;
pub use cause::{AgentId, Cause, PodProblem};
pub use change::{Change, Removal};
pub use facts::{Facts, Health, MAX_POD_WATCHES, PodQuery, PodsByNode, Source, WatchPlan};
pub use requirement::Check;

use self::{
    annotation::State,
    epoch::Epoch,
    requirement::Inspection,
    standing::{Standing, Timers},
};
use crate::{
    Str,
    gate::{Gate, Trigger},
    object::Node,
    taint::Taint,
    time::Timestamp,
    well_known,
};

/// Everything that a decision depends on.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// The node.
    pub node: &'a Node,
    /// Every gate, whether or not it selects the node.
    pub gates: &'a [Gate],
    /// What runs on the node.
    pub facts: &'a Facts,
    /// What the previous decision about this node returned; the default at first sight.
    pub memory: &'a Memory,
    /// Whether a gate may taint one more node. Asked only of a gate that wants to.
    pub room: &'a dyn Fn(&Gate) -> Room,
    /// The time.
    pub now: Timestamp,
}

/// Whether a gate's cap allows one more node to be tainted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// It does.
    Free,
    /// The nodes have to be counted first.
    NotYet,
    /// It does not.
    Full,
}

/// What has been seen of a node so far. Timers only see a flap if every change is decided on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    uid: Str,
    epoch: Option<Epoch>,
    timers: Box<[Timers]>,
}

impl Memory {
    /// Says that changes to the node may have been missed, so that `stableFor` starts again.
    pub fn note_gap(&mut self) {
        self.timers.iter_mut().for_each(Timers::restart_stability);
    }
}

/// The answer to a [`Question`].
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// One for each gate that selects the node, in the order of the question.
    pub verdicts: Vec<Verdict>,
    /// The write that the node needs, if any.
    pub change: Option<Change>,
    /// When to decide again even if nothing has changed.
    pub wake: Option<Timestamp>,
    /// For the next question about this node. It does not assume that `change` is written.
    pub memory: Memory,
}

/// What one gate makes of one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The gate's name.
    pub gate: Str,
    /// The node's taints that are this gate's to lift.
    pub taints: Vec<Taint>,
    /// Since when the node has carried the gate's taint; `None` if it is open.
    pub held_since: Option<Timestamp>,
    /// One for each requirement. Empty on an open node where nothing depends on them.
    pub checks: Vec<Check>,
    /// Why the gate lets a held node go, if it does.
    pub pass: Option<Pass>,
    /// The chief reason why a held node still has the taint.
    pub waiting: Option<Cause>,
    /// What keeps a held node from ever meeting the requirements, if anything does.
    pub deadlock: Option<Cause>,
    /// Whether a held node is past the timeout.
    pub timed_out: bool,
    /// Whether the node carries a taint that the gate added.
    pub retainted: bool,
    /// Why an open node should be tainted again, if it should.
    pub retaint: Option<Trigger>,
    /// Whether the cap prevents that.
    pub limited: bool,
    /// Set once, when someone else has opened the node: what the gate was still waiting for.
    pub opened_early: Option<Cause>,
}

/// Why a gate lets a node go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Its requirements have held for long enough.
    Requirements,
    /// It has timed out with `Release`.
    Timeout,
    /// Its `taintgate.dev/release-until` is still to come.
    ReleaseUntil,
}

impl Verdict {
    /// Everything that the requirements lack.
    pub fn unmet(&self) -> impl Iterator<Item = &Cause> {
        self.checks.iter().flat_map(|check| &check.unmet)
    }

    /// The one thing to tell an operator about a held node.
    pub fn cause(&self) -> Option<&Cause> {
        let stuck = self.deadlock.as_ref().filter(|_| self.pass.is_none());
        stuck.or(self.waiting.as_ref())
    }
}

/// Decides what the gates make of a node, and what should be written to it.
pub fn decide(question: &Question<'_>) -> Decision {
    let Question { node, now, .. } = *question;
    // A new node under an old name starts afresh.
    let blank = Memory::default();
    let memory = Some(question.memory)
        .filter(|m| m.uid == node.uid)
        .unwrap_or(&blank);
    let question = &Question {
        memory,
        ..*question
    };
    let stored = State::read(node.state.as_deref());

    let mut standings: Vec<Standing<'_>> = (question.gates.iter())
        .filter(|gate| gate.node_selector.matches(&node.labels))
        .map(|gate| {
            let remembered = memory.timers.iter().find(|timers| timers.gate == gate.name);
            Standing::new(gate, node, stored.gates.get(&gate.name), remembered, now)
        })
        .collect();

    let epoch = advance_epoch(question, &stored, &mut standings);
    let leftovers = change::leftovers(question, &stored, &standings);
    let goes_by_itself = |taint: &Taint| {
        well_known::is_passing(&taint.key) || change::left_by(&leftovers, taint).is_some()
    };
    for index in 0..standings.len() {
        judge(question, &epoch, &goes_by_itself, &mut standings, index);
    }
    deadlock::mark(&mut standings, &goes_by_itself);
    let change = change::plan(
        question,
        &stored,
        epoch.interrupted,
        &mut standings,
        &leftovers,
    );

    let lacking = standings.iter().any(|s| s.verdict.unmet().next().is_some());
    let deadlines = standings.iter().flat_map(|s| s.deadlines.iter().copied());
    let wake = (deadlines.chain(epoch.settles_at().filter(|_| lacking)))
        .filter(|deadline| *deadline > now)
        .min();
    let (verdicts, timers): (_, Vec<_>) =
        standings.into_iter().map(|s| (s.verdict, s.timers)).unzip();
    Decision {
        verdicts,
        change,
        wake,
        memory: Memory {
            uid: node.uid.clone(),
            epoch: Some(epoch),
            timers: timers
                .into_iter()
                .chain(change::remember(leftovers))
                .collect(),
        },
    }
}

fn advance_epoch(question: &Question<'_>, stored: &State, standings: &mut [Standing<'_>]) -> Epoch {
    let Question { node, now, .. } = *question;
    let mut epoch = question.memory.epoch.clone().unwrap_or_else(|| {
        let mut epoch = Epoch::new(node, now);
        stored.epoch.inspect(|stored| epoch.resume(*stored, now));
        epoch
    });
    let before = epoch.interrupted;
    epoch.observe(node, now);
    if standings.iter().any(|standing| standing.missed_reboot) {
        epoch.interrupt(now);
    }
    if epoch.interrupted != before {
        standings
            .iter_mut()
            .for_each(|standing| standing.timers.restart_stability());
    }
    epoch
}

fn judge(
    question: &Question<'_>,
    epoch: &Epoch,
    goes_by_itself: &dyn Fn(&Taint) -> bool,
    standings: &mut [Standing<'_>],
    index: usize,
) {
    let Question { node, now, .. } = *question;
    let standing = &standings[index];
    let gate = standing.gate;
    let policy = match &gate.policy {
        Ok(policy) if standing.needs_checks() => policy,
        Err(error) if standing.is_held() => {
            standings[index].verdict.waiting = Some(Cause::Invalid(error.clone()));
            return;
        }
        _ => return,
    };
    let mut own_taints: Vec<&Taint> = standing.verdict.taints.iter().collect();
    if own_taints.is_empty() {
        own_taints.extend(standing.taint_if_closed());
    }
    let inspection = Inspection {
        node,
        facts: question.facts,
        epoch,
        own_taints: &own_taints,
        is_passing: &|t| {
            goes_by_itself(t) || standings.iter().any(|s| standing.heeds(s) && s.names(t))
        },
        now,
    };
    let checks = policy
        .requires
        .iter()
        .map(|r| inspection.check(r))
        .collect();
    standings[index].judge(policy, checks, node, now);
}
