//! One gate on one node: whether it holds the node, and its timers.

use std::time::Duration;

use taintgate_model::{
    Str,
    object::Node,
    taint::Taint,
    time::{Timestamp, after},
    well_known::{KARPENTER_INITIALIZED, KARPENTER_UNREGISTERED},
};

use crate::{
    cause::Cause,
    decision::{
        annotation::{Added, Record, State},
        verdict::{Pass, Verdict},
    },
    gate::Gate,
    inspection::Check,
    policy::Policy,
    reboot::Reboot,
    spec::{TimeoutAction, Trigger},
};

/// How long after someone else opens a node its requirements may still turn out to have held. The
/// other tool has its own watches, which may be that far ahead of ours.
const WATCH_LAG: Duration = Duration::from_secs(1);

/// What the process remembers of one gate on one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Timers {
    pub(super) gate: Str,
    pub(super) uid: Str,
    hold: Option<Box<Hold>>,
    met_since: Option<Timestamp>,
    failing_since: Option<Timestamp>,
    /// Whether the requirements have held since the node last opened.
    pub(super) passed: bool,
    /// The boot that the gate has dealt with; empty if none is known.
    pub(super) boot_id: Str,
    /// When someone else lifted which taint, until that has been judged.
    opened_by_another: Option<Box<(Timestamp, Taint)>>,
    pub(super) added: Vec<Added>,
    pub(super) reboot: Option<Box<Reboot>>,
    /// The gate's key, once a node that `Replace` could delete has been seen without it.
    opened: Option<Box<Str>>,
}

pub(super) fn is_initialized(node: &Node) -> bool {
    node.labels.get(KARPENTER_INITIALIZED) == Some("true")
}

impl Timers {
    /// Ends a run of good health although nothing was seen to fail, since something may have.
    pub(super) fn restart_stability(&mut self) {
        self.met_since = None;
    }

