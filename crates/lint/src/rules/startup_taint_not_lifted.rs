use taintgate_manifest::pools::Role;
use taintgate_model::well_known::has_own_remover;

use crate::{
    context::InputContext,
    draft::Draft,
    records::TaintRecord,
    rule::{Check, Rule, Severity},
    rules::examples::{GATE_ON_A_LABEL, POOL_WITH_A_STARTUP_TAINT},
};

pub(super) const RULE: Rule = Rule {
    name: "startup-taint-not-lifted",
    severity: Severity::Warning,
    about: "Nothing lifts a pool's startup taint, so its nodes stay shut; Karpenter never lifts one itself. It is checked only with --live or if the input has a gate, and not for keys that have a well-known remover.",
    given: GATE_ON_A_LABEL,
    bad: "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      startupTaints: [{key: not-ready, effect: NoSchedule}, {key: no-gpu, effect: NoSchedule}]
",
    good: POOL_WITH_A_STARTUP_TAINT,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let whole = context.intact && (context.live || !context.snapshot.gates.is_empty());
    let unlifted = context
        .pool_taints()
        .filter(|(TaintRecord { taint, role, .. }, _, host)| {
            whole
                && *role == Role::Startup
                && !has_own_remover(&taint.key)
                && !context.is_lifted(host, taint)
        });
    let drafts = unlifted.map(|(entry, pool, _)| {
        let message = format!(
            "no gate lifts {} from the nodes of {}",
            entry.taint, pool.name
        );
        (entry.place).draft(
            message,
            "add a TaintGate that has this key and selects them",
        )
    });
    drafts.collect()
}
