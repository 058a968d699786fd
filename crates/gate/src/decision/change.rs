//! Turns the gates' verdicts into the one write that a node needs, if it needs one.

use std::time::Duration;

use smol_str::ToSmolStr;
use taintgate_model::{
    Str,
    taint::Taint,
    time::{Timestamp, elapsed, whole_second},
    well_known::KARPENTER_UNREGISTERED,
};

use crate::{
    cause::Cause,
    decision::{
        annotation::{Added, Record, State},
        input::{CapState, DecisionInput},
        progress::{GateProgress, Timers, is_initialized},
        verdict::Pass,
    },
    facts::Facts,
    spec::Trigger,
};

/// A hold this long has its start written down. Most are shorter, and so cost no extra write.
const RECORD_HOLD_AFTER: Duration = Duration::from_secs(10);

/// One guarded write to a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The whole new `spec.taints`.
    pub taints: Vec<Taint>,
    /// The new annotation; `None` for none.
    pub state: Option<Str>,
    /// What goes.
    pub removed: Vec<Removal>,
    /// What comes, and for which gate.
    pub added: Vec<(Str, Taint)>,
}

/// A taint that goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Removal {
    /// The taint.
    pub taint: Taint,
    /// The gates that name it, all of which pass; or the one that added it and has left.
    pub gates: Vec<Str>,
}

/// What a gate that has since been deleted, or has stopped selecting the node, added to it.
pub(super) type Leftovers = Vec<(Str, Vec<Added>)>;

pub(super) fn leftovers(
    input: &DecisionInput<'_>,
    stored: &State,
    selecting: &[GateProgress<'_>],
) -> Leftovers {
    let on_node = |added: &&Added| input.node.taints.iter().any(|taint| added.is(taint));
    let mut leftovers: Leftovers = (stored.gates.iter().map(|(gate, r)| (gate, &r.added)))
        .chain(input.history.timers.iter().map(|t| (&t.gate, &t.added)))
        .filter(|(gate, _)| selecting.iter().all(|s| s.gate.name != **gate))
        .map(|(gate, added)| {
            (
                gate.clone(),
                added.iter().filter(on_node).cloned().collect(),
            )
        })
        .filter(|(_, added): &(_, Vec<_>)| !added.is_empty())
        .collect();
    leftovers.sort_by(|a, b| a.0.cmp(&b.0));
    leftovers.dedup_by(|a, b| a.0 == b.0);
    leftovers
}

/// The departed gate that added this taint, if one did.
pub(super) fn left_by<'a>(leftovers: &'a Leftovers, taint: &Taint) -> Option<&'a Str> {
    let found = leftovers
        .iter()
        .find(|(_, added)| added.iter().any(|a| a.is(taint)));
    found.map(|(gate, _)| gate)
}

/// Keeps leftovers in mind, so that damage to the annotation cannot strand them.
pub(super) fn remember(leftovers: Leftovers) -> impl Iterator<Item = Timers> {
    (leftovers.into_iter()).map(|(gate, added)| Timers::of_departed(gate, added))
}

