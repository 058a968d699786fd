apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "taintgate.named" "taintgate" | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
spec:
  # Not minAvailable, under which a lone replica would block every drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "taintgate.selector" . | nindent 6 }}
