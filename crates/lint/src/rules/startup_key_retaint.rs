use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "startup-key-retaint",
    severity: Severity::Warning,
    about: "cluster-autoscaler counts a node with one of its startup keys as unready, and stops scaling when too many are. Re-taint with another key.",
    given: "",
    bad: "apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: mesh}
spec:
  taint: {key: startup-taint.cluster-autoscaler.kubernetes.io/gpu}
  requires: [{label: {key: ready}}]
  retaint: {when: [Failure]}
",
    good: "apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: mesh}
spec:
  taint: {key: startup-taint.cluster-autoscaler.kubernetes.io/gpu}
  requires: [{label: {key: ready}}]
  retaint: {when: [Failure], key: status-taint.cluster-autoscaler.kubernetes.io/gpu}
",
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let help = "set retaint.key, for example to a key that starts with status-taint.cluster-autoscaler.kubernetes.io/";
    let drafts = context.gates.iter().filter_map(|record| {
        let key = &record.gate.retaint()?.taint.key;
        let (word, _) = key.split_once(".cluster-autoscaler.kubernetes.io/")?;
        let message = format!("a node re-tainted with {key} counts as unready to the autoscaler");
        (["startup-taint", "ignore-taint"].contains(&word))
            .then(|| record.retaint_place.draft(message, help))
    });
    drafts.collect()
}
