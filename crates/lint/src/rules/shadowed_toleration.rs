use taintgate_model::taint::{Effect, Taint};

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "shadowed-toleration",
    severity: Severity::Warning,
    about: "For eviction only the first matching toleration counts. A timed one that stands before a permanent one for the same taint means that the pod is evicted after all.",
    given: "",
    bad: "tolerations:
  - {operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: maintenance, operator: Exists}
",
    good: "tolerations:
  - {key: maintenance, operator: Exists}
  - {operator: Exists, effect: NoExecute, tolerationSeconds: 300}
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for pod in object.toleration_lists() {
        // Timed tolerations ahead of a wildcard are how a pod that tolerates everything leaves a dead node.
        for (span, own) in pod
            .tolerations
            .iter()
            .filter(|(_, own)| own.toleration_seconds.is_none() && !own.key.is_empty())
        {
            let taint = Taint::new(own.key.clone(), own.value.clone(), Effect::NoExecute);
            let first = pod
                .tolerations
                .iter()
                .find(|(_, other)| other.tolerates(&taint))
                .filter(|_| own.tolerates(&taint));
            if let Some((earlier, seconds)) =
                first.and_then(|(earlier, other)| Some((earlier, other.toleration_seconds?)))
            {
                let message = format!(
                    "the toleration on line {} matches first, so the pod is evicted after {seconds} s",
                    earlier.at.line
                );
                drafts.push(span.draft(message, "put this one first"));
            }
        }
    }
    drafts
}
