# Opens a GPU node once NVIDIA's DRA driver has published its eight GPUs in ResourceSlices.
#
# Set nodeSelector to a label that the pool gives its nodes, and atLeast to the number of GPUs that
# each has. With MIG the driver publishes other devices, so count those that a healthy node shows in
# `kubectl get resourceslices -o yaml`.
#
# NVIDIA's charts neither lift nor tolerate this key. Add it, with operator Exists, to
#   the DRA driver:  kubeletPlugin.tolerations
#   GPU Operator:    daemonsets.tolerations and node-feature-discovery.worker.tolerations
# Helm replaces lists, so repeat the defaults, nvidia.com/gpu among them.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: nvidia-dra
spec:
  taint:
    key: startup-taint.cluster-autoscaler.kubernetes.io/gpu-dra
  nodeSelector:
    matchLabels: {pool: gpu-dra}
  requires:
    - devices: {driver: gpu.nvidia.com, atLeast: 8}
  timeout: {after: 15m, action: Hold}
