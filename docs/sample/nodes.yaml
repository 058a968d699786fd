# A small cluster to try explain, status and simulate on: taintgate simulate -f docs/sample
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: control-1}
    spec:
      taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
    status: &size
      allocatable: {cpu: 4, memory: 16Gi, pods: 110}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1, labels: {pool: general}}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-2, labels: {pool: general}}
    spec:
      taints: [{key: example.com/mesh-not-ready, effect: NoSchedule}]
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: spot-1, labels: {pool: spot}}
    spec:
      taints: [{key: spot, effect: PreferNoSchedule}]
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-1, labels: {pool: gpu}}
    spec:
      taints: [{key: gpu, value: "True", effect: NoSchedule}]
    status:
      allocatable: {cpu: 32, memory: 256Gi, pods: 110, nvidia.com/gpu: 4}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  template:
    metadata:
      labels: {pool: batch}
    spec:
      taints: [{key: dedicated, value: batch, effect: NoSchedule}]
      startupTaints: [{key: example.com/mesh-not-ready, effect: NoSchedule}]
      requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]
---
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: mesh}
spec:
  taint: {key: example.com/mesh-not-ready}
  requires:
    - daemonSet: {namespace: kube-system, name: mesh-agent}
