use crate::Value;
use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "unquoted-value",
    severity: Severity::Error,
    about: "kubectl reads an unquoted true, yes, on or 1 as a boolean or a number, and the API server wants text.",
    given: "",
    bad: "tolerations: [{key: gpu, value: true}]
",
    good: r#"tolerations: [{key: gpu, value: "true"}]
"#,
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let entries = context
        .tolerations()
        .map(|(spot, _)| spot)
        .chain(context.taints().map(|(spot, ..)| spot));
    let fields = entries.flat_map(|spot| ["key", "value"].map(|field| spot.or_at(field)));
    let drafts = fields.filter_map(|spot| {
        let (what, text) = match &spot.tree.value {
            Value::Bool(_, text) => ("a boolean", text),
            Value::Number(_, text) => ("a number", text),
            _ => return None,
        };
        let quoted = format!("\"{text}\"");
        Some(
            spot.draft(
                format!("YAML reads {text} as {what}"),
                format!("write {quoted}"),
            )
            .replacing(text, Some(quoted)),
        )
    });
    drafts.collect()
}
