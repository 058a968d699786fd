//! The parts of a pod's spec that say which nodes it wants and which it can bear.

use serde::Deserialize;

use crate::{
    Str,
    de::or_default,
    labels::Labels,
    object::node::Node,
    selector::{Expression, Selector},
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

/// A `NodeSelectorTerm`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    /// Expressions on the node's labels.
    #[serde(deserialize_with = "or_default")]
    pub match_expressions: Vec<Expression>,
    /// Expressions on `metadata.name`, the only field that Kubernetes supports.
    #[serde(deserialize_with = "or_default")]
    pub match_fields: Vec<Expression>,
}

impl NodeTerm {
    /// `nodeSelectorTerm.match`. Unlike an empty label selector, an empty term matches nothing.
    pub fn matches(&self, node: &Node) -> bool {
        let field = |key: &str| (key == "metadata.name").then_some(node.name.as_str());
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && (self.match_expressions.iter()).all(|e| e.matches(node.labels.get(&e.key)))
            && self.match_fields.iter().all(|e| e.matches(field(&e.key)))
    }
}

/// A pod's `affinity`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(deserialize_with = "or_default")]
    node_affinity: NodeAffinity,
    /// Pods that must be near.
    #[serde(deserialize_with = "or_default")]
    pub pod_affinity: PodTerms,
    /// Pods that must not be near.
    #[serde(deserialize_with = "or_default")]
    pub pod_anti_affinity: PodTerms,
}

/// `podAffinity` or `podAntiAffinity`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct PodTerms {
    /// All of these apply.
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default")]
    pub required: Vec<PodTerm>,
    /// These only bear on a node's score.
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default")]
    pub preferred: Vec<WeightedPodTerm>,
}

/// A `WeightedPodAffinityTerm`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct WeightedPodTerm {
    /// From 1 to 100.
    pub weight: i32,
    /// The term.
    #[serde(rename = "podAffinityTerm")]
    pub term: PodTerm,
}

/// A `PodAffinityTerm`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    /// `None` matches no pod.
    pub label_selector: Option<Selector>,
    /// With `namespace_selector`, where to look. With neither, the pod's own namespace.
    #[serde(deserialize_with = "or_default")]
    pub namespaces: Vec<Str>,
    /// Adds to `namespaces`.
    pub namespace_selector: Option<Selector>,
    /// The node label whose values say what "near" means.
    pub topology_key: Str,
    /// Labels on which the other pod must agree with this one.
    #[serde(deserialize_with = "or_default")]
    pub match_label_keys: Vec<Str>,
    /// Labels on which it must differ.
    #[serde(deserialize_with = "or_default")]
    pub mismatch_label_keys: Vec<Str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct Preference {
    weight: i32,
    preference: NodeTerm,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeTerms>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "or_default")]
    preferred: Vec<Preference>,
}

/// A `NodeSelector`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerms {
    /// A node must match one of these.
    #[serde(deserialize_with = "or_default")]
    pub node_selector_terms: Vec<NodeTerm>,
}

impl Affinity {
    /// The terms of which the node must match one, if the pod has any such demand.
    pub fn required_terms(&self) -> Option<&[NodeTerm]> {
        Some(&self.node_affinity.required.as_ref()?.node_selector_terms)
    }

    /// The terms that draw the pod to a node without binding it, and their weights.
    pub fn preferred_terms(&self) -> impl Iterator<Item = (&NodeTerm, i32)> {
        (self.node_affinity.preferred.iter()).map(|term| (&term.preference, term.weight))
    }

    /// Drops the terms of which the node must match one.
    pub fn clear_required_terms(&mut self) {
        self.node_affinity.required = None;
    }

    /// Every term on other pods, binding or not.
    pub fn pod_terms(&self) -> impl Iterator<Item = &PodTerm> {
        [&self.pod_affinity, &self.pod_anti_affinity]
            .into_iter()
            .flat_map(|terms| {
                terms
                    .required
                    .iter()
                    .chain(terms.preferred.iter().map(|weighted| &weighted.term))
            })
    }

    /// The same, to be changed.
    pub fn pod_terms_mut(&mut self) -> impl Iterator<Item = &mut PodTerm> {
        [&mut self.pod_affinity, &mut self.pod_anti_affinity]
            .into_iter()
            .flat_map(|terms| {
                terms.required.iter_mut().chain(
                    terms
                        .preferred
                        .iter_mut()
                        .map(|weighted| &mut weighted.term),
                )
            })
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
        (self.node_name.is_empty() || self.node_name == node.name) && self.accepts_labels(node)
    }

    /// Whether `nodeSelector` and required node affinity accept the node.
    pub fn accepts_labels(&self, node: &Node) -> bool {
        (self.node_selector.iter()).all(|(key, value)| node.labels.get(key) == Some(value))
            && (self.affinity.required_terms())
                .is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
    }

    /// Whether the taint keeps a new pod off its node.
    pub fn is_blocked_by(&self, taint: &Taint) -> bool {
        taint.effect.blocks_scheduling() && self.toleration_of(taint).is_none()
    }

    /// The first toleration that matches the taint, which is the one that Kubernetes goes by.
    pub fn toleration_of(&self, taint: &Taint) -> Option<&Toleration> {
        self.tolerations
            .iter()
            .find(|toleration| toleration.tolerates(taint))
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
            self.add_toleration(Toleration::exists(
                format!("{KUBERNETES_PREFIX}{name}"),
                effect,
            ));
        }
    }

    /// `AddOrUpdateTolerationInPodSpec`: one that differs only in its seconds is replaced in place.
    pub fn add_toleration(&mut self, added: Toleration) {
        for own in &mut self.tolerations {
            if (&own.key, &own.operator, &own.value, &own.effect)
                == (&added.key, &added.operator, &added.value, &added.effect)
            {
                own.toleration_seconds = added.toleration_seconds;
            }
        }
        if !self.tolerations.contains(&added) {
            self.tolerations.push(added);
        }
    }
}
