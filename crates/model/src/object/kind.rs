//! The kinds that a snapshot is made of.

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
    /// A custom resource from which an operator makes pods. It is read only from files.
    Operator(&'static CustomKind),
    TaintGate,
    CsiNode,
    RuntimeClass,
    Namespace,
    LimitRange,
    PodDisruptionBudget,
    Lease,
    NodePool,
    ClusterConfig,
    DumpInfo,
    PersistentVolumeClaim,
    PersistentVolume,
    StorageClass,
    CsiDriver,
    CsiStorageCapacity,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
    DeviceClass,
    DeviceTaintRule,
    Service,
    EndpointSlice,
    ResourceQuota,
    PriorityClass,
    Event,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
    MutatingAdmissionPolicy,
    MutatingAdmissionPolicyBinding,
}

/// The names of a custom resource.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CustomKind {
    /// Its API group.
    pub group: &'static str,
    /// As a manifest's `kind`.
    pub name: &'static str,
    /// Its plural.
    pub resource: &'static str,
    /// Its short name; empty for none.
    pub short: &'static str,
}

impl CustomKind {
    /// Whether kubectl would take this word for it: `ro`, `Rollout`, `rollouts.argoproj.io`.
    pub fn is_called(&self, word: &str) -> bool {
        let (name, group) = word.split_once('.').unwrap_or((word, self.group));
        let mut names = [self.name, self.resource, self.short].into_iter();
        !name.is_empty() && group == self.group && names.any(|own| own.eq_ignore_ascii_case(name))
    }
}

/// Each built-in kind's name, `apiVersion`, resource and short name, and whether it is namespaced.
#[rustfmt::skip]
const KINDS: &[(Kind, &str, &str, &str, &str, bool)] = &[
    (Kind::Node, "Node", "v1", "nodes", "no", false),
    (Kind::Pod, "Pod", "v1", "pods", "po", true),
    (Kind::Deployment, "Deployment", "apps/v1", "deployments", "deploy", true),
    (Kind::ReplicaSet, "ReplicaSet", "apps/v1", "replicasets", "rs", true),
    (Kind::StatefulSet, "StatefulSet", "apps/v1", "statefulsets", "sts", true),
    (Kind::DaemonSet, "DaemonSet", "apps/v1", "daemonsets", "ds", true),
    (Kind::Job, "Job", "batch/v1", "jobs", "job", true),
    (Kind::CronJob, "CronJob", "batch/v1", "cronjobs", "cj", true),
    (Kind::ReplicationController, "ReplicationController", "v1", "replicationcontrollers", "rc", true),
    (Kind::PodTemplate, "PodTemplate", "v1", "podtemplates", "podtemplate", true),
    (Kind::TaintGate, "TaintGate", "taintgate.dev/v1alpha1", "taintgates", "tg", false),
    (Kind::CsiNode, "CSINode", "storage.k8s.io/v1", "csinodes", "csinode", false),
    (Kind::RuntimeClass, "RuntimeClass", "node.k8s.io/v1", "runtimeclasses", "runtimeclass", false),
    (Kind::Namespace, "Namespace", "v1", "namespaces", "ns", false),
    (Kind::LimitRange, "LimitRange", "v1", "limitranges", "limits", true),
    (Kind::PodDisruptionBudget, "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", "pdb", true),
    (Kind::Lease, "Lease", "coordination.k8s.io/v1", "leases", "lease", true),
    (Kind::NodePool, "NodePool", "karpenter.sh/v1", "nodepools", "pool", false),
    (Kind::ClusterConfig, "ClusterConfig", "eksctl.io/v1alpha5", "clusterconfigs", "clusterconfig", false),
    (Kind::DumpInfo, "DumpInfo", "taintgate.dev/v1alpha1", "dumpinfos", "dumpinfo", false),
    (Kind::PersistentVolumeClaim, "PersistentVolumeClaim", "v1", "persistentvolumeclaims", "pvc", true),
    (Kind::PersistentVolume, "PersistentVolume", "v1", "persistentvolumes", "pv", false),
    (Kind::StorageClass, "StorageClass", "storage.k8s.io/v1", "storageclasses", "sc", false),
    (Kind::CsiDriver, "CSIDriver", "storage.k8s.io/v1", "csidrivers", "csidriver", false),
    (Kind::CsiStorageCapacity, "CSIStorageCapacity", "storage.k8s.io/v1", "csistoragecapacities", "csistoragecapacity", true),
    (Kind::ResourceClaim, "ResourceClaim", "resource.k8s.io/v1", "resourceclaims", "resourceclaim", true),
    (Kind::ResourceClaimTemplate, "ResourceClaimTemplate", "resource.k8s.io/v1", "resourceclaimtemplates", "resourceclaimtemplate", true),
    (Kind::ResourceSlice, "ResourceSlice", "resource.k8s.io/v1", "resourceslices", "resourceslice", false),
    (Kind::DeviceClass, "DeviceClass", "resource.k8s.io/v1", "deviceclasses", "deviceclass", false),
    (Kind::DeviceTaintRule, "DeviceTaintRule", "resource.k8s.io/v1alpha3", "devicetaintrules", "devicetaintrule", false),
    (Kind::Service, "Service", "v1", "services", "svc", true),
    (Kind::EndpointSlice, "EndpointSlice", "discovery.k8s.io/v1", "endpointslices", "endpointslice", true),
    (Kind::ResourceQuota, "ResourceQuota", "v1", "resourcequotas", "quota", true),
    (Kind::PriorityClass, "PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", "pc", false),
    (Kind::Event, "Event", "v1", "events", "ev", true),
    (Kind::ValidatingAdmissionPolicy, "ValidatingAdmissionPolicy", "admissionregistration.k8s.io/v1", "validatingadmissionpolicies", "validatingadmissionpolicy", false),
    (Kind::ValidatingAdmissionPolicyBinding, "ValidatingAdmissionPolicyBinding", "admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings", "validatingadmissionpolicybinding", false),
    (Kind::MutatingAdmissionPolicy, "MutatingAdmissionPolicy", "admissionregistration.k8s.io/v1", "mutatingadmissionpolicies", "mutatingadmissionpolicy", false),
    (Kind::MutatingAdmissionPolicyBinding, "MutatingAdmissionPolicyBinding", "admissionregistration.k8s.io/v1", "mutatingadmissionpolicybindings", "mutatingadmissionpolicybinding", false),
];

