use taintgate_core::taint::Effect;

use crate::lint::{Draft, Rule, Severity, context::Context};
use crate::pools::Spelling;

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
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let kubernetes = Spelling::Kubernetes;
    let unknown = |effect: &str| !effect.is_empty() && !kubernetes.names().contains(&effect);
    let of_tolerations = context
        .tolerations()
        .filter(|(_, t)| unknown(&t.effect))
        .map(|(spot, t)| (spot, t.effect.as_str(), kubernetes));
    let of_taints = context
        .taints()
        .filter(|(_, entry, _)| matches!(entry.taint.effect, Effect::Other(_)));
    let effects = of_tolerations.chain(
        of_taints.map(|(spot, entry, pool)| (spot, entry.taint.effect.as_str(), pool.spelling)),
    );
    let drafts = effects.map(|(spot, effect, spelling)| {
        let (spot, meant) = (spot.or_at("effect"), spelling.correct(effect));
        let message = if effect.is_empty() {
            "the taint has no effect".into()
        } else {
            format!("{effect} is not an effect here")
        };
        let help = format!(
            "write {}",
            meant.map_or_else(|| spelling.names().join(" or "), String::from)
        );
        // The value is the effect alone, or whole taints in kubectl's syntax.
        let old = spot.tree.scalar().unwrap_or_default();
        let new = meant.map(|meant| {
            if old == effect {
                meant.into()
            } else {
                old.replace(&format!(":{effect}"), &format!(":{meant}"))
            }
        });
        spot.draft(message, help)
            .replacing(old, new.filter(|new| new != old))
    });
    drafts.collect()
}
