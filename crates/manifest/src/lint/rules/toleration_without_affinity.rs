use taintgate_core::{
    taint::Taint,
    well_known::{is_reserved_for_the_cluster, is_transient},
};

use crate::lint::{Draft, Rule, Severity, context::Context};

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
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let drafts = context
        .workloads()
        .filter(|(_, workload, _)| workload.daemon_set.is_none())
        .filter_map(|(pod, workload, fit)| {
            let feasible = || {
                context
                    .classes()
                    .filter(|(index, _)| fit.on(*index).is_feasible())
                    .map(|(_, host)| &host.node)
            };
            // Add-ons tolerate the cluster's own nodes as a permission, and mean no more.
            let reserves = |taint: &&Taint| {
                taint.effect.blocks_scheduling()
                    && !is_transient(&taint.key)
                    && !is_reserved_for_the_cluster(&taint.key)
            };
            feasible()
                .filter(|node| !workload.spec.placement.affinity.prefers(node))
                .find_map(|node| {
                    node.taints.iter().filter(reserves).find_map(|taint| {
                        let (spot, _) = pod
                            .tolerations
                            .iter()
                            .find(|(_, own)| !own.key.is_empty() && own.tolerates(taint))?;
                        let other = feasible()
                            .find(|other| other.taints.iter().all(|own| own.key != taint.key))?;
                        let message = format!(
                            "nothing draws the pod to {}, so it may as well land on {}",
                            node.name, other.name
                        );
                        Some(
                            spot.draft(message, "add a nodeSelector or node affinity for the pool"),
                        )
                    })
                })
        });
    drafts.collect()
}
