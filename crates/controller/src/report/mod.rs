//! Says what was done, in logs, events and counters. None of it can delay a write.

pub(crate) mod counters;
pub(crate) mod releases;

use std::{
    collections::{HashMap, HashSet},
    fmt, mem,
    time::Duration,
};

use taintgate_cluster::{ApiError, NodeEvent, Reason};
use taintgate_gate::{
    ConditionChange, Gate, NotReplaced, Pass, Removal, Replacement, Trigger, Verdict,
};
use taintgate_model::{
    Interner, Str,
    object::Node,
    text::joined,
    time::{Timestamp, elapsed, format_duration},
    well_known::KARPENTER_UNREGISTERED,
};
use tokio::{sync::mpsc, time::Instant};
use tracing::{debug, error, info, warn};

use self::{
    counters::{Counters, WriteResult},
    releases::{Release, Releases},
};
use crate::{
    clock::Now,
    logging::UNTAINT,
    rights::Right,
    verdict::{Held, NodeVerdict, Reported},
    write::Write,
};

/// When every write fails alike, one line in this time is an error and the rest are debug.
const QUIET: Duration = Duration::from_secs(60);

pub(crate) struct Reporter {
    pub(crate) counters: Counters,
    pub(crate) releases: Releases,
    events: mpsc::Sender<NodeEvent>,
    /// The events that wait behind a backlog mostly say the same.
    notes: Interner<str>,
    /// The nodes whose present run of denials has had its event.
    denied: HashSet<Str>,
    /// Writes that may have landed although no answer said so.
    unanswered: HashMap<Str, Write>,
    quiet_until: HashMap<WriteResult, Instant>,
}

impl Reporter {
    pub(crate) fn new(events: mpsc::Sender<NodeEvent>) -> Self {
        Self {
            counters: Counters::default(),
            releases: Releases::default(),
            events,
            notes: Interner::default(),
            denied: HashSet::new(),
            unanswered: HashMap::new(),
            quiet_until: HashMap::new(),
        }
    }

    /// Whether the node's last write was denied.
    pub(crate) fn is_denied(&self, node: &str) -> bool {
        self.denied.contains(node)
    }

    /// The node is gone, or needs no write any more.
    pub(crate) fn forget(&mut self, node: &str) {
        self.denied.remove(node);
    }

    /// Reports what is new in a verdict.
    pub(crate) fn verdict(
        &mut self,
        node: &Node,
        gate: &Gate,
        verdict: &Verdict,
        old: Option<&NodeVerdict>,
        reported: &mut Reported,
        now: Timestamp,
    ) {
        let recovered = verdict.held_since.is_none() && verdict.unmet().next().is_none();
        if reported.hold != verdict.held_since || recovered && verdict.retaint.is_none() {
            *reported = Reported {
                hold: verdict.held_since,
                ..Reported::default()
            };
        }
        let first = |reported: &mut bool| !mem::replace(reported, true);
        let name = fmt::from_fn(|f| {
            write!(
                f,
                "{}{}",
                gate.name,
                if gate.dry_run { " (dry run)" } else { "" }
            )
        });
        let mut warn = |reason, note: String| {
            warn!(target: UNTAINT, node = %node.name, "{note}");
            self.record(reason, &node.name, &node.uid, &gate.name, note, now);
        };

        if let Some(cause) = verdict
            .deadlock
            .as_ref()
            .filter(|_| first(&mut reported.deadlocked))
        {
            warn(
                Reason::GateDeadlocked,
                format!("Gate {name} can never pass: {cause}"),
            );
        }
        if verdict.timed_out && first(&mut reported.timed_out) {
            let (held, lacks) = (held_for(verdict, now), lacks(verdict));
            warn(
                Reason::GateTimedOut,
                format!("Gate {name} has held the node for {held}: {lacks}"),
            );
        }
        if let Some(cause) = &verdict.opened_early {
            let note = format!(
                "Someone else opened the node, which gate {name} would still hold: {cause}"
            );
            warn(Reason::TaintRemovedEarly, note);
        }
        if verdict.limited && first(&mut reported.limited) {
            let why = why_retaint(verdict);
            let note = format!(
                "Gate {name} is at retaint.maxNodes, so the node stays open although {why}"
            );
            warn(Reason::RetaintLimited, note);
        }
        if let Some(Err(obstacle)) = &verdict.replace {
            let said = match obstacle {
                NotReplaced::Tripped(_) => &mut reported.tripped,
                _ => &mut reported.not_replaced,
            };
            if !obstacle.is_brief() && first(said) {
                self.not_replaced(node, &gate.name, obstacle, now);
            }
        }
        if gate.dry_run && verdict.pass.is_some() && first(&mut reported.dry_run) {
            info!(target: UNTAINT, node = %node.name, "Gate {name} would open the node");
        }
        if gate.dry_run && verdict.retaint.is_some() && first(&mut reported.dry_run) {
            info!(target: UNTAINT, node = %node.name, "Gate {name} would taint the node, because {}", why_retaint(verdict));
        }
        let before = old
            .and_then(|kept| kept.held.as_ref())
            .map(|held| &held.cause);
        if let Some(cause) = verdict.cause()
            && (first(&mut reported.cause) || Some(cause) != before)
        {
            debug!(target: UNTAINT, gate = %gate.name, "node {} is held: {cause}", node.name);
        }
    }

