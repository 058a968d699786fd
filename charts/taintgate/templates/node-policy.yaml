{{- /* CEL: the keys whose values differ between two maps, but for those listed. */}}
{{- define "taintgate.changed" -}}
({{ .new }}.filter(k, !(k in {{ .old }}) || {{ .new }}[k] != {{ .old }}[k])
+ {{ .old }}.filter(k, !(k in {{ .new }})))
.filter(k, !(k in {{ toJson .except }}))
{{- end }}

{{- if .Values.nodePolicy.enabled -}}
# RBAC can only grant a patch of the whole node. This narrows it. It names what may change, so it
# also covers the fields that Kubernetes has yet to add.
{{ include "taintgate.policy" "taintgate-node-writes" }}
spec:
  failurePolicy: Fail
  {{- include "taintgate.matchController" . | nindent 2 }}
  variables:
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: newAnnotations
      expression: object.metadata.?annotations.orValue({})
    - name: spec
      expression: >-
        {{- include "taintgate.changed" (dict "old" "dyn(oldObject.spec)" "new" "dyn(object.spec)" "except" (list "taints")) | nindent 8 }}
    # The API server changes managedFields itself, with every write.
    - name: metadata
      expression: >-
        {{- include "taintgate.changed" (dict "old" "dyn(oldObject.metadata)" "new" "dyn(object.metadata)" "except" (list "annotations" "managedFields" "generation")) | nindent 8 }}
    - name: annotations
      expression: >-
        {{- include "taintgate.changed" (dict "old" "variables.oldAnnotations" "new" "variables.newAnnotations" "except" (list "taintgate.dev/state")) | nindent 8 }}
  validations:
    - expression: size(variables.spec) == 0
      messageExpression: >-
        'taintgate may change only taints and its own annotation; leave spec.' + variables.spec[0] + ' as it is'
      reason: Forbidden
    - expression: size(variables.metadata) == 0
      messageExpression: >-
        'taintgate may change only taints and its own annotation; leave metadata.' + variables.metadata[0] + ' as it is'
      reason: Forbidden
    - expression: size(variables.annotations) == 0
      messageExpression: >-
        'taintgate may change only the annotation taintgate.dev/state; leave ' + variables.annotations[0] + ' as it is'
      reason: Forbidden
    # One of these is a cordon by another name, and one has a node's volumes detached.
    - expression: >-
        {{- include "taintgate.taintsKept" "t.key.startsWith('node.kubernetes.io/')" | nindent 8 }}
      message: taintgate may not change the taints that Kubernetes manages; leave node.kubernetes.io/* as they are
      reason: Forbidden
---
{{ include "taintgate.binding" (dict "name" "taintgate-node-writes" "action" "Deny") }}
---
# This and the next are there before nodeRepair grants their rights, so that those are never unconfined.
# A write to nodes/status can change a node's metadata too.
{{ include "taintgate.policy" "taintgate-node-conditions" }}
spec:
  failurePolicy: Fail
  {{- include "taintgate.match" (dict "operations" (list "UPDATE") "resources" (list "nodes/status")) | nindent 2 }}
  {{- include "taintgate.byController" . | nindent 2 }}
  variables:
    - name: kubernetesConditions
      expression: "['Ready', 'MemoryPressure', 'DiskPressure', 'PIDPressure', 'NetworkUnavailable']"
    - name: status
      expression: >-
        {{- include "taintgate.changed" (dict "old" "dyn(oldObject.status)" "new" "dyn(object.status)" "except" (list "conditions")) | nindent 8 }}
    - name: metadata
      expression: >-
        {{- include "taintgate.changed" (dict "old" "dyn(oldObject.metadata)" "new" "dyn(object.metadata)" "except" (list "managedFields" "generation")) | nindent 8 }}
  validations:
    - expression: size(variables.status) == 0
      messageExpression: >-
        'through nodes/status, taintgate may change only conditions; leave status.' + variables.status[0] + ' as it is'
      reason: Forbidden
    - expression: size(variables.metadata) == 0
      messageExpression: >-
        'through nodes/status, taintgate may change only conditions; leave metadata.' + variables.metadata[0] + ' as it is'
      reason: Forbidden
    - expression: >-
        object.status.?conditions.orValue([]).filter(c, c.type in variables.kubernetesConditions) ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type in variables.kubernetesConditions)
      message: taintgate may not change the conditions that Kubernetes manages; give timeout.condition a type of your own
      reason: Forbidden
---
{{ include "taintgate.binding" (dict "name" "taintgate-node-conditions" "action" "Deny") }}
---
{{ include "taintgate.policy" "taintgate-node-deletions" }}
spec:
  failurePolicy: Fail
  {{- include "taintgate.match" (dict "operations" (list "DELETE") "resources" (list "nodes")) | nindent 2 }}
  {{- include "taintgate.byController" . | nindent 2 }}
  validations:
    - expression: oldObject.metadata.?labels[?'karpenter.sh/initialized'].orValue('') != 'true'
      message: taintgate may not delete a node that is labelled karpenter.sh/initialized=true
      reason: Forbidden
    - expression: "'karpenter.sh/termination' in oldObject.metadata.?finalizers.orValue([])"
      message: taintgate may not delete a node that lacks the finalizer karpenter.sh/termination
      reason: Forbidden
---
{{ include "taintgate.binding" (dict "name" "taintgate-node-deletions" "action" "Deny") }}
{{- end }}
