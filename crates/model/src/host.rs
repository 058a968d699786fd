//! Somewhere that a pod might run: a node, or a pool's future node.

use std::collections::{HashMap, HashSet};

use smol_str::format_smolstr;

use crate::{
    Str,
    object::{
        node::Node,
        pool::{Pool, PoolObject},
    },
    well_known::is_lifted_by_the_provisioner,
};

/// A node, or a pool standing for its future nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// For a pool, a node named `pool/NAME` with its labels and its taints, less those that its provisioner lifts.
    pub node: Node,
    /// The pool, if this is one.
    pub pool: Option<Box<Pool>>,
}

impl Host {
    pub(crate) fn of_pool(pool: Pool) -> Self {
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
                .filter(|taint| !is_lifted_by_the_provisioner(&taint.key))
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
}

/// Makes one pool of each that is described in several objects. It has the name of the one that
/// refers to the others.
pub(crate) fn join_pool_parts(hosts: &mut Vec<Host>, default_namespace: &Str) {
    let qualified = |object: &PoolObject| match object.namespace.is_empty() {
        true => PoolObject {
            namespace: default_namespace.clone(),
            ..object.clone()
        },
        false => object.clone(),
    };
    let is_whole = |host: &mut Host| {
        host.pool
            .as_ref()
            .is_some_and(|pool| !pool.parts.is_empty())
    };
    let wholes: Vec<_> = hosts
        .extract_if(.., is_whole)
        .filter_map(|host| host.pool)
        .collect();
    let object_of = |host: &Host| host.pool.as_ref()?.declared_by.as_ref().map(qualified);
    let parts: HashMap<_, _> = (hosts.iter())
        .filter_map(|host| Some((object_of(host)?, host.pool.as_deref()?)))
        .collect();
    let (mut joined, mut used) = (Vec::new(), HashSet::new());
    for mut pool in wholes {
        // With neither taints nor a part, all that matters about it is in some other file.
        let mut is_described = pool.is_tainted();
        for object in pool.parts.iter().map(qualified).collect::<Vec<_>>() {
            if let Some(part) = parts.get(&object) {
                pool.absorb(part);
                used.insert(object);
                is_described = true;
            }
        }
        joined.extend(is_described.then(|| Host::of_pool(*pool)));
    }
    hosts.retain(|host| object_of(host).is_none_or(|object| !used.contains(&object)));
    hosts.extend(joined);
}
