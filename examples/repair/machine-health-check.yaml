# Has Cluster API replace a Machine whose node has had GateFailed=True for two minutes.
# It goes with ../repair-condition.yaml, but is applied to the management cluster.
#
# Set the names to your cluster's. The selector matches Machines, not Nodes.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: gate-failed
  namespace: default
spec:
  clusterName: my-cluster
  selector:
    matchLabels: {cluster.x-k8s.io/deployment-name: my-cluster-workers}
  checks:
    unhealthyNodeConditions:
      - {type: GateFailed, status: "True", timeoutSeconds: 120}
  remediation:
    # With more unhealthy Machines than this, none is replaced.
    triggerIf: {unhealthyLessThanOrEqualTo: 20%}
