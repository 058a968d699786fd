use taintgate_gate::AgentId;
use taintgate_model::object::Workload;
use taintgate_scheduler::FailureReason;

use crate::{
    context::InputContext,
    draft::Draft,
    records::GateRecord,
    rule::{Check, Rule, Severity},
};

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
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let needed = |workload: &Workload| {
        workload.name.starts_with("istiod")
            || ["coredns", "kube-dns"].contains(&workload.name.as_str())
    };
    let mut drafts = Vec::new();
    for GateRecord {
        gate,
        requires_place,
        ..
    } in context.gates.iter().filter(|_| context.intact)
    {
        if !(gate.checks().filter_map(|check| check.agent())).any(|agent| match agent {
            AgentId::DaemonSet(id) => id.contains("/ztunnel"),
            AgentId::Labelled(query) => query.selector.contains("ztunnel"),
        }) {
            continue;
        }
        let workloads = (context.simulation.workloads.iter()).map(|simulated| &simulated.workload);
        for workload in workloads.filter(|workload| needed(workload)) {
            let fit = context.fit(workload);
            // The simulation's hosts have been through their gates; the snapshot's have not.
            let behind = |index: usize| {
                let node = &context.snapshot.hosts[index].node;
                let blocks = |taint| {
                    gate.is_startup_taint(taint) && workload.spec.placement.is_blocked_by(taint)
                };
                gate.node_selector.matches(&node.labels) && node.taints.iter().any(blocks)
            };
            let own = |reason: &FailureReason| matches!(reason, FailureReason::Taint(taint) if gate.is_startup_taint(taint));
            let homes: Vec<usize> = (0..context.snapshot.hosts.len())
                .filter(|index| fit.on(*index).reasons().all(own))
                .collect();
            if !homes.is_empty() && homes.into_iter().all(behind) {
                let message = format!(
                    "ztunnel needs {}, which can run only behind gate {}",
                    workload.title(),
                    gate.name
                );
                drafts.push(requires_place.draft(
                    message,
                    "let it tolerate the taint, or give it a pool that the gate does not hold",
                ));
            }
        }
    }
    drafts
}
