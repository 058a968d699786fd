use crate::{
    draft::Draft,
    ignores::{ANNOTATION, unknown_names},
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "unknown-rule",
    severity: Severity::Error,
    about: "A comment or an annotation asks to ignore a rule that does not exist, so it ignores nothing. A reason may follow the last name.",
    given: "",
    bad: "tolerations: [{operator: Exists}] # taintgate: ignore tolerate-everything
",
    good: "tolerations: [{operator: Exists}] # taintgate: ignore tolerates-everything as it repairs nodes
",
    check: Check::Object(check),
};

/// Comments are not in the tree. They are checked as findings are given their lines.
fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let annotations = object.root.tree.select("metadata.annotations");
    let Some(list) = annotations.first().and_then(|all| all.get(ANNOTATION)) else {
        return Vec::new();
    };
    let mistakes = unknown_names(list.scalar().unwrap_or_default(), object.rules).into_iter();
    mistakes
        .map(|own| object.root.to(list).draft(own.message, own.help))
        .collect()
}
