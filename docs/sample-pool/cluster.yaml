# A pool to try audit on:
#   taintgate audit --taint-key gpu -l pool=gpu --allow ml -f docs/sample-pool
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-1, labels: {pool: gpu}}
    spec:
      taints: [{key: gpu, effect: NoSchedule}]
    status: &size
      allocatable: {cpu: 4, memory: 16Gi, pods: 110}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1, labels: {pool: general}}
    status: *size
---
# The pool's own workload.
apiVersion: batch/v1
kind: Job
metadata: {name: training, namespace: ml}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {pool: gpu}
      tolerations: [{key: gpu, operator: Exists}]
      containers: [{name: train, image: example.com/train}]
---
# Another team's workload, which tolerates every taint.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec:
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: search, image: example.com/search}]
