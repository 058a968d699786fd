# Deletes a node of Karpenter's that has no GPU after 15 minutes, so that Karpenter makes another.
# After three in a row from one NodePool it stops, and raises the alarm.
#
# List the key in the NodePool's startupTaints, and have the GPU's agents tolerate it.
# The chart needs nodeRepair.deleteNodes=true.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: karpenter-replace
spec:
  taint:
    key: example.com/gpu-not-ready
  nodeSelector:
    matchLabels: {karpenter.sh/nodepool: gpu}
  requires:
    - resource: {name: nvidia.com/gpu}
  timeout: {after: 15m, action: Replace, maxReplaced: 3}