    /// A gate with `Replace` leaves alone a node that is past its timeout.
    pub(crate) fn not_replaced(
        &mut self,
        node: &Node,
        gate: &Str,
        obstacle: &NotReplaced,
        now: Timestamp,
    ) {
        let (reason, note) = match obstacle {
            NotReplaced::Tripped(tripped) => {
                (Reason::ReplaceLimited, format!("Gate {gate} {tripped}"))
            }
            _ => (
                Reason::NodeNotReplaced,
                format!("Gate {gate} does not replace the node: {obstacle}"),
            ),
        };
        warn!(target: UNTAINT, node = %node.name, "{note}");
        self.record(reason, &node.name, &node.uid, gate, note, now);
    }

    /// A gate has deleted a node.
    pub(crate) fn replaced(&mut self, gate: &Str, entry: &Replacement, now: Timestamp) {
        let note = format!(
            "Deleted the node, so that Karpenter replaces it, because gate {gate} timed out: {}",
            entry.cause
        );
        warn!(target: UNTAINT, node = %entry.node, uid = %entry.uid, "{note}");
        self.counters.by_gate.replaced(gate);
        self.record(
            Reason::NodeReplaced,
            &entry.node,
            &entry.uid,
            gate,
            note,
            now,
        );
    }

    /// A write of a node's conditions has ended. Only a node's first refusal is an event.
    pub(crate) fn conditions_finished(
        &mut self,
        node: &Node,
        changes: &[ConditionChange],
        result: &Result<(), ApiError>,
        first_refusal: bool,
        now: Now,
    ) {
        *self
            .counters
            .writes
            .entry(WriteResult::of(result))
            .or_default() += 1;
        for ConditionChange {
            kind,
            timed_out,
            message,
        } in changes
        {
            let Err(error) = result else {
                let status = if timed_out.is_some() { "True" } else { "False" };
                info!(target: UNTAINT, node = %node.name, "Set the condition {kind} to {status}: {message}");
                continue;
            };
            let reason = error.with_advice(Right::SetConditions.grant());
            let note = format!(
                "failed to set the condition {kind} of node {}: {reason}",
                node.name
            );
            self.log_failure(&note, error, now);
            if first_refusal {
                let gate = timed_out.clone().unwrap_or_default();
                self.record(
                    Reason::WriteDenied,
                    &node.name,
                    &node.uid,
                    &gate,
                    note,
                    now.wall,
                );
            }
        }
    }

    /// Logs a failed request: as an error, unless it is routine or its like has just been logged.
    pub(crate) fn log_failure(&mut self, note: &str, error: &ApiError, now: Now) {
        let kind = WriteResult::of(&Err(error.clone()));
        let routine = matches!(kind, WriteResult::Conflict | WriteResult::Gone)
            || *error == ApiError::Cancelled;
        if routine
            || self
                .quiet_until
                .get(&kind)
                .is_some_and(|until| now.mono < *until)
        {
            debug!(target: UNTAINT, "{note}");
        } else {
            self.quiet_until.insert(kind, now.mono + QUIET);
            error!(target: UNTAINT, "{note}");
        }
    }

    /// A node that the gate held is open, whoever opened it.
    pub(crate) fn opened(&mut self, node: &Str, gate: &Str, held: &Held, now: Timestamp) {
        self.releases.push(Release {
            node: node.clone(),
            gate: gate.clone(),
            at: now,
            held: elapsed(held.since, now),
            timed_out: held.timed_out,
        });
    }

    /// A node has registered without the gate's taint, so nothing kept pods off it.
    pub(crate) fn joined_open(&mut self, node: &Node, gate: &Gate) {
        // Karpenter may yet add the taint, and keeps pods off until it has.
        let pending = node
            .taints
            .iter()
            .any(|taint| taint.key == KARPENTER_UNREGISTERED);
        if let Some(key) = gate.key.as_ref().filter(|_| !pending) {
            self.counters.by_gate.joined_open(&gate.name);
            warn!(target: UNTAINT, node = %node.name, "The node joined without the taint {key}, so gate {} could not hold it", gate.name);
        }
    }

    pub(crate) fn starting(&self, write: &Write) {
        if !write.change.removed.is_empty() {
            debug!(target: UNTAINT, "removing readiness taint from node {}", write.node);
        }
    }

    pub(crate) fn finished(&mut self, write: Write, result: &Result<(), ApiError>, now: Now) {
        let kind = WriteResult::of(result);
        *self.counters.writes.entry(kind).or_default() += 1;
        match result {
            Ok(()) => {
                self.unanswered.remove(&write.node);
                self.written(&write, now.wall);
            }
            Err(error) => {
                self.failed(&write, error, kind, now);
                if error.is_inconclusive() {
                    self.unanswered.insert(write.node.clone(), write);
                }
            }
        }
    }

