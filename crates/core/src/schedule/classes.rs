//! Sorts hosts into classes that no pod in question can tell apart by label, name or taint.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{placement::Placement, snapshot::Host};

/// Hosts that are alike, by their indices.
#[derive(Clone, Debug, Default)]
pub struct Classes {
    /// Each class's hosts, in order.
    pub members: Vec<Vec<usize>>,
    /// Each host's class.
    pub(super) of_host: Vec<u32>,
    /// The labels that some pod selects on.
    pub keys: Vec<String>,
}

/// The values of one label that some pod names; `None` if all matter, as they do to `Gt`.
type Named<'a> = Option<BTreeSet<&'a str>>;

impl Classes {
    pub(super) fn new<'a>(hosts: &[Host], placements: impl Iterator<Item = &'a Placement>) -> Self {
        let (mut labels, mut names) = (BTreeMap::<&str, Named<'_>>::new(), BTreeSet::new());
        for placement in placements {
            let mut name = |key, values: &mut dyn Iterator<Item = &'a str>, numeric: bool| {
                let named = labels.entry(key).or_insert_with(|| Some(BTreeSet::new()));
                named.take_if(|_| numeric);
                named
                    .iter_mut()
                    .for_each(|named| named.extend(&mut *values));
            };
            for (key, value) in placement.node_selector.iter() {
                name(key, &mut [value].into_iter(), false);
            }
            for term in placement.affinity.required_terms().unwrap_or_default() {
                for e in &term.match_expressions {
                    name(
                        &e.key,
                        &mut e.values.iter().map(|v| v.as_str()),
                        e.operator == "Gt" || e.operator == "Lt",
                    );
                }
                names.extend(term.match_fields.iter().flat_map(|field| &field.values));
            }
            names.insert(&placement.node_name);
        }

        let mut classes = Self {
            keys: labels.keys().map(|key| (*key).to_owned()).collect(),
            ..Self::default()
        };
        let mut known = HashMap::new();
        for (index, Host { node, pool }) in hosts.iter().enumerate() {
            let seen = node.labels.iter().filter_map(|(key, value)| {
                let matters = labels
                    .get(key)?
                    .as_ref()
                    .is_none_or(|named| named.contains(value));
                Some((key, matters.then_some(value)))
            });
            let taints = node
                .taints
                .iter()
                .map(|taint| (&taint.key, &taint.value, &taint.effect));
            let name = (pool.is_some() || names.contains(&node.name)).then_some(&node.name);
            let signature = (
                name,
                node.unschedulable,
                taints.collect::<Vec<_>>(),
                seen.collect::<Vec<_>>(),
            );
            let class = *known.entry(signature).or_insert_with(|| {
                classes.members.push(Vec::new());
                classes.members.len() - 1
            });
            classes.members[class].push(index);
            classes.of_host.push(class as u32);
        }
        classes
    }
}
