# Sets the Node condition GateFailed to True on a worker whose DaemonSets are not up after 10 minutes.
# The objects in repair/ have Cluster API or medik8s act on that.
#
# The chart needs nodeRepair.setConditions=true.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: repair-condition
spec:
  taint:
    key: example.com/agents-not-ready
  nodeSelector:
    matchLabels: {pool: workers}
  requires:
    - allDaemonSets: {namespaces: [kube-system]}
  timeout: {after: 10m, condition: GateFailed}