    /// Reports an unanswered write once the node's next version shows that it landed, and returns it.
    pub(crate) fn observe(
        &mut self,
        name: &str,
        node: Option<&Node>,
        now: Timestamp,
    ) -> Option<Write> {
        let unchanged = |write: &Write| {
            node.is_some_and(|node| node.resource_version == *write.request.version())
        };
        if !self.unanswered.get(name).is_some_and(unchanged)
            && let Some(write) = self.unanswered.remove(name)
            && node.is_some_and(|node| node.uid == write.uid && node.taints == write.change.taints)
        {
            self.written(&write, now);
            return Some(write);
        }
        None
    }

    fn written(&mut self, write: &Write, now: Timestamp) {
        self.denied.remove(&write.node);
        let change = &write.change;
        if !change.removed.is_empty() {
            debug!(target: UNTAINT, "removed readiness taint from node {}", write.node);
        }
        for verdict in &write.verdicts {
            let lifted = change
                .removed
                .iter()
                .any(|removal| removal.gates.contains(&verdict.gate));
            if let Some(since) = verdict.held_since.filter(|_| lifted) {
                self.counters
                    .by_gate
                    .released(&verdict.gate, elapsed(since, now));
            }
        }
        let verdict_of = |gate: &Str| write.verdicts.iter().find(|verdict| verdict.gate == *gate);
        let removals = change
            .removed
            .iter()
            .filter_map(|Removal { taint, gates }| {
                let reasons = gates
                    .iter()
                    .map(|gate| why_removed(gate, verdict_of(gate), now));
                let note = format!("Removed {taint}: {}", joined(reasons, "; "));
                Some((Reason::TaintRemoved, gates.first()?, note))
            });
        let additions = change.added.iter().filter_map(|(gate, taint)| {
            let why = why_retaint(verdict_of(gate)?);
            Some((
                Reason::TaintAdded,
                gate,
                format!("Added {taint} for gate {gate}, because {why}"),
            ))
        });
        for (reason, gate, note) in removals.chain(additions) {
            info!(target: UNTAINT, node = %write.node, "{note}");
            self.record(reason, &write.node, &write.uid, gate, note, now);
        }
    }

    fn failed(&mut self, write: &Write, error: &ApiError, kind: WriteResult, now: Now) {
        let (node, change) = (&write.node, &write.change);
        let attempt = match (change.removed.first(), change.added.first()) {
            (Some(removal), _) => format!("remove readiness taint '{}' from", removal.taint.key),
            (None, Some((_, taint))) => format!("add taint '{}' to", taint.key),
            (None, None) => "store state on".into(),
        };
        let note = format!(
            "failed to {attempt} node {node}: {}",
            error.with_advice("patch on nodes")
        );
        self.log_failure(&note, error, now);
        if kind == WriteResult::Denied && self.denied.insert(node.clone()) {
            let mut gates = (change.removed.iter().flat_map(|removal| &removal.gates))
                .chain(change.added.iter().map(|(gate, _)| gate))
                .chain(write.verdicts.iter().map(|verdict| &verdict.gate));
            let gate = gates.next().cloned().unwrap_or_default();
            self.record(Reason::WriteDenied, node, &write.uid, &gate, note, now.wall);
        }
    }

    fn record(
        &mut self,
        reason: Reason,
        node: &Str,
        uid: &Str,
        gate: &Str,
        note: String,
        time: Timestamp,
    ) {
        *self.counters.events.entry(reason).or_default() += 1;
        let mut note = note.into();
        self.notes.share_text(&mut note);
        let event = NodeEvent {
            reason,
            node: node.clone(),
            node_uid: uid.clone(),
            gate: gate.clone(),
            note,
            time,
        };
        if self.events.try_send(event).is_err() {
            self.counters.events_dropped += 1;
        }
    }
}

fn held_for(verdict: &Verdict, now: Timestamp) -> String {
    let held = elapsed(verdict.held_since.unwrap_or(now), now);
    format_duration(if held.as_secs() == 0 {
        held
    } else {
        Duration::from_secs(held.as_secs())
    })
}

fn lacks(verdict: &Verdict) -> String {
    match verdict.unmet().next() {
        Some(_) => joined(verdict.unmet().take(5), "; "),
        None => "the requirements have not held for stableFor".into(),
    }
}

fn why_retaint(verdict: &Verdict) -> String {
    match verdict.retaint {
        Some(Trigger::Reboot) => "the node rebooted".into(),
        _ => lacks(verdict),
    }
}

fn why_removed(gate: &Str, verdict: Option<&Verdict>, now: Timestamp) -> String {
    let Some((verdict, pass)) = verdict.and_then(|verdict| Some((verdict, verdict.pass?))) else {
        return format!("gate {gate}, which added it, is gone or no longer selects the node");
    };
    let held = held_for(verdict, now);
    match pass {
        Pass::Requirements => format!("gate {gate} passed after {held}"),
        Pass::Timeout => format!("gate {gate} timed out after {held} ({})", lacks(verdict)),
        Pass::ReleaseUntil => format!("gate {gate} is under an emergency release"),
    }
}
