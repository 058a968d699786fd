use taintgate_analysis::simulate::SimulatedWorkload;
use taintgate_model::{object::Kind, taint::Effect, well_known::is_transient};
use taintgate_scheduler::{eviction, when};

use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
};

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
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let state = &context.simulation.state;
    let drafts = context
        .workloads()
        .filter_map(|(pod, SimulatedWorkload { workload, .. })| {
            let placement = &workload.spec.placement;
            let timed = (placement.tolerations.iter())
                .filter(|own| own.toleration_seconds.is_some() && !is_transient(&own.key));
            let mut evicting = (timed.map(|own| state.tolerated_by(own, &[Effect::NoExecute])))
                .reduce(|a, b| &a | &b)?;
            evicting.intersect_with(context.fit(workload).feasible());
            let (node, found) = evicting
                .ones()
                .filter(|_| workload.kind != Kind::Pod)
                .find_map(|node| {
                    let found = eviction(placement, &state.host(node).node.taints)?;
                    (!is_transient(&found.taint.key)).then_some((node, found))
                })?;
            let written = pod
                .tolerations()
                .find(|(_, own)| own.tolerates(&found.taint));
            let message = format!(
                "its pods may be placed on {}, where {} evicts them {}",
                state.name(node),
                found.taint,
                when(found.after_seconds)
            );
            let place = written.map_or(pod.place.clone(), |(place, _)| place);
            Some(place.draft(message, "remove tolerationSeconds, or the toleration"))
        });
    drafts.collect()
}
