use taintgate_model::{
    object::Kind,
    taint::{Effect, Taint},
};

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "tolerates-everything",
    severity: Severity::Warning,
    about: "A toleration without a key also tolerates cordons and unfit nodes. That suits a DaemonSet, but a Deployment's pods then return to a node that is being drained.",
    given: "",
    bad: "tolerations: [{operator: Exists}]
",
    good: "tolerations: [{key: gpu, operator: Exists}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let cordon = Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule);
    let movable = object
        .pods
        .iter()
        .filter(|_| matches!(object.kind, Some(Kind::Deployment | Kind::StatefulSet)));
    let wildcards = movable.filter_map(|pod| {
        pod.tolerations
            .iter()
            .find(|(_, own)| own.key.is_empty() && own.tolerates(&cordon))
    });
    wildcards
        .map(|(span, _)| {
            span.draft(
                "this tolerates every taint, and so ignores cordons",
                "name the keys that it needs",
            )
        })
        .collect()
}
