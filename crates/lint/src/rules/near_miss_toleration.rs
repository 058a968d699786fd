use std::collections::{BTreeMap, BTreeSet, HashMap};

use taintgate_analysis::near_miss;
use taintgate_model::{
    Str, object::Placement, taint::Taint, text::resembles, toleration::Toleration,
};

use crate::{
    context::InputContext,
    draft::Draft,
    rule::{Check, Rule, Severity},
    rules::examples::GPU_POOL,
};

pub(super) const RULE: Rule = Rule {
    name: "near-miss-toleration",
    severity: Severity::Warning,
    about: "A toleration nearly matches a taint of a node or pool in the input, and matches none. Matching is exact, and minds case.",
    given: GPU_POOL,
    bad: r#"tolerations: [{key: gpu, value: "True"}]
nodeSelector: {pool: gpu}
"#,
    good: r#"tolerations: [{key: gpu, value: "true"}]
nodeSelector: {pool: gpu}
"#,
    check: Check::Input(check),
};

fn check(context: &InputContext<'_>) -> Vec<Draft> {
    let mut by_key: BTreeMap<&Str, BTreeSet<&Taint>> = BTreeMap::new();
    for taint in context
        .snapshot
        .hosts
        .iter()
        .flat_map(|host| &host.node.taints)
    {
        by_key.entry(&taint.key).or_default().insert(taint);
    }
    // A wildcard names no taint, and an unknown operator has a rule of its own.
    let aimed = |own: &Toleration| {
        !own.key.is_empty() && ["", "Equal", "Exists"].contains(&own.operator.as_str())
    };
    // The taints whose keys are near, unless the toleration matches one. Many pods have the same.
    let near_to = |own: &Toleration| {
        let matches =
            (by_key.get(&own.key).into_iter().flatten()).any(|taint| own.tolerates(taint));
        let near = by_key
            .iter()
            .filter(|(key, _)| !matches && resembles(key, &own.key));
        near.map(|(_, taints)| taints).collect::<Vec<_>>()
    };
    let (mut drafts, mut known) = (Vec::new(), HashMap::new());
    for pod in context.pods.iter().filter(|_| !context.hides_nodes) {
        let tolerated = |taint: &Taint| pod.tolerations().any(|(_, own)| own.tolerates(taint));
        for (place, own) in pod.tolerations().filter(|(_, own)| aimed(own)) {
            let near = known.entry(own).or_insert_with(|| near_to(own));
            let miss = (near
                .iter()
                .copied()
                .flatten()
                .find(|taint| !tolerated(taint)))
            .and_then(|taint| {
                let alone = Placement {
                    tolerations: vec![own.clone()],
                    ..Placement::default()
                };
                Some((taint, near_miss(&alone, taint)?))
            });
            drafts.extend(
                miss.map(|(taint, why)| {
                    place.draft(format!("this does not tolerate {taint}"), why)
                }),
            );
        }
    }
    drafts
}