pub(super) fn plan(
    input: &DecisionInput<'_>,
    stored: &State,
    epoch: Option<Timestamp>,
    selecting: &mut [GateProgress<'_>],
    leftovers: &Leftovers,
) -> Option<Change> {
    let node = input.node;
    let (mut taints, mut removed) = (Vec::new(), Vec::new());
    for taint in node.taints.iter().cloned() {
        match lifted_by(&taint, selecting, leftovers)
            .filter(|_| in_flux(input.facts, &taint).is_none())
        {
            Some(gates) => removed.push(Removal { taint, gates }),
            None => taints.push(taint),
        }
    }
    let karpenter = node.taints.iter().any(|t| t.key == KARPENTER_UNREGISTERED);
    explain_waiting(input.facts, selecting, &taints, karpenter);
    if karpenter {
        return None;
    }
    let added = add_taints(input, selecting, &mut taints);

    let mut state = State {
        opened: stored.opened.clone(),
        ..State::default()
    };
    let mut urgent = !removed.is_empty() || !added.is_empty();
    for progress in selecting.iter_mut() {
        let adding = added.iter().find(|(gate, _)| *gate == progress.gate.name);
        let record = record(input, progress, &taints, adding.map(|(_, taint)| taint));
        urgent |= must_store(progress, &record);
        state.gates.insert(progress.gate.name.clone(), record);
        if let Some(key) = opened_key(input, stored, progress, &taints) {
            urgent |= state.opened.insert(key.clone());
        }
    }
    for (gate, added) in leftovers {
        let added = remaining(added, &taints);
        let record = Record {
            added,
            ..Record::default()
        };
        state.gates.insert(gate.clone(), record);
    }
    // A gate that selects the node again later must not find the start of an earlier hold.
    urgent |= input.gates.iter().any(|gate| {
        let record = stored.gates.get(&gate.name).filter(|r| r.uid == gate.uid);
        record.is_some_and(|r| r.held_since.is_some()) && !gate.node_selector.matches(&node.labels)
    });
    state.gates.retain(|_, record| !record.is_empty());
    state.epoch = epoch.filter(|_| !state.gates.is_empty());

    urgent.then(|| Change {
        taints,
        // An annotation that we cannot read stays until we have something of our own to store.
        state: if state == *stored {
            node.state.clone()
        } else {
            state.write()
        },
        removed,
        added,
    })
}

/// The key to store as opened, so that `Replace` spares the node even if its taint is put back. An
/// initialized node is spared anyway.
fn opened_key<'a>(
    input: &DecisionInput<'_>,
    stored: &State,
    progress: &GateProgress<'a>,
    staying: &[Taint],
) -> Option<&'a Str> {
    let gate = progress.gate;
    let replaces = gate.max_replaced().is_some() && !gate.dry_run && !is_initialized(input.node);
    let opens = || progress.is_held() && !staying.iter().any(|taint| progress.names(taint));
    (gate.key.as_ref()).filter(|_| replaces && (progress.had_opened(stored) || opens()))
}

