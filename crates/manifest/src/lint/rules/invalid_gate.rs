use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "invalid-gate",
    severity: Severity::Error,
    about: "The API server refuses this TaintGate, or the controller cannot understand it and holds its nodes for ever.",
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
    drafts.collect()
}