    /// All that matters of a gate that no longer selects the node.
    pub(super) fn of_departed(gate: Str, added: Vec<Added>) -> Self {
        Self {
            gate,
            added,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Hold {
    since: Timestamp,
    taint: Taint,
    /// Whether the gate has passed at any moment, so that the taint's going is no surprise.
    has_passed: bool,
}

/// A gate that selects the node, while its decision is being made.
pub(super) struct GateProgress<'a> {
    pub(super) gate: &'a Gate,
    /// The gate's part of the annotation.
    pub(super) stored: Record,
    pub(super) timers: Timers,
    pub(super) verdict: Verdict,
    /// Whether the annotation shows a reboot that happened before we were looking.
    pub(super) missed_reboot: bool,
    /// Whether the requirements have held for `stableFor` on a boot that has not been dealt with.
    new_boot_passes: bool,
    /// When the verdict may change although nothing else does.
    pub(super) deadlines: Vec<Timestamp>,
}

impl<'a> GateProgress<'a> {
    /// Works out whether the gate holds the node, and since when.
    pub(super) fn new(
        gate: &'a Gate,
        node: &Node,
        stored: Option<&Record>,
        remembered: Option<&Timers>,
        now: Timestamp,
    ) -> Self {
        let mut added: Vec<Added> = Vec::new();
        let retaint = gate.retaint().filter(|_| !gate.dry_run);
        let candidates = (stored.iter().flat_map(|record| record.added.clone()))
            .chain(remembered.iter().flat_map(|timers| timers.added.clone()))
            .chain(retaint.map(|retaint| Added::of(&retaint.taint)));
        for candidate in candidates {
            if node.taints.iter().any(|t| candidate.is(t)) && !added.contains(&candidate) {
                added.push(candidate);
            }
        }
        let stored = stored
            .filter(|r| r.uid == gate.uid)
            .cloned()
            .unwrap_or_default();
        let remembered = remembered.filter(|timers| timers.uid == gate.uid);
        let mut timers = remembered.cloned().unwrap_or_else(|| Timers {
            gate: gate.name.clone(),
            uid: gate.uid.clone(),
            passed: stored.passed,
            boot_id: stored.boot_id.clone().unwrap_or_default(),
            reboot: stored.reboot.clone(),
            ..Timers::default()
        });
        timers.added = added;
        let conditions = gate.checks().filter_map(|check| check.condition());
        let fresh: Vec<&Str> = conditions
            .filter_map(|(kind, fresh)| fresh.then_some(kind))
            .collect();
        timers.reboot = Reboot::observe(timers.reboot.take(), &timers.boot_id, node, &fresh);

        let mut progress = Self {
            gate,
            stored,
            verdict: Verdict {
                gate: gate.name.clone(),
                retainted: !timers.added.is_empty(),
                ..Verdict::default()
            },
            timers,
            missed_reboot: false,
            new_boot_passes: false,
            deadlines: Vec::new(),
        };
        progress.missed_reboot = remembered.is_none() && progress.has_rebooted(node);
        progress.note_opening(node);
        progress.track_hold(node, remembered.is_none(), now);
        progress
    }

    /// Whether the taint is this gate's to hold and to lift.
    pub(super) fn names(&self, taint: &Taint) -> bool {
        self.gate.is_startup_taint(taint) || self.timers.added.iter().any(|added| added.is(taint))
    }

    pub(super) fn is_held(&self) -> bool {
        self.timers.hold.is_some()
    }

    /// The taint by which to judge an open node: the one just lifted early, else the one to add.
    pub(super) fn taint_if_closed(&self) -> Option<&Taint> {
        let lifted = self
            .timers
            .opened_by_another
            .as_ref()
            .map(|opened| &opened.1);
        lifted.or(self.gate.retaint().map(|retaint| &retaint.taint))
    }

    /// Whether anything depends on the requirements. On most open nodes nothing does.
    pub(super) fn needs_checks(&self) -> bool {
        self.is_held() || self.gate.retaint().is_some() || self.timers.opened_by_another.is_some()
    }

    /// Whether the node has been without the gate's key, by our memory or by its annotation.
    pub(super) fn had_opened(&self, stored: &State) -> bool {
        let key = self.gate.key.as_ref();
        key.is_some_and(|key| {
            stored.opened.contains(key) || self.timers.opened.as_deref() == Some(key)
        })
    }

    /// Karpenter adds its finalizer and the startup taints in one write, so a node that has neither
    /// is not open yet.
    fn note_opening(&mut self, node: &Node) {
        let has = |key: &str| node.taints.iter().any(|taint| taint.key == key);
        let was_shut =
            node.has_karpenter_finalizer || self.is_held() && self.gate.max_replaced().is_some();
        if let Some(key) = &self.gate.key
            && was_shut
            && !(has(key) || has(KARPENTER_UNREGISTERED) || is_initialized(node))
        {
            self.timers.opened = Some(key.clone().into());
        }
    }

    fn track_hold(&mut self, node: &Node, first_sight: bool, now: Timestamp) {
        self.verdict.taints = node
            .taints
            .iter()
            .filter(|taint| self.names(taint))
            .cloned()
            .collect();
        let tainted = !self.verdict.taints.is_empty();
        if let Some(taint) = self.verdict.taints.first().filter(|_| !self.is_held()) {
            let resumed = first_sight.then(|| self.earlier_start(node)).flatten();
            let timers = &mut self.timers;
            timers.hold = Some(Box::new(Hold {
                since: resumed.map_or(now, |since| since.min(now)),
                taint: taint.clone(),
                has_passed: false,
            }));
            (
                timers.met_since,
                timers.failing_since,
                timers.opened_by_another,
            ) = (None, None, None);
            timers.passed = false;
        } else if !tainted && let Some(hold) = self.timers.hold.take() {
            // The requirements may have failed again while our own write was on its way.
            self.timers.passed = hold.has_passed && self.stored.passed;
            // A taint that is still there has only stopped being this gate's.
            let lifted = !node.taints.iter().any(|taint| taint.same_slot(&hold.taint));
            self.timers.opened_by_another =
                (lifted && !hold.has_passed).then(|| (now, hold.taint).into());
        }
        self.verdict.held_since = self.timers.hold.as_ref().map(|hold| hold.since);

        let known = self.stored.boot_id.as_ref() == Some(&node.boot_id);
        let unused = !self.gate.retaints_on(Trigger::Reboot) || self.timers.boot_id.is_empty();
        if tainted || known || unused {
            self.timers.boot_id = node.boot_id.clone();
        }
    }

    /// When a hold that we find under way began. A kubelet can forge the annotation, so that is read
    /// only now, and believed no further back than the creation of the node and of the gate.
    fn earlier_start(&self, node: &Node) -> Option<Timestamp> {
        let added = self
            .verdict
            .taints
            .iter()
            .map(Taint::added_at)
            .min()
            .flatten();
        let not_before =
            |time: Timestamp, floor: Option<Timestamp>| time.max(floor.unwrap_or(time));
        let stored = self
            .stored
            .held_since
            .map(|since| not_before(since, self.gate.created));
        Some(not_before(added.max(stored)?, node.created))
    }

    fn has_rebooted(&self, node: &Node) -> bool {
        let dealt_with = &self.timers.boot_id;
        self.gate.retaints_on(Trigger::Reboot)
            && !(dealt_with.is_empty() || node.boot_id.is_empty() || *dealt_with == node.boot_id)
    }

    /// Runs the timers on the outcome of the requirements.
    pub(super) fn judge(
        &mut self,
        policy: &Policy,
        checks: Vec<Check>,
        node: &Node,
        now: Timestamp,
    ) {
        self.verdict.checks = checks;
        let met = self.verdict.unmet().next().is_none();
        self.timers.met_since = met.then(|| self.timers.met_since.unwrap_or(now));
        if self.is_held() {
            self.judge_held(policy, now);
        } else {
            self.judge_open(policy, node, now);
        }
    }

    /// Whether `duration` has passed since `start`. If not, asks to be woken when it has.
    pub(super) fn has_lasted(
        &mut self,
        start: Timestamp,
        duration: Duration,
        now: Timestamp,
    ) -> bool {
        let deadline = after(start, duration);
        self.deadlines.push(deadline);
        deadline <= now
    }

    fn is_released(&mut self, now: Timestamp) -> bool {
        let until = self.gate.released_until(now);
        self.deadlines.extend(until);
        until.is_some()
    }

    fn is_stable(&mut self, policy: &Policy, now: Timestamp) -> bool {
        (self.timers.met_since).is_some_and(|since| self.has_lasted(since, policy.stable_for, now))
    }

    fn judge_held(&mut self, policy: &Policy, now: Timestamp) {
        let stable = self.is_stable(policy, now);
        // Until the lists are in, nobody can say that the node is late.
        let undecided = self.verdict.unmet().any(Cause::is_syncing);
        let expired = (policy.timeout.as_ref().zip(self.verdict.held_since))
            .filter(|(timeout, since)| self.has_lasted(*since, timeout.after, now))
            .filter(|_| !stable && !undecided)
            .map(|(timeout, _)| timeout.action);
        self.verdict.timed_out = expired.is_some();
        self.verdict.pass = if stable {
            Some(Pass::Requirements)
        } else if self.is_released(now) {
            Some(Pass::ReleaseUntil)
        } else {
            (expired == Some(TimeoutAction::Release)).then_some(Pass::Timeout)
        };
        if let Some(hold) = &mut self.timers.hold {
            hold.has_passed |= self.verdict.pass.is_some();
        }
        self.verdict.waiting = self.verdict.pass.is_none().then(|| self.shortfall(policy));
    }

    fn judge_open(&mut self, policy: &Policy, node: &Node, now: Timestamp) {
        let released = self.is_released(now);
        if let Some(&(opened, _)) = self.timers.opened_by_another.as_deref() {
            let fine = released
                || self.is_stable(policy, now)
                || self.verdict.unmet().any(Cause::is_syncing);
            if fine || self.has_lasted(opened, WATCH_LAG, now) {
                self.timers.opened_by_another = None;
                self.verdict.opened_early = (!fine).then(|| self.shortfall(policy));
            }
        }

        let failing = self.verdict.unmet().any(Cause::is_failure);
        self.timers.passed |= self.timers.met_since.is_some();
        self.timers.failing_since = failing.then(|| self.timers.failing_since.unwrap_or(now));
        let Some(retaint) = &policy.retaint else {
            return;
        };
        if released {
            self.timers.boot_id = node.boot_id.clone();
        } else if self.has_rebooted(node) {
            self.verdict.retaint = Some(Trigger::Reboot);
            self.new_boot_passes = self.is_stable(policy, now);
        } else if retaint.when.contains(&Trigger::Failure)
            && self.timers.passed
            && let Some(since) = self.timers.failing_since
            && self.has_lasted(since, retaint.after, now)
        {
            self.verdict.retaint = Some(Trigger::Failure);
        }
    }

    /// Forgets a reboot that could not be acted on, once the new boot passes.
    pub(super) fn forgive_reboot(&mut self, node: &Node) {
        if self.new_boot_passes {
            self.timers.boot_id = node.boot_id.clone();
            (self.verdict.retaint, self.verdict.limited) = (None, false);
        }
    }

    /// Whether this gate takes `other` into account. To a gate in force, a dry run is not there.
    pub(super) fn heeds(&self, other: &Self) -> bool {
        self.gate.dry_run || !other.gate.dry_run
    }

    /// What stands between the node and passing on its requirements. A source that cannot be
    /// watched comes first, since no pod would help; then a known fault tells more than a doubt does.
    fn shortfall(&self, policy: &Policy) -> Cause {
        let unmet = self
            .verdict
            .unmet()
            .min_by_key(|cause| (!matches!(cause, Cause::Unwatched(..)), !cause.is_failure()));
        unmet
            .cloned()
            .unwrap_or(Cause::Stabilizing(policy.stable_for))
    }
}
