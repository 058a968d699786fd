use taintgate_core::{
    schedule::{Fit, Refusal},
    simulate::is_unschedulable,
    text::joined,
    well_known::is_transient,
};

use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "fits-no-pool",
    severity: Severity::Warning,
    about: "No node or pool in the input would take this workload, whatever room it had. It is checked only if the input has some, and all of it could be read.",
    given: super::examples::GPU_POOL,
    bad: "nodeSelector: {pool: gpu}
",
    good: r#"tolerations: [{key: gpu, value: "true"}]
nodeSelector: {pool: gpu}
"#,
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    // A startup taint that stays has a rule of its own, and room comes and goes.
    let lasting = |refusal: &Refusal| match refusal {
        Refusal::Taint(taint) => {
            !is_transient(&taint.key) && !context.snapshot.is_startup_key(&taint.key)
        }
        other => other.is_by_choice(),
    };
    let stuck = context
        .workloads()
        .filter(|(_, workload, fit)| context.intact && is_unschedulable(workload, fit));
    let drafts = stuck.filter_map(|(pod, workload, fit)| {
        let groups = fit.groups();
        let (nearest, _) = Fit::obstacle(&groups).filter(|_| {
            groups
                .iter()
                .all(|(outcome, _)| outcome.refusals.iter().any(lasting))
        })?;
        let message = format!(
            "{} fits no node or pool: {}",
            workload.title(),
            joined(nearest.chief_refusals(), "; ")
        );
        Some(
            pod.spot
                .key()
                .draft(message, "taintgate explain gives every reason, and a fix"),
        )
    });
    drafts.collect()
}
