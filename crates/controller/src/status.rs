//! Keeps each stored gate's status true, at a bounded size and rate.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::de::IgnoredAny;
use serde_json::json;
use taintgate_cluster::{Api, Backoff, Collection};
use taintgate_gate::{
    AgentId, Cause, CauseGroup, Gate, GateCondition, GateStatus, Health, HeldNode, NodeCounts,
    NotReplaced, RIGHTS_MISSING, WATCH_FAILED,
};
use taintgate_model::{
    Str,
    object::Kind,
    text::{counted, joined, printable, truncated},
    time::{Timestamp, whole_second},
};
use tokio::time::sleep;
use tracing::warn;

use crate::{
    cache::StoredGate,
    leader::Leadership,
    logging::DEFAULT,
    reconciler::{Reconciler, Shared},
    rights::Right,
    verdict::Held,
};

const POLL: Duration = Duration::from_millis(500);
/// The least time between two writes of one gate's status.
const GAP: Duration = Duration::from_secs(2);

pub(crate) async fn maintain(api: Api, shared: Shared, leadership: Leadership) {
    let (mut published, mut last_error, mut backoff) = (None, None, Backoff::default());
    loop {
        sleep(POLL).await;
        let (revision, changes) = {
            let state = shared.lock();
            let timed = state
                .cache
                .gates
                .iter()
                .any(|gate| gate.release_until.is_some());
            if !state.is_active() || published == Some(state.revision) && !timed {
                continue;
            }
            (state.revision, changes(&state, Timestamp::now()))
        };
        published = Some(revision);
        let mut rest = Duration::ZERO;
        for (name, status) in changes.iter().take_while(|_| leadership.holds()) {
            rest = GAP - POLL;
            let path = format!("{}/{name}/status", Collection::all(Kind::TaintGate).path());
            let mut status = json!(status);
            // This write asserts no version, so it must leave the latch as it finds it.
            status
                .as_object_mut()
                .map(|fields| fields.remove("replacements"));
            match api
                .patch::<IgnoredAny>(&path, &json!({"status": status}))
                .await
            {
                Err(error) if error.code() != Some(404) => {
                    published = None;
                    sleep(backoff.after(&error)).await;
                    if last_error.replace(error.code()) != Some(error.code()) {
                        let reason = error.with_advice("patch on taintgates/status");
                        warn!(target: DEFAULT, "cannot write the status of gate {name}: {reason}");
                    }
                }
                _ => backoff = Backoff::default(),
            }
        }
        sleep(rest).await;
    }
}

fn changes(state: &Reconciler, now: Timestamp) -> Vec<(Str, GateStatus)> {
    let changed = state.cache.gates.iter().filter_map(|gate| {
        let stored = state.cache.stored.get(&gate.name)?;
        let status = describe(state, gate, stored, now).filter(|new| *new != stored.status)?;
        Some((gate.name.clone(), status))
    });
    changed.collect()
}

/// One gate's nodes, counted.
#[derive(Default)]
pub(crate) struct NodeTally {
    pub(crate) nodes: NodeCounts,
    pub(crate) deadlocked: usize,
    pub(crate) limited: usize,
}

impl NodeTally {
    pub(crate) fn of(state: &Reconciler, gate: &str) -> Self {
        let mut count = Self::default();
        for (_, kept) in state.node_verdicts(gate) {
            let held = kept.held.as_deref();
            count.nodes.selected += 1;
            count.nodes.open += usize::from(held.is_none());
            count.nodes.held += usize::from(held.is_some());
            count.nodes.timed_out += usize::from(held.is_some_and(|held| held.timed_out));
            count.nodes.retainted += usize::from(kept.retainted);
            count.deadlocked += usize::from(held.is_some_and(|held| held.deadlocked));
            count.limited += usize::from(kept.limited);
        }
        count
    }
}

