use taintgate_core::syntax::{VALUE_RULE, is_value};

use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "invalid-value",
    severity: Severity::Error,
    about: "A value has the form of a label's: at most 63 letters, digits, '-', '_' or '.'. There are no wildcards.",
    given: "",
    bad: r#"tolerations: [{key: team, value: "*"}]
"#,
    good: "tolerations: [{key: team, operator: Exists}]
",
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let compared = context
        .tolerations()
        .filter(|(_, t)| t.operator.is_empty() || t.operator == "Equal");
    let values = compared.map(|(spot, t)| (spot, &t.value)).chain(
        context
            .taints()
            .map(|(spot, entry, _)| (spot, &entry.taint.value)),
    );
    let invalid = values.filter(|(_, value)| !is_value(value));
    invalid
        .map(|(spot, value)| {
            spot.or_at("value").draft(
                format!("{value:?} is not a valid value"),
                format!("it {VALUE_RULE}"),
            )
        })
        .collect()
}
