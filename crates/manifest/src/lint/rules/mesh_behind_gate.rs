use taintgate_core::{gate::Requirement, object::Workload, schedule::Refusal};

use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "mesh-behind-gate",
    severity: Severity::Warning,
    about: "ztunnel turns Ready only once it reaches istiod, by way of DNS. If those can run only on nodes that wait for ztunnel, a new cluster never opens. It is checked only if the input has the nodes or pools.",
    given: "apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: mesh}
spec:
  taint: {key: not-ready}
  requires: [{daemonSet: {namespace: default, name: ztunnel}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      startupTaints: [{key: not-ready, effect: NoSchedule}]
",
    bad: "apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod}
spec:
  template:
    spec:
      tolerations: []
",
    good: "apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod}
spec:
  template:
    spec:
      tolerations: [{key: not-ready, operator: Exists}]
",
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let needed = |workload: &Workload| {
        workload.name.starts_with("istiod")
            || ["coredns", "kube-dns"].contains(&workload.name.as_str())
    };
    let mut drafts = Vec::new();
    for (spot, gate) in context.gates.iter().filter(|_| context.intact) {
        let on_ztunnel = gate.leaves().any(|leaf| match leaf {
            Requirement::DaemonSet { id, .. } => id.contains("/ztunnel"),
            Requirement::Pod(query) => query.selector.contains("ztunnel"),
            _ => false,
        });
        for (workload, fit) in context
            .simulation
            .workloads
            .iter()
            .filter(|(workload, _)| on_ztunnel && needed(workload))
        {
            // The simulation's hosts have been through their gates; the snapshot's have not.
            let behind = |index: usize| {
                let node = &context.snapshot.hosts[index].node;
                let blocks = |taint| {
                    gate.is_startup_taint(taint) && workload.spec.placement.is_blocked_by(taint)
                };
                gate.node_selector.matches(&node.labels) && node.taints.iter().any(blocks)
            };
            let own = |refusal: &Refusal| matches!(refusal, Refusal::Taint(taint) if gate.is_startup_taint(taint));
            let homes: Vec<usize> = (0..context.snapshot.hosts.len())
                .filter(|index| fit.on(*index).refusals.iter().all(own))
                .collect();
            if !homes.is_empty() && homes.into_iter().all(behind) {
                let message = format!(
                    "ztunnel needs {}, which can run only behind gate {}",
                    workload.title(),
                    gate.name
                );
                drafts.push(spot.or_at("spec.requires").key().draft(
                    message,
                    "let it tolerate the taint, or give it a pool that the gate does not hold",
                ));
            }
        }
    }
    drafts
}
