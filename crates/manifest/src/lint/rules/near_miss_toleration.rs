use std::collections::BTreeSet;

use taintgate_core::{
    explain::near_miss, placement::Placement, taint::Taint, toleration::Toleration,
};

use crate::lint::{Draft, Rule, Severity, context::Context};

pub(super) const RULE: Rule = Rule {
    name: "near-miss-toleration",
    severity: Severity::Warning,
    about: "A toleration nearly matches a taint of a node or pool in the input, and matches none. Matching is exact, and minds case.",
    given: super::examples::GPU_POOL,
    bad: r#"tolerations: [{key: gpu, value: "True"}]
nodeSelector: {pool: gpu}
"#,
    good: r#"tolerations: [{key: gpu, value: "true"}]
nodeSelector: {pool: gpu}
"#,
    check,
};

fn check(context: &Context<'_>) -> Vec<Draft> {
    let taints: BTreeSet<&Taint> = context
        .snapshot
        .hosts
        .iter()
        .flat_map(|host| &host.node.taints)
        .collect();
    let mut drafts = Vec::new();
    for pod in context.pods.iter().filter(|_| !taints.is_empty()) {
        let tolerated = |taint: &Taint| pod.tolerations.iter().any(|(_, own)| own.tolerates(taint));
        // A wildcard names no taint, and an unknown operator has a rule of its own.
        let aimed = |own: &Toleration| {
            !own.key.is_empty() && ["", "Equal", "Exists"].contains(&own.operator.as_str())
        };
        for (spot, own) in pod
            .tolerations
            .iter()
            .filter(|(_, own)| aimed(own) && !taints.iter().any(|taint| own.tolerates(taint)))
        {
            let alone = Placement {
                tolerations: vec![own.clone()],
                ..Placement::default()
            };
            let miss = taints
                .iter()
                .filter(|taint| !tolerated(taint))
                .find_map(|taint| Some((taint, near_miss(&alone, taint)?)));
            drafts.extend(
                miss.map(|(taint, why)| spot.draft(format!("this does not tolerate {taint}"), why)),
            );
        }
    }
    drafts
}
