{{- /* GKE admits a pod of a system priority outside kube-system only under a quota for that class. */}}
{{- $class := .Values.priorityClassName | default "" }}
{{- if and (hasPrefix "system-" $class) (contains "-gke" .Capabilities.KubeVersion.Version) -}}
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "taintgate.named" "taintgate" | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
spec:
  # It is there to permit, not to limit.
  hard: {pods: 1k}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote $class }}]}
{{- end }}
