use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "seconds-without-no-execute",
    severity: Severity::Error,
    about: "tolerationSeconds needs the effect NoExecute, written out. The API server refuses any other, and none.",
    given: "",
    bad: "tolerations: [{key: maintenance, operator: Exists, tolerationSeconds: 60}]
",
    good: "tolerations: [{key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let found = object
        .tolerations()
        .filter(|(_, t)| t.toleration_seconds.is_some() && t.effect != "NoExecute");
    let help = "set effect: NoExecute, or remove tolerationSeconds";
    found
        .map(|(span, _)| {
            span.or_at("tolerationSeconds")
                .key()
                .draft("tolerationSeconds needs the effect NoExecute", help)
        })
        .collect()
}
