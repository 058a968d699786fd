use taintgate_model::{
    syntax::{KEY_RULE, is_key},
    toleration::Toleration,
};

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "invalid-key",
    severity: Severity::Error,
    about: "A key is an optional DNS prefix and a name of at most 63 characters. Only a toleration with the operator Exists may leave it out.",
    given: "",
    bad: "tolerations: [{key: gpu=true, operator: Exists}]
",
    good: "tolerations: [{key: gpu, operator: Exists}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let wildcard = |t: &Toleration| t.key.is_empty() && t.operator == "Exists";
    let of_tolerations = object
        .tolerations()
        .filter(|(_, t)| !wildcard(t))
        .map(|(span, t)| (span, &t.key));
    let keys = of_tolerations.chain(
        object
            .taints()
            .map(|(span, entry, _)| (span, &entry.taint.key)),
    );
    let drafts = keys
        .filter(|(_, key)| !is_key(key))
        .map(|(span, key)| match key.as_str() {
            "" => span.draft(
                "the key is missing",
                "give one; to tolerate every key, use the operator Exists",
            ),
            _ => span.or_at("key").draft(
                format!("{key:?} is not a valid key"),
                format!("it {KEY_RULE}"),
            ),
        });
    drafts.collect()
}