/// The gates on whose word the taint goes; `None` if it stays.
fn lifted_by(
    taint: &Taint,
    selecting: &[GateProgress<'_>],
    leftovers: &Leftovers,
) -> Option<Vec<Str>> {
    let holders = || {
        selecting
            .iter()
            .filter(|s| !s.gate.dry_run && s.names(taint))
    };
    if holders().next().is_some() {
        let all_pass = holders().all(|s| s.verdict.pass.is_some());
        // The rest of a set that was deleted together may have gone ahead of one with a finalizer.
        let any_stays = holders().any(|s| !s.gate.terminating);
        return (all_pass && any_stays).then(|| holders().map(|s| s.gate.name.clone()).collect());
    }
    Some(vec![left_by(leftovers, taint)?.clone()])
}

/// Why the gates that we know of may not be all that are meant to hold the taint.
fn in_flux(facts: &Facts, taint: &Taint) -> Option<Cause> {
    if facts.crd_terminating {
        Some(Cause::CrdTerminating)
    } else {
        (facts.changing_keys.contains(&taint.key)).then_some(Cause::GatesChanging)
    }
}

/// Says, for each gate that passes, why its taint is there all the same.
fn explain_waiting(
    facts: &Facts,
    selecting: &mut [GateProgress<'_>],
    staying: &[Taint],
    karpenter: bool,
) {
    for index in 0..selecting.len() {
        let own = &selecting[index];
        if own.verdict.pass.is_none() {
            continue;
        }
        let kept = || staying.iter().filter(|taint| own.names(taint));
        let rivals = selecting.iter().filter(|other| {
            !other.gate.dry_run
                && other.verdict.pass.is_none()
                && kept().any(|taint| other.names(taint))
        });
        let rivals: Vec<Str> = rivals.map(|rival| rival.gate.name.clone()).collect();
        selecting[index].verdict.waiting = Some(match kept().find_map(|t| in_flux(facts, t)) {
            _ if own.gate.dry_run => Cause::DryRun,
            _ if !rivals.is_empty() => Cause::OtherGates(rivals),
            Some(cause) => cause,
            None if own.gate.terminating && kept().next().is_some() => Cause::GateTerminating,
            None if karpenter => Cause::Karpenter,
            None => Cause::Releasing,
        });
    }
}

fn add_taints(
    input: &DecisionInput<'_>,
    selecting: &mut [GateProgress<'_>],
    taints: &mut Vec<Taint>,
) -> Vec<(Str, Taint)> {
    let mut added = Vec::new();
    for progress in selecting {
        let Some(retaint) = progress.verdict.retaint.and(progress.gate.retaint()) else {
            continue;
        };
        let taken = taints.iter().any(|taint| taint.same_slot(&retaint.taint));
        if progress.gate.dry_run || taken {
            progress.forgive_reboot(input.node);
            continue;
        }
        match (input.cap)(progress.gate) {
            CapState::Free => {
                let taint = Taint {
                    time_added: Some(whole_second(input.now).to_smolstr()),
                    ..retaint.taint.clone()
                };
                added.push((progress.gate.name.clone(), taint.clone()));
                taints.push(taint);
            }
            CapState::NotYet => {}
            CapState::Full => {
                progress.verdict.limited = true;
                progress.forgive_reboot(input.node);
            }
        }
    }
    added
}

fn remaining(added: &[Added], taints: &[Taint]) -> Vec<Added> {
    let stays = |added: &&Added| taints.iter().any(|taint| added.is(taint));
    added.iter().filter(stays).cloned().collect()
}

/// What the gate's part of the annotation should be once the node has `taints`.
fn record(
    input: &DecisionInput<'_>,
    progress: &mut GateProgress<'_>,
    taints: &[Taint],
    adding: Option<&Taint>,
) -> Record {
    let gate = progress.gate;
    let mut record = Record {
        uid: gate.uid.clone(),
        added: remaining(&progress.timers.added, taints),
        ..progress.stored.clone()
    };
    let Some(policy) = gate.policy.as_ref().ok().filter(|_| !gate.dry_run) else {
        return record;
    };
    record.added.extend(adding.map(Added::of));
    let held = adding.is_some() || taints.iter().any(|taint| progress.names(taint));

    let since = progress.verdict.held_since.unwrap_or(input.now);
    let apart = |stored: Timestamp| elapsed(stored.min(since), stored.max(since));
    // Before a node is marked or deleted, the next controller and `status` must know its deadline too.
    let repairs =
        (gate.timeout()).filter(|own| own.condition.is_some() || own.max_replaced.is_some());
    let record_after = repairs.map_or(RECORD_HOLD_AFTER, |own| own.after.min(RECORD_HOLD_AFTER));
    record.held_since = match record.held_since {
        _ if !held || policy.timeout.is_none() => None,
        _ if adding.is_some() => Some(since),
        // Another replica first saw the same hold a moment before or after we did.
        Some(stored) if apart(stored) < RECORD_HOLD_AFTER => Some(stored),
        Some(_) => Some(since),
        None => (progress.has_lasted(since, record_after, input.now)).then_some(since),
    };

    let boot_id = match (adding, &record.boot_id) {
        (Some(_), _) => &input.node.boot_id,
        (None, Some(stored)) if held => stored,
        (None, _) => &progress.timers.boot_id,
    };
    record.boot_id =
        (gate.retaints_on(Trigger::Reboot) && !boot_id.is_empty()).then(|| boot_id.clone());

    record.reboot =
        (progress.timers.reboot.clone()).filter(|reboot| held || reboot.has_stale_conditions());

    let earned = progress.timers.passed || progress.verdict.pass == Some(Pass::Requirements);
    record.passed = gate.retaints_on(Trigger::Failure) && !held && earned;
    record
}

/// Whether the record is worth a write of its own: the start of a hold, an open node's boot ID, a
/// held node's reboot, or the withdrawal of something that would mislead the next controller.
fn must_store(progress: &GateProgress<'_>, wanted: &Record) -> bool {
    let (stored, gate) = (&progress.stored, progress.gate);
    // A reboot that still waits for its taint is stored with that taint, and a list under way may
    // yet show that the requirements hold.
    let open = !progress.is_held()
        && progress.verdict.retaint.is_none()
        && !progress.verdict.unmet().any(Cause::is_syncing);
    let rebooted = |record: &Record| {
        record
            .reboot
            .as_ref()
            .map(|reboot| reboot.boot_id().clone())
    };
    stored.held_since != wanted.held_since
        || progress.is_held() && wanted.reboot.is_some() && rebooted(stored) != rebooted(wanted)
        || open && wanted.boot_id.is_some() && stored.boot_id != wanted.boot_id
        || open && gate.retaints_on(Trigger::Failure) && stored.passed && !wanted.passed
}
