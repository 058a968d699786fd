{{/*
Names are fixed rather than made from the release's. A second release would be a second leader, and
with fixed names Helm refuses to install one.
*/}}
{{- define "taintgate.selector" -}}
app.kubernetes.io/name: taintgate
{{- end }}

{{/* The name and labels of an object, given the name. */}}
{{- define "taintgate.named" -}}
name: {{ quote . }}
labels:
  {{- include "taintgate.selector" . | nindent 2 }}
{{- end }}

{{/* The labels of an object, as a map, given the user's. Ours win. */}}
{{- define "taintgate.labelsWith" -}}
{{ mustMergeOverwrite (deepCopy (. | default dict)) (include "taintgate.selector" . | fromYaml) | toYaml }}
{{- end }}

{{- define "taintgate.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* Every gate, as a JSON map of name to spec. */}}
{{- define "taintgate.gates" -}}
{{- $gates := dict }}
{{- if .Values.istio.enabled }}
  {{- $agent := dict "namespace" .Values.istio.namespace "selector" (dict "matchLabels" (dict "k8s-app" "istio-cni-node")) }}
  {{- $_ := set $gates "istio" (dict "taint" (dict "key" .Values.istio.taintKey) "requires" (list (dict "pod" $agent))) }}
{{- end }}
{{- range $name, $spec := .Values.gates }}
  {{- if $spec }}{{ $_ := set $gates $name $spec }}{{ end }}
{{- end }}
{{- toJson $gates }}
{{- end }}

{{/* The content of a file of the chart, given the root and the path. */}}
{{- define "taintgate.file" -}}
{{- $path := index . 1 }}
{{- (first .).Files.Get $path | required (printf "the chart lacks %s" $path) }}
{{- end }}
