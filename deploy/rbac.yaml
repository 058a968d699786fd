# The account that the controller runs as, and every right that it can use.
# docs/controller.md says which feature needs which.
apiVersion: v1
kind: Namespace
metadata:
  name: taintgate-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: taintgate
  namespace: taintgate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taintgate
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: taintgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: taintgate}
subjects:
  - {kind: ServiceAccount, name: taintgate, namespace: taintgate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: taintgate
  namespace: taintgate-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [taintgate]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: taintgate
  namespace: taintgate-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintgate}
subjects:
  - {kind: ServiceAccount, name: taintgate, namespace: taintgate-system}