/// What keeps the gate from working, as a condition's reason and a cause.
pub(crate) fn fault(state: &Reconciler, gate: &Gate) -> Option<(&'static str, Cause)> {
    if let Err(error) = &gate.policy {
        return Some(("Invalid", Cause::Invalid(error.clone())));
    }
    let facts = &state.cache.facts;
    let unsynced =
        gate.sources(facts)
            .into_iter()
            .filter_map(|source| match facts.health(&source) {
                Health::Synced => None,
                Health::Syncing => Some(("Syncing", Cause::Syncing(source))),
                Health::Failed(why) => Some((WATCH_FAILED, Cause::Unwatched(source, why.clone()))),
            });
    let requires = gate.policy.iter().flat_map(|policy| &policy.requires);
    let missing = requires.filter_map(|requirement| match requirement.sole_check()?.agent()? {
        AgentId::DaemonSet(id) if facts.daemon_set(&id).is_none() => {
            Some(("DaemonSetMissing", Cause::NoDaemonSet(id)))
        }
        _ => None,
    });
    let lacking = Right::needed_by(gate).filter(|right| state.repairs.lacks(*right));
    let advice = joined(lacking.map(Right::advice), "; ");
    let forbidden = (!advice.is_empty()).then(|| (RIGHTS_MISSING, Cause::Unmet(advice.into())));
    unsynced.chain(missing).chain(forbidden).next()
}

/// `None` while a list is under way, which is too brief to be worth two writes.
fn describe(
    state: &Reconciler,
    gate: &Gate,
    stored: &StoredGate,
    now: Timestamp,
) -> Option<GateStatus> {
    let fault = fault(state, gate);
    if let Some((_, Cause::Syncing(_))) = fault {
        return None;
    }
    let NodeTally {
        nodes,
        deadlocked,
        limited,
    } = NodeTally::of(state, &gate.name);
    let held = || {
        state
            .node_verdicts(&gate.name)
            .filter_map(|(node, s)| Some((node, s.held.as_ref()?)))
    };
    let causes = commonest_causes(state, gate);
    let stuck = held()
        .filter(|(_, held)| held.deadlocked)
        .min_by_key(|(node, _)| *node);
    let behind_gate: BTreeSet<&Str> = held().flat_map(|(_, held)| &held.behind_gate).collect();

    let condition = |kind: &str, holds: bool, reason: &str, message: String| {
        let status = if holds { "True" } else { "False" };
        let mut old = stored.status.conditions.iter();
        let unchanged = old.find(|old| old.kind == kind && old.status == status);
        GateCondition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: line(&message),
            observed_generation: stored.generation,
            last_transition_time: unchanged.map_or_else(
                || whole_second(now).to_string(),
                |old| old.last_transition_time.clone(),
            ),
        }
    };
    let alarm = |kind: &str, count: usize, message: String| match count {
        0 => condition(kind, false, "None", String::new()),
        _ => condition(
            kind,
            true,
            kind,
            format!("{}{message}", counted(count, "node")),
        ),
    };
    let ready = match (&fault, gate.dry_run) {
        (Some((reason, cause)), _) => condition("Ready", false, reason, cause.to_string()),
        (None, true) => condition("Ready", true, "DryRun", "the gate only reports".into()),
        (None, false) => condition("Ready", true, "Watching", String::new()),
    };
    let open = match causes.first() {
        Some(top) => {
            let message = format!("{} of {} held: {}", top.count, nodes.held, top.message);
            condition("Open", false, "NodesHeld", message)
        }
        None if nodes.selected == 0 => {
            condition("Open", true, "NoNodes", "the gate selects no node".into())
        }
        None => condition("Open", true, "AllOpen", String::new()),
    };
    let released = match (gate.released_until(now), &gate.release_until) {
        (Some(until), _) => {
            let message = format!("every node is released until {until}");
            condition("Released", true, "ReleaseUntil", message)
        }
        (None, Some(Err(text))) => {
            let message =
                format!("taintgate.dev/release-until is ignored: {text:?} is not an RFC 3339 time");
            condition("Released", false, "InvalidTime", message)
        }
        (None, _) => condition("Released", false, "None", String::new()),
    };
    let stuck = stuck.map(|(_, held)| format!(" deadlocked: {}", held.cause.shared()));
    let deadlock = alarm("Deadlocked", deadlocked, stuck.unwrap_or_default());
    let timed_out = alarm("TimedOut", nodes.timed_out, " held past the timeout".into());
    let limit = alarm(
        "RetaintLimited",
        limited,
        " left open by retaint.maxNodes".into(),
    );
    let tripped = gate.tripped(&state.cache.facts);
    let latch = match tripped.as_slice() {
        [] => condition("ReplaceLimited", false, "None", String::new()),
        pools => {
            let message = joined(pools.iter().map(|pool| format!("the gate {pool}")), "; ");
            condition("ReplaceLimited", true, "MaxReplaced", message)
        }
    };
    let spared: BTreeMap<&Str, &NotReplaced> = held()
        .filter_map(|(node, held)| Some((node, not_replaced(state, node, gate, held)?)))
        .collect();
    let spared = spared
        .into_iter()
        .take(20)
        .map(|(node, obstacle)| HeldNode {
            node: node.to_string(),
            cause: line(&obstacle.to_string()),
        });

    let faulty = fault.is_some().then_some(&ready);
    let by_urgency = [&latch]
        .into_iter()
        .chain(faulty)
        .chain([&released, &deadlock, &limit, &open]);
    let summary = by_urgency
        .map(|c| c.message.clone())
        .find(|message| !message.is_empty());
    Some(GateStatus {
        observed_generation: stored.generation,
        nodes,
        summary: summary.unwrap_or_default(),
        causes,
        behind_gate: behind_gate
            .into_iter()
            .take(20)
            .map(Str::to_string)
            .collect(),
        replacements: stored.status.replacements.clone(),
        not_replaced: spared.collect(),
        conditions: vec![ready, open, deadlock, timed_out, limit, released, latch],
    })
}

