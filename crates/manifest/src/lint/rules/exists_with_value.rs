use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "exists-with-value",
    severity: Severity::Error,
    about: "Exists matches every value, so the API server refuses a toleration that also gives one.",
    given: "",
    bad: r#"tolerations: [{key: gpu, operator: Exists, value: "true"}]
"#,
    good: "tolerations: [{key: gpu, operator: Exists}]
",
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let found = context
        .tolerations()
        .filter(|(_, t)| t.operator == "Exists" && !t.value.is_empty());
    found
        .map(|(spot, _)| {
            spot.or_at("value").draft(
                "the operator Exists takes no value",
                "remove the value, or use Equal",
            )
        })
        .collect()
}