/// The API group of an `apiVersion`.
pub fn group(api_version: &str) -> &str {
    // An empty slice of the text is quicker to compare than "", whose address is not mapped.
    &api_version[..api_version.rfind('/').unwrap_or(0)]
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

    /// The kinds of dynamic resource allocation.
    pub const DEVICES: [Self; 5] = [
        Self::ResourceClaim,
        Self::ResourceClaimTemplate,
        Self::ResourceSlice,
        Self::DeviceClass,
        Self::DeviceTaintRule,
    ];

    /// The kinds that the chart's dedicated pools are made of.
    pub const POLICIES: [Self; 4] = [
        Self::ValidatingAdmissionPolicy,
        Self::ValidatingAdmissionPolicyBinding,
        Self::MutatingAdmissionPolicy,
        Self::MutatingAdmissionPolicyBinding,
    ];

    /// Its name, `apiVersion` and resource, and whether it is namespaced.
    fn row(self) -> (&'static str, &'static str, &'static str, bool) {
        match self {
            Self::Operator(own) => (own.name, own.group, own.resource, true),
            _ => (KINDS.iter().find(|row| row.0 == self))
                .map_or_else(Default::default, |row| (row.1, row.2, row.3, row.5)),
        }
    }

    /// Every kind but operators'.
    pub fn all() -> impl Iterator<Item = Self> {
        KINDS.iter().map(|row| row.0)
    }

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
        let found = KINDS.iter().find(|(_, kind, version, resource, short, _)| {
            (kind.eq_ignore_ascii_case(name) || [*resource, *short].contains(&name))
                && (rest.is_empty() || rest.trim_start_matches("v1.") == group(version))
        });
        found.map(|row| row.0)
    }

    /// Whether its objects are in namespaces.
    pub fn is_namespaced(self) -> bool {
        self.row().3
    }

    /// Whether an object of it bears only on some pods, so that the rest can be answered without it.
    pub fn is_auxiliary(self) -> bool {
        self == Self::LimitRange || self >= Self::PersistentVolumeClaim
    }

    /// As a manifest's `kind`.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// The `apiVersion` under which a cluster serves it. Of an operator's kind, only the group.
    pub fn api_version(self) -> &'static str {
        self.row().1
    }

    /// As a URL and RBAC name it.
    pub fn resource(self) -> &'static str {
        self.row().2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_found_by_group_and_by_kubectls_words() {
        for &(kind, ..) in KINDS {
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
