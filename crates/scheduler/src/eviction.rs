//! Which pods a NoExecute taint deletes, and when (Kubernetes' `tainteviction` controller).

use std::time::Duration;

use taintgate_model::{
    object::Placement,
    taint::{Effect, Taint},
    time::format_duration,
};

/// The pod will be deleted.
#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    /// Counted from when the controller first sees the pod under the taint; 0 for at once.
    pub after_seconds: i64,
    /// The taint that sets that time.
    pub taint: Taint,
}

/// "at once", or "after 5m".
pub fn when(seconds: i64) -> String {
    match seconds {
        0 => "at once".into(),
        _ => format!(
            "after {}",
            format_duration(Duration::from_secs(seconds.unsigned_abs()))
        ),
    }
}

/// What these taints do to a pod on their node. For each, the *first* matching toleration counts,
/// not the most generous.
pub fn eviction(placement: &Placement, taints: &[Taint]) -> Option<Eviction> {
    let limits = (taints
        .iter()
        .filter(|taint| taint.effect == Effect::NoExecute))
    .filter_map(|taint| {
        let seconds = placement
            .toleration_of(taint)
            .map_or(Some(0), |t| t.toleration_seconds)?;
        Some((seconds.max(0), taint))
    });
    let (seconds, taint) = limits.min_by_key(|(seconds, _)| *seconds)?;
    // Go multiplies into nanoseconds, which wraps; and it takes a negative wait for "never".
    let nanos = seconds.wrapping_mul(1_000_000_000);
    (nanos >= 0).then(|| Eviction {
        after_seconds: nanos / 1_000_000_000,
        taint: taint.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use taintgate_model::toleration::Toleration;

    #[test]
    fn the_first_match_of_each_taint_counts_and_the_shortest_wins() {
        let taints = ["a", "b"].map(|key| Taint::new(key, "", Effect::NoExecute));
        for (tolerations, expected) in [
            (&[("a", None)][..], Some(0)),
            (&[("", None)], None),
            (&[("a", Some(60)), ("", None)], Some(60)),
            (&[("", None), ("a", Some(60))], None),
            (&[("", Some(600)), ("a", Some(60))], Some(600)),
            (&[("a", None), ("b", Some(30))], Some(30)),
            (&[("a", Some(-1)), ("b", Some(30))], Some(0)),
            (&[("", Some(9_999_999_999))], None),
            (&[("", Some(i64::MAX))], None),
        ] {
            let tolerate = |&(key, toleration_seconds): &(&str, _)| Toleration {
                toleration_seconds,
                ..Toleration::exists(key, Effect::NoExecute)
            };
            let placement = Placement {
                tolerations: tolerations.iter().map(tolerate).collect(),
                ..Placement::default()
            };
            assert_eq!(
                eviction(&placement, &taints).map(|e| e.after_seconds),
                expected,
                "{tolerations:?}"
            );
        }
    }
}
