//! From the cluster as it is to a drain's next actions.

use taintgate_gate::Cause;
use taintgate_model::{Host, object::Node, taint::Effect, well_known::DRAINING};

use crate::{
    drain::{
        pod_step::Workloads,
        record::{NodeRecord, Phase, SurgeRecord},
        report::DrainPlan,
        request::{Action, Drain, Memory, NodeChange, Step, Target},
    },
    holds::holds,
};

impl<'a> Target<'a> {
    /// The write that leaves the node so, unless it is so already.
    fn write(
        &self,
        taint: Option<Effect>,
        cordon: bool,
        record: Option<NodeRecord>,
    ) -> Option<Action<'a>> {
        let foreign = self.was_cordoned();
        let change = NodeChange {
            taints: self.taints(taint),
            unschedulable: cordon || foreign,
            record: record.map(|own| NodeRecord {
                cordoned: cordon && !foreign,
                ..own
            }),
        };
        let Node {
            taints,
            unschedulable,
            drain,
            ..
        } = self.node;
        let is_so = change.taints == *taints
            && change.unschedulable == *unschedulable
            && change.record == self.record
            && change.record.is_some() == drain.is_some();
        (!is_so).then_some(Action::Write(self.node, change))
    }

    fn shut(&self, record: NodeRecord) -> Option<Action<'a>> {
        self.write(Some(Effect::NoSchedule), true, Some(record))
    }
}

fn in_phase(phase: Phase) -> NodeRecord {
    NodeRecord {
        phase,
        ..NodeRecord::default()
    }
}

/// What to do now, within what `plan` has shown.
pub fn next_step<'a>(drain: &Drain<'a>, plan: &DrainPlan, memory: &Memory) -> Step<'a> {
    let (has_exec, mut step) = (drain.request.exec.is_some(), Step::default());
    let workloads = |batch: &[&Target<'a>]| Workloads::new(drain, plan, memory, batch);
    let (mut queued, mut batch) = (Vec::new(), Vec::new());
    for target in &drain.targets {
        let name = &target.node.name;
        match target.phase() {
            None if memory.finished.contains(name) => step.finished += 1,
            // Another drain has finished it, or the command has had the node register anew.
            None if memory.annotated.contains(name) && has_exec => {
                match why_not_back(drain, target, None) {
                    Some(why) => step.waiting.push(why),
                    None => step.finished += 1,
                }
            }
            None if memory.annotated.contains(name) => {
                step.failure = Some(format!("someone has undone the drain of node {name}"))
            }
            Some(Phase::Done) => step.finished += 1,
            Some(Phase::Empty) if !has_exec => match workloads(&[]).left_on(name).next() {
                None => {
                    step.actions.extend(target.shut(in_phase(Phase::Empty)));
                    step.finished += 1;
                }
                Some(_) => queued.push(target),
            },
            Some(Phase::Running | Phase::Returning) if !has_exec => {
                step.failure = Some(format!(
                    "node {name} is in the middle of a drain with --exec; run that command again, or pass --undo"
                ));
            }
            None | Some(Phase::Queued) => queued.push(target),
            Some(_) => batch.push(target),
        }
    }
    if step.failure.is_some() {
        return Step {
            failure: step.failure,
            ..Step::default()
        };
    }
    // Every node is marked before any pod moves, so that none moves onto a node that is to follow.
    for target in &queued {
        step.actions.extend(match has_exec {
            true if !target.record.as_ref().is_some_and(|own| own.cordoned) => target.write(
                Some(Effect::PreferNoSchedule),
                false,
                Some(in_phase(Phase::Queued)),
            ),
            _ => target.shut(in_phase(Phase::Queued)),
        });
    }
    if !step.actions.is_empty() {
        return step;
    }
    if !batch.is_empty() {
        advance(drain, &mut workloads(&batch), &batch, &mut step);
    } else if step.waiting.is_empty() && !queued.is_empty() {
        queued.truncate(drain.request.batch.max(1));
        let workloads = workloads(&queued);
        for target in queued {
            step.actions.extend(target.shut(NodeRecord {
                before: workloads.counts_on(&target.node.name),
                ..in_phase(Phase::Emptying)
            }));
            step.begins.push(target.node.name.clone());
        }
    } else if step.waiting.is_empty() {
        let done = drain
            .targets
            .iter()
            .filter(|own| own.phase() == Some(Phase::Done));
        step.actions
            .extend(done.filter_map(|own| own.write(None, false, None)));
        step.done = step.actions.is_empty();
    }
    step
}

