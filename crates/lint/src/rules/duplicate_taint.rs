use std::collections::BTreeSet;

use taintgate_manifest::pools::Role;

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "duplicate-taint",
    severity: Severity::Error,
    about: "A node has one taint for each key and effect. The API server refuses a second, whatever its value.",
    given: "",
    bad: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      taints: [{key: team, value: a, effect: NoSchedule}, {key: team, value: b, effect: NoSchedule}]
",
    good: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      taints: [{key: team, value: a, effect: NoSchedule}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (span, declared) in object.taint_lists() {
        // Two ways to give a kubelet its taints are alternatives, while Karpenter's two lists add up.
        let mut seen = BTreeSet::new();
        for entry in declared.entries.iter().filter(|entry| {
            !seen.insert((
                &entry.taint.key,
                &entry.taint.effect,
                (entry.role == Role::Plain).then_some(entry.list),
            ))
        }) {
            let message = format!("{}:{} is listed twice", entry.taint.key, entry.taint.effect);
            drafts.push(span.to(entry.tree).draft(message, "keep one"));
        }
    }
    drafts
}
