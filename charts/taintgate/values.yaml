image:
  # A local name. Push the image to a registry of your own, and name it here.
  repository: taintgate
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:..., to pin the image.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: my-registry}].
imagePullSecrets: []

# One replica writes and the others stand by. Each needs a node of its own.
replicas: 2

# TaintGates: each name, and its spec. For example:
#   gpu:
#     taint: {key: example.com/gpu-not-ready}
#     requires: [{resource: {name: nvidia.com/gpu}}]
gates: {}

istio:
  # Adds the gate "istio", unless gates has one of that name.
  enabled: false
  # Where the istio-cni pods run.
  namespace: istio-system
  taintKey: cni.istio.io/not-ready
  # The label istio.io/rev, by which istioctl finds the controller's pods.
  revision: default

# An address of the API server that works without kube-proxy and cluster DNS, and that its
# certificate names. Empty: the Service "kubernetes".
apiServer:
  host: ""
  port: 443

# The pods use the host's network, so these ports must be free on their nodes.
ports:
  # Probes and metrics; for loopback callers, the status and debug pages too.
  http: 19471
  # Log levels, on loopback.
  admin: 19472
# Where ports.http listens. Empty: every interface. "127.0.0.1" for loopback alone.
bindAddress: ""

log:
  # One level, or a list such as untaint:debug,default:warn.
  level: info
  # text or json.
  format: text

# Placement. There is no value for tolerations: the pods tolerate every taint.
nodeSelector:
  kubernetes.io/os: linux
# The chart adds its own terms: one replica to a node, and none in a dedicated pool.
affinity: {}
topologySpreadConstraints: []
priorityClassName: system-cluster-critical
# How long a replica stays on a node that is not ready or unreachable.
tolerationSeconds: 60

# No memory limit: the need grows with the cluster, and a controller that is killed opens no node.
resources:
  requests: {cpu: 20m, memory: 64Mi}
podAnnotations: {}
podLabels: {}

nodePolicy:
  # A ValidatingAdmissionPolicy that lets the controller change only taints and its own annotation.
  enabled: true

# Rights that a gate's timeout may need. The policy above confines both.
nodeRepair:
  # For timeout.condition: patch on nodes/status.
  setConditions: false
  # For timeout.action Replace: delete on nodes.
  deleteNodes: false

# Node pools that only some namespaces may use. For example:
#   - name: payments
#     taintKey: example.com/payments
#     nodeSelector: {pool: payments}
#     namespaces: [payments]
#     exemptNamespaces: [kube-system]   # the default; the release's own is always exempt
#     action: Audit                     # the default; or Warn, or Deny
#     inject: false                     # the default; true gives the team's pods the toleration and selector
#     checkNodeNames: true              # the default; false suits a large pool whose taint is NoExecute
dedicatedPools: []

# Taints that a MutatingAdmissionPolicy adds to nodes as they register. For example:
#   - key: cni.istio.io/not-ready
#     value: ""                         # the default
#     effect: NoSchedule                # the default
#     nodeSelector: {pool: system}      # absent: every node
startupTaints: []

# These two need the Prometheus Operator. Its selectors may ask for labels.
podMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with the Grafana dashboard.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
