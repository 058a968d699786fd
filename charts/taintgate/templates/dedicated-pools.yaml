{{- /* The commands read a pool back from these policies, in crates/model/src/dedicated.rs. */}}
{{- range $pool := .Values.dedicatedPools }}
{{- $name := print "taintgate-pool-" .name }}
{{- $action := .action | default "Audit" }}
{{- $key := toJson .taintKey }}
{{- $allowed := concat .namespaces (include "taintgate.exempt" (list $ $pool) | fromJsonArray) }}
{{- $outsiders := dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $allowed)) }}
{{- $members := dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .namespaces)) }}
{{- $reserved := printf "the pool %s is reserved for the namespaces [%s]" .name (join ", " .namespaces) }}
---
# Other namespaces may not tolerate the pool's taint.
{{ include "taintgate.policy" (print $name "-tolerations") }}
spec:
  failurePolicy: Fail
  {{- include "taintgate.match" (dict "operations" (list "CREATE" "UPDATE") "resources" (list "pods") "namespaceSelector" $outsiders) | nindent 2 }}
  variables:
    # A toleration cannot be taken off a pod. If old ones counted, a pod that is older than the policy
    # could never lose a finalizer.
    - name: had
      expression: "oldObject == null ? [] : oldObject.spec.?tolerations.orValue([])"
    - name: addedKeys
      expression: >-
        object.spec.?tolerations.orValue([]).map(t, !(t in variables.had), t.?key.orValue(''))
  validations:
    - expression: {{ printf "!(%s in variables.addedKeys)" $key | quote }}
      message: {{ printf "%s; remove the toleration of %s" $reserved .taintKey | quote }}
      reason: Forbidden
    - expression: "!('' in variables.addedKeys)"
      message: {{ printf "%s, and a toleration without a key also tolerates its taint %s; name the keys that the pod needs, or have its namespace added to the pool's exemptNamespaces" $reserved .taintKey | quote }}
      reason: Forbidden
---
{{ include "taintgate.binding" (dict "name" (print $name "-tolerations") "action" $action) }}
{{- if dig "checkNodeNames" true $pool }}
---
# Nor may they go around the scheduler. This is evaluated once for each of the pool's nodes.
{{ include "taintgate.policy" (print $name "-nodes") }}
spec:
  # Under Fail, an API server that has not yet listed the nodes refuses pods whatever the action.
  failurePolicy: {{ eq $action "Deny" | ternary "Fail" "Ignore" }}
  paramKind: {apiVersion: v1, kind: Node}
  {{- include "taintgate.match" (dict "operations" (list "CREATE") "resources" (list "pods" "pods/binding" "bindings") "namespaceSelector" $outsiders) | nindent 2 }}
  # Nearly every run ends here, which costs less than passing a validation.
  matchConditions:
    - name: names-this-node
      expression: >-
        dyn(object).?spec.?nodeName.or(dyn(object).?target.?name).orValue('') == params.metadata.name
  validations:
    - expression: request.kind.kind != 'Pod'
      messageExpression: >-
        {{ toJson $reserved }} + '; remove nodeName, or name a node other than ' + params.metadata.name
      reason: Forbidden
    - expression: request.kind.kind == 'Pod'
      messageExpression: >-
        {{ toJson $reserved }} + '; bind the pod to a node other than ' + params.metadata.name
      reason: Forbidden
---
{{ include "taintgate.binding" (dict "name" (print $name "-nodes") "action" $action) }}
  paramRef:
    selector:
      matchLabels: {{ toJson .nodeSelector }}
    # A pool may have no nodes.
    parameterNotFoundAction: Allow
{{- end }}
---
# The pool's own namespaces must select it. After creation a pod's choice can only be narrowed.
{{ include "taintgate.policy" (print $name "-members") }}
spec:
  failurePolicy: Fail
  {{- include "taintgate.match" (dict "operations" (list "CREATE") "resources" (list "pods") "namespaceSelector" $members) | nindent 2 }}
  variables:
    - name: labels
      expression: {{ toJson .nodeSelector | quote }}
    - name: terms
      expression: >-
        object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
  validations:
    # Terms are alternatives, so every one of them has to ask for the label.
    - expression: >-
        variables.labels.all(key,
        object.spec.?nodeSelector[?key] == optional.of(variables.labels[key]) ||
        size(variables.terms) > 0 && variables.terms.all(term,
        term.?matchExpressions.orValue([]).exists(e,
        e.key == key && e.operator == 'In' && e.values.all(v, v == variables.labels[key]))))
      message: {{ printf "pods of this namespace must run in the pool %s; add nodeSelector: %s" .name (toJson .nodeSelector) | quote }}
      reason: Forbidden
---
{{ include "taintgate.binding" (dict "name" (print $name "-members") "action" $action) }}
{{- if .inject }}
{{- $api := include "taintgate.mutatingApi" (list $ (printf "inject, of the pool %s," .name)) }}
{{- $toleration := toJson (dict "key" .taintKey "operator" "Exists") }}
{{- $additions := list }}
{{- range $label, $value := .nodeSelector }}
  {{- $path := print "/spec/nodeSelector/" (replace "/" "~1" $label) }}
  {{- $additions = append $additions (printf "JSONPatch{op: 'add', path: %s, value: %s}" (toJson $path) (toJson $value)) }}
{{- end }}
---
# The team's new pods get the pool's toleration and selector.
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "taintgate.named" (print $name "-inject") | nindent 2 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  {{- include "taintgate.match" (dict "operations" (list "CREATE") "resources" (list "pods") "namespaceSelector" $members) | nindent 2 }}
  matchConditions:
    # The nodes of these were chosen before the pod was made.
    - name: not-of-a-daemon-set-or-static
      expression: >-
        !object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet') &&
        !object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()
    # A pod that asks for other nodes is left as it is, for the members policy to judge.
    {{- range $index, $label := keys .nodeSelector | sortAlpha }}
    {{- $value := toJson (get $pool.nodeSelector $label) }}
    - name: agrees-on-label-{{ $index }}
      expression: >-
        object.spec.?nodeSelector[?{{ toJson $label }}].orValue({{ $value }}) == {{ $value }}
    {{- end }}
  mutations:
    # Both fields are atomic, so an apply configuration could not add to them.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.nodeSelector)
          ? [{{ join ", " $additions }}]
          : [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {{ toJson .nodeSelector }}}]
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !has(object.spec.tolerations)
          ? [JSONPatch{op: 'add', path: '/spec/tolerations', value: [{{ $toleration }}]}]
          : object.spec.tolerations.exists(t, t.?key.orValue('') == {{ $key }} && t.?operator.orValue('') == 'Exists' && t.?effect.orValue('') == '')
          ? []
          : [JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {{ $toleration }}}]
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "taintgate.named" (print $name "-inject") | nindent 2 }}
spec:
  policyName: {{ print $name "-inject" | quote }}
{{- end }}
---
# No gate can lift the pool's taint, whatever the pool's action.
{{ include "taintgate.policy" (print $name "-taint") }}
spec:
  failurePolicy: Fail
  {{- include "taintgate.matchController" $ | nindent 2 }}
  validations:
    - expression: >-
        {{- include "taintgate.taintsKept" (print "t.key == " $key) | nindent 8 }}
      message: {{ printf "taintgate may not change %s, which reserves the pool %s; give the gate another key" .taintKey .name | quote }}
      reason: Forbidden
---
{{ include "taintgate.binding" (dict "name" (print $name "-taint") "action" "Deny") }}
{{- end }}
