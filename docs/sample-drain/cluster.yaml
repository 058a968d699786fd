# Two nodes to try drain on: taintgate drain worker-1 --dry-run -f docs/sample-drain
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1}
    status: &size
      allocatable: {cpu: 4, memory: 16Gi, pods: 110}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-2}
    status: *size

  # The only replica of checkout runs on worker-1.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: checkout, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: checkout}}
      template:
        metadata: {labels: {app: checkout}}
        spec:
          containers: &checkout
            - {name: checkout, image: example.com/checkout, resources: {requests: {cpu: 1}}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: checkout-7d4b9-x2k8p
      namespace: shop
      labels: {app: checkout, pod-template-hash: 7d4b9}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-7d4b9, uid: "1", controller: true}]
    spec: {nodeName: worker-1, containers: *checkout}
    status:
      phase: Running
      conditions: [{type: Ready, status: "True"}]
