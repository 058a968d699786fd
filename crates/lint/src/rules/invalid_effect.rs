use taintgate_manifest::pools::Spelling;
use taintgate_model::taint::Effect;

use crate::{
    draft::Draft,
    object::ObjectContext,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "invalid-effect",
    severity: Severity::Error,
    about: "Kubernetes, eksctl and AKS write NoSchedule; the EKS and GKE APIs and their Terraform resources write NO_SCHEDULE. Each refuses the other's spelling. A taint must have an effect.",
    given: "",
    bad: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      taints: [{key: gpu, effect: NO_SCHEDULE}]
",
    good: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      taints: [{key: gpu, effect: NoSchedule}]
",
    check: Check::Object(check),
};

fn check(object: &ObjectContext<'_>) -> Vec<Draft> {
    let kubernetes = Spelling::Kubernetes;
    let unknown = |effect: &str| !effect.is_empty() && !kubernetes.names().contains(&effect);
    let of_tolerations = object
        .tolerations()
        .filter(|(_, t)| unknown(&t.effect))
        .map(|(span, t)| (span, t.effect.as_str(), kubernetes));
    let of_taints = object
        .taints()
        .filter(|(_, entry, _)| matches!(entry.taint.effect, Effect::Other(_)));
    let effects = of_tolerations.chain(
        of_taints.map(|(span, entry, pool)| (span, entry.taint.effect.as_str(), pool.spelling)),
    );
    let drafts = effects.map(|(span, effect, spelling)| {
        let (span, meant) = (span.or_at("effect"), spelling.correct(effect));
        let message = if effect.is_empty() {
            "the taint's effect is missing".into()
        } else {
            format!("{effect} is not a valid effect here")
        };
        let help = format!(
            "write {}",
            meant.map_or_else(|| spelling.names().join(" or "), String::from)
        );
        // The value is the effect alone, or whole taints in kubectl's syntax.
        let old = span.tree.scalar().unwrap_or_default();
        let new = meant.map(|meant| {
            if old == effect {
                meant.into()
            } else {
                old.replace(&format!(":{effect}"), &format!(":{meant}"))
            }
        });
        span.draft(message, help)
            .replacing(old, new.filter(|new| new != old))
    });
    drafts.collect()
}
