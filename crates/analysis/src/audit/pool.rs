//! Which pool is to be audited.

use std::collections::BTreeSet;

use taintgate_model::{
    Snapshot, Str,
    dedicated::DedicatedPool,
    text::{joined, some_among},
};

/// How many names an error lists.
const MOST_LISTED: usize = 20;

/// A pool, as the user gives it.
#[derive(Debug)]
pub enum Request {
    /// One of the chart's, by name.
    Named(Str),
    /// Any other. It needs no name and no policies.
    Described(DedicatedPool),
}

/// There is nothing to audit.
#[derive(Debug, thiserror::Error)]
pub enum AuditError {
    /// The chart has no such pool.
    #[error("there is no dedicated pool {0:?}; {1}")]
    NoPool(Str, String),
    /// The pool has no node.
    #[error("no node or node pool has the labels {0}; {1}")]
    NoNodes(String, String),
}

impl Request {
    pub(super) fn resolve(self, snapshot: &Snapshot) -> Result<DedicatedPool, AuditError> {
        let known = &snapshot.dedicated_pools;
        let pool = match self {
            Self::Named(name) => match known.iter().find(|pool| pool.name == name) {
                Some(pool) => pool.clone(),
                None => return Err(AuditError::NoPool(name, known_pools(snapshot))),
            },
            Self::Described(pool) => {
                let nodes = |pool: &DedicatedPool| {
                    let hosts = snapshot.hosts.iter();
                    hosts
                        .map(|host| pool.node_selector.matches(&host.node.labels))
                        .collect::<Vec<_>>()
                };
                match known
                    .iter()
                    .find(|own| own.taint_key == pool.taint_key && nodes(own) == nodes(&pool))
                {
                    Some(same) => DedicatedPool {
                        name: same.name.clone(),
                        policies: same.policies,
                        ..pool
                    },
                    None => DedicatedPool {
                        name: pool.taint_key.clone(),
                        ..pool
                    },
                }
            }
        };
        match snapshot
            .hosts
            .iter()
            .any(|host| pool.node_selector.matches(&host.node.labels))
        {
            true => Ok(pool),
            false => Err(AuditError::NoNodes(
                pool.node_selector.to_string(),
                known_labels(snapshot, &pool),
            )),
        }
    }
}

fn known_pools(snapshot: &Snapshot) -> String {
    let names: Vec<_> = snapshot
        .dedicated_pools
        .iter()
        .map(|pool| &pool.name)
        .collect();
    let known = match names.is_empty() {
        true => "none of the chart's policies was found".into(),
        false => format!("the pools are {}", joined(names, ", ")),
    };
    let gaps = snapshot
        .gaps_in_policies()
        .into_iter()
        .map(|gap| format!(", and {gap}"));
    format!(
        "{known}{}. To audit a pool that the chart does not have, pass --taint-key, -l and --allow in place of a name",
        gaps.collect::<String>()
    )
}

/// The values that the selector's keys do have or, if no node has those keys, the keys that there are.
fn known_labels(snapshot: &Snapshot, pool: &DedicatedPool) -> String {
    let selector = &pool.node_selector;
    let is_asked = |key: &str| {
        selector.match_labels.get(key).is_some()
            || selector.match_expressions.iter().any(|own| own.key == key)
    };
    let labels = || {
        snapshot
            .hosts
            .iter()
            .flat_map(|host| host.node.labels.iter())
    };
    let listed = |lead: &str, names: BTreeSet<String>| match names.len() {
        ..=MOST_LISTED => format!("{lead} {}", joined(names, ", ")),
        count => format!("{lead} {}", some_among(names, count)),
    };
    let values: BTreeSet<_> = labels()
        .filter(|(key, _)| is_asked(key))
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    match values.is_empty() {
        _ if snapshot.hosts.is_empty() => {
            "there is no node at all, so add nodes or node pools with -f".into()
        }
        true => listed(
            "the nodes' labels have the keys",
            labels().map(|(key, _)| key.into()).collect(),
        ),
        false => listed("the nodes have", values),
    }
}
