use taintgate_core::{
    gate::Requirement, object::Workload, schedule::placement_of, simulate::Ending, taint::Effect,
};

use crate::lint::{Draft, Rule, Severity, context::Context};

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
    good: super::examples::TOLERANT_AGENT,
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (spot, gate) in &context.gates {
        let spot = spot.or_at("spec.requires").key();
        let mut outcomes = context.simulation.gates.iter();
        if let Some(stuck) = outcomes
            .find(|outcome| outcome.gate == gate.name && outcome.outcome == Ending::Deadlock)
        {
            drafts.push(spot.draft(
                format!("gate {} can never open {}", gate.name, stuck.node),
                stuck.reasons.join("; "),
            ));
            continue;
        }
        // Without a node to try it on, only a key that the agent does not tolerate at all is certain.
        let requires = gate.policy.iter().flat_map(|policy| &policy.requires);
        let named = requires.filter(|requirement| {
            matches!(
                requirement,
                Requirement::Pod(_) | Requirement::DaemonSet { .. }
            )
        });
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
                placement_of(agent)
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
                drafts.push(spot.draft(
                    message,
                    format!("give it the toleration {{key: {key}, operator: Exists}}"),
                ));
            }
        }
    }
    drafts
}
