use taintgate_core::well_known::has_own_remover;

use crate::lint::{Draft, Rule, Severity, context::Context};
use crate::pools::Role;

pub(super) const RULE: Rule = Rule {
    name: "startup-taint-not-lifted",
    severity: Severity::Warning,
    about: "Nothing lifts a pool's startup taint, so its nodes stay shut; Karpenter never lifts one itself. It is checked only with --live or if the input has a gate, and not for keys that have a well-known remover.",
    given: super::examples::GATE_ON_A_LABEL,
    bad: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      startupTaints: [{key: not-ready, effect: NoSchedule}, {key: no-gpu, effect: NoSchedule}]
",
    good: super::examples::POOL_WITH_A_STARTUP_TAINT,
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let whole = context.intact && (context.live || !context.snapshot.gates.is_empty());
    let startup = context.taints().filter(|(_, entry, _)| {
        whole && entry.role == Role::Startup && !has_own_remover(&entry.taint.key)
    });
    let drafts = startup.filter_map(|(spot, entry, pool)| {
        let lifted = context
            .lifters(context.host_of(pool)?, &entry.taint)
            .next()
            .is_some();
        let message = format!(
            "no gate lifts {} from the nodes of {}",
            entry.taint, pool.name
        );
        (!lifted).then(|| {
            spot.draft(
                message,
                "add a TaintGate that has this key and selects them",
            )
        })
    });
    drafts.collect()
}
