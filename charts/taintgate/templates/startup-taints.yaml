{{- if .Values.startupTaints }}
{{- $api := include "taintgate.mutatingApi" (list $ "startupTaints") }}

{{- range $index, $entry := .Values.startupTaints }}
{{- $name := printf "taintgate-startup-taint-%d" $index }}
{{- $taint := dict "key" .key "effect" (.effect | default "NoSchedule") "value" (.value | default "") }}
{{- $nodes := empty .nodeSelector | ternary dict (dict "matchLabels" .nodeSelector) }}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "taintgate.named" $name | nindent 2 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  {{- include "taintgate.match" (dict "operations" (list "CREATE") "resources" (list "nodes") "objectSelector" $nodes) | nindent 2 }}
  matchConditions:
    # A second taint of the same key and effect would make the node invalid.
    - name: lacks-the-taint
      expression: >-
        !object.spec.?taints.orValue([]).exists(t, t.key == {{ toJson $taint.key }} && t.effect == {{ toJson $taint.effect }})
  mutations:
    # The list is atomic, so an apply configuration could not add to it.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.taints)
          ? [JSONPatch{op: 'add', path: '/spec/taints/-', value: {{ toJson $taint }}}]
          : [JSONPatch{op: 'add', path: '/spec/taints', value: [{{ toJson $taint }}]}]
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "taintgate.named" $name | nindent 2 }}
spec:
  policyName: {{ quote $name }}
{{- end }}
{{- end }}
