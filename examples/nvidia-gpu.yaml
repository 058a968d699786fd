# Opens a GPU node once it advertises a GPU, and raises the alarm if that takes 15 minutes.
# Closes it again, under a second key, after a reboot or two minutes without a GPU.
#
# Set nodeSelector to a label that the pool gives its nodes. Raise atLeast to the node's GPU
# count to notice the loss of one. MIG's mixed strategy and renameByDefault rename the resource.
#
# NVIDIA's charts neither lift nor tolerate these keys. Add both, with operator Exists, to
#   GPU Operator:   daemonsets.tolerations and node-feature-discovery.worker.tolerations
#   device plugin:  tolerations and nfd.worker.tolerations
# Helm replaces lists, so repeat the defaults, nvidia.com/gpu among them.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: nvidia-gpu
spec:
  taint:
    key: startup-taint.cluster-autoscaler.kubernetes.io/gpu
  nodeSelector:
    matchLabels: {pool: gpu}
  requires:
    - resource: {name: nvidia.com/gpu, atLeast: "1"}
  timeout: {after: 15m, action: Hold}
  retaint:
    when: [Reboot, Failure]
    after: 2m
    key: status-taint.cluster-autoscaler.kubernetes.io/gpu
