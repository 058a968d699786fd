use taintgate_model::text::resembles;

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "unknown-field",
    severity: Severity::Error,
    about: "A toleration has only key, operator, value, effect and tolerationSeconds. kubectl refuses any other field, and other clients drop it.",
    given: "",
    bad: "tolerations: [{key: gpu, operator: Exists, efect: NoSchedule}]
",
    good: "tolerations: [{key: gpu, operator: Exists, effect: NoSchedule}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    const FIELDS: [&str; 5] = ["key", "operator", "value", "effect", "tolerationSeconds"];
    let mut drafts = Vec::new();
    let lists = (object.pods.iter().map(|list| (list, true)))
        .chain(object.loose_tolerations.iter().map(|list| (list, false)));
    let tolerations = lists.flat_map(|(list, is_typed)| {
        list.tolerations
            .iter()
            .map(move |(span, _)| (span, is_typed))
    });
    for (span, is_typed) in tolerations {
        // A `$` starts a directive of a strategic merge patch.
        for (name, value) in span
            .tree
            .entries()
            .filter(|(name, _)| !FIELDS.contains(name) && !name.starts_with('$'))
        {
            let meant = FIELDS
                .into_iter()
                .find(|field| resembles(field, name) && span.tree.get(field).is_none());
            // A chart or an operator that we do not know may have fields of its own.
            if !is_typed && meant.is_none() {
                continue;
            }
            let help = format!(
                "write {}",
                meant.map_or_else(|| FIELDS.join(", "), String::from)
            );
            let rivals = span
                .tree
                .entries()
                .filter(|(other, _)| meant.is_some_and(|meant| resembles(meant, other)));
            let meant = meant.filter(|_| rivals.count() == 1 && value.scalar().is_some());
            drafts.push(
                span.to(value)
                    .key()
                    .draft(format!("a toleration has no field {name}"), help)
                    .replacing(name, meant),
            );
        }
    }
    drafts
}
