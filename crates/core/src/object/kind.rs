//! The kinds that a snapshot is made of, and how each is decoded.

use serde::{Deserialize, Deserializer, de::Error};

use super::{
    Budget, CsiNode, Lease, Namespace, Node, Pod, Pool, RuntimeClass, Workload, pool, workload,
};
use crate::{
    Str,
    gate::StoredGate,
    taint::{Effect, Taint},
};

/// A kind that taintgate reads. Each is named as in Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Kind {
    Node,
    Pod,
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    ReplicationController,
    PodTemplate,
    TaintGate,
    CsiNode,
    RuntimeClass,
    Namespace,
    LimitRange,
    PodDisruptionBudget,
    Lease,
    NodePool,
    ClusterConfig,
}

/// Each kind's name, `apiVersion`, resource and short name, in the order of the enum.
const KINDS: [(Kind, &str, &str, &str, &str); 19] = [
    (Kind::Node, "Node", "v1", "nodes", "no"),
    (Kind::Pod, "Pod", "v1", "pods", "po"),
    (
        Kind::Deployment,
        "Deployment",
        "apps/v1",
        "deployments",
        "deploy",
    ),
    (
        Kind::ReplicaSet,
        "ReplicaSet",
        "apps/v1",
        "replicasets",
        "rs",
    ),
    (
        Kind::StatefulSet,
        "StatefulSet",
        "apps/v1",
        "statefulsets",
        "sts",
    ),
    (Kind::DaemonSet, "DaemonSet", "apps/v1", "daemonsets", "ds"),
    (Kind::Job, "Job", "batch/v1", "jobs", "job"),
    (Kind::CronJob, "CronJob", "batch/v1", "cronjobs", "cj"),
    (
        Kind::ReplicationController,
        "ReplicationController",
        "v1",
        "replicationcontrollers",
        "rc",
    ),
    (
        Kind::PodTemplate,
        "PodTemplate",
        "v1",
        "podtemplates",
        "podtemplate",
    ),
    (
        Kind::TaintGate,
        "TaintGate",
        "taintgate.dev/v1alpha1",
        "taintgates",
        "tg",
    ),
    (
        Kind::CsiNode,
        "CSINode",
        "storage.k8s.io/v1",
        "csinodes",
        "csinode",
    ),
    (
        Kind::RuntimeClass,
        "RuntimeClass",
        "node.k8s.io/v1",
        "runtimeclasses",
        "runtimeclass",
    ),
    (Kind::Namespace, "Namespace", "v1", "namespaces", "ns"),
    (
        Kind::LimitRange,
        "LimitRange",
        "v1",
        "limitranges",
        "limits",
    ),
    (
        Kind::PodDisruptionBudget,
        "PodDisruptionBudget",
        "policy/v1",
        "poddisruptionbudgets",
        "pdb",
    ),
    (
        Kind::Lease,
        "Lease",
        "coordination.k8s.io/v1",
        "leases",
        "lease",
    ),
    (
        Kind::NodePool,
        "NodePool",
        "karpenter.sh/v1",
        "nodepools",
        "pool",
    ),
    (
        Kind::ClusterConfig,
        "ClusterConfig",
        "eksctl.io/v1alpha5",
        "clusterconfigs",
        "clusterconfig",
    ),
];

/// One decoded object.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each holds what it is named for")]
pub enum Object {
    Node(Node),
    Pod(Pod),
    Workload(Box<Workload>),
    Gate(Box<StoredGate>),
    CsiNode(CsiNode),
    RuntimeClass(RuntimeClass),
    Namespace(Namespace),
    /// Only its namespace is kept.
    LimitRange(Str),
    Budget(Budget),
    Lease(Lease),
    Pools(Vec<Pool>),
}

