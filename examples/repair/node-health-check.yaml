# Has medik8s remediate a node that has had GateFailed=True for two minutes.
# It goes with ../repair-condition.yaml.
#
# Two NodeHealthChecks must not select the same node, so if you have one, add the last condition to
# that. The remediator's agent runs on the node, so it must tolerate the gate's taint.
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata:
  name: workers
spec:
  selector:
    matchLabels: {pool: workers}
  minHealthy: 80%
  remediationTemplate:
    apiVersion: self-node-remediation.medik8s.io/v1alpha1
    kind: SelfNodeRemediationTemplate
    # Where Self Node Remediation is installed.
    namespace: operators
    name: self-node-remediation-automatic-strategy-template
  # This list replaces the default one, which is the first two.
  unhealthyConditions:
    - {type: Ready, status: "False", duration: 5m}
    - {type: Ready, status: Unknown, duration: 5m}
    - {type: GateFailed, status: "True", duration: 2m}
