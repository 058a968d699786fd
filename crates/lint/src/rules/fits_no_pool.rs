use taintgate_analysis::simulate::SimulatedWorkload;
use taintgate_model::{Str, text::joined, well_known::is_transient};

use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
    rules::examples::GPU_POOL,
};

pub(super) const RULE: Rule = Rule {
    name: "fits-no-pool",
    severity: Severity::Warning,
    about: "No node or pool in the input would take this workload, whatever room it had. It is checked only if the input has some, and all of it could be read.",
    given: GPU_POOL,
    bad: "nodeSelector: {pool: gpu}
",
    good: r#"tolerations: [{key: gpu, value: "true"}]
nodeSelector: {pool: gpu}
"#,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    // A startup taint that stays has a rule of its own, and room comes and goes.
    let lasting = |key: &Str| !is_transient(key) && !context.snapshot.is_startup_key(key);
    let stuck =
        (context.workloads()).filter(|(_, simulated)| context.intact && simulated.unschedulable);
    let drafts = stuck.filter_map(|(pod, SimulatedWorkload { workload, .. })| {
        let fit = context.fit(workload);
        let hopeless = fit.wanted().is_subset(&fit.blocked_by_taints(lasting));
        let (nearest, _) = hopeless.then(|| fit.obstacle())??;
        let message = format!(
            "{} fits no node or pool: {}",
            workload.title(),
            joined(nearest.chief_reasons(), "; ")
        );
        Some((pod.place).draft(message, "taintgate explain gives every reason, and a fix"))
    });
    drafts.collect()
}
