use std::collections::HashSet;

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "duplicate-toleration",
    severity: Severity::Note,
    about: "The same toleration is listed twice. That is harmless, but often a merge gone wrong.",
    given: "",
    bad: "tolerations: [{key: gpu, operator: Exists}, {key: gpu, operator: Exists}]
",
    good: "tolerations: [{key: gpu, operator: Exists}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for pod in object.toleration_lists() {
        let mut seen = HashSet::new();
        let repeated = pod
            .tolerations
            .iter()
            .filter(|(_, toleration)| !seen.insert(toleration));
        drafts.extend(
            repeated.map(|(span, _)| span.draft("this toleration is listed twice", "keep one")),
        );
    }
    drafts
}
