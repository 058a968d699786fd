use crate::lint::{Draft, Rule, Severity, context::Context};
use crate::pools::Role;

pub(super) const RULE: Rule = Rule {
    name: "gate-key-not-startup",
    severity: Severity::Warning,
    about: "A pool that a gate selects does not declare the gate's key as a startup taint. Without the taint its nodes join open. With it as a permanent taint, the autoscaler thinks that no pod fits them, or the provider puts it back. GKE has only that kind, so there the key needs the autoscaler's startup prefix.",
    given: super::examples::GATE_ON_A_LABEL,
    bad: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      taints: [{key: not-ready, effect: NoSchedule}]
",
    good: super::examples::POOL_WITH_A_STARTUP_TAINT,
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    const PREFIX: &str = "startup-taint.cluster-autoscaler.kubernetes.io/";
    let mut drafts = Vec::new();
    for (spot, pool) in &context.declared {
        let Some(host) = context.host_of(pool) else {
            continue;
        };
        for gate in context
            .snapshot
            .gates
            .iter()
            .filter(|gate| gate.node_selector.matches(&host.node.labels))
        {
            let (name, Some(key)) = (&gate.name, &gate.key) else {
                continue;
            };
            let entry = pool
                .entries
                .iter()
                .find(|entry| gate.is_startup_taint(&entry.taint));
            drafts.extend(match entry.map(|entry| (spot.to(entry.tree), entry.role)) {
                None => Some(spot.key().draft(
                    format!(
                        "gate {name} selects {}, whose nodes join without {key}",
                        pool.name
                    ),
                    "add it to the pool's startup taints",
                )),
                Some((spot, Role::Permanent)) => Some(spot.draft(
                    format!("gate {name} lifts {key}, but here it is a permanent taint"),
                    "make it a startup taint",
                )),
                Some((spot, Role::Gke)) if !key.starts_with(PREFIX) => Some(spot.draft(
                    format!("gate {name} lifts {key}, but GKE's autoscaler takes it for permanent"),
                    format!("use a key that starts with {PREFIX}"),
                )),
                Some(_) => None,
            });
        }
    }
    drafts
}
