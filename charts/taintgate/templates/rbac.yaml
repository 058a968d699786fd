{{- $account := dict "kind" "ServiceAccount" "name" "taintgate" "namespace" .Release.Namespace | toJson -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "taintgate.named" "taintgate" | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "taintgate.named" "taintgate" | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  {{- if (.Values.nodeRepair).deleteNodes }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [delete]
  {{- end }}
  {{- if (.Values.nodeRepair).setConditions }}
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  {{- end }}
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
  {{- include "taintgate.named" "taintgate" | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: taintgate}
subjects:
  - {{ $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "taintgate.named" "taintgate" | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "taintgate.named" "taintgate" | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintgate}
subjects:
  - {{ $account }}
---
# Events about nodes live in the namespace "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "taintgate.named" "taintgate-events" | nindent 2 }}
  namespace: default
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "taintgate.named" "taintgate-events" | nindent 2 }}
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintgate-events}
subjects:
  - {{ $account }}
