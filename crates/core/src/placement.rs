//! The parts of a pod's spec that say which nodes it wants and which it can bear.

use serde::Deserialize;

use crate::{
    Str,
    labels::Labels,
    object::{Node, or_default},
    selector::NodeTerm,
    taint::{Effect, Taint},
    toleration::Toleration,
    well_known::KUBERNETES_PREFIX,
};

/// Where a pod may go, leaving aside what else runs there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    /// The only node that will do; empty for any.
    #[serde(deserialize_with = "or_default")]
    pub node_name: Str,
    /// Labels that the node must have.
    pub node_selector: Labels,
    /// Required and preferred nodes.
    #[serde(deserialize_with = "or_default")]
    pub affinity: Affinity,
    /// In the pod's own order, which decides how long it outlasts a NoExecute taint.
    #[serde(deserialize_with = "or_default")]
    pub tolerations: Vec<Toleration>,
    /// Whether the pod shares the node's network.
    #[serde(deserialize_with = "or_default")]
    pub host_network: bool,
}

/// A pod's `affinity`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(deserialize_with = "or_default")]
    node_affinity: NodeAffinity,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeTerms>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeTerms {
    #[serde(deserialize_with = "or_default")]
    node_selector_terms: Vec<NodeTerm>,
}

impl Affinity {
    /// The terms of which the node must match one, if the pod has any such demand.
    pub fn required_terms(&self) -> Option<&[NodeTerm]> {
        Some(&self.node_affinity.required.as_ref()?.node_selector_terms)
    }

    /// The node that the DaemonSet controller made this pod for (`GetTargetNodeName`).
    pub fn pinned_node(&self) -> Option<&Str> {
        let [term] = self.required_terms()? else {
            return None;
        };
        let pin = term.match_fields.iter().find(|e| e.operator == "In")?;
        match pin.values.as_slice() {
            [node] => Some(node),
            _ => None,
        }
    }
}

impl Placement {
    /// Whether `nodeName`, `nodeSelector` and required node affinity all accept the node.
    pub fn selects(&self, node: &Node) -> bool {
        (self.node_name.is_empty() || self.node_name == node.name)
            && (self.node_selector.iter()).all(|(key, value)| node.labels.get(key) == Some(value))
            && (self.affinity.required_terms())
                .is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
    }

    /// Whether the taint keeps a new pod off its node.
    pub fn is_blocked_by(&self, taint: &Taint) -> bool {
        taint.effect.blocks_scheduling() && !self.tolerations.iter().any(|t| t.tolerates(taint))
    }

    /// `AddOrUpdateDaemonPodTolerations`. Note what is missing: `not-ready:NoSchedule`.
    pub fn add_daemon_set_tolerations(&mut self) {
        let always = [
            ("not-ready", Effect::NoExecute),
            ("unreachable", Effect::NoExecute),
            ("disk-pressure", Effect::NoSchedule),
            ("memory-pressure", Effect::NoSchedule),
            ("pid-pressure", Effect::NoSchedule),
            ("unschedulable", Effect::NoSchedule),
        ];
        let network = (self.host_network).then_some(("network-unavailable", Effect::NoSchedule));
        for (name, effect) in always.into_iter().chain(network) {
            let added = Toleration::exists(format!("{KUBERNETES_PREFIX}{name}"), effect);
            for own in &mut self.tolerations {
                if (&own.key, &own.operator, &own.value, &own.effect)
                    == (&added.key, &added.operator, &added.value, &added.effect)
                {
                    own.toleration_seconds = None;
                }
            }
            if !self.tolerations.contains(&added) {
                self.tolerations.push(added);
            }
        }
    }
}
