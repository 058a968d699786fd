//! A volume that is labelled with a zone or a region can be used only there.

use smol_str::format_smolstr;

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, POOL_HAS_NO_PLACE, Placer},
    node_set::without,
    state::claims::Binding,
};

pub(super) const FILTER: Filter = Filter {
    name: "VolumeZone",
    refuses_when: "It is labelled with another zone or region than a claim's volume",
    applied_by: &[Placer::Scheduler],
    reads: &[],
    check,
};

/// Each label, and the one that a node may have in its place.
const LABELS: [(&str, &str); 4] = [
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    (
        "topology.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ),
    (
        "failure-domain.beta.kubernetes.io/zone",
        "topology.kubernetes.io/zone",
    ),
    (
        "failure-domain.beta.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ),
];

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let labels = &pod.state.labels;
    for claim in pod.claims() {
        let Binding::Volume(volume) = claim.binding else {
            continue;
        };
        for (key, successor) in LABELS {
            let Some(zones) = volume.metadata.labels.get(key) else {
                continue;
            };
            // A node with none of these labels is taken to be in a cluster of one zone.
            let placed = (LABELS.iter()).fold(pod.state.no_nodes(), |all, (key, _)| {
                &all | &labels.with_key(key)
            });
            let within = |key| labels.with_values(key, zones.split("__"));
            let there = &within(key) | &without(within(successor), &labels.with_key(key));
            let name = claim.key.1.clone();
            result.unchecked_on(pod.state.pools.clone(), POOL_HAS_NO_PLACE);
            result.reject(without(placed, &there), move |_| {
                FailureReason::VolumeElsewhere(format_smolstr!(
                    "the volume of claim {name} is at {key}={zones}"
                ))
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::LABELS;
    use crate::testing::{TestCluster, claim, mounting, node};

    #[test]
    fn a_volumes_labels_bind_the_nodes_that_have_any() {
        let (zone, region, beta) = (LABELS[0].0, LABELS[1].0, LABELS[2].0);
        for (labels, expected) in [
            (json!({zone: "a"}), "a none"),
            (json!({zone: "a__b"}), "a b none"),
            (json!({beta: "b"}), "b none"),
            (json!({}), "a b none region"),
        ] {
            let cluster = TestCluster::new([
                node("a", json!({zone: "a"}), &[]),
                node("b", json!({zone: "b"}), &[]),
                node("none", json!({}), &[]),
                node("region", json!({region: "r"}), &[]),
                json!({"kind": "PersistentVolume", "metadata": {"name": "v", "labels": labels}}),
                claim("c", json!({"volumeName": "v"}), "1Gi"),
            ]);
            assert_eq!(
                cluster.passing("VolumeZone", mounting(&["c"])),
                expected,
                "{labels}"
            );
        }
    }
}