fn advance<'a>(
    drain: &Drain<'a>,
    workloads: &mut Workloads<'_, 'a>,
    batch: &[&Target<'a>],
    step: &mut Step<'a>,
) {
    let mut pods = Vec::new();
    for (target, record) in batch
        .iter()
        .filter_map(|own| Some((own, own.record.clone()?)))
    {
        let name = &target.node.name;
        let left: Vec<_> = workloads.left_on(name).collect();
        match record.phase {
            Phase::Running => step.actions.push(Action::Exec(target.node, record)),
            Phase::Returning => {
                let done = NodeRecord {
                    command: drain.request.command_digest(),
                    targets: Some(drain.request.targets_digest()),
                    ..in_phase(Phase::Done)
                };
                let why = why_not_back(drain, target, Some(&record));
                // The cordon stays, but not the taint: a gate's agent may need a new pod, and need not tolerate it.
                step.actions.extend(if why.is_some() {
                    target.write(None, true, Some(record))
                } else {
                    target.write(None, false, Some(done))
                });
                step.waiting.extend(why);
            }
            // Someone has opened it meanwhile.
            _ if let Some(shut) = target.shut(record.clone()) => step.actions.push(shut),
            Phase::Empty if left.is_empty() => {
                let boot_id = record.boot_id.clone().or(Some(target.node.boot_id.clone()));
                step.actions.push(Action::Exec(
                    target.node,
                    NodeRecord {
                        phase: Phase::Running,
                        boot_id,
                        ..record
                    },
                ));
            }
            Phase::Empty => step.actions.extend(target.shut(NodeRecord {
                before: workloads.counts_on(name),
                ..in_phase(Phase::Emptying)
            })),
            _ => {
                let awaited = workloads.awaited_by(target);
                step.actions.extend(
                    (left.is_empty() && awaited.is_empty())
                        .then(|| target.shut(in_phase(Phase::Empty)))
                        .flatten(),
                );
                step.waiting.extend(awaited);
                pods.extend(left);
            }
        }
    }
    workloads.evict(pods, step);
}

/// What a node lacks before it may have pods again.
fn why_not_back(
    drain: &Drain<'_>,
    target: &Target<'_>,
    record: Option<&NodeRecord>,
) -> Option<String> {
    let (snapshot, node, name) = (drain.snapshot, target.node, &target.node.name);
    if drain.request.wait_for_reboot
        && record.is_some_and(|own| own.boot_id.as_ref() == Some(&node.boot_id))
    {
        return Some(format!("node {name} has not rebooted yet"));
    } else if !node.ready_is("True") {
        return Some(format!("node {name} is not Ready"));
    }
    let mut verdicts = snapshot.verdicts(node);
    verdicts.retain(|own| snapshot.gate(&own.gate).is_none_or(|gate| !gate.dry_run));
    let host: &Host = &snapshot.hosts[target.host];
    let held = holds(snapshot, host, &verdicts)
        .into_iter()
        .map(|hold| match hold.gate {
            Some(gate) => format!("node {name} is held by gate {gate}: {}", hold.cause),
            None => format!("node {name} is held: {}", hold.cause),
        });
    // The controller may not have put a gate's taint back yet.
    let failing = verdicts.iter().filter_map(|own| {
        Some(format!(
            "node {name} fails gate {}: {}",
            own.gate,
            own.unmet().find(|cause| Cause::is_failure(cause))?
        ))
    });
    held.chain(failing).next()
}

/// What takes back all that a drain has done to these nodes and their pods.
pub fn undo_step<'a>(drain: &Drain<'a>) -> Vec<Action<'a>> {
    let pods = drain
        .targets
        .iter()
        .flat_map(|own| drain.pods_on(&own.node.name))
        .filter(|pod| !pod.state.terminating);
    let surged = pods.filter_map(|pod| Some(Action::Unsurge(pod, SurgeRecord::of(pod).ok()??)));
    let touched = drain.targets.iter().filter(|own| {
        own.node.drain.is_some() || own.node.taints.iter().any(|taint| taint.key == DRAINING)
    });
    surged
        .chain(touched.filter_map(|own| own.write(None, false, None)))
        .collect()
}
