//! The nodes by their taints, so that a pod costs what it tolerates and not what there is.
//!
//! Thousands of nodes may each have a taint of their own, as the autoscaler's are. So the index
//! never goes through the taints: it starts from all tainted nodes, and takes the tolerated ones
//! away. That is sound only where a node has one taint, hence a layer for each place in its list.

use std::collections::BTreeMap;

use taintgate_model::{
    Host, Str,
    taint::{Effect, Taint},
    toleration::Toleration,
};

use crate::node_set::{NodeSet, SparseNodeSet, union_of};

/// Some nodes, and the same nodes divided by something about their taint.
#[derive(Clone, Debug, Default, PartialEq)]
struct Divided<Part> {
    nodes: SparseNodeSet,
    parts: BTreeMap<Str, Part>,
}

/// By key, then by value.
type Layer = Divided<Divided<SparseNodeSet>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TaintIndex {
    count: usize,
    /// By the place in the node's list, and the effect.
    layers: BTreeMap<(usize, Effect), Layer>,
}

impl TaintIndex {
    pub(super) fn new(hosts: &[Host]) -> Self {
        let mut index = Self {
            count: hosts.len(),
            layers: BTreeMap::new(),
        };
        for (node, host) in hosts.iter().enumerate() {
            index.set(node, &host.node.taints, true);
        }
        index
    }

    /// Adds or removes all of one node's taints.
    pub(super) fn set(&mut self, node: usize, taints: &[Taint], present: bool) {
        for (place, taint) in taints.iter().enumerate() {
            let slot = (place, taint.effect.clone());
            let layer = self.layers.entry(slot.clone()).or_default();
            let of_key = layer.parts.entry(taint.key.clone()).or_default();
            let of_value = of_key.parts.entry(taint.value.clone()).or_default();
            for nodes in [&mut layer.nodes, &mut of_key.nodes, &mut *of_value] {
                nodes.set(node, present);
            }
            if of_value.is_empty() {
                of_key.parts.remove(&taint.value);
            }
            if of_key.nodes.is_empty() {
                layer.parts.remove(&taint.key);
            }
            if layer.nodes.is_empty() {
                self.layers.remove(&slot);
            }
        }
    }

    fn layers<'s>(
        &'s self,
        effects: &'s [Effect],
    ) -> impl Iterator<Item = (&'s (usize, Effect), &'s Layer)> {
        (self.layers.iter()).filter(|((_, effect), _)| effects.contains(effect))
    }

    /// Each place in a node's list, with the nodes whose taint there has one of the effects and is
    /// not tolerated.
    pub(crate) fn untolerated<'s>(
        &'s self,
        tolerations: &'s [Toleration],
        effects: &'s [Effect],
    ) -> impl Iterator<Item = (usize, NodeSet)> {
        self.layers(effects).map(|((place, effect), layer)| {
            let nodes = union_of(self.count, [&layer.nodes]);
            (*place, without_tolerated(nodes, layer, effect, tolerations))
        })
    }

    /// The nodes that have an untolerated taint with one of the effects.
    pub(crate) fn any_untolerated(
        &self,
        tolerations: &[Toleration],
        effects: &[Effect],
    ) -> NodeSet {
        let mut all = NodeSet::with_capacity(self.count);
        (self.untolerated(tolerations, effects)).for_each(|(_, nodes)| all.union_with(&nodes));
        all
    }

    /// The same, counting only the keys that pass the test.
    pub(crate) fn untolerated_keys(
        &self,
        tolerations: &[Toleration],
        effects: &[Effect],
        counts: impl Fn(&Str) -> bool,
    ) -> NodeSet {
        let mut all = NodeSet::with_capacity(self.count);
        for ((_, effect), layer) in self.layers(effects) {
            let keys = layer.parts.iter().filter(|(key, _)| counts(key));
            let nodes = union_of(self.count, keys.map(|(_, of_key)| &of_key.nodes));
            all.union_with(&without_tolerated(nodes, layer, effect, tolerations));
        }
        all
    }

    /// The nodes that have a taint with one of the effects that the toleration matches.
    pub(super) fn matched_by(&self, toleration: &Toleration, effects: &[Effect]) -> NodeSet {
        let sets = (self.layers(effects))
            .flat_map(|((_, effect), layer)| matched(layer, effect, toleration));
        union_of(self.count, sets)
    }
}

fn without_tolerated(
    mut nodes: NodeSet,
    layer: &Layer,
    effect: &Effect,
    tolerations: &[Toleration],
) -> NodeSet {
    let tolerated = tolerations
        .iter()
        .flat_map(|own| matched(layer, effect, own));
    tolerated.for_each(|set| set.remove_from(&mut nodes));
    nodes
}

/// [`Toleration::tolerates`], for every node of a layer.
fn matched<'l>(
    layer: &'l Layer,
    effect: &Effect,
    toleration: &Toleration,
) -> Vec<&'l SparseNodeSet> {
    let of_key = |(key, of_key): (&Str, &'l Divided<SparseNodeSet>)| match toleration
        .operator
        .as_str()
    {
        "Exists" => vec![&of_key.nodes],
        "Equal" | "" => of_key.parts.get(&toleration.value).into_iter().collect(),
        _ => (of_key.parts.iter())
            .filter(|(value, _)| {
                toleration.tolerates(&Taint::new(key.clone(), Str::clone(value), effect.clone()))
            })
            .map(|(_, nodes)| nodes)
            .collect(),
    };
    match (toleration.key.as_str(), toleration.operator.as_str()) {
        _ if !toleration.effect.is_empty() && toleration.effect != effect.as_str() => Vec::new(),
        ("", "Exists") => vec![&layer.nodes],
        ("", _) => layer.parts.iter().flat_map(of_key).collect(),
        (key, _) => layer
            .parts
            .get_key_value(key)
            .map(of_key)
            .unwrap_or_default(),
    }
}
