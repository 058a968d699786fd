use taintgate_manifest::pools::Role;

use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
    rules::examples::{GATE_ON_A_LABEL, POOL_WITH_A_STARTUP_TAINT},
};

pub(super) const RULE: Rule = Rule {
    name: "gate-key-not-startup",
    severity: Severity::Warning,
    about: "A pool that a gate selects does not declare the gate's key as a startup taint. Without the taint its nodes join open. With it as a permanent taint, the autoscaler thinks that no pod fits them, or the provider puts it back. GKE has only that kind, so there the key needs the autoscaler's startup prefix.",
    given: GATE_ON_A_LABEL,
    bad: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      taints: [{key: not-ready, effect: NoSchedule}]
",
    good: POOL_WITH_A_STARTUP_TAINT,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    const PREFIX: &str = "startup-taint.cluster-autoscaler.kubernetes.io/";
    let mut drafts = Vec::new();
    for pool in context.pools {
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
                .taints
                .iter()
                .find(|entry| gate.is_startup_taint(&entry.taint));
            drafts.extend(match entry.map(|entry| (&entry.place, entry.role)) {
                None => Some(pool.place.draft(
                    format!(
                        "gate {name} selects {}, whose nodes join without {key}",
                        pool.name
                    ),
                    "add it to the pool's startup taints",
                )),
                Some((place, Role::Permanent)) => Some(place.draft(
                    format!("gate {name} lifts {key}, but here it is a permanent taint"),
                    "make it a startup taint",
                )),
                Some((place, Role::Gke)) if !key.starts_with(PREFIX) => Some(place.draft(
                    format!("gate {name} lifts {key}, but GKE's autoscaler treats it as a permanent taint"),
                    format!("use a key that starts with {PREFIX}"),
                )),
                Some(_) => None,
            });
        }
    }
    drafts
}
