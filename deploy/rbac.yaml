# The controller's account and rights, from the chart. docs/controller.md explains them.
# `BLESS=1 cargo test --test chart generated` writes this file.
apiVersion: v1
kind: Namespace
metadata:
  name: taintgate-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: "taintgate-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [taintgate.dev]
    resources: [taintgates]
    verbs: [list, watch]
  - apiGroups: [taintgate.dev]
    resources: [taintgates/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [taintgates.taintgate.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: taintgate}
subjects:
  - {"kind":"ServiceAccount","name":"taintgate","namespace":"taintgate-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: "taintgate-system"
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [taintgate]
    verbs: [get, list, watch, update]
---
# Events about nodes live in the namespace "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "taintgate-events"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: default
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: "taintgate-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintgate}
subjects:
  - {"kind":"ServiceAccount","name":"taintgate","namespace":"taintgate-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "taintgate-events"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintgate-events}
subjects:
  - {"kind":"ServiceAccount","name":"taintgate","namespace":"taintgate-system"}
