//! Which pods a device's NoExecute taint deletes (Kubernetes' `devicetainteviction` controller).

use taintgate_model::{
    object::Pod,
    taint::{Effect, Taint},
    toleration::Toleration,
};

use crate::{eviction::Eviction, state::ClusterState};

impl ClusterState<'_> {
    /// What the taints of its devices do to a bound pod. The time runs from the taint's `timeAdded`.
    /// The controller does not look at the claim that backs extended resources.
    pub fn device_eviction(&self, pod: &Pod) -> Option<Eviction> {
        let (claims, inventory) = (&self.resource_claims, &self.resource_claims.inventory);
        let entries = pod.spec.resource_claims.iter().filter(|_| pod.state.bound);
        let devices = (entries.filter_map(|entry| claims.stored(pod.into(), entry)))
            .filter(|claim| claim.reserved_for.contains(&pod.state.name))
            .flat_map(|claim| claim.allocation.iter().flat_map(|own| own.devices()));
        let limits = devices.flat_map(|device| {
            let taints =
                (inventory.find(device).into_iter()).flat_map(|own| &inventory.devices[own].taints);
            taints.filter_map(|taint| Some((seconds_under(taint, &device.tolerations)?, *taint)))
        });
        let (after_seconds, taint) = limits.min_by_key(|(seconds, _)| *seconds)?;
        Some(Eviction {
            after_seconds,
            taint: taint.clone(),
        })
    }
}

/// `evictionTime`. Unlike on a node, only a toleration that names the effect counts, and one without a limit wins.
fn seconds_under(taint: &Taint, tolerations: &[Toleration]) -> Option<i64> {
    if taint.effect != Effect::NoExecute {
        return None;
    }
    let matching =
        (tolerations.iter()).filter(|own| own.effect == "NoExecute" && own.tolerates(taint));
    let least = matching.map(|own| own.toleration_seconds).min();
    Some(least.unwrap_or(Some(0))?.max(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toleration_without_a_limit_wins_and_otherwise_the_shortest() {
        let taint = Taint::new("a", "", Effect::NoExecute);
        for (tolerations, expected) in [
            (&[][..], Some(0)),
            (&[("", None)], Some(0)),
            (&[("NoExecute", Some(60)), ("NoExecute", None)], None),
            (
                &[("NoExecute", Some(60)), ("NoExecute", Some(30))],
                Some(30),
            ),
            (&[("NoExecute", Some(-5))], Some(0)),
        ] {
            let tolerate = |&(effect, toleration_seconds): &(&str, _)| Toleration {
                effect: effect.into(),
                toleration_seconds,
                ..Toleration::exists("a", Effect::NoExecute)
            };
            let all: Vec<_> = tolerations.iter().map(tolerate).collect();
            assert_eq!(seconds_under(&taint, &all), expected, "{tolerations:?}");
        }
        assert_eq!(
            seconds_under(&Taint::new("a", "", Effect::NoSchedule), &[]),
            None
        );
    }
}
