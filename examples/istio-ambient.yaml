# Opens a node once istio-cni and ztunnel are Ready on it. Both tolerate the taint by default.
# Named "istio", so it replaces the gate built into `taintgate run --istio`.
#
# Warning: ztunnel needs istiod and cluster DNS to become Ready. Neither may sit behind this
# taint, or a cluster of new nodes never opens: have both tolerate it, or keep a pool untainted.
#
# Check the namespaces: istio-cni often runs in kube-system (GKE, OpenShift), as does ztunnel
# on OpenShift. Turn off istiod's own remover, which lifts this key on istio-cni alone: leave
# pilot.taint.enabled false and PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS unset on istiod.
apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata:
  name: istio
spec:
  taint:
    key: cni.istio.io/not-ready
  requires:
    - daemonSet: {namespace: istio-system, name: istio-cni-node}
    - daemonSet: {namespace: istio-system, name: ztunnel}
