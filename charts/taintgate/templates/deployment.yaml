{{- $http := int .Values.ports.http }}
{{- $host := .Values.bindAddress | default "" | replace "::" "[::]" }}
{{- /* istioctl finds pods by istio.io/rev, but that label alone would also call Istio's injector. */}}
{{- $istio := dict "app" "taintgate" "istio.io/rev" .Values.istio.revision "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "taintgate.named" "taintgate" | nindent 2 }}
  namespace: {{ quote .Release.Namespace }}
  annotations:
    taintgate.dev/lint-ignore: tolerates-everything
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    type: RollingUpdate
    # An extra pod would need an extra node, with the ports free.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- include "taintgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "taintgate.labelsWith" (mustMergeOverwrite (deepCopy (.Values.podLabels | default dict)) $istio) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: taintgate
      # It has to start before the network plugin and the DNS that its gates may be waiting for.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson . }}
      {{- end }}
      affinity:
        {{- include "taintgate.affinity" . | nindent 8 }}
      # The first toleration that matches decides, so the timed ones take it off a dead node.
      tolerations:
        {{- range list "not-ready" "unreachable" }}
        - key: node.kubernetes.io/{{ . }}
          operator: Exists
          effect: NoExecute
          tolerationSeconds: {{ int $.Values.tolerationSeconds }}
        {{- end }}
        # Every node may be behind a gate, and the gates' keys are not known here.
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: taintgate
          image: {{ include "taintgate.image" . | quote }}
          imagePullPolicy: {{ quote .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - {{ printf "--http-address=%s:%d" $host $http | quote }}
            - {{ printf "--admin-address=127.0.0.1:%d" (int .Values.ports.admin) | quote }}
            - {{ print "--log-level=" .Values.log.level | quote }}
            - {{ print "--log-format=" .Values.log.format | quote }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}
            {{- with .Values.apiServer.host }}
            - name: KUBERNETES_SERVICE_HOST
              value: {{ quote . }}
            - name: KUBERNETES_SERVICE_PORT
              value: {{ int $.Values.apiServer.port | quote }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $http }}, protocol: TCP}
            - {name: admin, containerPort: {{ int .Values.ports.admin }}, protocol: TCP}
          # The kubelet shares the pod's loopback, whichever family the node's address is of.
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: http, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: http, path: /readyz}
            timeoutSeconds: 5
            periodSeconds: 5
          {{- with .Values.resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
