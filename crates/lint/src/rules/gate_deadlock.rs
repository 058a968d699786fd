use std::collections::HashMap;

use taintgate_analysis::simulate::Ending;
use taintgate_gate::Requirement;
use taintgate_model::{object::Workload, taint::Effect};

use crate::{
    context::InputContext,
    draft::Draft,
    records::GateRecord,
    rule::{Check, Rule, Severity},
    rules::examples::TOLERANT_AGENT,
};

pub(super) const RULE: Rule = Rule {
    name: "gate-deadlock",
    severity: Severity::Error,
    about: "A gate waits for an agent that cannot get past the gate's own taint, or gates wait for each other's agents. Such a node never opens.",
    given: "apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: mesh}
spec:
  taint: {key: not-ready}
  requires: [{daemonSet: {namespace: default, name: agent}}]
",
    bad: "apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  template:
    spec:
      tolerations: []
",
    good: TOLERANT_AGENT,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    let deadlocks =
        (context.simulation.gates.iter()).filter(|outcome| outcome.outcome == Ending::Deadlock);
    let first_deadlocks: HashMap<_, _> = deadlocks
        .rev()
        .map(|outcome| (&outcome.gate, outcome))
        .collect();
    for GateRecord {
        gate,
        requires_place: place,
        ..
    } in context.gates
    {
        if let Some(stuck) = first_deadlocks.get(&gate.name) {
            drafts.push(place.draft(
                format!("gate {} can never open {}", gate.name, stuck.node),
                stuck.reasons.join("; "),
            ));
            continue;
        }
        // Without a node to try it on, only a key that the agent does not tolerate at all is certain.
        let requires = gate.policy.iter().flat_map(|policy| &policy.requires);
        let named =
            (requires.filter_map(Requirement::sole_check)).filter(|check| check.agent().is_some());
        let (Some(key), hard) = (&gate.key, gate.effect != Some(Effect::PreferNoSchedule)) else {
            continue;
        };
        for requirement in named.filter(|_| hard) {
            let agents: Vec<_> = context
                .snapshot
                .workloads
                .iter()
                .filter(|workload| requirement.may_await(workload))
                .collect();
            let shut_out = |agent: &&Workload| {
                agent
                    .placement()
                    .tolerations
                    .iter()
                    .all(|own| !own.key.is_empty() && own.key != *key)
            };
            if let Some(agent) = agents.first().filter(|_| agents.iter().all(shut_out)) {
                let message = format!(
                    "gate {} waits for {}, which does not tolerate {key}",
                    gate.name,
                    agent.title()
                );
                drafts.push(place.draft(
                    message,
                    format!("give it the toleration {{key: {key}, operator: Exists}}"),
                ));
            }
        }
    }
    drafts
}
