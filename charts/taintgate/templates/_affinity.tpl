{{/* The user's affinity, with one replica to a node and none in a dedicated pool. */}}
{{- define "taintgate.affinity" -}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}

{{- $apart := $affinity.podAntiAffinity | default dict }}
{{- $ours := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "taintgate.selector" . | fromYaml)) }}
{{- $_ := set $apart $required (append (get $apart $required | default list) $ours) }}
{{- $_ = set $affinity "podAntiAffinity" $apart }}

{{- /*
A node is outside a pool if any one label differs, and must be outside every pool. Terms are
alternatives, so each pool multiplies them by its labels, except a term that already rules it out.
*/}}
{{- if .Values.dedicatedPools }}
  {{- $nodes := $affinity.nodeAffinity | default dict }}
  {{- $terms := dig $required "nodeSelectorTerms" list $nodes | default (list dict) }}
  {{- range $pool := .Values.dedicatedPools }}
    {{- $next := list }}
    {{- range $term := $terms }}
      {{- $has := $term.matchExpressions | default list }}
      {{- $narrowed := list }}
      {{- $outside := false }}
      {{- range $key, $value := $pool.nodeSelector }}
        {{- $differs := dict "key" $key "operator" "NotIn" "values" (list $value) }}
        {{- $outside = or $outside (has $differs $has) }}
        {{- $narrowed = append $narrowed (set (deepCopy $term) "matchExpressions" (append $has $differs)) }}
      {{- end }}
      {{- $next = concat $next (ternary (list $term) $narrowed $outside) }}
    {{- end }}
    {{- if gt (len $next) 256 }}
      {{- fail "dedicatedPools: keeping the controller off these pools takes more than 256 affinity terms; select each pool by one label" }}
    {{- end }}
    {{- $terms = $next }}
  {{- end }}
  {{- $_ = set $nodes $required (dict "nodeSelectorTerms" $terms) }}
  {{- $_ = set $affinity "nodeAffinity" $nodes }}
{{- end }}
{{- toYaml $affinity }}
{{- end }}
