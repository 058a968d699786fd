//! Definitions of nodes that do not exist yet.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor, value::SeqAccessDeserializer},
};

use crate::{
    Str, de::or_default, labels::Labels, object::metadata::ObjectMeta, selector::Expression,
    taint::Taint,
};

/// Nodes that are made alike, such as a Karpenter NodePool or an eksctl node group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    /// Its name.
    pub name: Str,
    /// The labels that every one of its nodes has.
    pub labels: Labels,
    /// Labels whose values the provisioner picks, within these bounds, to suit the pod.
    pub choices: Vec<Expression>,
    /// The taints that stay.
    pub taints: Vec<Taint>,
    /// The taints that something is expected to lift.
    pub startup_taints: Vec<Taint>,
    /// The object that declares it, if another may refer to that.
    pub declared_by: Option<PoolObject>,
    /// The other objects that describe the same nodes, as a MachineDeployment's bootstrap template does.
    pub parts: Vec<PoolObject>,
}

/// A Cluster API object that describes nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PoolObject {
    /// Its kind.
    pub kind: Str,
    /// Empty if it names none.
    pub namespace: Str,
    /// Its name.
    pub name: Str,
}

impl PoolObject {
    /// From the fields as they are written.
    pub fn new(kind: &str, namespace: Option<&str>, name: Option<&str>) -> Self {
        Self {
            kind: kind.into(),
            namespace: namespace.unwrap_or_default().into(),
            name: name.unwrap_or_default().into(),
        }
    }
}

impl Pool {
    /// Whether it has a taint of either sort.
    pub fn is_tainted(&self) -> bool {
        !(self.taints.is_empty() && self.startup_taints.is_empty())
    }

    /// Takes on what another description of the same nodes says.
    pub fn absorb(&mut self, other: &Self) {
        self.labels = other.labels.iter().chain(self.labels.iter()).collect();
        self.choices.extend_from_slice(&other.choices);
        for (own, others) in [
            (&mut self.taints, &other.taints),
            (&mut self.startup_taints, &other.startup_taints),
        ] {
            let known: HashSet<Taint> = own.iter().cloned().collect();
            own.extend(
                others
                    .iter()
                    .filter(|taint| !known.contains(taint))
                    .cloned(),
            );
        }
    }
}

/// Karpenter's `Gte` and `Lte`, which a pod may not use, as the `Gt` and `Lt` that mean the same.
fn with_strict_bound(choice: Expression) -> Expression {
    let bound = choice
        .values
        .first()
        .and_then(|own| own.parse::<i64>().ok());
    let (operator, bound) = match (choice.operator.as_str(), bound) {
        ("Gte", Some(bound)) => ("Gt", bound.saturating_sub(1)),
        ("Lte", Some(bound)) => ("Lt", bound.saturating_add(1)),
        _ => return choice,
    };
    Expression::new(&choice.key, operator, &[&bound.to_string()])
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NodePool {
    metadata: ObjectMeta,
    spec: NodePoolSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodePoolSpec {
    template: NodeTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeTemplate {
    #[serde(deserialize_with = "or_default")]
    metadata: ObjectMeta,
    spec: NodeTemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeTemplateSpec {
    taints: Option<Vec<Taint>>,
    startup_taints: Option<Vec<Taint>>,
    requirements: Option<Vec<Expression>>,
}

impl From<NodePool> for Pool {
    fn from(NodePool { metadata, spec }: NodePool) -> Self {
        let NodeTemplate {
            metadata: template,
            spec,
        } = spec.template;
        let own = [("karpenter.sh/nodepool", metadata.name.as_str())];
        Self {
            labels: template.labels.iter().chain(own).collect(),
            choices: spec
                .requirements
                .into_iter()
                .flatten()
                .map(with_strict_bound)
                .collect(),
            taints: spec.taints.unwrap_or_default(),
            startup_taints: spec.startup_taints.unwrap_or_default(),
            name: metadata.name,
            ..Self::default()
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClusterConfig {
    metadata: ObjectMeta,
    node_groups: Option<Vec<NodeGroup>>,
    managed_node_groups: Option<Vec<NodeGroup>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeGroup {
    name: Str,
    #[serde(default)]
    labels: Labels,
    #[serde(default, deserialize_with = "list_or_map")]
    taints: Vec<Taint>,
    instance_type: Option<Str>,
    ami_family: Option<Str>,
    spot: Option<bool>,
}

impl ClusterConfig {
    pub(super) fn into_pools(self) -> Vec<Pool> {
        let own = self
            .node_groups
            .into_iter()
            .flatten()
            .map(|group| (group, false));
        let managed = self
            .managed_node_groups
            .into_iter()
            .flatten()
            .map(|group| (group, true));
        let pool = |(group, managed): (NodeGroup, bool)| {
            let windows = group
                .ami_family
                .is_some_and(|family| family.starts_with("Windows"));
            let size = group
                .instance_type
                .as_deref()
                .filter(|size| *size != "mixed");
            let implied = [
                (
                    "alpha.eksctl.io/cluster-name",
                    Some(self.metadata.name.as_str()),
                ),
                ("alpha.eksctl.io/nodegroup-name", Some(&group.name)),
                (
                    "eks.amazonaws.com/nodegroup",
                    managed.then_some(&group.name),
                ),
                (
                    "kubernetes.io/os",
                    Some(if windows { "windows" } else { "linux" }),
                ),
                ("node.kubernetes.io/instance-type", size),
                (
                    "eks.amazonaws.com/capacityType",
                    managed.then_some(if group.spot == Some(true) {
                        "SPOT"
                    } else {
                        "ON_DEMAND"
                    }),
                ),
            ];
            let implied = implied
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)));
            Pool {
                labels: implied.chain(group.labels.iter()).collect(),
                name: group.name,
                taints: group.taints,
                ..Pool::default()
            }
        };
        own.chain(managed).map(pool).collect()
    }
}

/// eksctl also takes a map from each key to `value:Effect`, `:Effect` or `Effect`.
fn list_or_map<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Taint>, D::Error> {
    struct Taints;
    impl<'de> Visitor<'de> for Taints {
        type Value = Vec<Taint>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of taints, or a map from key to value:Effect")
        }
        fn visit_unit<E: de::Error>(self) -> Result<Vec<Taint>, E> {
            Ok(Vec::new())
        }
        fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<Taint>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(list))
        }
        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<Taint>, A::Error> {
            let mut taints = Vec::new();
            while let Some((key, rest)) = map.next_entry::<Str, Str>()? {
                let (value, effect) = rest.split_once(':').unwrap_or(("", &rest));
                taints.push(Taint::new(key, value, Str::from(effect).into()));
            }
            Ok(taints)
        }
    }
    deserializer.deserialize_any(Taints)
}
