//! A node can attach only so many volumes of each CSI driver.

use std::collections::BTreeMap;

use smol_str::format_smolstr;
use taintgate_model::{
    Str,
    object::{Disk, Kind, Volume},
};

use crate::{
    failure::FailureReason,
    filter::{Candidate, Filter, FilterResult, Placer},
};

pub(super) const FILTER: Filter = Filter {
    name: "NodeVolumeLimits",
    refuses_when: "Its CSINode allows fewer volumes of a driver than it would have",
    applied_by: &[Placer::Scheduler],
    reads: &[],
    check,
};

fn check<'s>(pod: &Candidate<'s>, result: &mut FilterResult<'s>) {
    let (state, snapshot, attachments) = (pod.state, pod.state.snapshot, &pod.state.attachments);
    if (pod.pod.spec.volumes.iter())
        .any(|(_, volume)| matches!(volume, Volume::Disk(Disk { migrated: true, .. })))
    {
        result
            .unchecked("the pod's inline disk volumes are not counted against the node's volume attachment limit");
    }
    let mut by_driver: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for claim in pod.claims() {
        by_driver
            .entry(claim.binding.driver())
            .or_default()
            .push(attachments.users(&claim.key));
    }
    by_driver.retain(|driver, _| !["", "kubernetes.io/no-provisioner"].contains(driver));
    if !by_driver.is_empty()
        && snapshot.csi_nodes.is_empty()
        && !snapshot.listed.contains(&Kind::CsiNode)
    {
        let unread = snapshot.unread.get(&Kind::CsiNode).cloned();
        result.unchecked_on(
            state.all_nodes(),
            unread.unwrap_or(
                "no CSINode is in the input to say how many volumes a node can attach".into(),
            ),
        );
    }
    for (driver, claims) in by_driver {
        let Some(limited) = attachments.limited.get(&Str::from(driver)) else {
            continue;
        };
        let mut full = attachments.spare.short_of(driver, claims.len() as i64);
        for node in claims.iter().flatten().flat_map(|users| users.nodes()) {
            let new = claims
                .iter()
                .filter(|users| users.is_none_or(|users| !users.has(node)))
                .count();
            full.set(
                node,
                new > 0 && attachments.spare.on(node, driver) < new as i128,
            );
        }
        result.reject(&full & limited, move |_| {
            FailureReason::InUse(format_smolstr!(
                "the node can attach no more volumes of {driver}"
            ))
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{TestCluster, bound, claim, mounting, node, storage_class};

    #[test]
    fn each_volume_counts_once_against_its_drivers_limit() {
        let limit = |name, count| json!({"kind": "CSINode", "metadata": {"name": name}, "spec": {"drivers": [{"name": "disk", "allocatable": {"count": count}}]}});
        let claims =
            ["x", "y", "z"].map(|name| claim(name, json!({"storageClassName": "fast"}), "1Gi"));
        let cluster = TestCluster::new(claims.into_iter().chain([
            storage_class("fast", "disk", true),
            node("any", json!({}), &[]),
            node("one", json!({}), &[]),
            node("two", json!({}), &[]),
            limit("one", 1),
            limit("two", 2),
            bound("one", json!({}), mounting(&["x"])),
            bound("two", json!({}), mounting(&["x"])),
            bound("two", json!({}), mounting(&["x"])),
        ]));
        for (claims, expected) in [
            (&["x"][..], "any one two"),
            (&["y"], "any two"),
            (&["x", "y"], "any two"),
            (&["y", "z"], "any"),
        ] {
            assert_eq!(
                cluster.passing("NodeVolumeLimits", mounting(claims)),
                expected,
                "{claims:?}"
            );
        }
    }
}
