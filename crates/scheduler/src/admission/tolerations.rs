//! How admission adds tolerations to a pod.

use taintgate_model::{taint::Effect, toleration::Toleration};

/// `DefaultTolerationSeconds`. It looks at neither operator nor value, so a toleration that
/// matches nothing can still suppress the default.
pub(super) fn add_default_seconds(tolerations: &mut Vec<Toleration>) {
    for key in [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ] {
        let mentions = |t: &Toleration| {
            (t.key.is_empty() || t.key == key) && (t.effect.is_empty() || t.effect == "NoExecute")
        };
        if !tolerations.iter().any(mentions) {
            tolerations.push(Toleration {
                toleration_seconds: Some(300),
                ..Toleration::exists(key, Effect::NoExecute)
            });
        }
    }
}

/// `MergeTolerations`. It drops whatever another covers, among the pod's own too.
pub(super) fn merge(own: &mut Vec<Toleration>, extra: &[Toleration]) {
    let all: Vec<Toleration> = own.drain(..).chain(extra.iter().cloned()).collect();
    for (index, next) in all.iter().enumerate() {
        let by_later = all[index + 1..]
            .iter()
            .any(|later| later != next && covers(later, next));
        if !by_later && !own.iter().any(|kept| covers(kept, next)) {
            own.push(next.clone());
        }
    }
}

/// `isSuperset`. As there, an `Equal` does not cover a toleration that leaves its operator out.
pub(super) fn covers(wide: &Toleration, narrow: &Toleration) -> bool {
    let limit = wide
        .toleration_seconds
        .filter(|_| wide.effect == "NoExecute");
    wide == narrow
        || (wide.key == narrow.key || wide.key.is_empty() && wide.operator == "Exists")
            && (wide.effect == narrow.effect || wide.effect.is_empty())
            && limit.is_none_or(|limit| {
                narrow
                    .toleration_seconds
                    .is_some_and(|seconds| seconds <= limit)
            })
            && match wide.operator.as_str() {
                "Equal" | "" => narrow.operator == "Equal" && narrow.value == wide.value,
                operator => operator == "Exists",
            }
}
