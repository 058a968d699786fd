apiVersion: v2
name: taintgate
description: Keeps pods off a Kubernetes node until the node is really ready
type: application
version: 0.1.0
appVersion: "0.1.0"
# For ValidatingAdmissionPolicy.
kubeVersion: ">=1.30.0-0"
keywords: [taints, nodes, scheduling, istio]
