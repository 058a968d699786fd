//! The pod's `nodeSelector` and required node affinity.

use smol_str::format_smolstr;
use taintgate_model::{
    Host, Str,
    object::{Kind, Node, NodeTerm, Placement, Pool},
    selector::Expression,
    text::joined,
    well_known::GKE_POOL,
};

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
    node_set::complement,
};

pub(super) const FILTER: Filter = Filter {
    name: "NodeAffinity",
    refuses_when: "The pod's `nodeSelector` or required node affinity leaves it out",
    applied_by: Placer::ALL,
    reads: &[Kind::Node],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let Candidate {
        state, placement, ..
    } = *pod;
    let (mut accepted, mut unknown) = (state.labels.accepted_by(placement), state.no_nodes());
    // A pool that has every label in question is as good as a node. The others may yet get them.
    let terms = placement.affinity.required_terms().unwrap_or_default();
    let in_terms = terms
        .iter()
        .flat_map(|term| &term.match_expressions)
        .map(|e| e.key.as_str());
    let mut undecided = state.no_nodes();
    for key in placement
        .node_selector
        .iter()
        .map(|(key, _)| key)
        .chain(in_terms)
    {
        undecided.union_with(&(&state.pools & &complement(state.labels.with_key(key))));
    }
    for index in undecided.ones() {
        let Host { node, pool } = state.host(index);
        let answer = pool
            .as_ref()
            .and_then(|pool| selects_pool(placement, node, pool));
        accepted.set(index, answer != Some(false));
        unknown.set(index, answer.is_none());
    }
    result.reject(complement(accepted), |_| {
        FailureReason::NotSelected(describe(placement))
    });
    result.unchecked_on(
        unknown,
        "the pod selects on labels that a pool's nodes get only from the cloud",
    );
}

/// The pod's node selector and required affinity, in words.
fn describe(placement: &Placement) -> Str {
    let labels = (placement.node_selector.iter()).map(|(key, value)| format!("{key}={value}"));
    let term = |term: &NodeTerm| {
        joined(
            term.match_expressions.iter().chain(&term.match_fields),
            " and ",
        )
    };
    let terms = placement.affinity.required_terms().map(|terms| {
        match joined(
            terms.iter().map(term).filter(|text| !text.is_empty()),
            ", or ",
        ) {
            none if none.is_empty() => "an empty node affinity, which matches nothing".into(),
            text => text,
        }
    });
    joined(labels.chain(terms), " and ").into()
}

/// Whether the pod's node selector and required affinity accept the pool; `None` if that depends on a
/// label that only the cloud will set.
fn selects_pool(placement: &Placement, node: &Node, pool: &Pool) -> Option<bool> {
    let labels = placement.node_selector.iter();
    let selector: Vec<_> = labels
        .map(|(key, value)| Expression::new(key, "In", &[value]))
        .collect();
    let Some(terms) = placement.affinity.required_terms() else {
        return could_satisfy(node, pool, &selector.iter().collect::<Vec<_>>());
    };
    let answers = terms.iter().map(|term| {
        let names_it = term
            .match_fields
            .iter()
            .all(|field| field.matches(Some(&node.name)));
        let empty = term.match_fields.is_empty() && term.match_expressions.is_empty();
        let wanted: Vec<_> = selector.iter().chain(&term.match_expressions).collect();
        if names_it && !empty {
            could_satisfy(node, pool, &wanted)
        } else {
            Some(false)
        }
    });
    answers
        .max_by_key(|answer| rank(*answer))
        .unwrap_or(Some(false))
}

fn could_satisfy(node: &Node, pool: &Pool, wanted: &[&Expression]) -> Option<bool> {
    let answers = wanted.iter().map(|first| {
        let on_key = || {
            wanted
                .iter()
                .copied()
                .filter(|other| other.key == first.key)
        };
        let choices = || pool.choices.iter().filter(|choice| choice.key == first.key);
        let label = node.labels.get(&first.key);
        if label.is_none() && choices().next().is_some() {
            Some(has_solution(&on_key().chain(choices()).collect::<Vec<_>>()))
        } else if label.is_none() && is_set_by_the_cloud(&first.key, pool) {
            None
        } else {
            Some(first.matches(label))
        }
    });
    answers
        .min_by_key(|answer| rank(*answer))
        .unwrap_or(Some(true))
}

