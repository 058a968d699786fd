# Opens a node once the Cilium agent has been Ready on it for five seconds.
# The agent tolerates every taint by default. Check the namespace, and that cilium-operator
# tolerates the taint or has untainted nodes to run on.
#
# cilium-operator lifts this same key, and adds it again when an agent is down. Turn both off
# with the Helm values operator.removeNodeTaints=false and operator.setNodeTaints=false.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: cilium
spec:
  taint:
    key: node.cilium.io/agent-not-ready
  requires:
    - daemonSet: {namespace: kube-system, name: cilium}
  stableFor: 5s
