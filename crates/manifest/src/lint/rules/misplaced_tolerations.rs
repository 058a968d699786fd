use taintgate_core::explain::resembles;

use crate::Value;
use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "misplaced-tolerations",
    severity: Severity::Error,
    about: "tolerations belongs in the pod's spec, spelt exactly so. Anywhere else kubectl refuses it, and other clients drop it.",
    given: "",
    bad: "containers: [{name: web, tolerations: [{key: gpu, operator: Exists}]}]
",
    good: "containers: [{name: web}]
tolerations: [{key: gpu, operator: Exists}]
",
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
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
    for pod in context.pods.iter().filter(|pod| pod.kind.is_some()) {
        let mut pending = vec![pod.spot.root];
        while let Some(tree) = pending.pop() {
            if let Value::List(items) = &tree.value {
                pending.extend(items);
            }
            for (name, value) in tree.entries().filter(|(name, _)| !FREE.contains(name)) {
                let (spot, in_place) =
                    (pod.spot.to(value).key(), std::ptr::eq(tree, pod.spot.tree));
                if !resembles(name, "tolerations") {
                    pending.push(value);
                } else if !in_place {
                    drafts.push(spot.draft(
                        format!("{name} is not a field here"),
                        "move it into the pod's spec, beside containers",
                    ));
                } else if name != "tolerations" {
                    let rivals = tree
                        .entries()
                        .filter(|(other, _)| resembles(other, "tolerations"));
                    let meant = (rivals.count() == 1).then_some("tolerations");
                    drafts.push(
                        spot.draft(
                            format!("a pod's spec has no field {name}"),
                            "write tolerations",
                        )
                        .replacing(name, meant),
                    );
                }
            }
        }
    }
    drafts
}
