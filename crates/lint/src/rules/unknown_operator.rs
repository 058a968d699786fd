use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "unknown-operator",
    severity: Severity::Error,
    about: "A toleration's operator is Equal or Exists. Tutorials teach Equals, and kubectl lets it pass, but the API server refuses it.",
    given: "",
    bad: r#"tolerations: [{key: gpu, operator: Equals, value: "true"}]
"#,
    good: r#"tolerations: [{key: gpu, operator: Equal, value: "true"}]
"#,
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (span, toleration) in object.tolerations() {
        let operator = toleration.operator.as_str();
        let meant = match operator.to_lowercase().as_str() {
            _ if ["", "Equal", "Exists"].contains(&operator) => continue,
            _ if toleration.is_comparison() && object.admission.comparison_operators => continue,
            "equal" | "equals" | "=" | "==" => Some("Equal"),
            "exist" | "exists" => Some("Exists"),
            _ => None,
        };
        let help = match meant {
        Some(meant) => format!("write {meant}"),
        None if toleration.is_comparison() => "it needs the feature gate TaintTolerationComparisonOperators; if that is on, pass --comparison-operators".into(),
        None => "write Equal or Exists".into(),
    };
        drafts.push(
            span.or_at("operator")
                .draft(format!("the API server knows no operator {operator}"), help)
                .replacing(operator, meant),
        );
    }
    drafts
}
