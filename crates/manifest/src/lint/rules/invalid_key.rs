use taintgate_core::{
    syntax::{KEY_RULE, is_key},
    toleration::Toleration,
};

use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "invalid-key",
    severity: Severity::Error,
    about: "A key is an optional DNS prefix and a name of at most 63 characters. Only a toleration with the operator Exists may leave it out.",
    given: "",
    bad: "tolerations: [{key: gpu=true, operator: Exists}]
",
    good: "tolerations: [{key: gpu, operator: Exists}]
",
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let wildcard = |t: &Toleration| t.key.is_empty() && t.operator == "Exists";
    let of_tolerations = context
        .tolerations()
        .filter(|(_, t)| !wildcard(t))
        .map(|(spot, t)| (spot, &t.key));
    let keys = of_tolerations.chain(
        context
            .taints()
            .map(|(spot, entry, _)| (spot, &entry.taint.key)),
    );
    let drafts = keys
        .filter(|(_, key)| !is_key(key))
        .map(|(spot, key)| match key.as_str() {
            "" => spot.draft(
                "the key is missing",
                "give one; to tolerate every key, use the operator Exists",
            ),
            _ => spot.or_at("key").draft(
                format!("{key:?} is not a valid key"),
                format!("it {KEY_RULE}"),
            ),
        });
    drafts.collect()
}
