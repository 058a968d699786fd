# Opens a node once the EBS CSI node pod is Ready and the node's CSINode lists the driver.
# The pod tolerates every taint by default (node.tolerateAllTaints). Check the namespace, and
# the name on Windows nodes or with additionalDaemonSets: ebs-csi-node does not serve those.
#
# The driver lifts this same key itself. Turn that off with the Helm value
# node.serviceAccount.disableMutation=true, or use another key here and on the node pool.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: ebs-csi
spec:
  taint:
    key: ebs.csi.aws.com/agent-not-ready
  requires:
    - daemonSet: {namespace: kube-system, name: ebs-csi-node}
    - csiDriver: {name: ebs.csi.aws.com}
