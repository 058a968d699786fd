use taintgate_core::{
    eviction::{eviction, when},
    object::Kind,
    well_known::is_transient,
};

use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "eviction-loop",
    severity: Severity::Warning,
    about: "A timed toleration lets the scheduler place a pod on a node that then evicts it. If the taint stays, its replacement may land there again, for ever.",
    given: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      taints: [{key: batch, effect: NoExecute}]
",
    bad: "tolerations: [{key: batch, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
",
    good: "tolerations: [{key: batch, operator: Exists, effect: NoExecute}]
",
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let drafts = context
        .workloads()
        .filter(|(_, workload, _)| workload.kind != Kind::Pod)
        .filter_map(|(pod, workload, fit)| {
            let mut feasible = context
                .classes()
                .filter(|(index, _)| fit.on(*index).is_feasible());
            let (host, found) = feasible.find_map(|(_, host)| {
                let found = eviction(&workload.spec.placement, &host.node.taints)?;
                (!is_transient(&found.taint.key)).then_some((host, found))
            })?;
            let spot = pod
                .tolerations
                .iter()
                .find(|(_, own)| own.tolerates(&found.taint))
                .map_or(pod.spot, |(spot, _)| *spot);
            let message = format!(
                "its pods may be placed on {}, where {} evicts them {}",
                host.node.name,
                found.taint,
                when(found.after_seconds)
            );
            Some(spot.draft(message, "remove tolerationSeconds, or the toleration"))
        });
    drafts.collect()
}
