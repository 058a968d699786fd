//! Somewhere that a pod might run: a node, or a pool's future node.

use smol_str::format_smolstr;

use crate::object::{node::Node, pool::Pool};

/// A node, or a pool standing for its future nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// For a pool, a node named `pool/NAME` with its labels and all of its taints.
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
