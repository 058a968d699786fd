use taintgate_core::{taint::Effect, well_known::is_startup};

use crate::lint::{Draft, Rule, Severity, context::Context};
use crate::pools::Role;

pub(super) const RULE: Rule = Rule {
    name: "no-execute-startup-taint",
    severity: Severity::Warning,
    about: "If a platform ever puts a NoExecute startup taint back on a running node, however briefly, its pods are evicted. NoSchedule keeps pods off a new node just as well.",
    given: "",
    bad: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      startupTaints: [{key: not-ready, effect: NoExecute}]
",
    good: super::examples::POOL_WITH_A_STARTUP_TAINT,
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let evicting = context
        .taints()
        .filter(|(_, entry, _)| entry.taint.effect == Effect::NoExecute);
    let startup = evicting.filter(|(_, entry, pool)| {
        let gated = |host| context.lifters(host, &entry.taint).next().is_some();
        context.host_of(pool).is_some_and(|host| {
            entry.role == Role::Startup || is_startup(&entry.taint.key) || gated(host)
        })
    });
    let help = "use NoSchedule, unless pods that are bound before the node joins must be evicted";
    startup
        .map(|(spot, entry, _)| {
            spot.or_at("effect").draft(
                format!("the startup taint {} evicts running pods", entry.taint),
                help,
            )
        })
        .collect()
}
