use taintgate_manifest::Value;
use taintgate_model::text::resembles;

use crate::{
    draft::Draft,
    object::{ObjectContext, Span},
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "misplaced-tolerations",
    severity: Severity::Error,
    about: "tolerations belongs in the pod's spec, spelt exactly so, or where an operator's resource has that field. Anywhere else kubectl refuses it, and other clients drop it.",
    given: "",
    bad: "containers: [{name: web, tolerations: [{key: gpu, operator: Exists}]}]
",
    good: "containers: [{name: web}]
tolerations: [{key: gpu, operator: Exists}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let built_in = object.pods.iter().filter(|_| object.kind.is_some());
    let of_operators = object.misplaced.iter().map(|(span, path)| {
        (span.key()).draft(
            "tolerations is not a field here",
            format!("move it to {path}.tolerations"),
        )
    });
    built_in
        .flat_map(|pod| search(&pod.span))
        .chain(of_operators)
        .collect()
}

fn search(spec: &Span<'_>) -> Vec<Draft> {
    /// Maps whose keys are the user's own.
    const FREE: [&str; 8] = [
        "labels",
        "annotations",
        "matchLabels",
        "nodeSelector",
        "managedFields",
        "status",
        "volumes",
        "selector",
    ];
    let mut drafts = Vec::new();
    let mut pending = vec![spec.root];
    while let Some(tree) = pending.pop() {
        if let Value::List(items) = &tree.value {
            pending.extend(items);
        }
        for (name, value) in tree.entries().filter(|(name, _)| !FREE.contains(name)) {
            let (span, in_place) = (spec.to(value).key(), std::ptr::eq(tree, spec.tree));
            if !resembles(name, "tolerations") {
                pending.push(value);
            } else if !in_place {
                drafts.push(span.draft(
                    format!("{name} is not a field here"),
                    "move it into the pod's spec, beside containers",
                ));
            } else if name != "tolerations" {
                let rivals = tree
                    .entries()
                    .filter(|(other, _)| resembles(other, "tolerations"));
                let meant = (rivals.count() == 1).then_some("tolerations");
                drafts.push(
                    span.draft(
                        format!("a pod's spec has no field {name}"),
                        "write tolerations",
                    )
                    .replacing(name, meant),
                );
            }
        }
    }
    drafts
}
