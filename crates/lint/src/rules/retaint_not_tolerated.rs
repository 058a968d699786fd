use taintgate_analysis::simulate::SimulatedWorkload;

use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
    rules::examples::TOLERANT_AGENT,
};

pub(super) const RULE: Rule = Rule {
    name: "retaint-not-tolerated",
    severity: Severity::Warning,
    about: "A gate's agent tolerates the startup taint but not the one that the gate adds, whose value is always taintgate. If its pod is then deleted or evicted, no new one starts, and the node stays shut.",
    given: "apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: mesh}
spec:
  taint: {key: not-ready}
  requires: [{daemonSet: {namespace: default, name: agent}}]
  retaint: {when: [Reboot]}
",
    bad: "apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  template:
    spec:
      tolerations: [{key: not-ready}]
",
    good: TOLERANT_AGENT,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (pod, SimulatedWorkload { workload, .. }) in context.workloads() {
        for gate in context
            .snapshot
            .gates
            .iter()
            .filter(|gate| gate.retaint().is_some() && gate.may_await(workload))
        {
            let Some(retaint) = gate
                .retaint()
                .filter(|retaint| workload.placement().is_blocked_by(&retaint.taint))
            else {
                continue;
            };
            if let Some((place, _)) = pod
                .tolerations()
                .find(|(_, own)| gate.key.as_ref() == Some(&own.key))
            {
                let message = format!(
                    "gate {} waits for this DaemonSet, which does not tolerate the {} that it adds",
                    gate.name, retaint.taint
                );
                drafts.push(place.draft(
                    message,
                    format!("tolerate {} with the operator Exists", retaint.taint.key),
                ));
            }
        }
    }
    drafts
}
