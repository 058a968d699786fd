{{- /* Refuses values that are each well formed, but cannot work together. Renders nothing. */}}

{{- if eq (int .Values.ports.http) (int .Values.ports.admin) }}
  {{- fail "ports.http and ports.admin must differ" }}
{{- end }}
{{- if and (not .Values.apiServer.host) (ne (int .Values.apiServer.port) 443) }}
  {{- fail "apiServer.port needs apiServer.host" }}
{{- end }}
{{- if gt (int .Values.apiServer.port) 65535 }}
  {{- fail "apiServer.port must be at most 65535" }}
{{- end }}
{{- if and .Values.podMonitor.enabled (eq (toString .Values.bindAddress) "127.0.0.1") }}
  {{- fail "podMonitor.enabled: Prometheus cannot reach bindAddress 127.0.0.1; leave bindAddress empty" }}
{{- end }}

{{- $names := list }}
{{- $poolOfKey := dict }}
{{- $poolOfNamespace := dict }}
{{- range $pool := .Values.dedicatedPools }}
  {{- if has .name $names }}
    {{- fail (printf "dedicatedPools: two pools are named %s; rename one" .name) }}
  {{- end }}
  {{- $names = append $names .name }}
  {{- if hasPrefix "node.kubernetes.io/" .taintKey }}
    {{- fail (printf "dedicatedPools: Kubernetes manages %s itself; give %s a key of your own" .taintKey .name) }}
  {{- end }}
  {{- with get $poolOfKey .taintKey }}
    {{- fail (printf "dedicatedPools: %s and %s share the taintKey %s, so each would refuse the other's pods; give each its own" . $pool.name $pool.taintKey) }}
  {{- end }}
  {{- $_ := set $poolOfKey .taintKey .name }}
  {{- $exempt := include "taintgate.exempt" (list $ $pool) | fromJsonArray }}
  {{- range $namespace := .namespaces }}
    {{- if has . $exempt }}
      {{- fail (printf "dedicatedPools: the namespace %s is exempt from %s, so it cannot be one of its namespaces" . $pool.name) }}
    {{- end }}
    {{- with get $poolOfNamespace . }}
      {{- fail (printf "dedicatedPools: the pods of %s would have to select both %s and %s; list it in one pool only" $namespace . $pool.name) }}
    {{- end }}
    {{- $_ := set $poolOfNamespace . $pool.name }}
  {{- end }}
{{- end }}

{{- range $name, $spec := include "taintgate.gates" . | fromJson }}
  {{- range $key := list $spec.taint.key (dig "retaint" "key" "" $spec) }}
    {{- with get $poolOfKey $key }}
      {{- fail (printf "the gate %s would lift %s, which reserves the pool %s; give the gate another key" $name $key .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range .Values.startupTaints }}
  {{- if or (hasPrefix "node.kubernetes.io/" .key) (hasKey $poolOfKey .key) }}
    {{- fail (printf "startupTaints: no gate may lift %s; use a key that is neither Kubernetes' nor a dedicated pool's" .key) }}
  {{- end }}
{{- end }}
