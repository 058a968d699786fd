use taintgate_manifest::Value;

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "unquoted-value",
    severity: Severity::Error,
    about: "kubectl reads an unquoted true, yes, on or 1 as a boolean or a number, and the API server wants text.",
    given: "",
    bad: "tolerations: [{key: gpu, value: true}]
",
    good: r#"tolerations: [{key: gpu, value: "true"}]
"#,
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let entries = object
        .tolerations()
        .map(|(span, _)| span)
        .chain(object.taints().map(|(span, ..)| span));
    let fields = entries.flat_map(|span| ["key", "value"].map(|field| span.or_at(field)));
    let drafts = fields.filter_map(|span| {
        let (what, text) = match &span.tree.value {
            Value::Bool(_, text) => ("a boolean", text),
            Value::Number(text) => ("a number", text),
            _ => return None,
        };
        let quoted = format!("\"{text}\"");
        Some(
            span.draft(
                format!("YAML reads {text} as {what}"),
                format!("write {quoted}"),
            )
            .replacing(text, Some(quoted)),
        )
    });
    drafts.collect()
}
