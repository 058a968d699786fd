use taintgate_manifest::pools::Role;
use taintgate_model::{taint::Effect, well_known::is_startup};

use crate::{
    context::InputContext,
    draft::Draft,
    records::TaintRecord,
    rule::{Check, Rule, Severity},
    rules::examples::POOL_WITH_A_STARTUP_TAINT,
};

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
    good: POOL_WITH_A_STARTUP_TAINT,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let evicting = context
        .pool_taints()
        .filter(|(TaintRecord { taint, role, .. }, _, host)| {
            taint.effect == Effect::NoExecute
                && (*role == Role::Startup
                    || is_startup(&taint.key)
                    || context.is_lifted(host, taint))
        });
    let help = "use NoSchedule, unless pods that are bound before the node joins must be evicted";
    let drafts = evicting.map(|(entry, ..)| {
        (entry.effect_place).draft(
            format!("the startup taint {} evicts running pods", entry.taint),
            help,
        )
    });
    drafts.collect()
}