fn rank(answer: Option<bool>) -> u8 {
    answer.map_or(1, |yes| if yes { 2 } else { 0 })
}

/// Whether one value, or no label, meets them all. If any does, one near those named does.
fn has_solution(expressions: &[&Expression]) -> bool {
    let named = || expressions.iter().flat_map(|expression| &expression.values);
    let numbers = named().filter_map(|value| value.parse::<i64>().ok());
    let beside = numbers
        .flat_map(|n| [n.saturating_sub(1), n.saturating_add(1)])
        .map(|n| format_smolstr!("{n}"));
    let values = named()
        .cloned()
        .chain(beside)
        .chain([Str::new_static("any other")]);
    let mut candidates = values.map(Some).chain([None]);
    candidates.any(|value| {
        expressions
            .iter()
            .all(|expression| expression.matches(value.as_deref()))
    })
}

/// Whether the pool's nodes may get this label though the pool does not declare it.
pub fn is_set_by_the_cloud(key: &str, pool: &Pool) -> bool {
    const DOMAINS: [&str; 12] = [
        "kubernetes.io",
        "beta.kubernetes.io",
        "failure-domain.beta.kubernetes.io",
        "node.kubernetes.io",
        "topology.kubernetes.io",
        "topology.k8s.aws",
        "topology.ebs.csi.aws.com",
        "eks.amazonaws.com",
        "karpenter.sh",
        "karpenter.k8s.aws",
        "karpenter.azure.com",
        "kubernetes.azure.com",
    ];
    const OF_GKE: [&str; 4] = [
        "cloud.google.com",
        "topology.gke.io",
        "iam.gke.io",
        "node.gke.io",
    ];
    let is_gke = pool.labels.get(GKE_POOL).is_some();
    // A pool that does not have one of these belongs to the other provisioner.
    let identity = ["karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup"].contains(&key);
    !identity
        && key.split_once('/').is_some_and(|(domain, _)| {
            DOMAINS.contains(&domain) || is_gke && OF_GKE.contains(&domain)
        })
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestCluster, node};

    use serde_json::json;

    #[test]
    fn terms_are_alternatives_and_a_pool_may_choose_its_labels() {
        let choice = json!({"key": "size", "operator": "In", "values": ["2", "8"]});
        let cluster = TestCluster::new([
            node("bare", json!({}), &[]),
            node("large", json!({"size": "9"}), &[]),
            node("small", json!({"size": "1", "disk": "ssd"}), &[]),
            json!({"kind": "NodePool", "metadata": {"name": "k"}, "spec": {"template": {"spec": {"requirements": [choice]}}}}),
        ]);
        let size = |operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": "size", "operator": operator, "values": values}]});
        let named = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["bare"]}]});
        for (terms, expected) in [
            (json!([size("In", &["1", "8"])]), "pool/k small"),
            (json!([size("NotIn", &["1"])]), "bare large pool/k"),
            (json!([size("NotIn", &[])]), ""),
            (json!([size("Exists", &[])]), "large pool/k small"),
            (json!([size("DoesNotExist", &[])]), "bare"),
            (json!([size("Gt", &["8"])]), "large"),
            (json!([size("Lt", &["2"]), named]), "bare small"),
            (json!([{}]), ""),
        ] {
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            assert_eq!(
                cluster.passing(
                    "NodeAffinity",
                    json!({"affinity": {"nodeAffinity": required}})
                ),
                expected,
                "{terms}"
            );
        }
        assert_eq!(
            cluster.passing("NodeAffinity", json!({"nodeSelector": {"disk": "ssd"}})),
            "small"
        );
    }
}
