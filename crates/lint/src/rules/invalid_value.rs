use taintgate_model::syntax::{VALUE_RULE, is_value};

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "invalid-value",
    severity: Severity::Error,
    about: "A value has the form of a label's: at most 63 letters, digits, '-', '_' or '.'. There are no wildcards. The operators Gt and Lt need a whole number.",
    given: "",
    bad: r#"tolerations: [{key: team, value: "*"}]
"#,
    good: "tolerations: [{key: team, operator: Exists}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let compared = object
        .tolerations()
        .filter(|(_, t)| t.operator.is_empty() || t.operator == "Equal");
    let values = compared.map(|(span, t)| (span, &t.value)).chain(
        object
            .taints()
            .map(|(span, entry, _)| (span, &entry.taint.value)),
    );
    let invalid = values.filter(|(_, value)| !is_value(value));
    let is_number = |text: &str| text.parse::<i64>().is_ok_and(|own| own.to_string() == text);
    let not_numbers = object.tolerations().filter(|(_, t)| {
        object.admission.comparison_operators && t.is_comparison() && !is_number(&t.value)
    });
    let not_numbers = not_numbers.map(|(span, t)| {
        span.or_at("value").draft(
            format!(
                "the operator {} needs a number, and {:?} is not one",
                t.operator, t.value
            ),
            "write a whole number in quotes, without a plus sign or leading zeros",
        )
    });
    invalid
        .map(|(span, value)| {
            span.or_at("value").draft(
                format!("{value:?} is not a valid value"),
                format!("it {VALUE_RULE}"),
            )
        })
        .chain(not_numbers)
        .collect()
}
