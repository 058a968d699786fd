use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "seconds-without-no-execute",
    severity: Severity::Error,
    about: "tolerationSeconds needs the effect NoExecute, written out. The API server refuses any other, and none.",
    given: "",
    bad: "tolerations: [{key: maintenance, operator: Exists, tolerationSeconds: 60}]
",
    good: "tolerations: [{key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
",
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let found = context
        .tolerations()
        .filter(|(_, t)| t.toleration_seconds.is_some() && t.effect != "NoExecute");
    let help = "set effect: NoExecute, or remove tolerationSeconds";
    found
        .map(|(spot, _)| {
            spot.or_at("tolerationSeconds")
                .key()
                .draft("tolerationSeconds needs the effect NoExecute", help)
        })
        .collect()
}
