//! The fields that the records read, with their numbers in Kubernetes' `generated.proto` files and
//! their names in JSON. A test fails when a record reads a field that is not here.

use Type::{Bool, Inline, Integer, Json, List, Map, Object, Quantity, Text, Time};

/// Each field's number, name and type.
pub(crate) type Message = &'static [(u64, &'static str, Type)];

/// What a field holds.
#[derive(Clone, Copy)]
pub(crate) enum Type {
    Text,
    Bool,
    Integer,
    Quantity,
    Time,
    /// `FieldsV1`, which holds JSON.
    Json,
    Object(Message),
    /// A message whose fields stand among its parent's in JSON.
    Inline(Message),
    List(&'static Type),
    /// Its keys are texts.
    Map(&'static Type),
}

/// A message of which it matters only that it is there.
const PRESENT: Type = Object(&[]);
const TEXTS: Type = List(&Text);
const RESOURCES: Type = Map(&Quantity);

pub(super) const LIST_META: Message = &[(2, "resourceVersion", Text), (3, "continue", Text)];

pub(super) const STATUS: Message = &[(3, "message", Text), (5, "details", STATUS_DETAILS)];
const STATUS_DETAILS: Type = Object(&[
    (4, "causes", List(&Object(&[(1, "reason", Text)]))),
    (5, "retryAfterSeconds", Integer),
]);

const METADATA: Type = Object(&[
    (1, "name", Text),
    (2, "generateName", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", Map(&Text)),
    (12, "annotations", Map(&Text)),
    (13, "ownerReferences", List(&OWNER)),
    (14, "finalizers", TEXTS),
    (17, "managedFields", List(&Object(&[(7, "fieldsV1", Json)]))),
]);
const OWNER: Type = Object(&[
    (1, "kind", Text),
    (3, "name", Text),
    (4, "uid", Text),
    (6, "controller", Bool),
]);
const EXPRESSIONS: Type = List(&Object(&[
    (1, "key", Text),
    (2, "operator", Text),
    (3, "values", TEXTS),
]));
const SELECTOR: Type = Object(&[
    (1, "matchLabels", Map(&Text)),
    (2, "matchExpressions", EXPRESSIONS),
]);

pub(crate) const NODE: Message = &[
    (1, "metadata", METADATA),
    (2, "spec", NODE_SPEC),
    (3, "status", NODE_STATUS),
];
const NODE_SPEC: Type = Object(&[(4, "unschedulable", Bool), (5, "taints", List(&TAINT))]);
const TAINT: Type = Object(&[
    (1, "key", Text),
    (2, "value", Text),
    (3, "effect", Text),
    (4, "timeAdded", Time),
]);
const NODE_STATUS: Type = Object(&[
    (1, "capacity", RESOURCES),
    (2, "allocatable", RESOURCES),
    (4, "conditions", List(&NODE_CONDITION)),
    (7, "nodeInfo", Object(&[(3, "bootID", Text)])),
]);
const NODE_CONDITION: Type = Object(&[
    (1, "type", Text),
    (2, "status", Text),
    (3, "lastHeartbeatTime", Time),
    (4, "lastTransitionTime", Time),
    (5, "reason", Text),
    (6, "message", Text),
]);

pub(crate) const POD: Message = &[
    (1, "metadata", METADATA),
    (2, "spec", POD_SPEC),
    (3, "status", POD_STATUS),
];
const POD_SPEC: Type = Object(&[
    (1, "volumes", List(&VOLUME)),
    (2, "containers", List(&CONTAINER)),
    (5, "activeDeadlineSeconds", Integer),
    (7, "nodeSelector", Map(&Text)),
    (10, "nodeName", Text),
    (11, "hostNetwork", Bool),
    (18, "affinity", AFFINITY),
    (19, "schedulerName", Text),
    (20, "initContainers", List(&CONTAINER)),
    (22, "tolerations", List(&TOLERATION)),
    (24, "priorityClassName", Text),
    (25, "priority", Integer),
    (29, "runtimeClassName", Text),
    (31, "preemptionPolicy", Text),
    (32, "overhead", RESOURCES),
    (33, "topologySpreadConstraints", List(&SPREAD)),
    (38, "schedulingGates", List(&PRESENT)),
    (39, "resourceClaims", List(&RESOURCE_CLAIM)),
    (40, "resources", REQUIREMENTS),
]);
const CONTAINER: Type = Object(&[
    (1, "name", Text),
    (2, "image", Text),
    (6, "ports", List(&PORT)),
    (8, "resources", REQUIREMENTS),
    (24, "restartPolicy", Text),
]);
const PORT: Type = Object(&[
    (2, "hostPort", Integer),
    (3, "containerPort", Integer),
    (4, "protocol", Text),
    (5, "hostIP", Text),
]);
const REQUIREMENTS: Type = Object(&[(1, "limits", RESOURCES), (2, "requests", RESOURCES)]);
const TOLERATION: Type = Object(&[
    (1, "key", Text),
    (2, "operator", Text),
    (3, "value", Text),
    (4, "effect", Text),
    (5, "tolerationSeconds", Integer),
]);
const SPREAD: Type = Object(&[
    (1, "maxSkew", Integer),
    (2, "topologyKey", Text),
    (3, "whenUnsatisfiable", Text),
    (4, "labelSelector", SELECTOR),
    (5, "minDomains", Integer),
    (6, "nodeAffinityPolicy", Text),
    (7, "nodeTaintsPolicy", Text),
    (8, "matchLabelKeys", TEXTS),
]);
const RESOURCE_CLAIM: Type = Object(&[
    (1, "name", Text),
    (3, "resourceClaimName", Text),
    (4, "resourceClaimTemplateName", Text),
]);

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const AFFINITY: Type = Object(&[
    (1, "nodeAffinity", NODE_AFFINITY),
    (2, "podAffinity", POD_AFFINITY),
    (3, "podAntiAffinity", POD_AFFINITY),
]);
const NODE_AFFINITY: Type = Object(&[
    (1, REQUIRED, NODE_TERMS),
    (2, PREFERRED, List(&WEIGHTED_NODE_TERM)),
]);
const NODE_TERMS: Type = Object(&[(1, "nodeSelectorTerms", List(&NODE_TERM))]);
const WEIGHTED_NODE_TERM: Type = Object(&[(1, "weight", Integer), (2, "preference", NODE_TERM)]);
const NODE_TERM: Type = Object(&[
    (1, "matchExpressions", EXPRESSIONS),
    (2, "matchFields", EXPRESSIONS),
]);
const POD_AFFINITY: Type = Object(&[
    (1, REQUIRED, List(&POD_TERM)),
    (2, PREFERRED, List(&WEIGHTED_POD_TERM)),
]);
const WEIGHTED_POD_TERM: Type = Object(&[(1, "weight", Integer), (2, "podAffinityTerm", POD_TERM)]);
const POD_TERM: Type = Object(&[
    (1, "labelSelector", SELECTOR),
    (2, "namespaces", TEXTS),
    (3, "topologyKey", Text),
    (4, "namespaceSelector", SELECTOR),
    (5, "matchLabelKeys", TEXTS),
    (6, "mismatchLabelKeys", TEXTS),
]);

const VOLUME: Type = Object(&[(1, "name", Text), (2, "", Inline(VOLUME_SOURCE))]);
const VOLUME_SOURCE: Message = &[
    (2, "emptyDir", PRESENT),
    (3, "gcePersistentDisk", GCE_DISK),
    (4, "awsElasticBlockStore", EBS_DISK),
    (8, "iscsi", ISCSI_DISK),
    (10, "persistentVolumeClaim", CLAIM_SOURCE),
    (11, "rbd", RBD_DISK),
    (13, "cinder", PRESENT),
    (20, "vsphereVolume", PRESENT),
    (22, "azureDisk", PRESENT),
    (24, "portworxVolume", PRESENT),
    (29, "ephemeral", EPHEMERAL_SOURCE),
];
const GCE_DISK: Type = Object(&[(1, "pdName", Text), (4, "readOnly", Bool)]);
const EBS_DISK: Type = Object(&[(1, "volumeID", Text), (4, "readOnly", Bool)]);
const ISCSI_DISK: Type = Object(&[(2, "iqn", Text), (6, "readOnly", Bool)]);
const RBD_DISK: Type = Object(&[(2, "image", Text), (4, "pool", Text), (8, "readOnly", Bool)]);
const CLAIM_SOURCE: Type = Object(&[(1, "claimName", Text)]);
const EPHEMERAL_SOURCE: Type = Object(&[(1, "volumeClaimTemplate", CLAIM_TEMPLATE)]);
const CLAIM_TEMPLATE: Type = Object(&[(1, "metadata", METADATA), (2, "spec", CLAIM_SPEC)]);
const CLAIM_SPEC: Type = Object(&[
    (1, "accessModes", TEXTS),
    (2, "resources", REQUIREMENTS),
    (3, "volumeName", Text),
    (4, "selector", SELECTOR),
    (5, "storageClassName", Text),
    (6, "volumeMode", Text),
]);

const POD_STATUS: Type = Object(&[
    (1, "phase", Text),
    (2, "conditions", List(&POD_CONDITION)),
    (4, "reason", Text),
    (7, "startTime", Time),
    (8, "containerStatuses", CONTAINER_STATUSES),
    (10, "initContainerStatuses", CONTAINER_STATUSES),
    (11, "nominatedNodeName", Text),
]);
const POD_CONDITION: Type = Object(&[
    (1, "type", Text),
    (2, "status", Text),
    (4, "lastTransitionTime", Time),
    (5, "reason", Text),
    (6, "message", Text),
]);
const CONTAINER_STATUSES: Type = List(&Object(&[(2, "state", CONTAINER_STATE)]));
const CONTAINER_STATE: Type = Object(&[
    (1, "waiting", Object(&[(1, "reason", Text)])),
    (2, "running", Object(&[(1, "startedAt", Time)])),
    (3, "terminated", TERMINATED),
]);
const TERMINATED: Type = Object(&[(3, "reason", Text), (5, "startedAt", Time)]);
