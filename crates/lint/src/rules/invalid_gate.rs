use taintgate_gate::{MAX_POD_WATCHES, WatchPlan};

use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
    rules::examples::GATE_ON_A_LABEL,
};

pub(super) const RULE: Rule = Rule {
    name: "invalid-gate",
    severity: Severity::Error,
    about: "The API server refuses this TaintGate, or the controller holds its nodes for ever: it cannot understand the gate, or the gates together need more than 100 distinct pod watches, and this one is past that.",
    given: "",
    bad: "apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: mesh}
spec:
  taint: {key: node.kubernetes.io/not-ready}
  requires: [{label: {key: ready}}]
",
    good: GATE_ON_A_LABEL,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let (facts, gates) = (&context.snapshot.facts, &context.snapshot.gates);
    let refused = WatchPlan::new(gates, facts).refused;
    let drafts = context.gates.iter().filter_map(|record| {
        let gate = &record.gate;
        if let Err(error) = &gate.policy {
            return Some((record.fault_place).draft(error.to_string(), "see kubectl explain taintgate.spec"));
        }
        let first = (gate.sources(facts).into_iter()).find(|source| refused.contains(source))?;
        Some(record.requires_place.draft(
            format!(
                "the gates need {} distinct pod watches, and the limit is {MAX_POD_WATCHES}, so gate {} cannot watch {first}",
                MAX_POD_WATCHES + refused.len(),
                gate.name
            ),
            "let the gates share selectors, or use allDaemonSets, which needs one watch",
        ))
    });
    drafts.collect()
}
