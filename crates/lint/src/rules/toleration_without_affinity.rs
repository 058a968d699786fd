use std::cell::LazyCell;

use taintgate_analysis::simulate::SimulatedWorkload;
use taintgate_model::{
    Host,
    object::Workload,
    taint::Effect,
    toleration::Toleration,
    well_known::{is_reserved_for_the_cluster, is_transient},
};
use taintgate_scheduler::{is_set_by_the_cloud, without};

use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
};

pub(super) const RULE: Rule = Rule {
    name: "toleration-without-affinity",
    severity: Severity::Warning,
    about: "A toleration permits a pod on a dedicated pool, but does not draw it there. Without a selector or affinity it lands on any other node as well.",
    given: r#"apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpu}
spec:
  template:
    metadata: {labels: {pool: gpu}}
    spec:
      taints: [{key: gpu, value: "true", effect: NoSchedule}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      taints: []
"#,
    bad: r#"tolerations: [{key: gpu, value: "true"}]
"#,
    good: r#"tolerations: [{key: gpu, value: "true"}]
nodeSelector: {pool: gpu}
"#,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let (state, blocking) = (
        &context.simulation.state,
        [Effect::NoSchedule, Effect::NoExecute],
    );
    let any_effect = [
        Effect::NoSchedule,
        Effect::PreferNoSchedule,
        Effect::NoExecute,
    ];
    // Add-ons tolerate the cluster's own nodes as a permission, and mean no more.
    let reserves =
        |key: &str| !key.is_empty() && !is_transient(key) && !is_reserved_for_the_cluster(key);
    let drafts = context
        .workloads()
        .filter_map(|(pod, SimulatedWorkload { workload, .. })| {
            let fit = LazyCell::new(|| context.fit(workload));
            let aimed = (pod.tolerations())
                .filter(|(_, own)| workload.daemon_set.is_none() && reserves(&own.key));
            let undrawn = aimed.filter_map(|(place, own)| {
                let dedicated =
                    Some(state.tolerated_by(own, &blocking)).filter(|nodes| !nodes.is_clear())?;
                let dedicated = without(
                    &dedicated & fit.feasible(),
                    &state.preferred_by(workload.placement()),
                );
                let of_key = Toleration {
                    key: own.key.clone(),
                    operator: "Exists".into(),
                    ..Toleration::default()
                };
                let others = without(
                    fit.feasible().clone(),
                    &state.tolerated_by(&of_key, &any_effect),
                );
                let node = dedicated.minimum()?;
                let other = others
                    .ones()
                    .find(|other| may_spread_to(workload, state.host(*other)))?;
                Some((node, other, place))
            });
            let (node, other, place) = undrawn.min_by_key(|(node, ..)| *node)?;
            let (node, other) = (state.name(node), state.name(other));
            let message =
                format!("nothing draws the pod to {node}, so it may as well land on {other}");
            Some(place.draft(message, "add a nodeSelector or node affinity for the pool"))
        });
    drafts.collect()
}

/// A pod that must spread over a label goes only to a pool whose nodes can have it.
fn may_spread_to(workload: &Workload, host: &Host) -> bool {
    let Some(pool) = &host.pool else { return true };
    workload.spec.spread.iter().all(|spread| {
        let key = &spread.topology_key;
        let mut choices = pool.choices.iter();
        host.node.labels.get(key).is_some()
            || choices.any(|own| own.key == *key && own.operator != "DoesNotExist")
            || is_set_by_the_cloud(key, pool)
    })
}
