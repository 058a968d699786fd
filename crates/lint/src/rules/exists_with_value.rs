use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "exists-with-value",
    severity: Severity::Error,
    about: "Exists matches every value, so the API server refuses a toleration that also gives one.",
    given: "",
    bad: r#"tolerations: [{key: gpu, operator: Exists, value: "true"}]
"#,
    good: "tolerations: [{key: gpu, operator: Exists}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let found = object
        .tolerations()
        .filter(|(_, t)| t.operator == "Exists" && !t.value.is_empty());
    found
        .map(|(span, _)| {
            span.or_at("value").draft(
                "the operator Exists takes no value",
                "remove the value, or use Equal",
            )
        })
        .collect()
}
