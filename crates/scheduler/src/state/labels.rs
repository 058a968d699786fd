//! The nodes by their labels, so that a selector costs what it names and not what there is.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use taintgate_model::{
    Host,
    object::{NodeTerm, Placement},
    selector::{Expression, Selector},
};

use crate::node_set::{NodeSet, SparseNodeSet, complement, union_of};

#[derive(Clone, Debug, Default)]
struct KeyIndex<'a> {
    nodes: SparseNodeSet,
    by_value: HashMap<&'a str, SparseNodeSet>,
    topology: OnceLock<Topology>,
}

/// The values of one key by number, since placing each replica looks at where all the others are.
#[derive(Clone, Debug)]
pub(crate) struct Topology {
    /// Each node's domain.
    pub(crate) domains: Arc<[Option<u32>]>,
    /// Each domain's nodes.
    members: Vec<SparseNodeSet>,
}

impl Topology {
    /// The nodes that are in these domains.
    pub(crate) fn nodes_in(&self, domains: impl IntoIterator<Item = u32>) -> NodeSet {
        union_of(
            self.domains.len(),
            domains
                .into_iter()
                .map(|domain| &self.members[domain as usize]),
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LabelIndex<'a> {
    count: usize,
    by_key: HashMap<&'a str, KeyIndex<'a>>,
    /// `metadata.name`, the only field that a term can select on.
    names: KeyIndex<'a>,
}

impl<'a> KeyIndex<'a> {
    fn insert(&mut self, value: &'a str, node: usize) {
        self.nodes.set(node, true);
        self.by_value.entry(value).or_default().set(node, true);
    }
}

impl<'a> LabelIndex<'a> {
    pub(super) fn new(hosts: &'a [Host]) -> Self {
        let (mut by_key, mut names) = (HashMap::<_, KeyIndex<'_>>::default(), KeyIndex::default());
        for (index, Host { node, .. }) in hosts.iter().enumerate() {
            names.insert(&node.name, index);
            for (key, value) in node.labels.iter() {
                by_key.entry(key).or_default().insert(value, index);
            }
        }
        let count = hosts.len();
        Self {
            count,
            by_key,
            names,
        }
    }

    pub(crate) fn node_named(&self, name: &str) -> NodeSet {
        union_of(self.count, self.names.by_value.get(name))
    }

    pub(crate) fn with_key(&self, key: &str) -> NodeSet {
        union_of(self.count, self.by_key.get(key).map(|index| &index.nodes))
    }

    pub(crate) fn with_value(&self, key: &str, value: &str) -> Option<&SparseNodeSet> {
        self.by_key.get(key)?.by_value.get(value)
    }

    pub(crate) fn with_values<'v>(
        &self,
        key: &str,
        values: impl IntoIterator<Item = &'v str>,
    ) -> NodeSet {
        let sets = values
            .into_iter()
            .filter_map(|value| self.with_value(key, value));
        union_of(self.count, sets)
    }

    /// `None` if no node has the key.
    pub(crate) fn topology(&self, key: &str) -> Option<&Topology> {
        let index = self.by_key.get(key)?;
        Some(index.topology.get_or_init(|| {
            let (members, mut domains): (Vec<_>, _) = (
                index.by_value.values().cloned().collect(),
                vec![None; self.count],
            );
            for (nodes, domain) in members.iter().zip(0..) {
                nodes.iter().for_each(|node| domains[node] = Some(domain));
            }
            Topology {
                domains: domains.into(),
                members,
            }
        }))
    }

    /// For each node, a number that stands for its value of the key.
    pub(crate) fn domains(&self, key: &str) -> Option<Arc<[Option<u32>]>> {
        Some(self.topology(key)?.domains.clone())
    }

    /// How many values the nodes have for the key.
    pub(crate) fn value_count(&self, key: &str) -> usize {
        self.by_key.get(key).map_or(0, |index| index.by_value.len())
    }

    /// [`Selector::matches`], for every node.
    pub(crate) fn selected_by(&self, selector: &Selector) -> NodeSet {
        let labels =
            (selector.match_labels.iter()).map(|(key, value)| self.with_values(key, [value]));
        let expressions = (selector.match_expressions.iter())
            .map(|e| self.matching(self.by_key.get(e.key.as_str()), e));
        (labels.chain(expressions)).fold(complement(NodeSet::with_capacity(self.count)), |a, b| {
            &a & &b
        })
    }

    /// [`Expression::matches`], for every node.
    fn matching(&self, index: Option<&KeyIndex<'_>>, expression: &Expression) -> NodeSet {
        let mut nodes = NodeSet::with_capacity(self.count);
        nodes.set_range(.., expression.matches(None));
        let Some(index) = index else { return nodes };
        let mut assign =
            |members: &SparseNodeSet, value: &str| match expression.matches(Some(value)) {
                true => members.add_to(&mut nodes),
                false => members.remove_from(&mut nodes),
            };
        match expression.operator.as_str() {
            // A value that is not named counts as no label does.
            "In" | "NotIn" => (expression.values.iter())
                .filter_map(|value| index.by_value.get_key_value(value.as_str()))
                .for_each(|(value, members)| assign(members, value)),
            "Exists" | "DoesNotExist" => assign(&index.nodes, ""),
            _ => (index.by_value.iter()).for_each(|(value, members)| assign(members, value)),
        }
        nodes
    }

    /// [`NodeTerm::matches`] of any of the terms, for every node.
    pub(crate) fn matching_any<'t>(
        &self,
        terms: impl IntoIterator<Item = &'t NodeTerm>,
    ) -> NodeSet {
        let mut nodes = NodeSet::with_capacity(self.count);
        for term in terms {
            let labels = (term.match_expressions.iter())
                .map(|e| self.matching(self.by_key.get(e.key.as_str()), e));
            let fields = (term.match_fields.iter())
                .map(|e| self.matching((e.key == "metadata.name").then_some(&self.names), e));
            if let Some(matching) = labels.chain(fields).reduce(|a, b| &a & &b) {
                nodes.union_with(&matching);
            }
        }
        nodes
    }

    /// [`Placement::accepts_labels`], for every node.
    pub(crate) fn accepted_by(&self, placement: &Placement) -> NodeSet {
        let mut nodes = match placement.affinity.required_terms() {
            Some(terms) => self.matching_any(terms),
            None => complement(NodeSet::with_capacity(self.count)),
        };
        for (key, value) in placement.node_selector.iter() {
            nodes.intersect_with(&self.with_values(key, [value]));
        }
        nodes
    }
}
