apiVersion: apps/v1
kind: DaemonSet
metadata: {name: mesh-agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: mesh-agent}}
  template:
    metadata: {labels: {app: mesh-agent}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: agent, image: example.com/mesh-agent}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-shipper, namespace: kube-system}
spec:
  selector: {matchLabels: {app: log-shipper}}
  template:
    metadata: {labels: {app: log-shipper}}
    spec:
      containers: [{name: shipper, image: example.com/log-shipper}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: example.com/web, resources: {requests: {cpu: 500m}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: training}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {pool: gpu}
      tolerations:
        - {key: gpu, operator: Equal, value: "true", effect: NoSchedule}
      containers: [{name: train, image: example.com/train, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: reports}
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          tolerations: [{key: dedicated, value: batch}]
          containers: [{name: reports, image: example.com/reports}]
---
apiVersion: v1
kind: Pod
metadata: {name: db}
spec:
  nodeName: worker-1
  containers: [{name: db, image: example.com/db, resources: {requests: {cpu: 2}}}]
