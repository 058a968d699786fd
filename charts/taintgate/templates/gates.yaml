{{- range $name, $spec := include "taintgate.gates" . | fromJson }}
---
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  {{- include "taintgate.named" $name | nindent 2 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
