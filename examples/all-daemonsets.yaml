# Opens a node once every DaemonSet that belongs on it and tolerates the taint is Ready there.
# One that does not tolerate the taint is not awaited: it starts with the other workloads.
# `taintgate explain node/NAME` shows which is which.
#
# One broken agent would hold every new node, so this gate opens anyway after ten minutes. Use
# Hold if the agents are mandatory. To skip one, write {exclude: [NAMESPACE/NAME]}.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: all-daemonsets
spec:
  taint:
    key: startup-taint.cluster-autoscaler.kubernetes.io/agents
  requires:
    - allDaemonSets: {}
  timeout: {after: 10m, action: Release}
