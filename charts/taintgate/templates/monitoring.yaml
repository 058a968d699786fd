{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: taintgate
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "taintgate.labelsWith" .Values.podMonitor.labels | nindent 4 }}
spec:
  # The job is the value of this label of the pod: taintgate.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "taintgate.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: http, path: /metrics}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: taintgate
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "taintgate.labelsWith" .Values.prometheusRule.labels | nindent 4 }}
spec:
  {{- include "taintgate.file" (list . "files/alerts.yaml") | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: taintgate-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "taintgate.labelsWith" .Values.dashboard.labels | nindent 4 }}
data:
  taintgate.json: {{ include "taintgate.file" (list . "files/dashboard.json") | toJson }}
{{- end }}
