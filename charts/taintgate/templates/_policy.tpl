{{/*
Parts of admission policies. A value enters CEL only through toJson, whose strings, lists and maps
are CEL literals too.
*/}}

{{/*
What a policy matches, given operations, resources and perhaps namespaceSelector and objectSelector.
The server's defaults are spelled out, so that a GitOps tool sees no drift.
*/}}
{{- define "taintgate.match" -}}
matchConstraints:
  matchPolicy: Equivalent
  namespaceSelector: {{ .namespaceSelector | default dict | toJson }}
  objectSelector: {{ .objectSelector | default dict | toJson }}
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: {{ toJson .operations }}
      resources: {{ toJson .resources }}
      scope: "*"
{{- end }}

{{/* Matches the controller's changes to nodes, and nobody else's. */}}
{{- define "taintgate.matchController" -}}
{{ include "taintgate.match" (dict "operations" (list "UPDATE") "resources" (list "nodes")) }}
{{ include "taintgate.byController" . }}
{{- end }}

{{- define "taintgate.byController" -}}
matchConditions:
  - name: by-the-controller
    expression: >-
      request.userInfo.username == {{ printf "system:serviceaccount:%s:taintgate" .Release.Namespace | toJson }}
{{- end }}

{{/* CEL: the taints for which the given condition on `t` holds are as they were. */}}
{{- define "taintgate.taintsKept" -}}
object.spec.?taints.orValue([]).filter(t, {{ . }}) ==
oldObject.spec.?taints.orValue([]).filter(t, {{ . }})
{{- end }}

{{/* The start of a policy, up to its spec, given its name. */}}
{{- define "taintgate.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "taintgate.named" . | nindent 2 }}
{{- end }}

{{/* A policy's binding, given name and action. Whatever the action, the audit log has it too. */}}
{{- define "taintgate.binding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "taintgate.named" .name | nindent 2 }}
spec:
  policyName: {{ quote .name }}
  validationActions: {{ list .action "Audit" | uniq | toJson }}
{{- end }}

{{/*
The namespaces that a pool leaves alone, as a JSON list, given the root and the pool. Ours is always
one: the controller's pods tolerate every taint, and would be refused.
*/}}
{{- define "taintgate.exempt" -}}
{{- $named := dig "exemptNamespaces" (list "kube-system") (index . 1) }}
{{- append $named (first .).Release.Namespace | uniq | toJson }}
{{- end }}

{{/* The newest version of MutatingAdmissionPolicy that the cluster serves, given the root and the value that needs it. */}}
{{- define "taintgate.mutatingApi" -}}
{{- $api := "" }}
{{- $served := (first .).Capabilities.APIVersions }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
  {{- $candidate := print "admissionregistration.k8s.io/" . }}
  {{- if $served.Has (print $candidate "/MutatingAdmissionPolicy") }}
    {{- $api = $candidate }}
  {{- end }}
{{- end }}
{{- if not $api }}
  {{- fail (print (index . 1) " needs MutatingAdmissionPolicy, which this cluster does not serve. Kubernetes 1.36 has it on. On 1.34 and 1.35, start kube-apiserver with --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true; on 1.32 and 1.33 the version is v1alpha1. To helm template, pass --api-versions admissionregistration.k8s.io/VERSION/MutatingAdmissionPolicy") }}
{{- end }}
{{- $api }}
{{- end }}
