//! Somewhere that a pod might run: a node, or a pool's future node.

use smol_str::format_smolstr;

use crate::{
    Str,
    object::{Node, Pool},
    placement::Placement,
    selector::Expression,
};

/// A node, or a pool standing for its future nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// For a pool, a node named `pool/NAME` with its labels and all of its taints.
    pub node: Node,
    /// The pool, if this is one.
    pub pool: Option<Box<Pool>>,
}

impl Host {
    pub(super) fn of_pool(pool: Pool) -> Self {
        let name = format_smolstr!("pool/{}", pool.name);
        // A label with one possible value is as good as given.
        let settled = pool
            .choices
            .iter()
            .filter_map(|choice| match choice.values.as_slice() {
                [value] if choice.operator == "In" => Some((choice.key.as_str(), value.as_str())),
                _ => None,
            });
        let hostname = [("kubernetes.io/hostname", name.as_str())];
        let node = Node {
            labels: settled.chain(pool.labels.iter()).chain(hostname).collect(),
            taints: pool
                .taints
                .iter()
                .chain(&pool.startup_taints)
                .cloned()
                .collect(),
            name: name.clone(),
            ..Node::default()
        };
        Self {
            node,
            pool: Some(Box::new(pool)),
        }
    }

    /// Whether we know what it has room for. A stored node that offers nothing does fit nothing.
    pub fn is_sized(&self) -> bool {
        !self.node.allocatable.is_empty() || !self.node.resource_version.is_empty()
    }

    /// Whether the pod's node selector and required affinity accept it; `None` if that depends on a
    /// label that only the cloud will set.
    pub fn is_selected_by(&self, placement: &Placement) -> Option<bool> {
        let Some(pool) = &self.pool else {
            return Some(placement.accepts_labels(&self.node));
        };
        let labels = placement.node_selector.iter();
        let selector: Vec<_> = labels
            .map(|(key, value)| Expression::new(key, "In", &[value]))
            .collect();
        let Some(terms) = placement.affinity.required_terms() else {
            return self.could_satisfy(pool, &selector.iter().collect::<Vec<_>>());
        };
        let answers = terms.iter().map(|term| {
            let names_it = term
                .match_fields
                .iter()
                .all(|field| field.matches(Some(&self.node.name)));
            let empty = term.match_fields.is_empty() && term.match_expressions.is_empty();
            let wanted: Vec<_> = selector.iter().chain(&term.match_expressions).collect();
            if names_it && !empty {
                self.could_satisfy(pool, &wanted)
            } else {
                Some(false)
            }
        });
        answers
            .max_by_key(|answer| rank(*answer))
            .unwrap_or(Some(false))
    }

    fn could_satisfy(&self, pool: &Pool, wanted: &[&Expression]) -> Option<bool> {
        let answers = wanted.iter().map(|first| {
            let on_key = || {
                wanted
                    .iter()
                    .copied()
                    .filter(|other| other.key == first.key)
            };
            let choices = || pool.choices.iter().filter(|choice| choice.key == first.key);
            let label = self.node.labels.get(&first.key);
            if label.is_none() && choices().next().is_some() {
                Some(has_solution(&on_key().chain(choices()).collect::<Vec<_>>()))
            } else if label.is_none() && is_set_by_the_cloud(&first.key) {
                None
            } else {
                Some(first.matches(label))
            }
        });
        answers
            .min_by_key(|answer| rank(*answer))
            .unwrap_or(Some(true))
    }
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

fn is_set_by_the_cloud(key: &str) -> bool {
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
    // A pool that does not have one of these belongs to the other provisioner.
    let identity = ["karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup"].contains(&key);
    !identity
        && key
            .split_once('/')
            .is_some_and(|(domain, _)| DOMAINS.contains(&domain))
}