/// Why the gate does not replace a node that is past its timeout, by the decision or by the last attempt.
pub(crate) fn not_replaced<'a>(
    state: &'a Reconciler,
    node: &str,
    gate: &Gate,
    held: &'a Held,
) -> Option<&'a NotReplaced> {
    (held.not_replaced.as_deref()).or_else(|| state.repairs.obstacle(node, &gate.name))
}

/// Why the node is held, in words that others held for the same reason share.
pub(crate) fn shared_cause(state: &Reconciler, node: &str, held: &Held) -> String {
    denial(state, node, held).unwrap_or_else(|| held.cause.shared())
}

fn denial(state: &Reconciler, node: &str, held: &Held) -> Option<String> {
    let words = "the gate passes, but the API server denies the write; see the WriteDenied event";
    (held.cause == Cause::Releasing && state.reporter.is_denied(node)).then(|| words.into())
}

fn commonest_causes(state: &Reconciler, gate: &Gate) -> Vec<CauseGroup> {
    let mut groups: BTreeMap<String, Vec<(&Str, &Held)>> = BTreeMap::new();
    for (node, kept) in state.node_verdicts(&gate.name) {
        let Some(held) = &kept.held else { continue };
        let group = groups.entry(shared_cause(state, node, held)).or_default();
        group.push((node, held));
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, nodes)| std::cmp::Reverse(nodes.len()));
    let group = |(message, mut nodes): (String, Vec<(&Str, &Held)>)| {
        nodes.sort_by_key(|(node, _)| *node);
        let examples = nodes.iter().take(3).map(|(node, held)| HeldNode {
            node: node.to_string(),
            cause: line(&denial(state, node, held).unwrap_or_else(|| held.cause.to_string())),
        });
        CauseGroup {
            message: line(&message),
            count: nodes.len(),
            examples: examples.collect(),
        }
    };
    groups.into_iter().take(5).map(group).collect()
}

fn line(text: &str) -> String {
    truncated(&printable(text), 512).into_owned()
}
