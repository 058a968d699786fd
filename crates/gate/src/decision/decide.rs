//! The five steps, in order.

use taintgate_model::{taint::Taint, time::Timestamp, well_known};

use crate::{
    cause::Cause,
    decision::{
        annotation::State,
        change::{self, Change},
        deadlock,
        input::{DecisionInput, NodeHistory},
        progress::GateProgress,
        repair::{self, ConditionChange},
        verdict::Verdict,
    },
    epoch::Epoch,
    inspection::Inspection,
};

/// The answer to a [`DecisionInput`].
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// One for each gate that selects the node, in the order of the question.
    pub verdicts: Vec<Verdict>,
    /// The write that the node needs, if any.
    pub change: Option<Change>,
    /// The changes that its `timeout.condition`s need, once `change` has been written.
    pub conditions: Vec<ConditionChange>,
    /// When to decide again even if nothing has changed.
    pub wake: Option<Timestamp>,
    /// For the next question about this node. It does not assume that `change` is written.
    pub history: NodeHistory,
}

/// Decides what the gates make of a node, and what should be written to it.
pub fn decide(input: &DecisionInput<'_>) -> Decision {
    let DecisionInput { node, now, .. } = *input;
    // A new node under an old name starts afresh.
    let blank = NodeHistory::default();
    let history = Some(input.history)
        .filter(|m| m.uid == node.uid)
        .unwrap_or(&blank);
    let input = &DecisionInput { history, ..*input };
    let stored = State::read(node.state.as_deref());

    let mut selecting: Vec<GateProgress<'_>> = (input.gates.iter())
        .filter(|gate| gate.node_selector.matches(&node.labels))
        .map(|gate| {
            let remembered = history
                .timers
                .iter()
                .find(|timers| timers.gate == gate.name);
            GateProgress::new(gate, node, stored.gates.get(&gate.name), remembered, now)
        })
        .collect();

    let epoch = advance_epoch(input, &stored, &mut selecting);
    let leftovers = change::leftovers(input, &stored, &selecting);
    let goes_by_itself = |taint: &Taint| {
        well_known::is_passing(&taint.key) || change::left_by(&leftovers, taint).is_some()
    };
    for index in 0..selecting.len() {
        judge(input, &epoch, &goes_by_itself, &mut selecting, index);
    }
    deadlock::mark(&mut selecting, &goes_by_itself);
    let change = change::plan(
        input,
        &stored,
        epoch.interrupted,
        &mut selecting,
        &leftovers,
    );
    for progress in &mut selecting {
        progress.verdict.replace = repair::replacement(input, &stored, progress);
        progress.verdict.is_new_and_passes = repair::is_new_and_passes(node, &stored, progress);
    }
    let conditions = repair::conditions(input, &selecting);

    let lacking = selecting.iter().any(|s| s.verdict.unmet().next().is_some());
    let deadlines = selecting.iter().flat_map(|s| s.deadlines.iter().copied());
    let wake = (deadlines.chain(epoch.settles_at().filter(|_| lacking)))
        .filter(|deadline| *deadline > now)
        .min();
    let (verdicts, timers): (_, Vec<_>) =
        selecting.into_iter().map(|s| (s.verdict, s.timers)).unzip();
    Decision {
        verdicts,
        change,
        conditions,
        wake,
        history: NodeHistory {
            uid: node.uid.clone(),
            epoch: Some(epoch),
            timers: timers
                .into_iter()
                .chain(change::remember(leftovers))
                .collect(),
        },
    }
}

fn advance_epoch(
    input: &DecisionInput<'_>,
    stored: &State,
    selecting: &mut [GateProgress<'_>],
) -> Epoch {
    let DecisionInput { node, now, .. } = *input;
    let mut epoch = input.history.epoch.clone().unwrap_or_else(|| {
        let mut epoch = Epoch::new(node, now);
        stored.epoch.inspect(|stored| epoch.resume(*stored, now));
        epoch
    });
    let before = epoch.interrupted;
    epoch.observe(node, now);
    if selecting.iter().any(|progress| progress.missed_reboot) {
        epoch.interrupt(now);
    }
    if epoch.interrupted != before {
        selecting
            .iter_mut()
            .for_each(|progress| progress.timers.restart_stability());
    }
    epoch
}

fn judge(
    input: &DecisionInput<'_>,
    epoch: &Epoch,
    goes_by_itself: &dyn Fn(&Taint) -> bool,
    selecting: &mut [GateProgress<'_>],
    index: usize,
) {
    let DecisionInput { node, now, .. } = *input;
    let progress = &selecting[index];
    let gate = progress.gate;
    let policy = match &gate.policy {
        Ok(policy) if progress.needs_checks() => policy,
        Err(error) if progress.is_held() => {
            selecting[index].verdict.waiting = Some(Cause::Invalid(error.clone()));
            return;
        }
        _ => return,
    };
    let mut own_taints: Vec<&Taint> = progress.verdict.taints.iter().collect();
    if own_taints.is_empty() {
        own_taints.extend(progress.taint_if_closed());
    }
    let inspection = Inspection {
        node,
        facts: input.facts,
        epoch,
        reboot: progress.timers.reboot.as_deref(),
        own_taints: &own_taints,
        is_passing: &|t| {
            goes_by_itself(t) || selecting.iter().any(|s| progress.heeds(s) && s.names(t))
        },
        now,
    };
    let checks = policy
        .requires
        .iter()
        .map(|requirement| requirement.check(&inspection))
        .collect();
    selecting[index].judge(policy, checks, node, now);
}
