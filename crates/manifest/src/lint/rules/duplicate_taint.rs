use std::collections::HashSet;

use crate::lint::{Draft, Rule, Severity, context::Context};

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
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (spot, declared) in &context.declared {
        let mut seen = HashSet::new();
        for entry in declared
            .entries
            .iter()
            .filter(|entry| !seen.insert((&entry.taint.key, &entry.taint.effect)))
        {
            let message = format!("{}:{} is listed twice", entry.taint.key, entry.taint.effect);
            drafts.push(spot.to(entry.tree).draft(message, "keep one"));
        }
    }
    drafts
}
