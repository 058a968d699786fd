use crate::lint::{Draft, Rule, Severity, context::Context};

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
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let drafts = context.gates.iter().filter_map(|(spot, gate)| {
    let key = &gate.retaint()?.taint.key;
    let is_startup = ["startup-taint", "ignore-taint"].iter().any(|word| key.starts_with(&format!("{word}.cluster-autoscaler.kubernetes.io/")));
    let help = "set retaint.key, for example to a key that starts with status-taint.cluster-autoscaler.kubernetes.io/";
    is_startup.then(|| spot.or_at("spec.retaint").key().draft(format!("a node re-tainted with {key} counts as unready to the autoscaler"), help))
});
    drafts.collect()
}
