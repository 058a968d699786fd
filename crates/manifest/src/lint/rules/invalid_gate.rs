use taintgate_core::decision::MAX_POD_WATCHES;

use crate::lint::{Draft, Rule, Severity, context::Context};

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
    good: super::examples::GATE_ON_A_LABEL,
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let drafts = context.gates.iter().filter_map(|(spot, gate)| {
        let error = gate.policy.as_ref().err()?;
        // The nearest thing that is written, since the field itself may be missing.
        let mut paths = std::iter::successors(Some(error.field.as_str()), |path| {
            Some(path.rsplit_once('.')?.0)
        });
        let tree = paths.find_map(|path| spot.tree.select(path).first().copied());
        Some(
            spot.to(tree.unwrap_or(spot.tree))
                .draft(error.to_string(), "see kubectl explain taintgate.spec"),
        )
    });
    drafts.chain(past_the_watch_limit(context)).collect()
}

fn past_the_watch_limit(context: &Context<'_>) -> Vec<Draft> {
    let facts = context.snapshot.daemon_set_facts();
    let refused = facts.plan_watches(&context.snapshot.gates).refused;
    let drafts = context.gates.iter().filter_map(|(spot, gate)| {
        let first = facts.sources_of(gate).into_iter().find(|source| refused.contains(source))?;
        Some(spot.or_at("spec.requires").key().draft(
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
