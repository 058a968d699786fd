# Opens a node once node-problem-detector reports no kernel deadlock and no read-only filesystem.
# Closes it again, under a second key, when either lasts a minute, on at most 5% of the nodes.
#
# Check that your nodes show both conditions, since a missing one holds the node. They come from
# kernel-monitor.json and readonly-monitor.json, and not every installation loads the second.
# The detector must tolerate both keys, as its upstream manifest does. It changes no taints.
# A restart of the detector resets its conditions to False, which can reopen a node.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: node-problem-detector
spec:
  taint:
    key: startup-taint.cluster-autoscaler.kubernetes.io/health
  requires:
    - condition: {type: KernelDeadlock, status: "False"}
    - condition: {type: ReadonlyFilesystem, status: "False"}
  retaint:
    when: [Failure]
    after: 1m
    maxNodes: 5%
    key: status-taint.cluster-autoscaler.kubernetes.io/health
