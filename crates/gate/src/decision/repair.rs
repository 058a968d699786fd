//! What is to be done about a node that is past a timeout: a condition for repair tools, or its deletion.

use taintgate_model::{
    Str,
    object::Node,
    text::truncated,
    time::{after, format_duration},
    well_known::KARPENTER_UNREGISTERED,
};

use crate::{
    cause::Cause,
    decision::{
        annotation::State,
        input::DecisionInput,
        progress::{GateProgress, is_initialized},
        verdict::Pass,
    },
    latch::Room,
    names::{ADDED_VALUE, TIMED_OUT_REASON},
    not_replaced::NotReplaced,
};

/// A change of the status of a `timeout.condition`.
#[derive(Clone, Debug, PartialEq)]
pub struct ConditionChange {
    /// The condition's type.
    pub kind: Str,
    /// The gate whose timeout makes it True; `None` to make it False.
    pub timed_out: Option<Str>,
    /// The condition's message.
    pub message: String,
}

fn is_unregistered(node: &Node) -> bool {
    node.taints
        .iter()
        .any(|taint| taint.key == KARPENTER_UNREGISTERED)
}

/// The conditions to change. One that has the right status is not written again, so that its
/// `lastTransitionTime`, from which repair tools count, stays.
pub(super) fn conditions(
    input: &DecisionInput<'_>,
    selecting: &[GateProgress<'_>],
) -> Vec<ConditionChange> {
    let node = input.node;
    let mut changes: Vec<ConditionChange> = Vec::new();
    for GateProgress { gate, verdict, .. } in selecting.iter().filter(|s| s.verdict.timed_out) {
        let Some((kind, timeout)) = gate.written_condition().zip(gate.timeout()) else {
            continue;
        };
        // A repair tool must not end a node because of what we cannot see.
        let blind = verdict.unmet().next().is_some() && verdict.unmet().all(Cause::is_blind);
        let is_true = node.condition(kind).is_some_and(|own| own.status == "True");
        if !blind && !is_true && changes.iter().all(|change| change.kind != *kind) {
            let cause = verdict
                .cause()
                .map(|cause| format!(": {cause}"))
                .unwrap_or_default();
            let message = format!(
                "Gate {} has held the node for more than {}{cause}",
                gate.name,
                format_duration(timeout.after)
            );
            changes.push(ConditionChange {
                kind: kind.clone(),
                timed_out: Some(gate.name.clone()),
                message: truncated(&message, 512).into_owned(),
            });
        }
    }
    // Also once the gate is gone or names another type, or a repair tool would act on its old word.
    let ours = (node.conditions.iter())
        .filter(|own| own.status == "True" && own.reason == TIMED_OUT_REASON);
    for own in ours.filter(|own| {
        !selecting
            .iter()
            .any(|progress| upholds(input, progress, &own.kind))
    }) {
        changes.push(ConditionChange {
            kind: own.kind.clone(),
            timed_out: None,
            message: "No gate holds the node past its timeout".into(),
        });
    }
    changes.retain(|_| !is_unregistered(node));
    changes
}

/// Whether the gate keeps a condition True. It need not be able to judge the node: after a restart,
/// the lists are not in yet.
fn upholds(input: &DecisionInput<'_>, progress: &GateProgress<'_>, kind: &Str) -> bool {
    let gate = progress.gate;
    // Another replica may have first seen the hold a moment before we did.
    let starts = [progress.verdict.held_since, progress.stored.held_since];
    let overdue = |timeout| {
        starts
            .into_iter()
            .flatten()
            .any(|since| after(since, timeout) <= input.now)
    };
    progress.is_held()
        && (gate.policy.is_err()
            || gate.written_condition() == Some(kind)
                && gate.timeout().is_some_and(|timeout| overdue(timeout.after)))
}

/// Whether a gate with `Replace` deletes a node that is past its timeout, as far as can be told
/// without the node's pods. `None` for any other gate or node.
pub(super) fn replacement(
    input: &DecisionInput<'_>,
    stored: &State,
    progress: &GateProgress<'_>,
) -> Option<Result<(), NotReplaced>> {
    let (node, facts, GateProgress { gate, verdict, .. }) = (input.node, input.facts, progress);
    let max = gate
        .max_replaced()
        .filter(|_| verdict.timed_out && verdict.pass.is_none())?;
    let unsettled = is_unregistered(node)
        || gate.terminating
        || facts.crd_terminating
        || gate.keys().any(|key| facts.changing_keys.contains(key));
    let obstacles = [
        (node.terminating, NotReplaced::Terminating),
        (!node.has_karpenter_finalizer, NotReplaced::NoFinalizer),
        (is_initialized(node), NotReplaced::Initialized),
        (
            verdict
                .taints
                .iter()
                .any(|taint| taint.value == ADDED_VALUE),
            NotReplaced::Retainted,
        ),
        (progress.had_opened(stored), NotReplaced::HadOpened),
        (
            !verdict.unmet().any(Cause::is_failure),
            NotReplaced::NoFailure,
        ),
        (
            verdict.deadlock.is_some() || verdict.unmet().any(Cause::needs_a_missing_daemon_set),
            NotReplaced::Futile,
        ),
        (gate.dry_run, NotReplaced::DryRun),
    ];
    if let Some((_, obstacle)) = obstacles.into_iter().find(|(applies, _)| *applies) {
        return Some(Err(obstacle));
    }
    Some(
        match facts
            .latches
            .get(&gate.name)
            .map_or(Room::Free, |latch| latch.room(node, max))
        {
            Room::Tripped(tripped) => Err(NotReplaced::Tripped(tripped)),
            Room::Reserved => Err(NotReplaced::Reserved),
            Room::Free if unsettled => Err(NotReplaced::Unsettled),
            Room::Free => Ok(()),
        },
    )
}

/// Whether lifting the gate's taint shows that its pool makes good nodes again.
pub(super) fn is_new_and_passes(node: &Node, stored: &State, progress: &GateProgress<'_>) -> bool {
    let verdict = &progress.verdict;
    verdict.pass == Some(Pass::Requirements)
        && !(verdict.retainted
            || node.terminating
            || is_initialized(node)
            || progress.had_opened(stored))
}
