//! Objects that the examples of several rules share.

pub(super) const GATE_ON_A_LABEL: &str = "apiVersion: taintgate.dev/v1alpha1
kind: TaintGate
metadata: {name: mesh}
spec:
  taint: {key: not-ready}
  requires: [{label: {key: ready}}]
";

pub(super) const GPU_POOL: &str = r#"apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpu}
spec:
  template:
    metadata: {labels: {pool: gpu}}
    spec:
      taints: [{key: gpu, value: "true", effect: NoSchedule}]
"#;

pub(super) const POOL_WITH_A_STARTUP_TAINT: &str = "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      startupTaints: [{key: not-ready, effect: NoSchedule}]
";

pub(super) const TOLERANT_AGENT: &str = "apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  template:
    spec:
      tolerations: [{key: not-ready, operator: Exists}]
";
