//! Sorts hosts into a few groups of like ones, for a report that cannot show each.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use taintgate_model::{
    Host, Str,
    object::{Placement, Workload},
    selector::Expression,
    taint::Taint,
};
use taintgate_scheduler::{ClusterState, NodeSet};

/// Hosts that are shown together.
#[derive(Clone, Debug)]
pub struct NodeGroup {
    /// The hosts. There is at least one.
    pub nodes: NodeSet,
    /// Whether all are cordoned.
    pub cordoned: bool,
    /// The taints that all have. One whose value differs among them has the value `*`.
    pub taints: Vec<Taint>,
    /// Whether they have no other taints, and no value differs.
    pub same_taints: bool,
    /// The labels that all have, of those that some workload selects on.
    pub labels: Vec<(String, String)>,
}

/// The values of each key that some workload names. `None` stands for all, as `Gt` needs.
type Named<'a> = HashMap<&'a str, HashSet<Option<&'a str>>>;

/// What the workloads can tell hosts apart by.
#[derive(Default)]
struct Distinctions<'a> {
    labels: Named<'a>,
    taints: Named<'a>,
    names: HashSet<&'a Str>,
}

impl<'a> Distinctions<'a> {
    fn add(&mut self, placement: &'a Placement) {
        for (key, value) in placement.node_selector.iter() {
            self.labels.entry(key).or_default().insert(Some(value));
        }
        for term in placement.affinity.required_terms().unwrap_or_default() {
            for Expression {
                key,
                operator,
                values,
            } in &term.match_expressions
            {
                let named = values
                    .iter()
                    .map(|value| (operator != "Gt" && operator != "Lt").then_some(value.as_str()));
                self.labels.entry(key).or_default().extend(named);
            }
            self.names
                .extend(term.match_fields.iter().flat_map(|field| &field.values));
        }
        for toleration in &placement.tolerations {
            let value = (!toleration.is_comparison()).then_some(toleration.value.as_str());
            self.taints
                .entry(&toleration.key)
                .or_default()
                .insert(value);
        }
        self.names.insert(&placement.node_name);
    }

    /// The hosts that no workload tells apart; or, unless `exact`, those that have the same keys.
    fn divide(&self, state: &'a ClusterState<'_>, exact: bool) -> Vec<Vec<usize>> {
        let telling = |named: &Named<'a>, key: &str, value: &'a str| {
            let matters = named
                .get(key)
                .is_some_and(|named| named.contains(&None) || named.contains(&Some(value)));
            (exact && matters).then_some(value)
        };
        let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
        for index in 0..state.host_count() {
            let Host { node, pool } = state.host(index);
            let labels = (node
                .labels
                .iter()
                .filter(|(key, _)| self.labels.contains_key(key)))
            .map(|(key, value)| (key, telling(&self.labels, key, value)));
            let taints = (node.taints.iter())
                .map(|t| (&t.key, &t.effect, telling(&self.taints, &t.key, &t.value)));
            let name = (exact && (pool.is_some() || self.names.contains(&node.name)))
                .then_some(&node.name);
            let signature = (
                name,
                node.unschedulable,
                taints.collect::<Vec<_>>(),
                labels.collect::<Vec<_>>(),
            );
            groups.entry(signature).or_default().push(index);
        }
        groups.into_values().collect()
    }

    fn describe(&self, state: &ClusterState<'_>, members: Vec<usize>) -> NodeGroup {
        let first = &state.host(members[0]).node;
        let nodes = || members.iter().map(|index| &state.host(*index).node);
        let shared = |(place, taint): (usize, &Taint)| {
            let all = |test: fn(&Taint, &Taint) -> bool| {
                nodes().all(|node| node.taints.get(place).is_some_and(|own| test(own, taint)))
            };
            let value = if all(|a, b| a.value == b.value) {
                &taint.value
            } else {
                "*"
            };
            all(Taint::same_slot)
                .then(|| Taint::new(taint.key.clone(), value, taint.effect.clone()))
        };
        let taints: Vec<Taint> = first.taints.iter().enumerate().filter_map(shared).collect();
        let labels = first.labels.iter().filter(|(key, value)| {
            self.labels.contains_key(key) && nodes().all(|node| node.labels.get(key) == Some(value))
        });
        let mut set = state.no_nodes();
        set.extend(members.iter().copied());
        NodeGroup {
            nodes: set,
            cordoned: nodes().all(|node| node.unschedulable),
            same_taints: nodes().all(|node| {
                node.taints
                    .iter()
                    .map(Taint::timeless)
                    .eq(taints.iter().cloned())
            }),
            labels: labels
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            taints,
        }
    }
}

/// At most `most` groups, in the order of their first hosts. If those that no workload tells apart
/// are too many, hosts that differ only in values go together; and then the smallest groups do.
pub fn node_groups<'a>(
    state: &'a ClusterState<'_>,
    workloads: impl Iterator<Item = &'a Workload>,
    most: usize,
) -> Vec<NodeGroup> {
    let mut distinctions = Distinctions::default();
    workloads.for_each(|workload| distinctions.add(workload.placement()));
    let mut groups = distinctions.divide(state, true);
    if groups.len() > most {
        groups = distinctions.divide(state, false);
    }
    if groups.len() > most.max(1) {
        groups.sort_by_key(|members| (Reverse(members.len()), members[0]));
        let mut rest = groups.split_off(most.saturating_sub(1)).concat();
        rest.sort_unstable();
        groups.push(rest);
    }
    groups.sort_unstable();
    (groups
        .into_iter()
        .map(|members| distinctions.describe(state, members)))
    .collect()
}