/// The API group of an `apiVersion`.
pub fn group(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

impl Kind {
    /// The kinds that make pods.
    pub const WORKLOADS: [Self; 8] = [
        Self::Deployment,
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::CronJob,
        Self::ReplicationController,
        Self::PodTemplate,
    ];

    /// The kind of a manifest. The group must match too, since names such as `Job` are reused.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        let found = KINDS
            .iter()
            .find(|row| row.1 == kind && group(row.2) == group(api_version));
        found.map(|row| row.0)
    }

    /// The kind that kubectl would take this word for: `po`, `Pod`, `deployments.apps`.
    pub fn from_word(word: &str) -> Option<Self> {
        let word = word.to_lowercase();
        let (name, rest) = word.split_once('.').unwrap_or((&word, ""));
        // Ours is the only short name that is also a noun, and so has a plural.
        let name = if name == "pools" { "pool" } else { name };
        let found = KINDS.iter().find(|(_, kind, version, resource, short)| {
            (kind.eq_ignore_ascii_case(name) || [*resource, *short].contains(&name))
                && (rest.is_empty() || rest.trim_start_matches("v1.") == group(version))
        });
        found.map(|row| row.0)
    }

    /// As a manifest's `kind`.
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    /// The `apiVersion` under which a cluster serves it.
    pub fn api_version(self) -> &'static str {
        KINDS[self as usize].2
    }

    /// As a URL and RBAC name it.
    pub fn resource(self) -> &'static str {
        KINDS[self as usize].3
    }

    /// Decodes an object of this kind.
    pub fn decode<'de, D: Deserializer<'de>>(self, source: D) -> Result<Object, D::Error> {
        let object = match self {
            Self::Node => Object::Node(Node::deserialize(source)?),
            Self::Pod => Object::Pod(Pod::deserialize(source)?),
            Self::TaintGate => Object::Gate(Box::deserialize(source)?),
            Self::CsiNode => Object::CsiNode(CsiNode::deserialize(source)?),
            Self::RuntimeClass => Object::RuntimeClass(RuntimeClass::deserialize(source)?),
            Self::Namespace => Object::Namespace(Namespace::deserialize(source)?),
            Self::LimitRange => {
                Object::LimitRange(Namespace::deserialize(source)?.metadata.namespace)
            }
            Self::PodDisruptionBudget => Object::Budget(Budget::deserialize(source)?),
            Self::Lease => Object::Lease(Lease::deserialize(source)?),
            Self::NodePool => Object::Pools(vec![pool::NodePool::deserialize(source)?.into()]),
            Self::ClusterConfig => {
                Object::Pools(pool::ClusterConfig::deserialize(source)?.into_pools())
            }
            _ => {
                let workload = workload::Wire::deserialize(source)?.into_workload(self);
                let lacking =
                    || D::Error::custom(format_args!("the {} has no pod template", self.name()));
                Object::Workload(Box::new(workload.ok_or_else(lacking)?))
            }
        };
        Ok(object)
    }
}

impl Object {
    /// What no API server would have stored, and would give a wrong answer if passed over.
    pub fn flaw(&self) -> Option<String> {
        let unknown_effect = |taints: &[Taint]| {
            let taint = taints
                .iter()
                .find(|taint| matches!(taint.effect, Effect::Other(_)))?;
            Some(format!(
                "the taint {taint} must have the effect NoSchedule, PreferNoSchedule or NoExecute"
            ))
        };
        let unnamed = |name: &Str| name.is_empty().then(|| "metadata.name is missing".into());
        match self {
            Self::Node(node) => unnamed(&node.name).or_else(|| unknown_effect(&node.taints)),
            Self::Pod(pod) => unnamed(&pod.state.name),
            Self::Workload(workload) => unnamed(&workload.name),
            Self::Gate(stored) => unnamed(&stored.gate.name),
            Self::Pools(pools) => pools.iter().find_map(|pool| {
                let effects = || {
                    unknown_effect(&pool.taints).or_else(|| unknown_effect(&pool.startup_taints))
                };
                unnamed(&pool.name).or_else(effects)
            }),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_found_by_group_and_by_kubectls_words() {
        for (kind, ..) in KINDS {
            assert_eq!(Kind::of(kind.api_version(), kind.name()), Some(kind));
        }
        assert_eq!(Kind::of("batch.volcano.sh/v1alpha1", "Job"), None);
        for word in [
            "deploy",
            "Deployment",
            "deployments.apps",
            "deployments.v1.apps",
        ] {
            assert_eq!(Kind::from_word(word), Some(Kind::Deployment));
        }
        assert_eq!(Kind::from_word("jobs.batch.volcano.sh"), None);
    }
}
